import { type Entry, type Keyspace, MISSING } from '../../../engine/keyspace/keyspace.ts';
import { STEP_ITEMS, type Steps } from '../../../memory/steps.ts';
import { countsOf } from '../../../values/queue/glance.ts';
import type { Counts } from '../../../values/queue/packed.ts';
import { queueKind } from '../../../values/queue/queue-kind.ts';
import { streamKind, streamOf } from '../../../values/stream/stream-effects.ts';
import type { HttpServices } from '../http-services.ts';

/**
 * The totals of one database's queues and feeds. They are summed because names as labels would be unbounded in number.
 */
export class QueueTotals {
  readonly messages = { ready: 0, delayed: 0, inflight: 0 };
  queues = 0;
  longestQueue = 0;
  deadLetters = 0;
  /** The messages in feed queues. */
  expiries = 0;
  names = 0;
  feeds = 0;
  /** The lag of the group that is furthest behind in any feed. */
  feedLag = 0;
  feedPending = 0;
}

function add(
  totals: QueueTotals,
  queueCount: number,
  { count, delayedCount, readyCount }: Counts,
  longest: number,
): void {
  totals.queues += queueCount;
  totals.messages.ready += readyCount;
  totals.messages.delayed += delayedCount;
  totals.messages.inflight += count - readyCount - delayedCount;
  totals.longestQueue = Math.max(totals.longestQueue, longest);
}

const isQueue = (db: Keyspace, entry: Entry): boolean => entry !== MISSING && db.kindOf(entry) === queueKind;

/** Fills in the totals of each database that has a queue or a feed. */
export function* addUpQueues({ engine, policies, queues }: HttpServices, all: Map<Keyspace, QueueTotals>): Steps {
  const of = (db: Keyspace): QueueTotals => {
    const totals = all.get(db) ?? new QueueTotals();
    all.set(db, totals);
    return totals;
  };
  // The queues are listed in the step that reads the packed totals, so a queue that changes its form counts once.
  const unpacked = [...queues.unpacked];
  for (const db of engine.databases) {
    const packed = queues.packer.totalsOf(db);
    if (packed.queueCount > 0) add(of(db), packed.queueCount, packed, packed.longest);
  }
  for (const [index, queue] of unpacked.entries()) {
    const { db, key } = queue;
    const entry = db.stored(key);
    if (db !== engine.hidden && (queue.isLive || (queue.isReplacedByPacked && isQueue(db, entry)))) {
      const counts = countsOf(db, entry);
      add(of(db), 1, counts, counts.readyCount);
      of(db).names += queue.labels?.claimCount ?? 0;
    }
    if (index % STEP_ITEMS === STEP_ITEMS - 1) yield;
  }
  for (const db of engine.databases) {
    for (const { key, setting } of policies.of(db).rules.typedKeys) {
      const entry = db.stored(key);
      if (isQueue(db, entry) && setting === policies.of(db).rulesFor(key).namedAs) {
        if (setting === 'dead-letter') of(db).deadLetters += countsOf(db, entry).count;
        if (setting === 'feed-queue') of(db).expiries += countsOf(db, entry).count;
      }
      if (entry === MISSING || db.kindOf(entry) !== streamKind) continue;
      const { groups, log } = streamOf(db, entry);
      const totals = of(db);
      totals.feeds++;
      for (const { lastId, pending } of groups) {
        totals.feedLag = Math.max(totals.feedLag, log.countAfter(lastId));
        totals.feedPending += pending.count;
      }
      yield;
    }
  }
}
