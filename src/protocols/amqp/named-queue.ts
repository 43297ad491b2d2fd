import { deleteKey } from '../../engine/keyspace/key-effects.ts';
import { EventClass } from '../../engine/keyspace/key-events.ts';
import { type Keyspace, MISSING } from '../../engine/keyspace/keyspace.ts';
import { Slice } from '../../memory/slice.ts';
import { Queue, queueIn } from '../../values/queue/queue.ts';
import { Stream } from '../../values/stream/stream.ts';
import { AmqpError, preconditionFailed } from './amqp-error.ts';
import type { Channel } from './channel.ts';
import { declarationOf } from './exchanges/declaration.ts';
import { demand, type Use } from './rights.ts';
import type { Session } from './session.ts';

/** The result of looking up a method's queue name. */
export interface Named {
  readonly name: string;
  readonly key: Slice;
  readonly found: Queue | Stream | undefined;
}

/** Resolves an empty name to the queue that the channel declared last. */
export function queueName({ lastQueueName }: Channel, given: string): string {
  if (given !== '') return given;
  if (lastQueueName === undefined) throw new AmqpError('NOT_FOUND', 'no previously declared queue');
  return lastQueueName;
}

/**
 * Looks up a queue or stream, and checks the user's right to this use. It may park. Another connection's exclusive
 * queue is refused.
 */
export function lookUp(session: Session, name: string, queueUse: Use, streamUse: Use): Named {
  const { engine, exclusiveQueues, topology } = session;
  const { db } = topology;
  const key = Slice.of(name);
  engine.sweeper.settleKey(db, key);
  const entry = db.find(key);
  const found = entry === MISSING ? undefined : (queueIn(db, entry) ?? db.large(entry));
  demand(session, found instanceof Stream ? streamUse : queueUse, 'queue', key);
  if (found instanceof Queue && declarationOf(found)?.isExclusive && !exclusiveQueues.has(found))
    throw lockedError(session, name);
  if (found instanceof Queue || found instanceof Stream) return { name, key, found };
  if (entry !== MISSING) throw preconditionFailed(`the key '${name}' is a ${db.kindOf(entry).name}, and no queue`);
  return { name, key, found: undefined };
}

export function existing(session: Session, { found, name }: Named): Queue | Stream {
  if (found === undefined) throw new AmqpError('NOT_FOUND', `no ${session.describe('queue', name)}`);
  return found;
}

export function lockedError(session: Session, name: string): AmqpError {
  return new AmqpError(
    'RESOURCE_LOCKED',
    `cannot obtain exclusive access to locked ${session.describe('queue', name)}`,
  );
}

export function notForStreams(session: Session, method: string, name: string): AmqpError {
  return new AmqpError(
    'NOT_IMPLEMENTED',
    `${method} not supported by stream queues ${session.describe('queue', name)}`,
  );
}

/** Deletes the key, which must exist, and announces the deletion. */
export function deleteNamed(db: Keyspace, key: Slice): void {
  deleteKey(db, db.stored(key));
  db.announce(EventClass.generic, 'del', key);
}

/** Deletes the queue under its current name, unless the queue has already ended. */
export function deleteQueue(queue: Queue): void {
  if (queue.confirmLive()) deleteNamed(queue.db, queue.key);
}

/** A name that nobody can guess, as RabbitMQ's are. */
export function randomName({ engine }: Session, prefix: string): string {
  const bytes = Array.from({ length: 16 }, () => engine.host.random.below(256));
  return prefix + Buffer.from(bytes).toString('base64url');
}
