import { Task } from '../../../engine/work/task.ts';
import type { CommandError } from '../../../requests/errors.ts';
import { copyMessage, loadMessages } from '../../../values/queue/bodies.ts';
import { type Consumer, Consumers } from '../../../values/queue/consumers.ts';
import type { Delivery } from '../../../values/queue/deliveries.ts';
import type { Row } from '../../../values/queue/message-page.ts';
import type { Queue } from '../../../values/queue/queue.ts';
import { removeMessage } from '../../../values/queue/queue-effects.ts';
import type { Broker } from './broker.ts';
import { fromMessage, type Publication } from './publication.ts';
import { isFailure, Reason, Refusal } from './reasons.ts';
import { RetainedFlow } from './retained-flow.ts';
import type { Session } from './session.ts';

/**
 * The most unacknowledged deliveries per client. The window is large enough that waiting for a disk sync does not limit
 * throughput.
 */
const MAX_WINDOW = 1024;

/** While this much output is unread, messages wait in their queue. */
const OUTPUT_MARK_BYTES = 1024 * 1024;

/** While this much output is unread, QoS 0 messages are dropped. */
const DROP_MARK_BYTES = 16 * 1024 * 1024;

/** The connection, as its session sees it. Only `dismiss` may work on keys. */
export interface Peer {
  readonly receiveMaximum: number;
  readonly unreadBytes: number;
  /** Writes the message to the output. Returns false if the packet is larger than the client accepts. */
  publish(copy: Publication, packetId: number, isDuplicate: boolean): boolean;
  release(packetId: number, reason: number): void;
  /** Closes the connection and detaches it from the session. */
  dismiss(refusal: Refusal): void;
}

interface Held {
  readonly id: number;
  /** For a message that an earlier connection sent, unknown until the message has been read. */
  qos?: number;
}

/** The packet id derives from the message id, so it is the same on every connection without being stored. */
const packetIdOf = (messageId: number): number => ((messageId - 1) % 0xffff) + 1;

/**
 * Delivers a session's messages to one connection. A message that was sent stays in flight when the connection ends,
 * and does not expire: the client may have received it, and would mistake another message with that packet id for a
 * duplicate.
 */
export class Outflow implements Consumer {
  readonly acknowledges = true;
  readonly priority = 0;
  private readonly window: number;
  /** The messages in flight, by packet id. */
  private readonly held = new Map<number, Held>();
  /**
   * Packet ids of messages that must be resent (`unsent`), could not be sent (`unwanted`), or await PUBCOMP
   * (`released`).
   */
  private readonly unsent = new Set<number>();
  private readonly unwanted: number[] = [];
  private readonly released = new Set<number>();
  private readonly task: Task;
  readonly retained: RetainedFlow;

  constructor(
    private readonly broker: Broker,
    private readonly session: Session,
    readonly peer: Peer,
  ) {
    this.window = Math.min(peer.receiveMaximum, MAX_WINDOW);
    this.retained = new RetainedFlow(broker, session, { hasRoom: () => this.hasShortBacklog, wake: () => this.wake() });
    this.task = new Task(broker.engine.runner, {
      run: () => this.catchUp(),
      refused: (error) => this.cancelled(error),
      ended: (hasWaited) => hasWaited && this.wake(),
    });
  }

  /** Resumes where the session's last connection ended. Called right after CONNACK. */
  start(): void {
    const { session } = this;
    for (const [packetId] of session.released.entries().sort(([, a], [, b]) => a - b)) {
      this.released.add(Number(packetId));
      this.peer.release(Number(packetId), Reason.success);
    }
    for (const { id } of session.queue?.roster.inFlight() ?? []) {
      this.held.set(packetIdOf(id), { id });
      this.unsent.add(packetIdOf(id));
    }
    if (session.queue !== undefined) this.consume();
    this.wake();
  }

  consume(): void {
    this.session.consumedQueue = this.queue;
    Consumers.add(this.queue, this);
  }

  stop(): void {
    this.task.close();
    this.retained.stop();
    if (this.session.consumedQueue !== undefined) Consumers.remove(this.queue, this);
    this.session.consumedQueue = undefined;
  }

  /**
   * For balancing shared subscriptions: the number of queued messages, plus one if the client cannot take a message
   * now.
   */
  get load(): number {
    return (this.session.queue?.roster.readyCount ?? 0) + (this.hasQuota ? 0 : 1);
  }

  /** Whether the client has, or may soon have, something to acknowledge. */
  get isConsuming(): boolean {
    const { queue, subscriptions } = this.session;
    return subscriptions.size + (queue?.roster.count ?? 0) + this.released.size > 0;
  }

  hasRoom(): boolean {
    if (this.unsent.size > 0 || !this.hasQuota) return false;
    const { roster, lastId } = this.queue;
    const packetId = packetIdOf(roster.readyCount === 0 ? lastId + 1 : roster.ready(1)[0].id);
    return !this.held.has(packetId) && !this.released.has(packetId);
  }

