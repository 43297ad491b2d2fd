import { type Entry, type Keyspace, MISSING } from '../../engine/keyspace/keyspace.ts';
import type { Kind } from '../../engine/keyspace/kind.ts';
import { NEVER } from '../../engine/keyspace/lifetimes.ts';
import type { Rules } from '../../engine/keyspace/rules.ts';
import type { Slice } from '../../memory/slice.ts';
import { CommandError } from '../../requests/errors.ts';
import { loadMessages } from './bodies.ts';
import { DROPPED_MESSAGES, MESSAGE_COUNTERS } from './counters.ts';
import { type Delivery, deliver, markUsed, toDelivery } from './deliveries.ts';
import { endDue, isFull, type PushOptions, push, pushPacked, removeCancelled } from './flow.ts';
import { configurationOf, countsOf } from './glance.ts';
import type { Message } from './message.ts';
import { isWaiting, type Row } from './message-page.ts';
import { packedSummary } from './packed.ts';
import { admittedQueueIn, type Queue, queueIn, queueOf, unpackedOf } from './queue.ts';
import {
  createPacked,
  createQueue,
  removeMessage,
  removeWaiting,
  savePacked,
  setLimits,
  setSettings,
} from './queue-effects.ts';
import { queueRulesOf } from './queue-rules.ts';
import { QUEUE_KIND_ID, queuesOf } from './registry.ts';
import { type QueueSettings, revisedLimits } from './settings.ts';

export const queueKind: Kind = {
  id: QUEUE_KIND_ID,
  name: 'queue',
  encoding: () => 'queue',
  staysInMemory: true,
  saveInline: savePacked,
  arrived(db, entry) {
    const queue = unpackedOf(db, entry);
    if (queue === undefined) queuesOf(db.engine).packer.tally(db, entry, 1);
    else queue.setKey(db, db.nameOf(entry));
  },
  elements: {
    // Every change to a queue ends here, so `queueOf` also tells the packer of queues that change without a lookup.
    nextDeadline: (db, entry) =>
      unpackedOf(db, entry) === undefined
        ? packedSummary(db.inline(entry)).nextDeadlineMs
        : queueOf(db, entry).nextDeadlineMs,
    endDue: (db, entry, untilMs, limit) => endDue(queueOf(db, entry), untilMs, limit),
  },
  work: {
    isPending: (db, entry) => unpackedOf(db, entry)?.hasWork ?? countsOf(db, entry).count > 0,
    countDropped(db, entry) {
      db.engine.stats.of(DROPPED_MESSAGES).queue_expired += countsOf(db, entry).count;
    },
  },
  retention: {
    enforce: follow,
    preview(db, entry, rules) {
      const { limits: current, settings } = configurationOf(db, entry);
      const limits = revisedLimits(settings, queueRulesOf(rules), current, db.engine.nowMs);
      if (limits === undefined) return undefined;
      const { roster } = queueOf(db, entry);
      if (limits.messageTtlMs !== current.messageTtlMs) return { count: roster.count, sizeBytes: roster.bodyBytes };
      return roster.excess(limits.maxLength, limits.maxBytes);
    },
  },
};

function follow(db: Keyspace, entry: Entry, rules: Rules): void {
  const { limits: current, settings } = configurationOf(db, entry);
  const limits = revisedLimits(settings, queueRulesOf(rules), current, db.engine.nowMs);
  if (limits !== undefined) setLimits(queueOf(db, entry), limits);
}

/**
 * Looks a queue up, after handling everything that is due in it. It may park, and throws a `CommandError` for a key of
 * another kind.
 */
export function findQueue(db: Keyspace, key: Slice): Queue | undefined {
  return admittedQueueIn(db, findEntry(db, key));
}

function findEntry(db: Keyspace, key: Slice): Entry {
  if (db.hasDue) db.engine.sweeper.settleKey(db, key);
  return db.find(key, queueKind);
}

