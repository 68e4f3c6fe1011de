# promtool test rules metrics/testdata/alerts_test.yml
# The pool "well" is busy and "idle" has no work or queue; neither may raise an alert. Each other
# pool has one trouble.
rule_files: [../alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'executor_workers{pool="well"}', values: "4x20"}
      - {series: 'executor_active_workers{pool="well"}', values: "4x20"}
      - {series: 'executor_queue_length{pool="well"}', values: "10x20"}
      - {series: 'executor_queue_capacity{pool="well"}', values: "100x20"}
      - {series: 'executor_blocked_submitters{pool="well"}', values: "0x20"}
      - {series: 'executor_tasks_completed_total{pool="well"}', values: "0+600x20"}
      - {series: 'executor_tasks_failed_total{pool="well"}', values: "0+6x20"}
      - {series: 'executor_tasks_dropped_total{pool="well"}', values: "0+6x20"}
      - {series: 'executor_tasks_rejected_total{pool="well"}', values: "7x20"}
      - {series: 'executor_task_wait_seconds_bucket{pool="well", outcome="succeeded", le="1"}', values: "0+600x20"}
      - {series: 'executor_task_wait_seconds_bucket{pool="well", outcome="succeeded", le="+Inf"}', values: "0+600x20"}
      - {series: 'executor_workers{pool="idle"}', values: "0x20"}
      - {series: 'executor_active_workers{pool="idle"}', values: "0x20"}
      - {series: 'executor_queue_length{pool="idle"}', values: "0x20"}
      - {series: 'executor_queue_capacity{pool="idle"}', values: "0x20"}
      - {series: 'executor_tasks_completed_total{pool="idle"}', values: "0x20"}
      - {series: 'executor_tasks_failed_total{pool="idle"}', values: "0x20"}
      - {series: 'executor_tasks_dropped_total{pool="idle"}', values: "0x20"}
      - {series: 'executor_tasks_rejected_total{pool="rejecting"}', values: "0+1x20"}
      - {series: 'executor_workers{pool="stalled"}', values: "4x20"}
      - {series: 'executor_active_workers{pool="stalled"}', values: "4x20"}
      - {series: 'executor_queue_length{pool="stalled"}', values: "1x20"}
      - {series: 'executor_tasks_completed_total{pool="stalled"}', values: "50x20"}
      - {series: 'executor_task_wait_seconds_bucket{pool="slow", outcome="succeeded", le="1"}', values: "0+90x20"}
      - {series: 'executor_task_wait_seconds_bucket{pool="slow", outcome="succeeded", le="5"}', values: "0+100x20"}
      - {series: 'executor_task_wait_seconds_bucket{pool="slow", outcome="succeeded", le="+Inf"}', values: "0+100x20"}
      - {series: 'executor_queue_length{pool="full"}', values: "90x20"}
      - {series: 'executor_queue_capacity{pool="full"}', values: "100x20"}
      - {series: 'executor_blocked_submitters{pool="blocking"}', values: "3x20"}
      - {series: 'executor_tasks_completed_total{pool="failing"}', values: "0+60x20"}
      - {series: 'executor_tasks_failed_total{pool="failing"}', values: "0+30x20"}
      - {series: 'executor_tasks_completed_total{pool="dropping"}', values: "0+90x20"}
      - {series: 'executor_tasks_dropped_total{pool="dropping"}', values: "0+30x20"}
    promql_expr_test:
      - expr: count by (alertname, pool) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="ExecutorRejecting", pool="rejecting"}', value: 1}
          - {labels: '{alertname="ExecutorStalled", pool="stalled"}', value: 1}
          - {labels: '{alertname="ExecutorWaitHigh", pool="slow"}', value: 1}
          - {labels: '{alertname="ExecutorQueueNearlyFull", pool="full"}', value: 1}
          - {labels: '{alertname="ExecutorSubmittersBlocked", pool="blocking"}', value: 1}
          - {labels: '{alertname="ExecutorTasksFailing", pool="failing"}', value: 1}
          - {labels: '{alertname="ExecutorTasksDropped", pool="dropping"}', value: 1}
