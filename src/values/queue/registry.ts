import type { EngineCore } from '../../engine/keyspace/engine-core.ts';
import type { Keyspace } from '../../engine/keyspace/keyspace.ts';
import type { Slice } from '../../memory/slice.ts';
import type { Data } from '../../requests/json-data.ts';
import type { Sealer } from '../entries/sealer.ts';
import type { Message } from './message.ts';
import type { Packer } from './packer.ts';
import type { Queue } from './queue.ts';

/** A reason is stored as its index, so the order must never change. */
export const DEATH_REASONS = ['rejected', 'expired', 'maxlen', 'delivery_limit'] as const;

export type DeathReason = (typeof DEATH_REASONS)[number];

/**
 * A message that is leaving its queue for good, before its death is added to the headers. The message's bytes are a
 * copy.
 */
export interface DeadLetter {
  readonly queue: Queue;
  /** The database and key of that queue. */
  readonly db: Keyspace;
  readonly key: Slice;
  readonly message: Message;
  readonly priority: number;
  readonly reason: DeathReason;
}

/** Where a dead letter goes, as a `Router` has decided. */
export interface DeadLetterRoute {
  /** How many copies of the letter will be written. */
  readonly copies: number;
  /**
   * Sends the letter with `pushDeadLetter`. It is called after the letter has left its queue, in the same commit, and
   * must not park or fail. Returns whether the letter arrived anywhere.
   */
  send(): boolean;
}

/**
 * Finds a dead letter's route, and changes nothing. If it throws a `CommandError`, the letter stays in its queue and is
 * tried again later.
 */
export type Router = (letter: DeadLetter) => DeadLetterRoute;

/** How a message has left its queue. An acknowledgement has a result, which is `null` unless QRESOLVE gave another. */
export type Fate = { readonly result: Data } | DeathReason | 'removed';

export const ACKNOWLEDGED: Fate = { result: null };

/** Hears what becomes of messages that have a link. It is called in the middle of a change, and must change no key. */
export interface LinkListener {
  /** `lastError` is empty if no worker has reported an error. */
  messageEnded(link: string, fate: Fate, lastError: string): void;
  /** A purge or the removal of a queue has ended too many messages to name each. */
  messagesLost(): void;
  /** RESTORE has made this queue. The payload has no linked messages, so those of a replaced queue are still wanted. */
  queueRestored(key: Slice): void;
}

/** The state that all of an engine's queues share. */
export class QueueRegistry {
  /** Keyed by the name in `QueueSettings.router`. */
  readonly routers = new Map<string, Router>();
  /** The queues that are ending messages right now. A dead letter from each queue has overfilled the next. */
  readonly shedding = new Set<Queue>();
  /** Every `Queue` that has yet to be freed. This includes deleted and flushed queues, which are no longer live. */
  readonly unpacked = new Set<Queue>();
  /** Those of `unpacked` that have ever had a link. */
  readonly linked = new Set<Queue>();
  /** Set once the engine owns its data, since the journal already holds what followed from a replayed removal. */
  linkListener: LinkListener | undefined = undefined;
  /** When the log last warned that a queue's dead letters cannot leave. */
  readonly warnedAtMs = new WeakMap<Queue, number>();
  /** Whether a protocol keeps this `Queue`, or must find the queue in `unpacked` after a restart. */
  staysUnpacked: (queue: Queue) => boolean = () => false;
  /** Set by the queues' module. */
  declare packer: Packer;

  constructor(readonly sealer: Sealer) {}

  /** The unpacked queues of one database, or of every database and the hidden keyspace. */
  live(db?: Keyspace): Queue[] {
    return [...this.unpacked].filter((queue) => (db === undefined || queue.db === db) && queue.isLive);
  }
}

export const QUEUE_KIND_ID = 8;

export const queuesOf = (engine: EngineCore): QueueRegistry => engine.stateOf(QUEUE_KIND_ID);
