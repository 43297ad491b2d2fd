import { reachMsOf } from '../../../admin/history/reach.ts';
import { backlogOf, diskBytesOf, tiesOf } from '../../../admin/info/readings.ts';
import type { CommandEntry } from '../../../commands/table/command-table.ts';
import type { Keyspace } from '../../../engine/keyspace/keyspace.ts';
import { VERSION } from '../../../host/version.ts';
import { JOB_RUNS } from '../../../lifecycle/jobs/job.ts';
import { MACHINE_COUNTERS } from '../../../machines/machine-kind.ts';
import { shareOf } from '../../../settings/shares.ts';
import { DROPPED_MESSAGES, MESSAGE_COUNTERS } from '../../../values/queue/counters.ts';
import { ENTRY_COUNTERS } from '../../../values/stream/streams.ts';
import type { Caller } from '../caller.ts';
import type { HttpServices } from '../http-services.ts';
import { by, counter, type Family, gauge, histogram } from './families.ts';
import { addUpQueues, type QueueTotals } from './queue-totals.ts';

// No label's value comes from a user: each is a command's name, a database's number or one of a few words.

function expiry({ engine, importState }: HttpServices): Family[] {
  const { expiredKeys, expiredElements, evictedKeys, lateness } = engine.stats;
  const backlog = backlogOf(engine);
  const { ties, owners } = tiesOf(engine);
  const used = engine.databases.filter((db) => db.index === 0 || db.contents.keys.count > 0);
  const keys = used.flatMap(({ index, contents: { keys, timedCount } }) =>
    by('lifetime', { some: timedCount, none: keys.count - timedCount }, { db: index }),
  );
  return [
    gauge('keys', 'Keys, by whether they have a deadline of their own.', keys),
    histogram('expiry_lateness_seconds', 'How long after their deadlines things ended.', lateness),
    gauge(
      'expiry_backlog_keys',
      'Keys in which something is due and has yet to be ended, up to 100,000.',
      backlog.keys,
    ),
    gauge('expiry_backlog_seconds', 'How long the oldest of that has been due.', backlog.ms / 1000),
    counter(
      'expired_total',
      'What has expired.',
      by('kind', { key: expiredKeys, element: expiredElements, message: engine.stats.of(MESSAGE_COUNTERS).expired }),
    ),
    gauge(
      'expiry_held_by_import',
      '1 while a following import keeps its keys from expiring.',
      Number(importState.isHolding),
    ),
    gauge('ties', 'Ties of keys to their owners.', ties),
    gauge('tie_owners', 'Keys and tags that have tied keys.', owners),
    counter('ended_with_owner_total', 'Keys that were deleted or expired with an owner.', engine.stats.endedWithOwner),
    counter('evicted_keys_total', 'Keys evicted at maxmemory.', evictedKeys),
    counter('clock_steps_total', 'Steps of the wall clock.', by('direction', engine.stats.clockSteps)),
  ];
}

function traffic({ access, clients, commands, settings }: HttpServices): Family[] {
  const used = commands.all.filter(({ calls, rejectedCalls }) => calls + rejectedCalls > 0);
  const each = (value: (command: CommandEntry) => number) =>
    used.map((command) => ({ value: value(command), labels: { command: command.name } }));
  return [
    counter(
      'commands_total',
      'Commands that have run.',
      each(({ calls }) => calls),
    ),
    counter(
      'command_errors_total',
      'Commands that failed or were refused.',
      each(({ failedCalls, rejectedCalls }) => failedCalls + rejectedCalls),
    ),
    counter(
      'command_seconds_total',
      'Time spent running commands.',
      each(({ elapsedMs }) => elapsedMs / 1000),
    ),
    gauge('clients', 'Connections, of all protocols.', clients.linked.size),
    gauge('clients_limit', 'The setting maxclients.', settings.values.maxclients),
    counter('rejected_connections_total', 'Connections turned away.', clients.traffic.rejectedConnections),
    counter('access_denied_total', 'Failed logins and refused requests.', by('reason', access.log.counts)),
  ];
}

