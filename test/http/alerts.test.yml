# For `promtool test rules`. Each alert must fire for the instance `ill`, and not for `well`.
rule_files:
  - ../../deploy/prometheus/alerts.yml
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="ebbdb",instance="well"}', values: 1+0x60 }
      - { series: 'up{job="ebbdb",instance="ill"}', values: 0+0x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbDown",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_expiry_lateness_seconds_bucket{job="ebbdb",instance="well",le="0.1"}', values: 0+100x60 }
      - { series: 'ebbdb_expiry_lateness_seconds_bucket{job="ebbdb",instance="ill",le="0.1"}', values: 0+90x60 }
      - { series: 'ebbdb_expiry_lateness_seconds_count{job="ebbdb",instance="well"}', values: 0+100x60 }
      - { series: 'ebbdb_expiry_lateness_seconds_count{job="ebbdb",instance="ill"}', values: 0+100x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbExpiryLate",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_expiry_backlog_seconds{job="ebbdb",instance="well"}', values: 0+0x60 }
      - { series: 'ebbdb_expiry_backlog_seconds{job="ebbdb",instance="ill"}', values: 9+0x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbExpiryBacklog",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_journal_sync_seconds_bucket{job="ebbdb",instance="well",le="0.1"}', values: 0+100x60 }
      - { series: 'ebbdb_journal_sync_seconds_bucket{job="ebbdb",instance="ill",le="0.1"}', values: 0+50x60 }
      - { series: 'ebbdb_journal_sync_seconds_bucket{job="ebbdb",instance="well",le="1"}', values: 0+100x60 }
      - { series: 'ebbdb_journal_sync_seconds_bucket{job="ebbdb",instance="ill",le="1"}', values: 0+100x60 }
      - { series: 'ebbdb_journal_sync_seconds_bucket{job="ebbdb",instance="well",le="+Inf"}', values: 0+100x60 }
      - { series: 'ebbdb_journal_sync_seconds_bucket{job="ebbdb",instance="ill",le="+Inf"}', values: 0+100x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbSyncSlow",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_disk_room_bytes{job="ebbdb",instance="well"}', values: 9000000000+0x60 }
      - { series: 'ebbdb_disk_room_bytes{job="ebbdb",instance="ill"}', values: 9000000000+0x60 }
      - { series: 'ebbdb_checkpoint_size_bytes{job="ebbdb",instance="well"}', values: 1000+0x60 }
      - { series: 'ebbdb_checkpoint_size_bytes{job="ebbdb",instance="ill"}', values: 9900000000+0x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbDiskLow",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_checkpoint_failing{job="ebbdb",instance="well"}', values: 0+0x60 }
      - { series: 'ebbdb_checkpoint_failing{job="ebbdb",instance="ill"}', values: 1+0x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbCheckpointFailing",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_memory_used_bytes{job="ebbdb",instance="well"}', values: 99+0x60 }
      - { series: 'ebbdb_memory_used_bytes{job="ebbdb",instance="ill"}', values: 99+0x60 }
      - { series: 'ebbdb_memory_limit_bytes{job="ebbdb",instance="well"}', values: 0+0x60 }
      - { series: 'ebbdb_memory_limit_bytes{job="ebbdb",instance="ill"}', values: 100+0x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbMemoryNearLimit",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_clients{job="ebbdb",instance="well"}', values: 5+0x60 }
      - { series: 'ebbdb_clients{job="ebbdb",instance="ill"}', values: 95+0x60 }
      - { series: 'ebbdb_clients_limit{job="ebbdb",instance="well"}', values: 100+0x60 }
      - { series: 'ebbdb_clients_limit{job="ebbdb",instance="ill"}', values: 100+0x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbClientsNearLimit",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_queue_longest_messages{job="ebbdb",instance="well"}', values: 90000-100x60 }
      - { series: 'ebbdb_queue_longest_messages{job="ebbdb",instance="ill"}', values: 20000+100x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbQueueBacklog",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_dead_letters{job="ebbdb",instance="well"}', values: 7+0x60 }
      - { series: 'ebbdb_dead_letters{job="ebbdb",instance="ill"}', values: 0+1x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbDeadLetters",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_feed_lag_entries{job="ebbdb",instance="well"}', values: 3+0x60 }
      - { series: 'ebbdb_feed_lag_entries{job="ebbdb",instance="ill"}', values: 20000+0x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbFeedLag",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_dropped_messages_total{job="ebbdb",instance="well",reason="maxlen"}', values: 3+0x60 }
      - { series: 'ebbdb_dropped_messages_total{job="ebbdb",instance="ill",reason="maxlen"}', values: 0+1x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbMessagesDropped",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_dropped_entries_total{job="ebbdb",instance="well"}', values: 3+0x60 }
      - { series: 'ebbdb_dropped_entries_total{job="ebbdb",instance="ill"}', values: 0+1x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbEntriesDropped",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_heap_used_bytes{job="ebbdb",instance="well"}', values: 50+0x60 }
      - { series: 'ebbdb_heap_used_bytes{job="ebbdb",instance="ill"}', values: 95+0x60 }
      - { series: 'ebbdb_heap_limit_bytes{job="ebbdb",instance="well"}', values: 100+0x60 }
      - { series: 'ebbdb_heap_limit_bytes{job="ebbdb",instance="ill"}', values: 100+0x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbHeapNearLimit",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_dropped_machines_total{job="ebbdb",instance="well"}', values: 3+0x60 }
      - { series: 'ebbdb_dropped_machines_total{job="ebbdb",instance="ill"}', values: 0+1x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbMachinesDropped",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_job_runs_total{job="ebbdb",instance="well",result="failed"}', values: 0+0x60 }
      - { series: 'ebbdb_job_runs_total{job="ebbdb",instance="ill",result="failed"}', values: 0 0 1+0x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbJobFailing",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_machine_uncaught_errors_total{job="ebbdb",instance="well"}', values: 3+0x60 }
      - { series: 'ebbdb_machine_uncaught_errors_total{job="ebbdb",instance="ill"}', values: 0 0 1+0x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbMachineErrors",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_clock_steps_total{job="ebbdb",instance="well",direction="back"}', values: 3+0x60 }
      - { series: 'ebbdb_clock_steps_total{job="ebbdb",instance="ill",direction="back"}', values: 0 0 1+0x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbClockStepped",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_machines_failed{job="ebbdb",instance="well"}', values: 0+0x60 }
      - { series: 'ebbdb_machines_failed{job="ebbdb",instance="ill"}', values: 2+0x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbMachinesFailed",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_machines_waiting{job="ebbdb",instance="well"}', values: 0+0x27 2+0x2 0+0x30 }
      - { series: 'ebbdb_machines_waiting{job="ebbdb",instance="ill"}', values: 2+0x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbMachinesWaiting",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_machine_reload_refused{job="ebbdb",instance="well"}', values: 0+0x27 1+0x2 0+0x30 }
      - { series: 'ebbdb_machine_reload_refused{job="ebbdb",instance="ill"}', values: 1+0x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbReloadRefused",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_cluster_linked{job="ebbdb",instance="well"}', values: 1+0x60 }
      - { series: 'ebbdb_cluster_linked{job="ebbdb",instance="ill"}', values: 0+0x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbClusterUnlinked",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_cluster_upload_pending_seconds{job="ebbdb",instance="well"}', values: 30+0x60 }
      - { series: 'ebbdb_cluster_upload_pending_seconds{job="ebbdb",instance="ill"}', values: 0+60x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbUploadStuck",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_cluster_set_aside_folders{job="ebbdb",instance="well"}', values: 0+0x60 }
      - { series: 'ebbdb_cluster_set_aside_folders{job="ebbdb",instance="ill"}', values: 1+0x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbDataSetAside",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_unerased_age_seconds{job="ebbdb",instance="well"}', values: 80000+0x60 }
      - { series: 'ebbdb_unerased_age_seconds{job="ebbdb",instance="ill"}', values: 90000+0x60 }
      - { series: 'ebbdb_unerased_age_seconds{job="ebbdb",instance="never"}', values: 90000+0x60 }
      - { series: 'ebbdb_erase_within_seconds{job="ebbdb",instance="well"}', values: 86400+0x60 }
      - { series: 'ebbdb_erase_within_seconds{job="ebbdb",instance="ill"}', values: 86400+0x60 }
      - { series: 'ebbdb_erase_within_seconds{job="ebbdb",instance="never"}', values: 0+0x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbErasureOverdue",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_erasure_failing{job="ebbdb",instance="well"}', values: 0+0x60 }
      - { series: 'ebbdb_erasure_failing{job="ebbdb",instance="ill"}', values: 1+0x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbErasureFailing",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_shard_outbox_messages{job="ebbdb",instance="busy",shard="0",to="1"}', values: 5+0x60 }
      - { series: 'ebbdb_shard_outbox_messages{job="ebbdb",instance="idle",shard="0",to="1"}', values: 0+0x60 }
      - { series: 'ebbdb_shard_outbox_messages{job="ebbdb",instance="ill",shard="0",to="1"}', values: 5+0x60 }
      - { series: 'ebbdb_shard_sent_messages_total{job="ebbdb",instance="busy",shard="0",to="1"}', values: 0+9x60 }
      - { series: 'ebbdb_shard_sent_messages_total{job="ebbdb",instance="idle",shard="0",to="1"}', values: 7+0x60 }
      - { series: 'ebbdb_shard_sent_messages_total{job="ebbdb",instance="ill",shard="0",to="1"}', values: 7+0x60 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="EbbdbOutboxStuck",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{instance="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_shard_has_owner{job="well",instance="a",shard="1"}', values: 1+0x60 }
      - { series: 'ebbdb_shard_has_owner{job="ill",instance="a",shard="1"}', values: 0+0x60 }
      - { series: 'ebbdb_shard_has_owner{job="ill",instance="b",shard="1"}', values: 0+0x60 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="EbbdbShardDown",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{job="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_shard_missing_copies{job="well",instance="a",shard="1"}', values: 0+0x60 }
      - { series: 'ebbdb_shard_missing_copies{job="ill",instance="a",shard="1"}', values: 1+0x60 }
      - { series: 'ebbdb_shard_missing_copies{job="ill",instance="b",shard="1"}', values: 1+0x60 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="EbbdbShardCopyMissing",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{job="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_shard_follower_lag_batches{job="well",instance="a",shard="1"}', values: 900+0x60 }
      - { series: 'ebbdb_shard_follower_lag_batches{job="ill",instance="a",shard="1"}', values: 20000+0x60 }
      - { series: 'ebbdb_shard_follower_lag_batches{job="ill",instance="b",shard="1"}', values: 20000+0x60 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="EbbdbShardFollowerBehind",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{job="ill"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'ebbdb_shard_split{job="well",instance="a",state="stopped"}', values: 0+0x60 }
      - { series: 'ebbdb_shard_split{job="ill",instance="a",state="stopped"}', values: 1+0x60 }
      - { series: 'ebbdb_shard_split{job="ill",instance="b",state="stopped"}', values: 1+0x60 }
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="EbbdbSplitStopped",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{job="ill"}', value: 1 }]
