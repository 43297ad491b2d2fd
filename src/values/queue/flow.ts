import type { EngineCore } from '../../engine/keyspace/engine-core.ts';
import { type Entry, type Keyspace, MISSING } from '../../engine/keyspace/keyspace.ts';
import { NEVER } from '../../engine/keyspace/lifetimes.ts';
import { sendIfRemote } from '../../engine/keyspace/shard.ts';
import { Slice } from '../../memory/slice.ts';
import { STEP_ITEMS } from '../../memory/steps.ts';
import { CommandError, err, errors } from '../../requests/errors.ts';
import { MAX_REQUEST_BYTES } from '../../requests/limits.ts';
import { copyMessage } from './bodies.ts';
import { DROPPED_MESSAGES, MESSAGE_COUNTERS } from './counters.ts';
import { headersAfterDeath, isCircling } from './deaths.ts';
import { endKeep, nameMessage, sweepOrphan } from './label-effects.ts';
import { setLink } from './link-effects.ts';
import { WITHDRAWN } from './links.ts';
import { type Message, sizeOfMessage, writeMessage } from './message.ts';
import { ID_LIMIT, isDoomed, isHeld, isWaiting, Order, type Row, State } from './message-page.ts';
import { type Configuration, packedSummary } from './packed.ts';
import { type Queue, queueIn, unpackedOf } from './queue.ts';
import { appendMessage, appendPacked, createQueue, removeMessage, setDropped, setState } from './queue-effects.ts';
import { queueRulesOf } from './queue-rules.ts';
import {
  DEATH_REASONS,
  type DeadLetter,
  type DeadLetterRoute,
  type DeathReason,
  QUEUE_KIND_ID,
  queuesOf,
  type Router,
} from './registry.ts';
import { backOffMs, dropsHead, lowerOf, NO_LIMITS, NO_SETTINGS } from './settings.ts';

// How messages enter a queue, return to it, and leave it as dead letters for another queue. Each step leaves both
// queues consistent before the next step begins, because a dead letter may lead back to the first queue. Nothing in
// this file parks.

export interface PushOptions {
  /** From 0 to 255. */
  readonly priority?: number;
  /** When the message becomes ready, if that is later than now. */
  readonly atMs?: number;
  /**
   * The message's lifetime, counted from when it becomes ready. With 0, the message survives only if a consumer takes
   * it at once.
   */
  readonly ttlMs?: number;
  /** A `UNIQUE` name, which the message takes even if another message has it. */
  readonly name?: Slice;
  /** Until when the name stays taken if the message has gone. */
  readonly keptUntilMs?: number;
  /** Says who awaits the message's result. */
  readonly link?: string;
}

/**
 * The cost of ending a message, in the sweep's items. A dead letter's body is written again, and reading it from disk
 * takes a whole step.
 */
const ITEMS_PER_MESSAGE = 8;
const ITEMS_PER_LABEL = 2;
const BYTES_PER_ITEM = 8192;
const ITEMS_PER_READ = STEP_ITEMS;

/**
 * When a push overfills a queue, the push itself drops this many items' worth of the oldest messages, and follows their
 * dead letters through this many queues. The sweep does the rest.
 */
const MAX_SHED_ITEMS = 64 * ITEMS_PER_MESSAGE;
const MAX_SHEDDING_QUEUES = 16;

/** A dead letter that cannot be read, routed or stored stays in flight in its queue, and is tried again after this long. */
const RETRY_DEAD_LETTER_MS = 60_000;

const PLAIN: Configuration = { settings: NO_SETTINGS, limits: NO_LIMITS };

/** If a large message grows the scratch buffer beyond this size, the buffer is dropped afterwards. */
const KEPT_SCRATCH_BYTES = 1024 * 1024;

/**
 * Whether a queue under `reject-publish` lacks room for `count` messages whose bodies total `bodyBytes`. Any queue is
 * full once it has run out of ids.
 */
export function isFull(queue: Queue, bodyBytes: number, atMs = 0, count = 1): boolean {
  const { roster, settings } = queue;
  const rules = queueRulesOf(queue.db.rulesFor(queue.key));
  if (queue.lastId + count >= ID_LIMIT) return true;
  if (dropsHead(settings, rules)) return false;
  const isOver =
    roster.waitingCount + count > lowerOf(settings.maxLength, rules.maxLength) ||
    roster.waitingBytes + bodyBytes > lowerOf(settings.maxBytes, rules.maxBytes);
  return isOver && (atMs > queue.engine.nowMs || !queue.consumers?.canTakeAtOnce);
}