function storage({ engine, settings }: HttpServices): Family[] {
  const { heap, checkpointer, segments, space, spills, stats } = engine;
  const memory = [
    gauge('memory_used_bytes', 'What keys and values take of memory.', engine.memory.usedBytes),
    gauge('memory_resident_bytes', "The process's resident memory.", process.memoryUsage.rss()),
    gauge('memory_limit_bytes', 'The setting maxmemory, or 0.', shareOf(settings.values, 'maxmemory')),
    gauge('heap_used_bytes', 'What data takes of the JavaScript heap.', heap.usedBytes),
    gauge('heap_limit_bytes', 'What data may take of the JavaScript heap.', heap.limitBytes),
    gauge('spilled_bytes', 'Values that have been moved to disk.', spills.liveBytes),
    gauge('segment_leases', 'Reads that are keeping a segment from being removed.', segments.leaseCount),
  ];
  if (checkpointer === undefined) return memory;
  return [
    ...memory,
    histogram('journal_sync_seconds', 'How long the journal took to make a batch durable.', stats.syncs),
    gauge(
      'disk_used_bytes',
      'The journal since the last checkpoint, that checkpoint, the segments, and the files that only undo needs.',
      by('part', diskBytesOf(engine)),
    ),
    gauge('disk_room_bytes', 'What can be written before writes are refused.', Math.max(space.room(), 0)),
    counter('checkpoints_total', 'Checkpoints written.', checkpointer.count),
    gauge('checkpoint_size_bytes', 'The size of the last checkpoint.', checkpointer.last.sizeBytes),
    gauge('checkpoint_duration_seconds', 'How long the last checkpoint took.', checkpointer.lastDurationMs / 1000),
    gauge(
      'checkpoint_failing',
      '1 if the last attempt at a checkpoint failed.',
      Number(checkpointer.lastError !== undefined),
    ),
  ];
}

function past({ engine }: HttpServices): Family[] {
  const { eraser, windows } = engine;
  if (eraser === undefined) return [];
  const withinMs = windows.eraseMs === Infinity ? 0 : windows.eraseMs;
  return [
    gauge('undo_window_seconds', 'The setting undo-window, or 0.', windows.undoMs / 1000),
    gauge('undo_reach_seconds', 'How far back the past can be opened.', reachMsOf(engine) / 1000),
    gauge('erase_within_seconds', 'The setting erase-within, or 0.', withinMs / 1000),
    gauge(
      'unerased_age_seconds',
      'The age of the oldest ending that may still be in a file.',
      eraser.oldestAgeMs / 1000,
    ),
    counter('erasures_total', 'Erasures finished.', eraser.count),
    counter('erasure_rewritten_bytes_total', 'What erasures have rewritten of the segments.', eraser.rewrittenBytes),
    gauge('erasure_running', '1 while an erasure is writing or removing files.', Number(eraser.isRunning)),
    gauge('erasure_failing', '1 if the last attempt at an erasure failed.', Number(eraser.lastError !== undefined)),
  ];
}

function work({ engine }: HttpServices, totalsByDb: ReadonlyMap<Keyspace, QueueTotals>): Family[] {
  const all = [...totalsByDb];
  const each = (figure: Exclude<keyof QueueTotals, 'messages'>) =>
    all.map(([{ index }, totals]) => ({ value: totals[figure], labels: { db: index } }));
  const { cancelled, duplicate, replaced } = engine.stats.of(MESSAGE_COUNTERS);
  return [
    gauge('queues', 'Queues.', each('queues')),
    gauge(
      'queue_messages',
      'Messages in all queues.',
      all.flatMap(([{ index }, { messages }]) => by('state', messages, { db: index })),
    ),
    gauge('queue_longest_messages', 'Ready messages in the queue that has most.', each('longestQueue')),
    gauge('dead_letters', 'Messages in the queues that policies name as dead-letter.', each('deadLetters')),
    gauge('feed_queue_messages', 'Messages in the queues that policies name as feed-queue.', each('expiries')),
    gauge('queue_unique_names', 'Unique names that are taken in all queues.', each('names')),
    counter('duplicate_messages_total', 'Pushes that added nothing, since their unique name was taken.', duplicate),
    counter('replaced_messages_total', 'Messages that a push with REPLACE removed.', replaced),
    counter(
      'cancelled_messages_total',
      'Messages that QCANCEL or QDEL removed, or that a machine withdrew.',
      cancelled,
    ),
    counter(
      'dropped_messages_total',
      'Messages that left a queue unacknowledged and reached no other.',
      by('reason', engine.stats.of(DROPPED_MESSAGES)),
    ),
    counter(
      'unroutable_messages_total',
      'AMQP messages that matched no queue and were not returned.',
      engine.stats.of(MESSAGE_COUNTERS).unroutable,
    ),
    counter(
      'consumer_timeouts_total',
      'AMQP channels closed by x-consumer-timeout.',
      engine.stats.of(MESSAGE_COUNTERS).timedOut,
    ),
    counter(
      'dropped_entries_total',
      'Entries that a rule dropped before every group had read them, or that were pending when their stream ended.',
      engine.stats.of(ENTRY_COUNTERS).dropped,
    ),
    gauge('feeds', 'Feeds that exist.', each('feeds')),
    gauge('feed_lag_entries', 'Entries that the group furthest behind in any feed has yet to read.', each('feedLag')),
    gauge('feed_pending_entries', 'Entries of feeds that have been read and not acknowledged.', each('feedPending')),
    counter('job_runs_total', 'Runs of jobs, but for dry ones.', by('result', engine.stats.of(JOB_RUNS))),
  ];
}

