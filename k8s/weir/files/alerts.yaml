# Prometheus alert rules for a Weir coordinator. docs/operations.md says what to do about each.
groups:
  - name: weir
    rules:
      - alert: WeirPoolSaturated
        expr: weir_pool_saturated == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Pool {{ $labels.pool }} has been full, with a queue, for 5 minutes.
          description: "`weir stats` says whether to raise its limit or to look at the upstream."

      - alert: WeirTimeouts
        expr: sum without (ending) (increase(weir_attempts_total{ending="timed_out"}[5m])) > 10
        labels: {severity: warning}
        annotations:
          summary: More than 10 attempts of type {{ $labels.type }} timed out in 5 minutes.
          description: Look at the upstream. Lower the pool's limit, or raise the type's timeout.

      - alert: WeirJobsFailing
        expr: sum without (state) (increase(weir_finished_jobs_total{state="failed"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Jobs of type {{ $labels.type }} have failed for good.
          description: "`weir list --state failed` shows them, and `weir retry` queues them again."

      - alert: WeirSequenceBlocked
        expr: weir_type_blocked_sequences > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A failed job of type {{ $labels.type }} holds up its sequence.
          description: "`weir stats` names it. Retry, cancel or delete it, and the others go on."

      - alert: WeirLongWait
        expr: weir_type_oldest_wait_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: A job of type {{ $labels.type }} has been queued for over 10 minutes.
          description: "`weir stats` says what holds it up, and how long the backlog will take."

      # With no usable slots, as during a pause, an autoscaler is right to run no worker.
      - alert: WeirNoWorker
        expr: weir_type_queued > 0 and weir_type_workers == 0 and weir_type_usable_slots > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Jobs of type {{ $labels.type }} are waiting, and no worker serves it.
          description: Start a worker, or look in its log for why it can't connect.

      - alert: WeirNoRoom
        expr: weir_type_oversized > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Jobs of type {{ $labels.type }} need more than any of its workers can load.
          description: "`weir stats` says how much. Start a worker with a larger --capacity."

      # A worker that has failed a load may not try it again, so one failure alone is no alarm.
      - alert: WeirLoadFailing
        expr: weir_resource_failing_workers > 0 and increase(weir_resource_failed_loads_total[30m]) >= 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Workers keep failing to load {{ $labels.resource }}.
          description: "`weir stats` names them, with the error."

      - alert: WeirStuckGrant
        expr: weir_stuck_grants > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A worker does not stop a job that it was told to, and keeps its permits.
          description: "`weir stats` names them. End the worker, or run `weir cancel ID --force`."

      - alert: WeirWorkerFailing
        expr: weir_type_benched_workers > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A worker of type {{ $labels.type }} fails jobs that other workers finish.
          description: "`weir stats` names it. It gets only probes until one succeeds."

      - alert: WeirScheduleFailing
        expr: weir_schedules_failing > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A schedule's job is being refused.
          description: "`weir schedule list` says which, and why."

      - alert: WeirLowDisk
        expr: weir_disk_free_bytes < 4 * weir_disk_min_free_bytes
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The coordinator's disk has only {{ $value | humanize1024 }}B free.
          description: Under min_free_bytes it refuses submissions. Add space, or shorten retention.

      - alert: WeirLowMemory
        expr: weir_memory_used_bytes / weir_memory_limit_bytes > 0.8
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The coordinator uses {{ $value | humanizePercentage }} of its memory.
          description: When it is full, new jobs are refused. Add workers, cancel jobs, or raise the setting memory.

      - alert: WeirDiskStalled
        expr: weir_store_stalled == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The coordinator's disk is not answering.
          description: Running jobs go on, but nothing is submitted or granted. Look at the volume.

      - alert: WeirBlobsNotDeleted
        expr: weir_blobs_to_delete > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Large values have been waiting to be deleted for an hour.
          description: The coordinator's log says why. See whether the bucket is up, and lets it delete.

      # absent() alone would let one release hide another.
      - alert: WeirDown
        expr: >-
          group by (cluster, job, namespace, service) (max_over_time(weir_store_stalled[1d]))
          unless group by (cluster, job, namespace, service) (weir_store_stalled)
          or absent_over_time(weir_store_stalled[1d])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No coordinator has been scraped for 5 minutes.
          description: See whether it is running, and whether Prometheus has a key with the role read.

      - alert: WeirNoLeader
        expr: sum by (cluster, job, namespace, service) (weir_cluster_leading) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No replica of the cluster is leading.
          description: "Their logs say why. Most often etcd has lost its quorum."

      - alert: WeirNoStandby
        expr: weir_cluster_standbys == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No replica is ready to take over from the leader.
          description: "`weir cluster status` says what each one is doing."

      - alert: WeirReplicaLags
        expr: weir_cluster_lag_seconds > 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A replica is over 30 seconds behind.
          description: "Start it again. If it has gone for good, run `weir cluster leave --replica`."

      - alert: WeirEtcdAway
        expr: weir_cluster_problem{kind="etcd"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The leader cannot write to etcd.
          description: "Nothing is submitted or granted. `weir cluster status` says why."

      - alert: WeirJournalProblem
        expr: weir_cluster_problem{kind=~"compaction|bucket"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The journal's {{ $labels.kind }} has been failing for 10 minutes.
          description: "`weir cluster status` says what to do. Without compaction, etcd fills up."

      - alert: WeirEtcdFilling
        expr: weir_cluster_etcd_bytes > 4 * 2^30
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: etcd's database is over half of a quota of 8 GiB.
          description: "At the quota the cluster stops. Defragment etcd, one member at a time."
