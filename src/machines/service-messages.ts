import type { EngineCore } from '../engine/keyspace/engine-core.ts';
import { type Keyspace, MISSING } from '../engine/keyspace/keyspace.ts';
import { Slice } from '../memory/slice.ts';
import { CommandError, errors } from '../requests/errors.ts';
import { IDEMPOTENCY_HEADER, SERVICE_HEADER } from '../requests/queue-service.ts';
import { slotOf } from '../requests/slots.ts';
import { encodeTable } from '../values/queue/field-table.ts';
import { deadLetterQueue, isFull, push, removeCancelled } from '../values/queue/flow.ts';
import { setLink } from '../values/queue/link-effects.ts';
import { WITHDRAWN } from '../values/queue/links.ts';
import type { Queue } from '../values/queue/queue.ts';
import { declareQueue, waitingRow } from '../values/queue/queue-kind.ts';
import { type Fate, queuesOf } from '../values/queue/registry.ts';
import type { Outcome } from './definition.ts';
import { sessionIdOf } from './stored/instance-id.ts';
import type { Child } from './stored/state.ts';

// The message of a `fromQueue` service, and the link that leads from the message back to the service.

/** A link is `NUMBER ID`. With shards it is `NUMBER@SLOT ID`, since the instance may be on another shard than the queue. */
export function linkOf({ shard }: EngineCore, id: string, key: Slice, number: number): string {
  return shard === undefined ? `${number} ${id}` : `${number}@${slotOf(key)} ${id}`;
}

export const instanceOf = (link: string): string => link.slice(link.indexOf(' ') + 1);

/** The slot of the link's instance, if another shard has that slot. */
export function remoteSlotOf({ shard }: EngineCore, link: string): number | undefined {
  const slot = shard && Number.parseInt(link.slice(link.indexOf('@') + 1), 10);
  return slot === undefined || shard?.owns(slot) ? undefined : slot;
}

/** For the first split: gives each link of the queue its instance's slot. `keyOf` finds an instance by its id. */
export function addSlots(queue: Queue, keyOf: (id: string) => Slice | undefined): void {
  const { engine, links } = queue;
  if (!queue.isLive || links === undefined) return;
  let cursor = 0;
  do {
    const { ids, next } = links.scan(cursor);
    for (const id of ids) {
      const link = links.linkOf(id) as string;
      if (/^\d+@/.test(link) || link === WITHDRAWN) continue;
      const key = keyOf(instanceOf(link));
      // A link without an instance is stray. Any shard can find that out, so any slot will do.
      setLink(queue, id, linkOf(engine, instanceOf(link), key ?? Slice.EMPTY, Number.parseInt(link, 10)));
    }
    cursor = next;
  } while (cursor !== 0);
}

export interface ServiceMessage {
  readonly queue: Slice;
  readonly link: string;
  readonly body: Slice;
  readonly headers: Slice;
}

export const queueKeyOf = ({ call }: Child): Slice => Slice.of(call?.queue as string);

export function messageFor(link: string, service: Child): ServiceMessage {
  const headers = encodeTable([
    [IDEMPOTENCY_HEADER, sessionIdOf(instanceOf(link), service.number)],
    [SERVICE_HEADER, service.src],
  ]);
  const body = Slice.of(JSON.stringify(service.call?.input ?? null));
  return { queue: queueKeyOf(service), link, body, headers: Slice.of(headers) };
}

/** Throws a `CommandError` if the queue does not take the message. */
export function pushMessage(db: Keyspace, { queue: key, link, body, headers }: ServiceMessage): void {
  const found = deadLetterQueue(db, key);
  if (found === undefined && db.stored(key) !== MISSING) throw errors.wrongType();
  const queue = found ?? declareQueue(db, key);
  if (isFull(queue, body.length)) throw new CommandError('QUEUEFULL the queue is at its limit');
  push(queue, { body, headers, envelope: Slice.EMPTY }, { link });
}

/** The queue may have been renamed or moved since the push, so it is not looked up by its key. */
export function findMessage(engine: EngineCore, link: string): { queue: Queue; id: number } | undefined {
  for (const queue of queuesOf(engine).linked) {
    const id = queue.isLive ? queue.links?.idOf(link) : undefined;
    if (id !== undefined && queue.roster.get(id) !== undefined) return { queue, id };
  }
  return undefined;
}

/** A message in flight stays with its worker, and is removed in place of being returned. */
export function withdraw(engine: EngineCore, link: string): void {
  const found = findMessage(engine, link);
  if (found === undefined) return;
  setLink(found.queue, found.id, WITHDRAWN);
  if (waitingRow(found.queue, found.id) !== undefined) removeCancelled(found.queue, found.id);
}

/** How a message left its queue, or that the queue did not take the message. `detail` is an error's text, or empty. */
export interface Ending {
  readonly fate: Fate | 'refused';
  readonly detail: string;
}

const EXPLANATIONS: Record<Extract<Ending['fate'], string>, string> = {
  rejected: 'was rejected',
  expired: 'has expired',
  maxlen: 'was dropped from the full queue',
  delivery_limit: 'has reached its delivery limit',
  removed: 'was removed without a result',
  refused: 'was refused',
};

export function outcomeOf({ call, number }: Child, { fate, detail }: Ending): Outcome {
  if (typeof fate !== 'string') return { number, isRejected: false, value: fate.result };
  const message = `the message in the queue '${call?.queue}' ${EXPLANATIONS[fate]}${detail && `: ${detail}`}`;
  return { number, isRejected: true, value: Object.assign(new Error(message), { queue: call?.queue, reason: fate }) };
}
