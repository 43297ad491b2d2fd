import { MISSING } from '../../engine/keyspace/keyspace.ts';
import { Slice } from '../../memory/slice.ts';
import { MAX_REQUEST_BYTES } from '../../requests/limits.ts';
import { DROPPED_MESSAGES, MESSAGE_COUNTERS } from '../../values/queue/counters.ts';
import type { FieldTable } from '../../values/queue/field-table.ts';
import { isFull } from '../../values/queue/flow.ts';
import { type Message, sizeOfMessage } from '../../values/queue/message.ts';
import { admittedQueueIn, Queue } from '../../values/queue/queue.ts';
import { queueKind } from '../../values/queue/queue-kind.ts';
import { Stream } from '../../values/stream/stream.ts';
import { streamOf } from '../../values/stream/stream-effects.ts';
import { preconditionFailed } from './amqp-error.ts';
import type { Channel } from './channel.ts';
import { declarationOf } from './exchanges/declaration.ts';
import { beginDelays, enqueue, routeDeadLetter } from './exchanges/forwarding.ts';
import { withItinerary } from './exchanges/itinerary.ts';
import { copiesIn, type Route, withoutBlindCopies } from './exchanges/route.ts';
import { appendToStream, isStream } from './exchanges/stream-messages.ts';
import type { Topology } from './exchanges/topology.ts';
import { Method } from './methods.ts';
import { demand, Use } from './rights.ts';
import type { Session } from './session.ts';

/** A complete message from a client, with its route. */
export interface Publication {
  readonly message: Message;
  /** The message's headers, decoded. */
  readonly table: FieldTable;
  readonly isMandatory: boolean;
  readonly route: Route;
}

/** A queue, or the key of a stream. Until `unpackQueues`, also the key of a packed queue. */
export type Target = Queue | Slice;

const NO_ROUTE = 312;

/** About what the journal and the heap need for one copy of a message, beyond its bytes. */
const COPY_COST_BYTES = 512;

export const sizeOf = (message: Message): number => sizeOfMessage(message) + COPY_COST_BYTES;

/** The total size of the message's copies. Throws if they would not fit in one commit. */
export function weigh({ message, route }: Publication): number {
  return checkCommitSize(sizeOf(message) * (route.keys.length + route.delaying.length));
}

export function checkCommitSize(sizeBytes: number): number {
  if (sizeBytes <= MAX_REQUEST_BYTES) return sizeBytes;
  throw preconditionFailed(`one commit takes at most ${MAX_REQUEST_BYTES} bytes of messages, counting every copy`);
}

/** Returns the route's queues and streams that exist, and checks the user's right to each. It may park. */
export function findQueues(session: Session, { delaying, keys }: Route): Target[] {
  const { engine, topology } = session;
  const { db } = topology;
  const targets: Target[] = [];
  for (const { name } of delaying) demand(session, Use.publish, 'exchange', Slice.of(name));
  for (const key of keys) {
    if (db.hasDue) engine.sweeper.settleKey(db, key);
    const entry = db.find(key);
    const value = entry === MISSING ? undefined : db.large(entry);
    // The right is checked for a missing queue too, or `basic.return` would reveal which names exist.
    demand(session, value instanceof Stream ? Use.publishToStream : Use.publish, 'queue', key);
    if (value instanceof Queue) targets.push(value);
    else if (value instanceof Stream || (entry !== MISSING && db.kindOf(entry) === queueKind)) targets.push(key);
  }
  return targets;
}

/**
 * Replaces the keys of packed queues with the queues. This comes after the check for room: a blocked publisher tries again
 * and again, and memory use that rose and fell each time would keep the search for room from ever giving up.
 */
export function unpackQueues({ topology: { db } }: Session, targets: readonly Target[]): Target[] {
  return targets.map((target) =>
    target instanceof Slice ? (admittedQueueIn(db, db.stored(target)) ?? target) : target,
  );
}

/** Whether every target has room for all the publications together. `targets[i]` lists the targets of `all[i]`. */
export function haveRoom({ engine, topology }: Session, all: readonly Publication[], targets: Target[][]): boolean {
  const loads = new Map<Queue, { count: number; bodyBytes: number }>();
  for (const [index, { message }] of all.entries()) {
    for (const target of targets[index]) {
      if (target instanceof Queue) {
        const { count = 0, bodyBytes = 0 } = loads.get(target) ?? {};
        loads.set(target, { count: count + 1, bodyBytes: bodyBytes + message.body.length });
      } else if (streamOf(topology.db, topology.db.stored(target)).nextId(engine.nowMs) === undefined) {
        return false;
      }
    }
  }
  return [...loads].every(([queue, { bodyBytes, count }]) => !isFull(queue, bodyBytes, 0, count));
}

/**
 * Adds the message to the targets that `unpackQueues` has just returned. It never parks. Returns false if any target was
 * full.
 */
export function publish(channel: Channel, publication: Publication, targets: readonly Target[]): boolean {
  return channel.session.engine.runner.atomically(() => distribute(channel, publication, targets));
}

function distribute(channel: Channel, publication: Publication, targets: readonly Target[]): boolean {
  const { engine, topology } = channel.session;
  const { isMandatory, message: whole, route, table } = publication;
  const message = withoutBlindCopies(whole, table);
  const stored =
    message === whole ? whole : withItinerary(message, { blindKeys: copiesIn(table, 'BCC'), passedQueues: [] });
  let isTaken = true;
  if (route.delaying.length > 0) {
    beginDelays(topology, route, stored);
  } else if (isMandatory && targets.length === 0) {
    const frame = channel.send(Method.basicReturn).short(NO_ROUTE).shortString('NO_ROUTE').address(message.envelope);
    frame.endWithContent(channel.id, message.envelope, message.headers, message.body);
  } else if (targets.length === 0) {
    engine.stats.of(MESSAGE_COUNTERS).unroutable++;
  }
  for (const target of targets) {
    if (target instanceof Slice) {
      if (isStream(topology.db, target) && !appendToStream(topology, target, message)) isTaken = false;
    } else if (channel.transaction !== undefined || !isFull(target, message.body.length)) {
      // A transaction has checked for room beforehand, and must be applied in full.
      enqueue(target, stored);
    } else {
      isTaken = false;
      // With confirms the message is not lost: the publisher gets a `basic.nack` and can send it again.
      if (!divert(topology, target, stored) && !channel.publisher.confirms) engine.stats.of(DROPPED_MESSAGES).maxlen++;
    }
  }
  return isTaken;
}

/**
 * Under `reject-publish-dlx`, dead-letters a message that the full queue has refused. Returns whether any destination
 * took it.
 */
function divert(topology: Topology, queue: Queue, message: Message): boolean {
  const given = declarationOf(queue)?.arguments;
  if (given?.['x-overflow'] !== 'reject-publish-dlx' || given['x-dead-letter-exchange'] === undefined) return false;
  const { db, key } = queue;
  return routeDeadLetter(topology, { queue, db, key, message, priority: 0, reason: 'maxlen' }).send();
}
