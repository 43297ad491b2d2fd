import type { Entry, Keyspace } from '../../engine/keyspace/keyspace.ts';
import type { Kind } from '../../engine/keyspace/kind.ts';
import { NEVER } from '../../engine/keyspace/lifetimes.ts';
import type { DatabasePolicies } from '../../lifecycle/policies/database-policies.ts';
import { type KeyOutlook, presentOutlook } from '../../lifecycle/ties/owner-ends.ts';
import { UNSET } from '../../memory/lifetime.ts';
import { NO_TIE } from '../../memory/tie-table.ts';
import type { Collection } from '../../values/elements/collection.ts';
import { hashes } from '../../values/hash/hash.ts';
import { configurationOf } from '../../values/queue/glance.ts';
import { queueKind } from '../../values/queue/queue-kind.ts';
import { lowerOf } from '../../values/queue/settings.ts';
import { sets } from '../../values/set/set.ts';
import { sortedSets } from '../../values/sorted-set/sorted-set.ts';
import { streamKind } from '../../values/stream/stream-effects.ts';

export interface Amount {
  keys: number;
  bytes: number;
}

export const nothing = (): Amount => ({ keys: 0, bytes: 0 });

export function add(amount: Amount, keys: number, bytes: number): void {
  amount.keys += keys;
  amount.bytes += bytes;
}

export function scaled({ keys, bytes }: Amount, factor: number): Amount {
  return { keys: Math.round(keys * factor), bytes: Math.round(bytes * factor) };
}

/** About what one tie takes: its row, and its shares of the buckets and of its owner's array. */
const TIE_BYTES = 26;

/** The memory that the key takes, with its ties. The entries of a stream, a queue or a history count even when they are on disk. */
export const bytesOfKey = (db: Keyspace, entry: Entry): number =>
  db.records.sizeBytes(entry) + db.largeBytesOf(entry) + TIE_BYTES * countOwners(db, entry);

function countOwners(db: Keyspace, entry: Entry): number {
  const table = db.isTied(entry) ? db.contents.ties?.table : undefined;
  if (table === undefined) return 0;
  let count = 0;
  for (let tie = table.firstOf(entry); tie !== NO_TIE; tie = table.after(tie)) count++;
  return count;
}

const COLLECTIONS: readonly Collection[] = [hashes, sets, sortedSets];

export const collectionOf = (kind: Kind): Collection | undefined => COLLECTIONS.find((each) => each.kind === kind);

/**
 * Whether the key is exempt from a policy's `ttl` only because of pending work: a queue's messages, or an unfinished
 * instance.
 */
export function isKeptByWork(policies: DatabasePolicies, entry: Entry): boolean {
  const { db } = policies;
  return db.lifetimeOf(entry) === UNSET && db.hasWork(entry) && policies.rulesFor(db.nameOf(entry)).ttlMs !== Infinity;
}

/**
 * The share of a key that no deadline or limit will ever remove. The rules come from `policies`, because a follower's
 * keyspace has no rules of its own.
 */
export function lastingShare(policies: DatabasePolicies, entry: Entry): number {
  const { db } = policies;
  if (db.deadlineOf(entry) !== NEVER || isKeptByWork(policies, entry)) return 0;
  const kind = db.kindOf(entry);
  if (kind === streamKind) {
    const { maxAgeMs, maxLength, maxBytes } = policies.rulesFor(db.nameOf(entry));
    return Math.min(maxAgeMs, maxLength, maxBytes) === Infinity ? 1 : 0;
  }
  if (kind === queueKind) {
    const { messageTtlMs, maxLength, maxBytes } = policies.rulesFor(db.nameOf(entry));
    const own = configurationOf(db, entry).settings;
    const limits = [
      lowerOf(own.messageTtlMs, messageTtlMs),
      lowerOf(own.maxLength, maxLength),
      lowerOf(own.maxBytes, maxBytes),
    ];
    return Math.min(...limits) === Infinity ? 1 : 0;
  }
  const collection = db.contents.keys.heap.deadlineOf(entry) === NEVER ? undefined : collectionOf(kind);
  if (collection === undefined) return 1;
  // A spilled value is not worth a disk read, and only its record takes memory.
  if (db.engine.spills.has(entry)) return 0;
  const { count, timedCount } = collection.view(db, entry);
  return 1 - timedCount / count;
}

/** The end of a key that will end, but has no deadline. It sorts after every deadline, and before `NEVER`. */
export const SOME_DAY = Number.MAX_VALUE;

/**
 * Sees a key as ending `SOME_DAY` if it is a collection whose elements all expire, or if its `ttl` only waits for work.
 * A stream or a queue with limits does not end, since it stays when it is empty.
 */
export function endingOutlook(policies: DatabasePolicies): KeyOutlook {
  const { db } = policies;
  const willEnd = (entry: Entry): boolean =>
    collectionOf(db.kindOf(entry)) === undefined ? isKeptByWork(policies, entry) : lastingShare(policies, entry) === 0;
  return {
    ...presentOutlook(db),
    endMsOf: (entry) => (db.deadlineOf(entry) === NEVER && willEnd(entry) ? SOME_DAY : db.deadlineOf(entry)),
  };
}

/** Like `scaled`, without rounding. */
export const times = ({ keys, bytes }: Amount, factor: number): Amount => ({
  keys: keys * factor,
  bytes: bytes * factor,
});
