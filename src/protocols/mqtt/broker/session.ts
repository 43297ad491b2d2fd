import { MISSING } from '../../../engine/keyspace/keyspace.ts';
import { NEVER } from '../../../engine/keyspace/lifetimes.ts';
import { Slice } from '../../../memory/slice.ts';
import { setHidden } from '../../../values/hidden/hidden-state.ts';
import { DROPPED_MESSAGES } from '../../../values/queue/counters.ts';
import { push, pushPacked } from '../../../values/queue/flow.ts';
import { contentBytesOf } from '../../../values/queue/glance.ts';
import { type Queue, queueIn, queueOf } from '../../../values/queue/queue.ts';
import { createPacked } from '../../../values/queue/queue-effects.ts';
import { stringOf } from '../../../values/string/string.ts';
import type { SubscriptionOptions } from './audience.ts';
import type { Broker } from './broker.ts';
import { HiddenMap } from './hidden-map.ts';
import type { Outflow } from './outflow.ts';
import type { Publication } from './publication.ts';
import type { Backlog } from './retained.ts';
import type { StoredOptions } from './subscriptions.ts';

/** The Session Expiry Interval of a session that never ends. */
export const FOR_EVER_SECONDS = 0xffff_ffff;

export const QUEUE_PREFIX = 'mqtt:queue:';

export interface SessionRecord {
  readonly clientId: string;
  readonly userName: string;
  /** Counted from `leftMs`, as is the will's delay. */
  expirySeconds: number;
  /** Set only while the session has a will. */
  willDelaySeconds?: number;
  /**
   * When the connection ended. Unset while the client is connected, and in the stored record if the process ended
   * first.
   */
  leftMs?: number;
  /** Whether the session has ever had a shared subscription, and so may hold messages that other members could take. */
  hasShared?: boolean;
}

/**
 * The state of one client that outlasts its connections. The session's keys are named by a number, since a client id
 * may be long.
 */
export class Session {
  /** By name. */
  readonly subscriptions = new Map<string, SubscriptionOptions>();
  /** The retained messages that subscriptions have yet to get, by subscription name. */
  backlogs: Map<string, Backlog> | undefined = undefined;
  /** The session's queue, while the connection consumes it. At other times the queue may be packed. */
  consumedQueue: Queue | undefined = undefined;
  /** The serial of the `FanOut` up to which the session has its copies. */
  cursor: number;
  private hasQueue: boolean;
  /** Set while the client is connected. */
  outflow: Outflow | undefined = undefined;
  /** How many messages could not be sent to the session's connections. The count is not stored. */
  droppedCount = 0;

  constructor(
    private readonly broker: Broker,
    readonly number: string,
    readonly record: SessionRecord,
  ) {
    const { hidden } = broker.engine;
    const cursorEntry = hidden.stored(Slice.of(this.cursorKey));
    this.cursor = cursorEntry === MISSING ? 0 : Number(stringOf(hidden, cursorEntry).toString());
    this.hasQueue = hidden.stored(this.queueKey) !== MISSING;
  }

  /** Created for the session's first message of QoS 1 or 2. The result is valid until the turn of the event loop ends. */
  get queue(): Queue | undefined {
    const { hidden } = this.broker.engine;
    return this.consumedQueue ?? (this.hasQueue ? queueIn(hidden, hidden.stored(this.queueKey)) : undefined);
  }

  /** The size of the queue's messages. Unlike `queue`, this unpacks nothing. */
  get queuedBytes(): number {
    const { hidden } = this.broker.engine;
    return this.hasQueue ? contentBytesOf(hidden, hidden.existing(this.queueKey)) : 0;
  }

  get queueKey(): Slice {
    return Slice.of(QUEUE_PREFIX + this.number);
  }

  get cursorKey(): string {
    return `mqtt:cursor:${this.number}`;
  }

  get storedSubscriptions(): HiddenMap<StoredOptions> {
    return new HiddenMap(this.broker.engine.hidden, `mqtt:filters:${this.number}`);
  }

  /** The packet ids of the client's QoS 2 messages whose PUBREL has not arrived. */
  get received(): HiddenMap<0> {
    return new HiddenMap(this.broker.engine.hidden, `mqtt:received:${this.number}`);
  }

  /** The QoS 2 messages for which PUBREL was sent and PUBCOMP has not arrived: message ids by packet id. */
  get released(): HiddenMap<number> {
    return new HiddenMap(this.broker.engine.hidden, `mqtt:released:${this.number}`);
  }

  get willKey(): string {
    return `mqtt:will:${this.number}`;
  }

  /** `leftMs`, unless the clock has been set back to before that. `NEVER` while the client is connected. */
  get awaySinceMs(): number {
    const { leftMs } = this.record;
    return leftMs === undefined ? NEVER : this.broker.engine.clockWatch.countFrom(leftMs);
  }

  get endMs(): number {
    const { expirySeconds } = this.record;
    return expirySeconds === FOR_EVER_SECONDS ? NEVER : this.awaySinceMs + expirySeconds * 1000;
  }

  /** When the will is due, unless the session ends first. */
  get willMs(): number {
    return this.awaySinceMs + (this.record.willDelaySeconds ?? NEVER) * 1000;
  }

  /** Whether the session has expired, even if the sweep has not removed it yet. */
  get isOver(): boolean {
    return this.endMs <= this.broker.engine.nowMs;
  }

  saveCursor(): void {
    setHidden(this.broker.engine.hidden, this.cursorKey, Slice.of(String(this.cursor)));
  }

  countUndeliverable(): void {
    this.droppedCount++;
    this.broker.engine.stats.of(DROPPED_MESSAGES).undeliverable++;
  }

  mayRead(topic: Slice): boolean {
    return this.broker.subscribing.allows(this.record.userName, topic);
  }

  /**
   * Accepts a message for this session. QoS 0 reaches only a connected client, and QoS 1 and 2 go through the queue.
   */
  take(copy: Publication): void {
    this.broker.fanOut.catchUp(this);
    if (copy.qos === 0) {
      this.outflow?.offer(copy);
      return;
    }
    const { engine, packer } = this.broker;
    const { hidden } = engine;
    if (!this.hasQueue) {
      createPacked(hidden, this.queueKey);
      this.hasQueue = true;
      this.outflow?.consume();
    }
    const [message, options] = [packer.toMessage(copy), { ttlMs: copy.lifetimeMs }];
    if (this.consumedQueue !== undefined) {
      push(this.consumedQueue, message, options);
      return;
    }
    const entry = hidden.existing(this.queueKey);
    if (pushPacked(hidden, entry, message, options) === undefined) push(queueOf(hidden, entry), message, options);
  }
}
