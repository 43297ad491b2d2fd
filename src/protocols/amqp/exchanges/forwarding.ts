import { type Keyspace, MISSING } from '../../../engine/keyspace/keyspace.ts';
import { NEVER } from '../../../engine/keyspace/lifetimes.ts';
import { Slice } from '../../../memory/slice.ts';
import { err } from '../../../requests/errors.ts';
import { headersAfterDeath } from '../../../values/queue/deaths.ts';
import { decodeTable, type FieldValue, withFields } from '../../../values/queue/field-table.ts';
import { deadLetterQueue, push, pushDeadLetter } from '../../../values/queue/flow.ts';
import type { Message } from '../../../values/queue/message.ts';
import type { Queue } from '../../../values/queue/queue.ts';
import { createQueue, setSettings } from '../../../values/queue/queue-effects.ts';
import { type DeadLetter, type DeadLetterRoute, QUEUE_KIND_ID } from '../../../values/queue/registry.ts';
import { Stream } from '../../../values/stream/stream.ts';
import { declarationOf, priorityIn } from './declaration.ts';
import { type Address, addressOf, envelopeOf, Property, priorityOf, readdressed, textProperty } from './envelope.ts';
import { type Itinerary, itineraryOf, withItinerary, withoutItinerary } from './itinerary.ts';
import { copiesIn, delayOf, type Route, route, withoutBlindCopies } from './route.ts';
import { appendToStream, isStream } from './stream-messages.ts';
import type { Topology } from './topology.ts';

// Routes the messages that no publisher is waiting for: dead letters, and messages whose delay is over. Nothing in this
// file parks.

export const DELAY_ROUTER = 'delay';

/** Stored with the hidden queue of a delayed-message exchange, to lead back to the exchange. */
export interface DelayNotes {
  readonly database: number;
  readonly exchange: string;
}

interface Forwarding extends DeadLetterRoute {
  readonly route: Route;
  readonly itinerary: Itinerary;
}

/** Pushes with the priority and the lifetime that the message's properties ask for. */
export function enqueue(queue: Queue, message: Message): void {
  const envelope = withoutItinerary(message.envelope);
  const expiration = textProperty(envelope, Property.expiration);
  const priority = priorityIn(queue, priorityOf(envelope));
  push(queue, message, { priority, ttlMs: expiration === undefined ? NEVER : Number(expiration) });
}

/**
 * Starts a message's delay. The message waits in a hidden queue with the delay as its lifetime, and goes to `endDelay`
 * on expiry.
 */
export function beginDelays(topology: Topology, { delaying, delayMs }: Route, message: Message): void {
  const { engine, index } = topology.db;
  for (const exchange of delaying) {
    if (topology.exchanges.get(exchange.name) !== exchange) continue;
    const key = topology.delayKeyOf(exchange);
    const queue = deadLetterQueue(engine.hidden, key) ?? createQueue(engine.hidden, key);
    const notes: DelayNotes = { database: index, exchange: exchange.name };
    if (queue.settings.router === undefined) setSettings(queue, { router: DELAY_ROUTER, notes });
    push(queue, message, { ttlMs: delayMs });
  }
}

/**
 * Routes a message whose delay is over. As in RabbitMQ's plugin, `x-delay` is negated, so that the message is not
 * delayed again.
 */
export function endDelay(topology: Topology, exchange: string, message: Message): Forwarding {
  const bytes = message.headers.view();
  const table = decodeTable(bytes);
  const headers = Slice.of(withFields(bytes, new Map([['x-delay', -delayOf(table)]])));
  const envelope = withoutItinerary(message.envelope);
  // Format version 1 kept a delayed message's blind copies in its headers.
  const blindKeys = [...itineraryOf(message).blindKeys, ...copiesIn(table, 'BCC')];
  const plain = withoutBlindCopies({ body: message.body, headers, envelope }, table);
  const itinerary = { ...itineraryOf(message), blindKeys };
  return forward(topology, { ...addressOf(envelope), exchange }, plain, itinerary, (queue, copy) => {
    enqueue(queue, copy);
    return true;
  });
}