function stateMachines({ engine, machines }: HttpServices): Family[] {
  const { migrations, reloader } = machines;
  const { unfinished, failed, waiting } = machines.counts();
  return [
    gauge('machines_unfinished', 'Instances of machines that are not done.', unfinished),
    gauge('machines_failed', 'Instances that have failed, and wait for MACHINE RETRY.', failed),
    gauge('machines_waiting', 'Instances that cannot go on, since their version is not registered.', waiting),
    counter(
      'dropped_machines_total',
      'Instances whose keys expired before they were done.',
      engine.stats.of(MACHINE_COUNTERS).dropped,
    ),
    counter('machine_uncaught_errors_total', "Errors that machines' code has left uncaught.", machines.uncaughtCount),
    counter('machine_reloads_total', "Reloads of the machines' module that have succeeded.", reloader.reloadCount),
    gauge('machine_reload_refused', '1 if the last reload was refused.', Number(reloader.isRefused)),
    counter('migrated_machines_total', 'Instances that have moved to another version.', migrations.migratedCount),
    gauge('machine_migration_running', '1 while a migration is moving instances.', Number(migrations.isRunning)),
  ];
}

function node(services: HttpServices): Family[] {
  const { cluster } = services.server;
  const info = gauge('info', 'The version and the role.', [
    { value: 1, labels: { version: VERSION, role: services.server.role } },
  ]);
  if (cluster === undefined) return [info];
  return [
    info,
    gauge('cluster_linked', "1 while an owner's lease is sure, or a follower keeps up.", Number(cluster.isLinked)),
    gauge('cluster_followers', 'Followers heard from lately.', cluster.followers.length),
    gauge(
      'cluster_upload_pending_seconds',
      "How long an owner's checkpoint has waited to be stored on NATS.",
      (cluster.upload?.pendingMs ?? 0) / 1000,
    ),
    gauge('cluster_absent_nodes', 'Nodes that an owner remembers and does not hear from.', cluster.absentNodes.length),
    gauge(
      'cluster_set_aside_folders',
      'Folders of set-aside data, which is never erased.',
      cluster.setAsidePaths.length,
    ),
  ];
}

function betweenShards({ server: { sharding } }: HttpServices): Family[] {
  if (sharding === undefined) return [];
  const { outboxes, receivedCount } = sharding.traffic;
  const each = (figure: 'length' | 'confirmedCount') =>
    outboxes.flatMap((outbox, to) => (to === sharding.index ? [] : [{ value: outbox[figure], labels: { to } }]));
  return [
    gauge('shard_outbox_messages', 'Messages that another shard has yet to confirm.', each('length')),
    counter('shard_sent_messages_total', 'Messages that another shard has confirmed.', each('confirmedCount')),
    counter('shard_received_messages_total', 'Messages from other shards that were applied.', receivedCount),
  ];
}

/** The metrics of the caller's shard, or of a server without shards. */
export async function scrape(caller: Caller): Promise<Family[]> {
  const { services } = caller;
  const totalsByDb = new Map<Keyspace, QueueTotals>();
  caller.require(['INFO']);
  // The owner reports a shard's data and work, so that a sum over all nodes counts them once.
  if (services.server.sharding !== undefined && services.server.role === 'follower')
    return [...node(services), ...traffic(services), ...storage(services), ...past(services)];
  await caller.advance(addUpQueues(services, totalsByDb));
  return [
    ...node(services),
    ...expiry(services),
    ...traffic(services),
    ...storage(services),
    ...past(services),
    ...work(services, totalsByDb),
    ...stateMachines(services),
    ...betweenShards(services),
  ];
}
