# Alert rules for pools exported by promexecutor. docs/monitoring.md says what to do about each.
# The thresholds are starting points.
groups:
  - name: executor
    rules:
      - alert: ExecutorRejecting
        expr: rate(executor_tasks_rejected_total[5m]) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Pool {{ $labels.pool }} is saturated and turns work away.

      - alert: ExecutorStalled
        expr: |
          executor_active_workers > 0
            and executor_active_workers >= executor_workers
            and (executor_queue_length > 0 or executor_blocked_submitters > 0)
            and increase(executor_tasks_completed_total[5m]) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Every worker of pool {{ $labels.pool }} is busy, work waits, and nothing ends.

      - alert: ExecutorWaitHigh
        expr: |
          histogram_quantile(0.99, sum without (task, outcome) (rate(executor_task_wait_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than 1% of the tasks of pool {{ $labels.pool }} wait over a second.

      - alert: ExecutorQueueNearlyFull
        expr: executor_queue_length / (executor_queue_capacity > 0) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The queue of pool {{ $labels.pool }} is {{ $value | humanizePercentage }} full.

      - alert: ExecutorSubmittersBlocked
        expr: executor_blocked_submitters > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Pool {{ $labels.pool }} holds its submitters back.

      - alert: ExecutorTasksFailing
        expr: rate(executor_tasks_failed_total[5m]) / rate(executor_tasks_completed_total[5m]) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the tasks of pool {{ $labels.pool }} fail."

      - alert: ExecutorTasksDropped
        expr: |
          rate(executor_tasks_dropped_total[5m])
            / (rate(executor_tasks_dropped_total[5m]) + rate(executor_tasks_completed_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the tasks that pool {{ $labels.pool }} accepts never run."

      - alert: ExecutorMissingDeadlines
        expr: |
          rate(executor_deadlines_missed_total[2m])
            / (rate(executor_tasks_dropped_total[2m]) + rate(executor_tasks_completed_total[2m])) > 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the tasks of pool {{ $labels.pool }} end after their deadlines."

      - alert: ExecutorShedding
        expr: rate(executor_tasks_shed_total[5m]) + rate(executor_tasks_expired_total[5m]) > 0.01 * rate(executor_tasks_completed_total[5m])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Pool {{ $labels.pool }} gives up {{ $value | humanize }} tasks a second that cannot start in time.

      - alert: ExecutorLanesStalled
        expr: executor_held_tasks > 0 and increase(executor_tasks_completed_total[5m]) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Keys, subpools or groups of pool {{ $labels.pool }} hold {{ $value }} tasks back, and nothing ends.

      - alert: ExecutorTaskStuck
        expr: executor_oldest_task_age_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: A task of pool {{ $labels.pool }} has been running for {{ $value | humanizeDuration }}.
