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
      - {series: 'executor_deadlines_missed_total{pool="well"}', values: "0+6x20"}
      - {series: 'executor_tasks_shed_total{pool="well"}', values: "0+1x20"}
      - {series: 'executor_tasks_expired_total{pool="well"}', values: "0x20"}
      - {series: 'executor_held_tasks{pool="well"}', values: "30x20"}
      - {series: 'executor_oldest_task_age_seconds{pool="well"}', values: "45x20"}
      - {series: 'executor_deadlines_missed_total{pool="idle"}', values: "0x20"}
      - {series: 'executor_tasks_shed_total{pool="idle"}', values: "0x20"}
      - {series: 'executor_tasks_expired_total{pool="idle"}', values: "0x20"}
      - {series: 'executor_held_tasks{pool="idle"}', values: "0x20"}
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

  # After ten minutes an overload makes every task start just before its deadline. Tasks still end at the
  # full rate, and none is rejected or waits a second. The pools that shed or have MaxWait keep their deadlines.
  - interval: 1m
    input_series:
      - {series: 'executor_tasks_completed_total{pool="collapsed"}', values: "0+18000x30"}
      - {series: 'executor_tasks_dropped_total{pool="collapsed"}', values: "0x30"}
      - {series: 'executor_deadlines_missed_total{pool="collapsed"}', values: "0x10 17000+17000x19"}
      - {series: 'executor_tasks_completed_total{pool="shedding"}', values: "0+18000x30"}
      - {series: 'executor_tasks_dropped_total{pool="shedding"}', values: "0x30"}
      - {series: 'executor_deadlines_missed_total{pool="shedding"}', values: "0+100x30"}
      - {series: 'executor_tasks_shed_total{pool="shedding"}', values: "0x10 3600+3600x19"}
      - {series: 'executor_tasks_expired_total{pool="shedding"}', values: "0x30"}
      - {series: 'executor_tasks_completed_total{pool="expiring"}', values: "0+18000x30"}
      - {series: 'executor_tasks_shed_total{pool="expiring"}', values: "0x30"}
      - {series: 'executor_tasks_expired_total{pool="expiring"}', values: "0x10 3600+3600x19"}
    promql_expr_test:
      - expr: count by (alertname, pool) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count by (alertname, pool) (ALERTS{alertstate="firing"})
        eval_time: 17m
        exp_samples:
          - {labels: '{alertname="ExecutorMissingDeadlines", pool="collapsed"}', value: 1}
      - expr: count by (alertname, pool) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="ExecutorMissingDeadlines", pool="collapsed"}', value: 1}
          - {labels: '{alertname="ExecutorShedding", pool="shedding"}', value: 1}
          - {labels: '{alertname="ExecutorShedding", pool="expiring"}', value: 1}

  # Tasks wait in lanes while workers are free and the queue is empty.
  - interval: 1m
    input_series:
      - {series: 'executor_workers{pool="lanes"}', values: "8x20"}
      - {series: 'executor_active_workers{pool="lanes"}', values: "1x20"}
      - {series: 'executor_queue_length{pool="lanes"}', values: "0x20"}
      - {series: 'executor_held_tasks{pool="lanes"}', values: "40x20"}
      - {series: 'executor_tasks_completed_total{pool="lanes"}', values: "0+60x5 300x14"}
    promql_expr_test:
      - expr: count by (alertname, pool) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count by (alertname, pool) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="ExecutorLanesStalled", pool="lanes"}', value: 1}

  # One task hangs while the other workers carry on.
  - interval: 1m
    input_series:
      - {series: 'executor_workers{pool="hung"}', values: "8x20"}
      - {series: 'executor_active_workers{pool="hung"}', values: "3x20"}
      - {series: 'executor_tasks_completed_total{pool="hung"}', values: "0+600x20"}
      - {series: 'executor_oldest_task_age_seconds{pool="hung"}', values: "0+60x20"}
    promql_expr_test:
      - expr: count by (alertname, pool) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count by (alertname, pool) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="ExecutorTaskStuck", pool="hung"}', value: 1}