/**
 * Adds a message to a live queue, even if the queue `isFull`, and returns the message's id. A waiting consumer gets the
 * message at once. The caller must already have called the engine's `admit`.
 */
export function push(queue: Queue, message: Message, options: PushOptions): number {
  const { name, keptUntilMs = NEVER, link } = options;
  const { engine } = queue;
  const row = newRow(queue, queue.lastId + 1, message, options, engine.nowMs);
  // A consumer that does not acknowledge would end a linked message within its push. Its result could then cause the
  // next push, and so on without end, all in one commit.
  const mustWait =
    row.state === State.delayed || (link !== undefined && queue.consumers?.all.some((each) => !each.acknowledges));
  const consumer = mustWait ? undefined : queue.consumers?.takerAtOnce();
  if (consumer !== undefined) {
    row.state = State.held;
    row.deliveries = 1;
  }
  appendMessage(queue, row, contentOf(engine, message));
  releaseContent(engine);
  if (name !== undefined) nameMessage(queue, { name, id: row.id, keptUntilMs });
  if (link !== undefined) setLink(queue, row.id, link);
  if (consumer !== undefined) queue.consumers?.giveTo(consumer, row, message);
  else if (queue.isOverLimit && mayShed(queue)) endDue(queue, engine.nowMs, MAX_SHED_ITEMS);
  return row.id;
}

/**
 * Like `push`, for a message without a name or a link, and a key whose rules limit neither length nor size. This adds to
 * a packed queue in place, which spares a push to each of very many queues from making their objects. If the queue does
 * not allow that, nothing is changed and the result is `undefined`. Otherwise the entry may have moved.
 */
export function pushPacked(db: Keyspace, entry: Entry, message: Message, options: PushOptions): number | undefined {
  if (unpackedOf(db, entry) !== undefined) return undefined;
  const { engine } = db;
  const row = newRow(PLAIN, packedSummary(db.inline(entry)).lastId + 1, message, options, engine.nowMs);
  const isPushed = row.id < ID_LIMIT && appendPacked(db, entry, row, contentOf(engine, message));
  releaseContent(engine);
  return isPushed ? row.id : undefined;
}

function newRow(
  { limits, settings }: Configuration,
  id: number,
  { body }: Message,
  { priority = settings.defaultPriority ?? 0, atMs = 0, ttlMs = NEVER }: PushOptions,
  nowMs: number,
): Row {
  const isDelayed = atMs > nowMs;
  const readyMs = isDelayed ? atMs : nowMs;
  return {
    id,
    bodyBytes: body.length,
    priority,
    state: isDelayed ? State.delayed : State.ready,
    deliveries: 0,
    dueMs: isDelayed ? atMs : NEVER,
    expiresMs: readyMs + ttlMs,
    readyMs: isDelayed || limits.messageTtlMs !== Infinity ? readyMs : 0,
  };
}

/** The message as it is stored, in a shared buffer. The bytes are valid until `releaseContent`. */
function contentOf(engine: EngineCore, message: Message): Slice {
  const scratch = queuesOf(engine).sealer.fieldScratch;
  scratch.length = 0;
  writeMessage(scratch, message);
  return new Slice(scratch.bytes, 0, scratch.length);
}

function releaseContent(engine: EngineCore): void {
  const scratch = queuesOf(engine).sealer.fieldScratch;
  scratch.consume(scratch.length, KEPT_SCRATCH_BYTES);
}

/**
 * Returns a message that was in flight until `fromMs` to its queue. The message waits for `delayMs`, or else for its
 * back-off.
 */
export function giveBack(queue: Queue, row: Row, fromMs: number, delayMs?: number): void {
  const { engine, settings } = queue;
  const rules = queueRulesOf(queue.db.rulesFor(queue.key));
  const readyMs = fromMs + (delayMs ?? backOffMs(settings, rules, row.deliveries));
  if (queue.links?.linkOf(row.id) === WITHDRAWN) removeCancelled(queue, row.id);
  else if (row.deliveries >= lowerOf(settings.deliveryLimit, rules.deliveryLimit)) bury(queue, row, 'delivery_limit');
  else if (queue.expiryOf(row) <= fromMs) bury(queue, row, 'expired');
  else if (readyMs > engine.nowMs) setState(queue, row, State.delayed, readyMs);
  else setState(queue, row, State.ready, NEVER);
}