/**
 * Routes a dead letter. Under `at-least-once` this throws if no queue would take the letter, which then stays in its
 * queue. Overflow is exempt, or the length limit would bound nothing.
 */
export function routeOrKeep(topology: Topology, letter: DeadLetter): Forwarding {
  const forwarding = routeDeadLetter(topology, letter);
  const isKept = declarationOf(letter.queue)?.arguments['x-dead-letter-strategy'] === 'at-least-once';
  if (isKept && letter.reason !== 'maxlen' && !arrives(topology.db, forwarding))
    throw err('its dead-letter exchange routes it to no queue that takes it');
  return forwarding;
}

/** Whether any destination would take the message. Unlike a lookup, this check expires nothing. */
function arrives(db: Keyspace, { itinerary, route: { delaying, keys } }: Forwarding): boolean {
  const takes = (key: Slice): boolean => {
    const entry = db.stored(key);
    if (entry === MISSING || db.hasExpired(entry)) return false;
    const value = db.large(entry);
    if (value instanceof Stream) return value.nextId(db.engine.nowMs) !== undefined;
    return db.kindOf(entry).id === QUEUE_KIND_ID && !isCircling(itinerary, key);
  };
  return delaying.length > 0 || keys.some(takes);
}

/**
 * Whether the message has already passed through this queue since a client last published or rejected it. Such a
 * message would cycle for ever. The `x-death` header cannot tell, because a consumer that republishes a message copies
 * that header too.
 */
const isCircling = ({ passedQueues }: Itinerary, key: Slice): boolean => passedQueues.includes(key.toString());

/** Routes a dead letter through the dead-letter exchange of its queue. Nothing is pushed until `send` is called. */
export function routeDeadLetter(topology: Topology, letter: DeadLetter): Forwarding {
  const given = declarationOf(letter.queue)?.arguments;
  const newKey = given?.['x-dead-letter-routing-key'];
  const before = envelopeOf(letter.message, letter.key, letter.priority);
  const { exchange, routingKey } = addressOf(before);
  const details = new Map<string, FieldValue>([
    ['exchange', exchange],
    ['routing-keys', [routingKey, ...copiesIn(decodeTable(letter.message.headers.view()), 'CC')]],
  ]);
  const expiration = textProperty(before, Property.expiration);
  if (expiration !== undefined) details.set('original-expiration', expiration);
  let headers = headersAfterDeath(letter, details);
  if (newKey !== undefined) headers = Slice.of(withFields(headers.view(), new Map([['CC', undefined]])));
  const address = { exchange: given?.['x-dead-letter-exchange'] ?? '', routingKey: newKey ?? routingKey };
  const envelope = readdressed(before, address);
  const { blindKeys, passedQueues } = itineraryOf(letter.message);
  const isAutomatic = letter.reason === 'expired' || letter.reason === 'maxlen';
  const itinerary: Itinerary = {
    blindKeys: newKey === undefined ? blindKeys : [],
    passedQueues: isAutomatic ? [...new Set(passedQueues).add(letter.key.toString())] : [],
  };
  return forward(topology, address, { body: letter.message.body, headers, envelope }, itinerary, (queue, message) => {
    const priority = priorityIn(queue, priorityOf(envelope));
    return pushDeadLetter({ ...letter, priority }, queue, message, isCircling(itinerary, queue.key));
  });
}

/**
 * Finds a message's route. `message` is in the form that consumers get, and `put` receives the form that queues store.
 */
function forward(
  topology: Topology,
  to: Address,
  message: Message,
  itinerary: Itinerary,
  put: (queue: Queue, message: Message) => boolean,
): Forwarding {
  const found = route(topology, to, decodeTable(message.headers.view()), itinerary.blindKeys);
  const stored = withItinerary(message, itinerary);
  const send = (): boolean => {
    beginDelays(topology, found, stored);
    const arrivals = found.keys.filter((key) => {
      const queue = deadLetterQueue(topology.db, key);
      return queue ? put(queue, stored) : isStream(topology.db, key) && appendToStream(topology, key, message);
    });
    return arrivals.length + found.delaying.length > 0;
  };
  return { route: found, itinerary, copies: found.keys.length + found.delaying.length, send };
}