  deliver({ id, message, expiresMs }: Delivery): void {
    const packetId = packetIdOf(id);
    const copy = fromMessage(message, expiresMs - this.broker.engine.nowMs);
    this.held.set(packetId, { id, qos: copy.qos });
    if (this.send(copy, packetId, false)) return;
    this.unwanted.push(packetId);
    this.wake();
  }

  cancelled(error?: CommandError): void {
    const text = `the messages of the MQTT client ${JSON.stringify(this.session.record.clientId)} cannot be read`;
    this.broker.engine.host.log.warn(`${text}: ${error?.message}`);
    this.peer.dismiss(new Refusal(Reason.unspecified, 'a message of the session cannot be read'));
  }

  offer(copy: Publication): void {
    if (this.peer.unreadBytes >= DROP_MARK_BYTES || !this.peer.publish(copy, 0, false))
      this.session.countUndeliverable();
  }

  /** PUBACK. */
  acknowledged(packetId: number): void {
    this.settle(packetId, 1);
  }

  /**
   * Handles PUBREC. The message is removed in the commit that records its release, so it is never sent after a PUBREL.
   */
  received(packetId: number, reason: number): void {
    const id = this.held.get(packetId)?.id;
    this.settle(packetId, 2);
    if (isFailure(reason)) return;
    if (id !== undefined) {
      this.session.released.set(String(packetId), id);
      this.released.add(packetId);
    }
    this.peer.release(packetId, this.released.has(packetId) ? Reason.success : Reason.unknownPacketId);
  }

  /** PUBCOMP. */
  completed(packetId: number): void {
    if (this.released.delete(packetId)) this.session.released.delete(String(packetId));
    this.wake();
  }

  /** Called when the client may have room for more messages. */
  wake(): void {
    const { backlogs, queue } = this.session;
    if (this.unwanted.length + this.unsent.size === 0 && backlogs === undefined) queue?.consumers?.wake();
    else this.task.startSoon();
  }

  private get queue(): Queue {
    return this.session.queue as Queue;
  }

  private get hasQuota(): boolean {
    const usedCount = this.held.size - this.unsent.size + this.released.size;
    return usedCount < this.window && this.peer.unreadBytes < OUTPUT_MARK_BYTES;
  }

  private get hasShortBacklog(): boolean {
    const { readyCount = 0, waitingBytes = 0 } = this.session.queue?.roster ?? {};
    return Math.max(this.peer.unreadBytes, waitingBytes) < OUTPUT_MARK_BYTES && readyCount < MAX_WINDOW;
  }

  /** Resends the messages in flight, and then sends pending retained messages. It may park between two messages. */
  private catchUp(): void {
    for (const packetId of this.unwanted.splice(0)) this.remove(packetId);
    for (const packetId of this.unsent) {
      if (!this.hasQuota) break;
      this.broker.engine.runner.keepProgress();
      const held = this.held.get(packetId) as Held;
      const row = this.rowOf(held);
      const copy = fromMessage(loadMessages(this.queue, [row])[0], row.expiresMs - this.broker.engine.nowMs);
      held.qos = copy.qos;
      this.unsent.delete(packetId);
      if (this.send(copy, packetId, true)) continue;
      // The client may be keeping the packet id until it is released.
      if (copy.qos === 2) this.received(packetId, Reason.success);
      else this.remove(packetId);
    }
    this.retained.sendSome();
    this.session.queue?.consumers?.wake();
  }

  /** Sends a message, unless it is too large or the user has lost the right to its topic since it was queued. */
  private send(copy: Publication, packetId: number, isDuplicate: boolean): boolean {
    const isSent = this.session.mayRead(copy.topic) && this.peer.publish(copy, packetId, isDuplicate);
    if (!isSent) this.session.countUndeliverable();
    return isSent;
  }

  private rowOf({ id }: Held): Row {
    return this.queue.roster.get(id) as Row;
  }

  /**
   * Removes an acknowledged message. An acknowledgement never parks, so if it arrives before the message is resent, the
   * message's QoS is read synchronously.
   */
  private settle(packetId: number, qos: number): void {
    const held = this.held.get(packetId);
    if (held !== undefined && qos !== (held.qos ?? fromMessage(copyMessage(this.queue, this.rowOf(held)), 0).qos))
      throw new Refusal(Reason.protocolError, 'a message is acknowledged as one of another QoS');
    this.remove(packetId);
    this.wake();
  }

  private remove(packetId: number): void {
    const id = this.held.get(packetId)?.id;
    if (id === undefined) return;
    this.held.delete(packetId);
    this.unsent.delete(packetId);
    removeMessage(this.queue, id);
  }
}