export function removeCancelled(queue: Queue, id: number): void {
  queue.engine.stats.of(MESSAGE_COUNTERS).cancelled++;
  removeMessage(queue, id);
}

/**
 * Handles the messages and names that are due by `untilMs`, in order, and then any messages beyond the queue's limits.
 * `limit` and the result are in the sweep's items.
 */
export function endDue(queue: Queue, untilMs: number, limit: number): number {
  const { engine, roster } = queue;
  const { shedding } = queuesOf(engine);
  shedding.add(queue);
  let count = 0;
  while (count < limit && queue.isLive) {
    const ownMs = roster.earliestMs(Order.ownTime);
    const deadlineMs = Math.min(ownMs, queue.nextTtlMs);
    if (endLabel(queue, Math.min(untilMs, deadlineMs))) {
      count += ITEMS_PER_LABEL;
      continue;
    }
    const { readCount } = engine.blocks;
    let row: Row;
    if (deadlineMs <= untilMs) {
      engine.stats.lateness.record(engine.nowMs - deadlineMs);
      row = roster.earliest(ownMs === deadlineMs ? Order.ownTime : Order.readyTime);
      endTime(queue, row, deadlineMs);
    } else if (queue.isOverLimit) {
      row = roster.get(roster.idAt('waiting', 0)) as Row;
      bury(queue, row, 'maxlen');
    } else {
      break;
    }
    count += ITEMS_PER_MESSAGE + Math.floor(row.bodyBytes / BYTES_PER_ITEM);
    count += (engine.blocks.readCount - readCount) * ITEMS_PER_READ;
  }
  shedding.delete(queue);
  return count;
}

/** Handles one label that a purge has left, or one `KEEP` that is over by `untilMs`. Returns whether there was any. */
function endLabel(queue: Queue, untilMs: number): boolean {
  const { labels } = queue;
  if (labels === undefined) return false;
  if (labels.purgedThroughId > 0) sweepOrphan(queue, labels);
  else if (labels.keptUntilMs <= untilMs) endKeep(queue, labels);
  else return false;
  return true;
}

function mayShed(queue: Queue): boolean {
  const { shedding } = queuesOf(queue.engine);
  return !shedding.has(queue) && shedding.size < MAX_SHEDDING_QUEUES;
}

function endTime(queue: Queue, row: Row, deadlineMs: number): void {
  if (isDoomed(row)) bury(queue, row, DEATH_REASONS[row.deliveries]);
  else if (!isWaiting(row)) giveBack(queue, row, deadlineMs);
  else if (queue.expiryOf(row) <= deadlineMs) bury(queue, row, 'expired');
  else setState(queue, row, State.ready, NEVER);
}

/** Removes a message, and forwards it as a dead letter if the queue has a dead-letter target. */
export function bury(queue: Queue, row: Row, reason: DeathReason): void {
  const { db, engine, key } = queue;
  // An operator might send the dead letter back, and so run work that its state machine has cancelled.
  if (queue.links?.linkOf(row.id) === WITHDRAWN) {
    removeCancelled(queue, row.id);
    return;
  }
  let forwarding: DeadLetterRoute | undefined;
  let waitMs: number | undefined;
  try {
    const route = routerOf(queue);
    waitMs = route && waitBeforeLeaving(engine, row);
    if (route !== undefined && waitMs === undefined) {
      const message = copyMessage(queue, row);
      forwarding = route({ queue, db, key, message, priority: row.priority, reason });
      waitMs = waitBeforeCopying(engine, message, forwarding.copies);
    }
  } catch (error) {
    if (!(error instanceof CommandError)) throw error;
    warnOfStaying(queue, error);
    waitMs = RETRY_DEAD_LETTER_MS;
  }
  if (waitMs !== undefined) {
    setState(queue, row, State.held, engine.nowMs + waitMs, DEATH_REASONS.indexOf(reason));
    return;
  }
  if (reason === 'expired' && db !== engine.hidden) engine.stats.of(MESSAGE_COUNTERS).expired++;
  removeMessage(queue, row.id, reason);
  if (forwarding !== undefined && engine.runner.runAs('consequence', () => forwarding.send())) return;
  engine.stats.of(DROPPED_MESSAGES)[reason]++;
  if (queue.isLive) setDropped(queue, queue.droppedCount + 1);
}

