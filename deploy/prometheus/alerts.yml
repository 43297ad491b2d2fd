# Alert rules for ebbdb, explained in docs/metrics.md. EbbdbDown expects the scrape job to be named ebbdb.
groups:
  - name: ebbdb
    rules:
      - alert: EbbdbDown
        expr: up{job="ebbdb"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes, or is still recovering."
      - alert: EbbdbExpiryLate
        expr: >-
          1 - rate(ebbdb_expiry_lateness_seconds_bucket{le="0.1"}[5m])
          / ignoring (le) rate(ebbdb_expiry_lateness_seconds_count[5m]) > 0.01
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "More than 1% of what expires on {{ $labels.instance }} ends over 100 ms late."
      - alert: EbbdbExpiryBacklog
        expr: ebbdb_expiry_backlog_seconds > 5
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Expiry on {{ $labels.instance }} is more than 5 seconds behind."
      - alert: EbbdbSyncSlow
        expr: histogram_quantile(0.99, rate(ebbdb_journal_sync_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "More than 1% of the journal's syncs on {{ $labels.instance }} take over 100 ms."
      - alert: EbbdbDiskLow
        expr: ebbdb_disk_room_bytes < 2 ^ 30 or ebbdb_disk_room_bytes < ebbdb_checkpoint_size_bytes
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The disk of {{ $labels.instance }} has less room than 1 GiB, or than a checkpoint takes."
      - alert: EbbdbCheckpointFailing
        expr: ebbdb_checkpoint_failing == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Checkpoints fail on {{ $labels.instance }}, so its journal grows. Its log says why."
      - alert: EbbdbErasureOverdue
        expr: ebbdb_unerased_age_seconds > (ebbdb_erase_within_seconds > 0)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The files of {{ $labels.instance }} hold data that ended longer ago than erase-within."
      - alert: EbbdbErasureFailing
        expr: ebbdb_erasure_failing == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Erasure fails on {{ $labels.instance }}. Its log and INFO past say why."
      - alert: EbbdbMemoryNearLimit
        expr: ebbdb_memory_used_bytes / (ebbdb_memory_limit_bytes > 0) > 0.95
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is at maxmemory. The console's Leaks page shows what never expires."
      - alert: EbbdbHeapNearLimit
        expr: ebbdb_heap_used_bytes / ebbdb_heap_limit_bytes > 0.9
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Data on {{ $labels.instance }} has nearly filled its share of the JavaScript heap."
      - alert: EbbdbClientsNearLimit
        expr: ebbdb_clients / ebbdb_clients_limit > 0.9
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has over 90% of maxclients."
      - alert: EbbdbQueueBacklog
        expr: ebbdb_queue_longest_messages > 10000 and deriv(ebbdb_queue_longest_messages[10m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "A queue in database {{ $labels.db }} of {{ $labels.instance }} is long and growing."
      - alert: EbbdbDeadLetters
        expr: delta(ebbdb_dead_letters[15m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Dead letters are collecting in database {{ $labels.db }} of {{ $labels.instance }}."
      - alert: EbbdbMessagesDropped
        expr: increase(ebbdb_dropped_messages_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has dropped messages ({{ $labels.reason }}). QINFO has each queue's count."
      - alert: EbbdbMachinesDropped
        expr: increase(ebbdb_dropped_machines_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "Instances of machines on {{ $labels.instance }} expired before they were done."
      - alert: EbbdbEntriesDropped
        expr: increase(ebbdb_dropped_entries_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "Retention on {{ $labels.instance }} has dropped entries that a group had yet to read."
      - alert: EbbdbFeedLag
        expr: ebbdb_feed_lag_entries > 10000
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "A group is over 10,000 entries behind a feed in database {{ $labels.db }} of {{ $labels.instance }}."
      - alert: EbbdbJobFailing
        expr: increase(ebbdb_job_runs_total{result="failed"}[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: "A job has failed on {{ $labels.instance }}. JOB LIST says why."
      - alert: EbbdbMachinesFailed
        expr: ebbdb_machines_failed > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Instances of machines on {{ $labels.instance }} wait for MACHINE RETRY."
      - alert: EbbdbMachinesWaiting
        expr: ebbdb_machines_waiting > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Instances on {{ $labels.instance }} wait for a version that is not registered. MACHINE VERSIONS names it."
      - alert: EbbdbReloadRefused
        expr: ebbdb_machine_reload_refused == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refused to reload its machines, and runs the old code. The log says why."
      - alert: EbbdbMachineErrors
        expr: increase(ebbdb_machine_uncaught_errors_total[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: "A machine's code on {{ $labels.instance }} has left an error uncaught. The log has its stack."
      - alert: EbbdbClockStepped
        expr: increase(ebbdb_clock_steps_total[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: "The wall clock of {{ $labels.instance }} has stepped {{ $labels.direction }}. The log says how far."
      - alert: EbbdbClusterUnlinked
        expr: ebbdb_cluster_linked == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has lost its lease, its owner or its journal."
      - alert: EbbdbUploadStuck
        expr: ebbdb_cluster_upload_pending_seconds > 600
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot store a checkpoint on NATS, so the journal there is not trimmed."
      - alert: EbbdbDataSetAside
        expr: ebbdb_cluster_set_aside_folders > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has set-aside data, which is never erased. The log names the folder."
      - alert: EbbdbOutboxStuck
        expr: ebbdb_shard_outbox_messages > 0 and rate(ebbdb_shard_sent_messages_total[2m]) == 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "Shard {{ $labels.to }} of {{ $labels.instance }} takes no messages from shard {{ $labels.shard }}."
      - alert: EbbdbShardDown
        expr: min by (job, shard) (ebbdb_shard_has_owner) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Shard {{ $labels.shard }} has no owner, or some node cannot reach it. ebbdb shards shows its copies."
      - alert: EbbdbShardCopyMissing
        expr: max by (job, shard) (ebbdb_shard_missing_copies) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Shard {{ $labels.shard }} lacks a copy. ebbdb shards shows whether a node is to hold it."
      - alert: EbbdbShardFollowerBehind
        expr: max by (job, shard) (ebbdb_shard_follower_lag_batches) > 10000
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "A follower of shard {{ $labels.shard }} is over 10,000 batches behind."
      - alert: EbbdbSplitStopped
        expr: max by (job) (ebbdb_shard_split{state="stopped"}) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A split has stopped. ebbdb shards says why, and ebbdb shards split goes on."
