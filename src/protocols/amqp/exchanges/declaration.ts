import type { Queue } from '../../../values/queue/queue.ts';
import { configureQueue } from '../../../values/queue/queue-kind.ts';
import type { QueueSettings } from '../../../values/queue/settings.ts';

export const DEAD_LETTER_ROUTER = 'exchange';

/** LavinMQ's default limit for a queue with retries. ebbdb applies it only if the queue has a dead-letter exchange. */
const RETRY_DELIVERY_LIMIT = 20;

/** The priorities of a quorum queue, as in RabbitMQ 4.3. */
export const QUORUM_PRIORITY = { default: 4, max: 31 } as const;

/** The arguments of a declaration that change what a queue or a stream does. */
export interface QueueArguments {
  readonly 'x-queue-type'?: 'quorum' | 'stream';
  readonly 'x-message-ttl'?: number;
  readonly 'x-expires'?: number;
  readonly 'x-max-length'?: number;
  readonly 'x-max-length-bytes'?: number;
  readonly 'x-overflow'?: 'drop-head' | 'reject-publish' | 'reject-publish-dlx';
  readonly 'x-max-priority'?: number;
  /** How many times a message may be redelivered. A negative number means no limit. */
  readonly 'x-delivery-limit'?: number;
  readonly 'x-dead-letter-exchange'?: string;
  readonly 'x-dead-letter-routing-key'?: string;
  readonly 'x-dead-letter-strategy'?: 'at-least-once';
  readonly 'x-delayed-retry-type'?: 'all' | 'failed' | 'returned' | 'disabled';
  readonly 'x-delayed-retry-min'?: number;
  readonly 'x-delayed-retry-max'?: number;
  readonly 'x-delayed-retry-multiplier'?: number;
  readonly 'x-single-active-consumer'?: true;
  readonly 'x-consumer-timeout'?: number;
  readonly 'x-max-age'?: string;
}

/** How a queue was declared. It is stored in the queue's settings, and so follows the key. */
export interface Declaration {
  readonly isDurable: boolean;
  readonly isExclusive: boolean;
  readonly isAutoDelete: boolean;
  readonly arguments: QueueArguments;
  /** Set only on an auto-delete queue, which is deleted when its last consumer ends. */
  readonly hasHadConsumer?: true;
  /** The priority of a message that has none, if that is not 0. */
  readonly defaultPriority?: number;
}

export const PLAIN: Declaration = { isDurable: true, isExclusive: false, isAutoDelete: false, arguments: {} };

/** Returns `undefined` for a queue that was made through another protocol and never declared over AMQP. */
export function declarationOf({ settings }: Pick<Queue, 'settings'>): Declaration | undefined {
  return (settings.notes as { amqp?: Declaration } | undefined)?.amqp;
}

export function endsAtRestart({ isDurable, isExclusive, hasHadConsumer }: Declaration): boolean {
  return !isDurable || isExclusive || hasHadConsumer === true;
}

/**
 * Called after COPY. The copy keeps the arguments but becomes a plain durable queue, because it belongs to no
 * connection.
 */
export function redeclareCopy(copy: Queue): void {
  const declaration = declarationOf(copy);
  if (declaration === undefined) return;
  const { arguments: given, defaultPriority } = declaration;
  configureQueue(copy, toSettings({ ...PLAIN, arguments: given, defaultPriority }));
}

export function toSettings(declaration: Declaration): QueueSettings {
  const given = declaration.arguments;
  const hasDeadLetters = given['x-dead-letter-exchange'] !== undefined;
  const retries = retriesOf(given);
  const hasLavinRetries = retries.retryMinMs !== undefined && given['x-delayed-retry-type'] === undefined;
  const redeliveries = given['x-delivery-limit'] ?? (hasLavinRetries && hasDeadLetters ? RETRY_DELIVERY_LIMIT : -1);
  return {
    messageTtlMs: given['x-message-ttl'],
    idleMs: given['x-expires'],
    maxLength: given['x-max-length'],
    maxBytes: given['x-max-length-bytes'],
    overflow: given['x-overflow'] === 'reject-publish-dlx' ? 'reject-publish' : given['x-overflow'],
    deliveryLimit: redeliveries < 0 ? undefined : redeliveries + 1,
    ...retries,
    defaultPriority: declaration.defaultPriority,
    router: hasDeadLetters ? DEAD_LETTER_ROUTER : undefined,
    notes: { amqp: declaration },
  };
}

/** Only RabbitMQ has `x-delayed-retry-type`, and there the longest wait is the shortest unless it is given. */
function retriesOf(given: QueueArguments): Pick<QueueSettings, 'retryMinMs' | 'retryMaxMs' | 'retryMultiplier'> {
  const { 'x-delayed-retry-type': type, 'x-delayed-retry-multiplier': multiplier } = given;
  if (type === 'disabled') return {};
  const retryMinMs = given['x-delayed-retry-min'] || undefined;
  const isConstant = type !== undefined && multiplier === undefined;
  return {
    retryMinMs,
    retryMaxMs: given['x-delayed-retry-max'] || (isConstant ? retryMinMs : undefined),
    retryMultiplier: multiplier ?? (retryMinMs === undefined ? undefined : 'linear'),
  };
}

/** How a delivery goes back to its queue: by `basic.nack`, `basic.reject`, `basic.recover` or the channel's end. */
export type Requeue = 'nacked' | 'requeued' | 'recovered' | 'abandoned';

/** Whether a message that goes back in this way waits for the queue's retry delay. */
export function waitsForRetry(queue: Queue, way: Requeue): boolean {
  const type = declarationOf(queue)?.arguments['x-delayed-retry-type'];
  // As in LavinMQ, a queue's own delay applies only to a message that a consumer names. A policy's applies to all.
  if (type === undefined) return way === 'nacked' || way === 'requeued' || queue.settings.retryMinMs === undefined;
  const hasFailed = way === 'requeued' || way === 'abandoned';
  return type === 'all' || type === (hasFailed ? 'failed' : 'returned');
}

/**
 * The default priority for a queue's first declaration. Messages that the queue already holds have the priority 0, and
 * a higher default would let every new message overtake them.
 */
export function defaultPriorityFor({ roster }: Queue, given: QueueArguments): number | undefined {
  const isQuorum = given['x-queue-type'] === 'quorum' && given['x-max-priority'] === undefined;
  return isQuorum && roster.firstId === undefined ? QUORUM_PRIORITY.default : undefined;
}

/** A message's priority counts up to the queue's `x-max-priority`. A quorum queue needs no such argument. */
export function priorityIn(queue: Queue, priority: number | undefined): number {
  if (priority === undefined) return queue.settings.defaultPriority ?? 0;
  const given = declarationOf(queue)?.arguments;
  return Math.min(
    priority,
    given?.['x-max-priority'] ?? (given?.['x-queue-type'] === 'quorum' ? QUORUM_PRIORITY.max : 0),
  );
}
