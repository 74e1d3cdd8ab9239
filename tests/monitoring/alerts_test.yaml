# For `promtool test rules`. In values, "1x9" is ten samples of 1.
rule_files: [../../k8s/weir/files/alerts.yaml]
tests:
  - name: a pool that stays saturated, but not one that gets a break
    interval: 1m
    input_series:
      - {series: 'weir_pool_saturated{pool="gpu"}', values: 1x9}
      - {series: 'weir_pool_saturated{pool="db"}', values: 1 1 1 0 1 1 1 1 0 1}
    alert_rule_test:
      - {alertname: WeirPoolSaturated, eval_time: 4m}
      - alertname: WeirPoolSaturated
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, pool: gpu}
            exp_annotations:
              summary: Pool gpu has been full, with a queue, for 5 minutes.
              description: "`weir stats` says whether to raise its limit or to look at the upstream."

  - name: a sequence that stays blocked, but not one whose job is retried at once
    interval: 1m
    input_series:
      - {series: 'weir_type_blocked_sequences{type="bill"}', values: 0 2x60}
      - {series: 'weir_type_blocked_sequences{type="mail"}', values: 0 0 1 0x58}
    alert_rule_test:
      - {alertname: WeirSequenceBlocked, eval_time: 1m}
      - alertname: WeirSequenceBlocked
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, type: bill}
            exp_annotations:
              summary: A failed job of type bill holds up its sequence.
              description: "`weir stats` names it. Retry, cancel or delete it, and the others go on."

  - name: large values that stay undeleted, but not those that come and go
    interval: 1m
    input_series:
      - {series: 'weir_blobs_to_delete{job="down"}', values: 3x70}
      - {series: 'weir_blobs_to_delete{job="busy"}', values: 9x30 0 9x40}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="WeirBlobsNotDeleted",alertstate="firing"}', eval_time: 59m}
      - expr: count by (job) (ALERTS{alertname="WeirBlobsNotDeleted",alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {labels: '{job="down"}', value: 1}

  - name: 11 timeouts in 5 minutes, but not 10, nor other endings, nor a restart
    interval: 1m
    input_series:
      - {series: 'weir_attempts_total{type="slow",ending="timed_out"}', values: 0x6 11x9}
      - {series: 'weir_attempts_total{type="near",ending="timed_out"}', values: 0x6 10x9}
      - {series: 'weir_attempts_total{type="near",ending="failed"}', values: 0+100x16}
      - {series: 'weir_attempts_total{type="restarted",ending="timed_out"}', values: 500x6 1x9}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="WeirTimeouts"}', eval_time: 6m}
      - expr: ALERTS{alertname="WeirTimeouts"}
        eval_time: 8m
        exp_samples:
          - {labels: 'ALERTS{alertname="WeirTimeouts",alertstate="firing",severity="warning",type="slow"}', value: 1}
      - {expr: 'ALERTS{alertname="WeirTimeouts"}', eval_time: 13m}

  - name: a job that is queued for 10 minutes, but not a queue that moves
    interval: 1m
    input_series:
      - {series: 'weir_type_oldest_wait_seconds{type="behind"}', values: 0+60x15}
      - {series: 'weir_type_oldest_wait_seconds{type="moving"}', values: 300x15}
    alert_rule_test:
      - {alertname: WeirLongWait, eval_time: 10m}
      - alertname: WeirLongWait
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, type: behind}
            exp_annotations:
              summary: A job of type behind has been queued for over 10 minutes.
              description: "`weir stats` says what holds it up, and how long the backlog will take."

  - name: a type with no worker, but not one that is served, idle or paused
    interval: 1m
    input_series:
      - {series: 'weir_type_queued{type="lonely"}', values: 3x9}
      - {series: 'weir_type_workers{type="lonely"}', values: 0x9}
      - {series: 'weir_type_usable_slots{type="lonely"}', values: 2x9}
      - {series: 'weir_type_queued{type="served"}', values: 3x9}
      - {series: 'weir_type_workers{type="served"}', values: 0 0 1x7}
      - {series: 'weir_type_usable_slots{type="served"}', values: 2x9}
      - {series: 'weir_type_queued{type="idle"}', values: 0x9}
      - {series: 'weir_type_workers{type="idle"}', values: 0x9}
      - {series: 'weir_type_usable_slots{type="idle"}', values: 0x9}
      - {series: 'weir_type_queued{type="paused"}', values: 3x9}
      - {series: 'weir_type_workers{type="paused"}', values: 0x9}
      - {series: 'weir_type_usable_slots{type="paused"}', values: 0x9}
    alert_rule_test:
      - {alertname: WeirNoWorker, eval_time: 4m}
      - alertname: WeirNoWorker
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, type: lonely}
            exp_annotations:
              summary: Jobs of type lonely are waiting, and no worker serves it.
              description: Start a worker, or look in its log for why it can't connect.

  - name: jobs that fit no worker, but not while a larger one starts
    interval: 1m
    input_series:
      - {series: 'weir_type_oversized{type="huge"}', values: 2x6}
      - {series: 'weir_type_oversized{type="deployed"}', values: 2 2 2 0x3}
    alert_rule_test:
      - {alertname: WeirNoRoom, eval_time: 4m}
      - alertname: WeirNoRoom
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, type: huge}
            exp_annotations:
              summary: Jobs of type huge need more than any of its workers can load.
              description: "`weir stats` says how much. Start a worker with a larger --capacity."

  - name: a load that keeps failing, but not one that failed once or has recovered
    interval: 1m
    input_series:
      - {series: 'weir_resource_failing_workers{resource="broken"}', values: 1x20}
      - {series: 'weir_resource_failed_loads_total{resource="broken"}', values: 1+1x20}
      - {series: 'weir_resource_failing_workers{resource="once"}', values: 0x9 1x10}
      - {series: 'weir_resource_failed_loads_total{resource="once"}', values: 0x9 1x10}
      - {series: 'weir_resource_failing_workers{resource="recovered"}', values: 1x12 0x7}
      - {series: 'weir_resource_failed_loads_total{resource="recovered"}', values: 1+1x12 13x7}
    alert_rule_test:
      - {alertname: WeirLoadFailing, eval_time: 4m}
      - alertname: WeirLoadFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, resource: broken}
            exp_annotations:
              summary: Workers keep failing to load broken.
              description: "`weir stats` names them, with the error."

  - name: a grant that stays stuck, but not one that ends late
    interval: 1m
    input_series:
      - {series: weir_stuck_grants, values: 0 1 0 1 1}
    alert_rule_test:
      - {alertname: WeirStuckGrant, eval_time: 1m}
      - alertname: WeirStuckGrant
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A worker does not stop a job that it was told to, and keeps its permits.
              description: "`weir stats` names them. End the worker, or run `weir cancel ID --force`."

  - name: a worker that stays benched
    interval: 1m
    input_series:
      - {series: 'weir_type_benched_workers{type="broken"}', values: 1x6}
      - {series: 'weir_type_benched_workers{type="flaky"}', values: 1 1 0 1 0 1 1}
    alert_rule_test:
      - alertname: WeirWorkerFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, type: broken}
            exp_annotations:
              summary: A worker of type broken fails jobs that other workers finish.
              description: "`weir stats` names it. It gets only probes until one succeeds."

  - name: a low disk, before submissions are refused
    interval: 1m
    input_series:
      - {series: weir_disk_free_bytes, values: 1073741824x2 536870912x2}
      - {series: weir_disk_min_free_bytes, values: 268435456x5}
    alert_rule_test:
      - {alertname: WeirLowDisk, eval_time: 2m}
      - alertname: WeirLowDisk
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The coordinator's disk has only 512MiB free.
              description: Under min_free_bytes it refuses submissions. Add space, or shorten retention.

  - name: low memory, before jobs are refused
    interval: 1m
    input_series:
      - {series: weir_memory_used_bytes, values: 500x2 900x2}
      - {series: weir_memory_limit_bytes, values: 1000x5}
    alert_rule_test:
      - {alertname: WeirLowMemory, eval_time: 2m}
      - alertname: WeirLowMemory
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The coordinator uses 90% of its memory.
              description: When it is full, new jobs are refused. Add workers, cancel jobs, or raise the setting memory.

  - name: one job fails for good, among others that are cancelled
    interval: 1m
    input_series:
      - {series: 'weir_finished_jobs_total{type="report", state="failed"}', values: 0 0 0 1+0x20}
      - {series: 'weir_finished_jobs_total{type="embed", state="cancelled"}', values: 0+1x20}
    alert_rule_test:
      - {alertname: WeirJobsFailing, eval_time: 2m}
      - alertname: WeirJobsFailing
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, type: report}
            exp_annotations:
              summary: Jobs of type report have failed for good.
              description: "`weir list --state failed` shows them, and `weir retry` queues them again."
      - {alertname: WeirJobsFailing, eval_time: 20m}

  - name: a schedule whose job is refused for a moment, and then for long
    interval: 1m
    input_series:
      - {series: weir_schedules_failing, values: 1 1 0 1+0x10}
    alert_rule_test:
      - {alertname: WeirScheduleFailing, eval_time: 7m}
      - alertname: WeirScheduleFailing
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A schedule's job is being refused.
              description: "`weir schedule list` says which, and why."

  - name: a disk that stalls, and then a coordinator that goes
    interval: 1m
    input_series:
      - {series: weir_store_stalled, values: 0 1 0 1 1 stale}
    alert_rule_test:
      - {alertname: WeirDiskStalled, eval_time: 1m}
      - alertname: WeirDiskStalled
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The coordinator's disk is not answering.
              description: Running jobs go on, but nothing is submitted or granted. Look at the volume.
      - {alertname: WeirDown, eval_time: 9m}
      - alertname: WeirDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No coordinator has been scraped for 5 minutes.
              description: See whether it is running, and whether Prometheus has a key with the role read.

  - name: a healthy release hides nothing about another
    interval: 1m
    input_series:
      - {series: 'weir_store_stalled{service="good", pod="a"}', values: 0 0 stale}
      - {series: 'weir_store_stalled{service="good", pod="b"}', values: _ _ 0x8}
      - {series: 'weir_store_stalled{service="bad", pod="c"}', values: 0 0 stale}
      - {series: 'weir_cluster_leading{service="good", pod="a"}', values: 0x9}
      - {series: 'weir_cluster_leading{service="good", pod="b"}', values: 1x9}
      - {series: 'weir_cluster_leading{service="bad", pod="c"}', values: 0x9}
    alert_rule_test:
      - alertname: WeirDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, service: bad}
            exp_annotations: &down
              summary: No coordinator has been scraped for 5 minutes.
              description: See whether it is running, and whether Prometheus has a key with the role read.
      - alertname: WeirNoLeader
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, service: bad}
            exp_annotations:
              summary: No replica of the cluster is leading.
              description: "Their logs say why. Most often etcd has lost its quorum."

  - name: a coordinator that was never scraped
    alert_rule_test:
      - alertname: WeirDown
        eval_time: 5m
        exp_alerts: [{exp_labels: {severity: critical}, exp_annotations: *down}]

  - name: a leader's problems, but not a refused status, which may last for good
    interval: 1m
    input_series:
      - {series: 'weir_cluster_problem{kind="etcd"}', values: 1 0 1 1 0x9}
      - {series: 'weir_cluster_problem{kind="compaction"}', values: 1x12}
      - {series: 'weir_cluster_problem{kind="etcd_status"}', values: 1x12}
      - {series: 'weir_cluster_problem{kind="bucket"}', values: 0x12}
    alert_rule_test:
      - {alertname: WeirEtcdAway, eval_time: 2m}
      - alertname: WeirEtcdAway
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, kind: etcd}
            exp_annotations:
              summary: The leader cannot write to etcd.
              description: "Nothing is submitted or granted. `weir cluster status` says why."
      - {alertname: WeirJournalProblem, eval_time: 9m}
      - alertname: WeirJournalProblem
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, kind: compaction}
            exp_annotations:
              summary: The journal's compaction has been failing for 10 minutes.
              description: "`weir cluster status` says what to do. Without compaction, etcd fills up."

  - name: a cluster in trouble
    interval: 1m
    input_series:
      - {series: weir_cluster_leading, values: 1 0 0}
      - {series: weir_cluster_standbys, values: 1 0x6}
      - {series: weir_cluster_lag_seconds, values: 1 31x6}
      - {series: weir_cluster_etcd_bytes, values: 1e9 5e9 5e9}
    alert_rule_test:
      - {alertname: WeirNoLeader, eval_time: 1m}
      - alertname: WeirNoLeader
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of the cluster is leading.
              description: "Their logs say why. Most often etcd has lost its quorum."
      - {alertname: WeirNoStandby, eval_time: 1m}
      - alertname: WeirNoStandby
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No replica is ready to take over from the leader.
              description: "`weir cluster status` says what each one is doing."
      - {alertname: WeirReplicaLags, eval_time: 1m}
      - alertname: WeirReplicaLags
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A replica is over 30 seconds behind.
              description: "Start it again. If it has gone for good, run `weir cluster leave --replica`."
      - {alertname: WeirEtcdFilling, eval_time: 1m}
      - alertname: WeirEtcdFilling
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: etcd's database is over half of a quota of 8 GiB.
              description: "At the quota the cluster stops. Defragment etcd, one member at a time."