/** How long a dead letter must wait before it leaves, or `undefined` if the journal can take it now. */
function waitBeforeLeaving(engine: EngineCore, row: Row): number | undefined {
  if (!engine.gate.mayRewrite(row.bodyBytes)) return RETRY_DEAD_LETTER_MS;
  // A connection may give up more messages at once than one commit can hold. The sweep forwards the rest at the
  // journal's pace.
  return engine.gate.isCongested && isHeld(row) ? 0 : undefined;
}

/** Like `waitBeforeLeaving`, for a dead letter that goes to several queues. */
function waitBeforeCopying(engine: EngineCore, message: Message, copies: number): number | undefined {
  if (copies <= 1) return undefined;
  const sizeBytes = copies * sizeOfMessage(message);
  if (sizeBytes > MAX_REQUEST_BYTES) throw err(`its ${copies} copies come to over ${MAX_REQUEST_BYTES} bytes`);
  if (!engine.gate.mayRewrite(sizeBytes)) return RETRY_DEAD_LETTER_MS;
  return engine.gate.pendingBytes + sizeBytes > MAX_REQUEST_BYTES ? 1 : undefined;
}

/** Logs once for each retry interval, however many dead letters stay in the queue. */
function warnOfStaying(queue: Queue, { message }: CommandError): void {
  const { engine, key } = queue;
  const { warnedAtMs } = queuesOf(engine);
  if (engine.nowMs < (warnedAtMs.get(queue) ?? -Infinity) + RETRY_DEAD_LETTER_MS) return;
  warnedAtMs.set(queue, engine.nowMs);
  engine.host.log.warn(`a dead letter stays in the queue ${JSON.stringify(String(key))} for now: ${message}`);
}

function routerOf({ db, engine, key, settings }: Queue): Router | undefined {
  if (settings.router !== undefined) {
    const router = queuesOf(engine).routers.get(settings.router);
    if (router === undefined) throw new CommandError(`ERR nothing routes by ${settings.router}`);
    return router;
  }
  const target = queueRulesOf(db.rulesFor(key)).deadLetter;
  if (target === undefined) return undefined;
  const entry = db.stored(target);
  if (entry !== MISSING && db.kindOf(entry).id !== QUEUE_KIND_ID) throw errors.wrongType();
  return (letter) => ({
    copies: 1,
    send() {
      const message = { ...letter.message, headers: headersAfterDeath(letter) };
      const numbers = Slice.of(Buffer.of(letter.priority, DEATH_REASONS.indexOf(letter.reason)));
      const parts = [target, message.body, message.headers, message.envelope, numbers];
      if (sendIfRemote(engine, target, { topic: 'dead-letter', parts })) return true;
      return pushDeadLetter(letter, deadLetterQueue(db, target) ?? createQueue(db, target), message);
    },
  });
}

/**
 * The queue that is to take a dead letter, or `undefined` if the key holds no queue. Unlike a normal lookup, this does
 * not expire the queue's overdue messages.
 */
export function deadLetterQueue(db: Keyspace, key: Slice): Queue | undefined {
  const entry = db.stored(key);
  if (entry === MISSING) return undefined;
  const queue = queueIn(db, entry);
  // A queue past its deadline still takes dead letters while it expires its own messages, because those deaths came
  // before its end.
  if (!db.hasExpired(entry) || (queue !== undefined && !mayShed(queue))) return queue;
  db.locate(key);
  return deadLetterQueue(db, key);
}

/**
 * Pushes `message`, which is the letter with its death recorded, and returns whether it was pushed. A full queue under
 * `reject-publish` still takes the letter, since there is no publisher to refuse. A queue does not take back a letter
 * that has cycled through expiry and overflow alone. A letter from another shard comes without its `queue`.
 */
export function pushDeadLetter(
  { queue, priority, reason }: Pick<DeadLetter, 'priority' | 'reason'> & { readonly queue?: Queue },
  target: Queue,
  message: Message,
  hasBeenThere = isCircling(message.headers, target.key),
): boolean {
  const { engine, limits, roster } = target;
  const overflows =
    roster.waitingCount >= limits.maxLength || roster.waitingBytes + message.body.length > limits.maxBytes;
  // In a ring of full queues, each queue would push out the next queue's oldest message, until every message had gone
  // round.
  const closesRing = reason === 'maxlen' && overflows && queuesOf(engine).shedding.has(target);
  if (closesRing || hasBeenThere) return false;
  // As in QMOVE, 0 means that the message has no priority. A router has already chosen the priority for this target.
  push(target, message, { priority: priority === 0 && queue?.settings.router === undefined ? undefined : priority });
  return true;
}