/**
 * Creates a queue under a key that `findQueue` has not found. Throws a `CommandError` if a policy reserves the name for
 * a feed.
 */
export function declareQueue(db: Keyspace, key: Slice, settings?: QueueSettings): Queue {
  db.admit(key, queueKind);
  const queue = createQueue(db, key);
  if (settings !== undefined) configureQueue(queue, settings);
  return queue;
}

/** Replaces a live queue's own settings. */
export function configureQueue(queue: Queue, settings: QueueSettings): void {
  setSettings(queue, settings);
  follow(queue.db, queue.entry, queue.db.rulesFor(queue.key));
  markUsed(queue);
}

export interface PushRequest extends PushOptions {
  /** Whether a message with the same `name` gives way to this message. Otherwise this message is not added. */
  readonly replaces?: boolean;
}

/**
 * Pushes to the queue of this name, and creates the queue if need be. Returns the message's id, or the id of the
 * message that has its unique name. It may park, and throws a `CommandError` if the queue refuses the message. The
 * caller checks that this node is the owner, and that memory and the disk have room.
 */
export function pushTo(db: Keyspace, key: Slice, message: Message, request: PushRequest): number {
  let entry = findEntry(db, key);
  const { maxBytes, maxLength, overflow } = queueRulesOf(db.rulesFor(key));
  if ((request.name ?? request.link) === undefined && Math.min(maxBytes, maxLength) === Infinity) {
    if (entry === MISSING) {
      db.admit(key, queueKind);
      entry = createPacked(db, key);
    }
    const id = pushPacked(db, entry, message, request);
    if (id !== undefined) return id;
  }
  const found = queueIn(db, entry);
  const claim = request.name && found?.labels?.claimOn(request.name);
  if (claim !== undefined && !request.replaces) {
    db.engine.stats.of(MESSAGE_COUNTERS).duplicate++;
    return claim.id;
  }
  const replaced = claim && waitingRow(found, claim.id);
  const addedBytes = message.body.length - (replaced?.bodyBytes ?? 0);
  const addedCount = replaced === undefined ? 1 : 0;
  if (
    found ? isFull(found, addedBytes, request.atMs, addedCount) : overflow === 'reject-publish' && addedBytes > maxBytes
  )
    throw new CommandError('QUEUEFULL the queue is at its limit, and its overflow is reject-publish');
  const queue = found ?? declareQueue(db, key);
  if (replaced !== undefined) {
    db.engine.stats.of(MESSAGE_COUNTERS).replaced++;
    removeMessage(queue, replaced.id);
  }
  // A `KEEP` that is running goes on for the new message.
  return push(queue, message, claim === undefined ? request : { ...request, keptUntilMs: claim.keptUntilMs });
}

/** The row of a message that is ready or delayed. */
export function waitingRow(queue: Queue | undefined, id: number): Row | undefined {
  const row = queue?.roster.get(id);
  return row !== undefined && isWaiting(row) ? row : undefined;
}

/** Removes a message if it is ready or delayed, and returns whether it was. */
export function cancel(queue: Queue | undefined, id: number): boolean {
  if (queue === undefined || waitingRow(queue, id) === undefined) return false;
  removeCancelled(queue, id);
  return true;
}

/**
 * Takes the next ready message, and holds it for a connection. The queue must have just come from `findQueue`. It may
 * park.
 */
export function takeMessage(queue: Queue): Delivery | undefined {
  const rows = queue.roster.ready(1);
  const message = rows.length === 0 ? undefined : loadMessages(queue, rows)[0];
  markUsed(queue);
  if (message === undefined) return undefined;
  deliver(queue, rows[0], NEVER);
  return toDelivery(queue, rows[0], message);
}

/** Removes up to `limit` ready and delayed messages, the oldest first, and returns how many. */
export function purge(queue: Queue, limit = Infinity): number {
  const count = Math.min(queue.roster.waitingCount, limit);
  if (count > 0) removeWaiting(queue, queue.roster.idAt('waiting', count - 1));
  return count;
}
