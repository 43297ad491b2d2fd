import { type Entry, type Keyspace, MISSING } from '../../engine/keyspace/keyspace.ts';
import { NEVER } from '../../engine/keyspace/lifetimes.ts';
import type { Slice } from '../../memory/slice.ts';
import { queueIn } from '../../values/queue/queue.ts';
import { lowerOf, revisedLimits } from '../../values/queue/settings.ts';
import { Stream } from '../../values/stream/stream.ts';
import type { PolicyRules } from './rule-set.ts';

// The part of POLICY PREVIEW that looks inside a key: at a stream's entries, a queue's messages or an instance's
// history.

/** A number of elements, entries, messages or steps, and their size. */
interface Parts {
  count: number;
  sizeBytes: number;
}

/** What new rules would do to the contents of one key. */
export interface ContentsChange {
  /** The parts that the rules would affect, or `undefined` if the rules would change nothing. */
  touched: Parts | undefined;
  /** The parts that would be deleted at once, and the parts that would get a new deadline. */
  deleted: Parts;
  expiring: Parts;
  /** Whether any part would gain a lifetime, lose its lifetime, or get a shorter lifetime. */
  isGaining: boolean;
  isLosing: boolean;
  isShortening: boolean;
  /** The earliest of the parts' new deadlines. */
  firstDeadlineMs: number;
}

const none = (): Parts => ({ count: 0, sizeBytes: 0 });

export const noChange = (): ContentsChange => ({
  touched: undefined,
  deleted: none(),
  expiring: none(),
  isGaining: false,
  isLosing: false,
  isShortening: false,
  firstDeadlineMs: NEVER,
});

/** How long the key keeps each of its parts under these rules. */
function partLifetimeMs(db: Keyspace, entry: Entry, rules: PolicyRules): number {
  const queue = queueIn(db, entry);
  if (queue !== undefined) return lowerOf(queue.settings.messageTtlMs, rules.messageTtlMs);
  const value = db.large(entry);
  return value instanceof Stream ? Math.min(value.ownMaxAgeMs, rules.maxAgeMs) : rules.maxAgeMs;
}

/** What a stream or a history would have dropped after this long under these rules, if nothing were added. */
function droppedAfter(db: Keyspace, entry: Entry, rules: PolicyRules, waitMs: number): Parts {
  const aged: PolicyRules = { ...rules, maxAgeMs: rules.maxAgeMs - waitMs };
  return db.kindOf(entry).retention?.preview(db, entry, aged) ?? none();
}

/** What new rules would do to the contents of a key whose kind has `retention`. */
export function previewRetention(db: Keyspace, entry: Entry, before: PolicyRules, after: PolicyRules): ContentsChange {
  const touched = db.kindOf(entry).retention?.preview(db, entry, after);
  if (touched === undefined) return noChange();
  const [beforeMs, afterMs] = [before, after].map((rules) => partLifetimeMs(db, entry, rules));
  const isExpiring = afterMs !== beforeMs && afterMs !== Infinity;
  const queue = queueIn(db, entry);
  let [deleted, all]: Parts[] = [touched, touched];
  if (queue !== undefined) {
    const { roster, settings, limits } = queue;
    const { maxLength, maxBytes } = revisedLimits(settings, after, limits, db.engine.nowMs) ?? limits;
    deleted = roster.excess(maxLength, maxBytes);
    all = { count: roster.count, sizeBytes: roster.bodyBytes };
  } else if (isExpiring) {
    all = droppedAfter(db, entry, after, Infinity);
  }
  return {
    touched,
    deleted,
    expiring: isExpiring ? { count: all.count - deleted.count, sizeBytes: all.sizeBytes - deleted.sizeBytes } : none(),
    isGaining: isExpiring && beforeMs === Infinity,
    isLosing: afterMs === Infinity && beforeMs !== Infinity,
    isShortening: afterMs < beforeMs && beforeMs !== Infinity,
    firstDeadlineMs: NEVER,
  };
}

/**
 * When the first part that the rules do not delete at once would expire. Returns `NEVER` if that is not before
 * `beforeMs`.
 */
export function* firstAgedMs(
  db: Keyspace,
  key: Slice,
  rules: PolicyRules,
  beforeMs: number,
): Generator<undefined, number> {
  const startMs = db.engine.nowMs;
  // A new `message-ttl` counts from the change.
  if (queueIn(db, db.stored(key)) !== undefined) return startMs + partLifetimeMs(db, db.stored(key), rules);
  const countAt = (atMs: number): number => {
    const entry = db.stored(key);
    return entry === MISSING ? 0 : droppedAfter(db, entry, rules, atMs - db.engine.nowMs).count;
  };
  const atOnce = countAt(startMs);
  let [earlyMs, lateMs] = [startMs, Math.min(beforeMs - 1, Number.MAX_SAFE_INTEGER)];
  if (countAt(lateMs) <= atOnce) return NEVER;
  // Each kind can only say how much it would drop by a time, so the time is found by bisection.
  while (lateMs - earlyMs > 1) {
    yield;
    const middleMs = earlyMs + Math.floor((lateMs - earlyMs) / 2);
    if (countAt(middleMs) > atOnce) lateMs = middleMs;
    else earlyMs = middleMs;
  }
  return lateMs;
}
