import { type Entry, type Keyspace, MISSING } from '../../engine/keyspace/keyspace.ts';
import { shareBefore } from '../../engine/keyspace/walk.ts';
import { deadlineOf } from '../../memory/lifetime.ts';
import type { Slice } from '../../memory/slice.ts';
import { STEP_ITEMS, type Steps } from '../../memory/steps.ts';
import { countsOf } from '../../values/queue/glance.ts';
import { queueOf } from '../../values/queue/queue.ts';
import { queueKind } from '../../values/queue/queue-kind.ts';
import { streamKind, streamOf } from '../../values/stream/stream-effects.ts';
import { collectionOf } from './weigh.ts';

// The "parts" of a key are its elements, its stream entries or its waiting messages. Each part may expire before the
// key does.

/** The approximate memory that a part takes in addition to its own bytes. */
const PART_OVERHEAD_BYTES = 32;

const LEAST_STEPS = 32;

type Visit = (deadlineMs: number, sizeBytes: number) => void;

/** Returns 0 for a key that has no parts, and for a spilled value, which is not worth a disk read. */
export function countParts(db: Keyspace, entry: Entry): number {
  const kind = db.kindOf(entry);
  if (kind === streamKind) return streamOf(db, entry).log.length;
  if (kind === queueKind) {
    const { delayedCount, readyCount } = countsOf(db, entry);
    return readyCount + delayedCount;
  }
  return db.engine.spills.has(entry) ? 0 : (collectionOf(kind)?.view(db, entry).count ?? 0);
}

/**
 * Visits a key's parts in steps: all of them, or a fair sample of about `limit`. The walk ends early if the key is
 * deleted.
 */
export function* walkParts(db: Keyspace, key: Slice, limit: number, visit: Visit): Steps {
  let cursor = 0;
  do {
    const entry = db.stored(key);
    const count = entry === MISSING ? 0 : countParts(db, entry);
    if (count === 0) return;
    cursor = scanParts(db, entry, cursor, Math.min(limit / count, 1), (deadlineMs, sizeBytes) =>
      visit(deadlineMs, sizeBytes + PART_OVERHEAD_BYTES),
    );
    yield;
  } while (cursor !== 0);
}

/**
 * Parts that are ordered by time are sampled by skipping steps. Enough steps must remain to cover the whole time span.
 */
const strideFor = (share: number, stepCount: number): number =>
  Math.max(Math.floor(Math.min(1 / share, stepCount / LEAST_STEPS)), 1);

/** One step of a scan that visits `share` of the parts. Cursors work as in SCAN. */
function scanParts(db: Keyspace, entry: Entry, cursor: number, share: number, visit: Visit): number {
  const kind = db.kindOf(entry);
  if (kind === streamKind) {
    const { log, maxAgeMs } = streamOf(db, entry);
    for (const rows = log.chunks.at(cursor)?.rows(); rows?.next(); ) visit(Number(rows.ms) + maxAgeMs, rows.sizeBytes);
    const next = cursor + strideFor(share, log.chunks.length);
    return next < log.chunks.length ? next : 0;
  }
  if (kind === queueKind) {
    const queue = queueOf(db, entry);
    const rows = queue.roster.list('waiting', cursor, STEP_ITEMS);
    for (const row of rows) visit(queue.expiryOf(row), row.bodyBytes);
    const skipped = (strideFor(share, queue.roster.waitingCount / STEP_ITEMS) - 1) * STEP_ITEMS;
    return rows.length < STEP_ITEMS ? 0 : rows[rows.length - 1].id + skipped;
  }
  const elements = collectionOf(kind)?.view(db, entry);
  const next = elements?.scan(cursor % 2 ** 31, STEP_ITEMS, ({ name, value, lifetime }) =>
    visit(deadlineOf(lifetime), name.length + value.length),
  );
  return next === undefined || shareBefore(next) >= share ? 0 : next;
}
