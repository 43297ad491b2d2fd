import { beforeFirstWork } from '../../engine/keyspace/governance.ts';
import { NEVER } from '../../engine/keyspace/lifetimes.ts';
import { Task } from '../../engine/work/task.ts';
import type { CommandError } from '../../requests/errors.ts';
import { loadMessages, withinBytes } from './bodies.ts';
import { type Delivery, deliver, followConsumers, toDelivery } from './deliveries.ts';
import type { Message } from './message.ts';
import type { Row } from './message-page.ts';
import type { Queue } from './queue.ts';
import { removeMessage } from './queue-effects.ts';
import { ACKNOWLEDGED, queuesOf } from './registry.ts';

/**
 * A connection's subscription to a queue. The methods are called in the middle of changes, so they must not work on a
 * queue or on any other key.
 */
export interface Consumer {
  /**
   * Whether a delivered message stays in the queue, held, until it is acknowledged. If not, the message is removed on
   * delivery.
   */
  readonly acknowledges: boolean;
  /** A consumer gets a message only while no consumer with a higher priority has room. */
  readonly priority: number;
  /**
   * Whether the consumer can take a message now, given its prefetch limit and its connection's unread output. When this
   * turns true, the connection must call `Consumers.wake`.
   */
  hasRoom(): boolean;
  /** Copies the message to the connection's output, which must wait at the commit gate. */
  deliver(delivery: Delivery): void;
  /**
   * The subscription has ended: the queue was deleted or renamed or, if `error` is given, cannot be read. The consumer
   * still holds its unacknowledged messages.
   */
  cancelled(error?: CommandError): void;
}

/** What one queue delivers in one turn of the event loop: about a millisecond's work. */
const TURN_MESSAGES = 256;
const TURN_BYTES = 1024 * 1024;

/**
 * The first batch loads this many bodies, since most consumers have room for few. Each further batch is twice as large.
 */
const FIRST_BATCH = 8;

/** The consumers of one queue. This class delivers the queue's ready messages to them, round-robin. */
export class Consumers {
  /** The highest priority comes first. Among equal priorities, the consumer that has waited longest comes first. */
  readonly all: Consumer[] = [];
  private readonly delivery: Task;

  private constructor(private readonly queue: Queue) {
    this.delivery = new Task(queue.engine.runner, {
      run: () => this.deliverSome(),
      refused: (error) => this.cancel(error),
      ended: (hasWaited) => {
        // Messages may have become ready while the task was parked, when `wake` does nothing.
        if (hasWaited && this.all.some((consumer) => consumer.hasRoom())) this.wake();
      },
    });
  }

  /** The queue must be live. Deliveries begin in a later turn, or with the next push. */
  static add(queue: Queue, consumer: Consumer): void {
    if (!queue.db.hasWork(queue.entry)) beforeFirstWork(queue.db, queue.entry);
    queue.consumers ??= new Consumers(queue);
    queue.consumers.enqueue(consumer);
    followConsumers(queue);
    queue.consumers.wake();
  }

  /** Does nothing if the consumer has already been cancelled. */
  static remove(queue: Queue, consumer: Consumer): void {
    const { consumers } = queue;
    if (!consumers?.all.includes(consumer)) return;
    consumers.all.splice(consumers.all.indexOf(consumer), 1);
    if (consumers.all.length === 0) consumers.cancel();
  }

  /** Whether a new message would be delivered at once: a consumer has room, and no ready message is ahead. */
  get canTakeAtOnce(): boolean {
    return this.queue.roster.readyCount === 0 && this.all.some((consumer) => consumer.hasRoom());
  }

  takerAtOnce(): Consumer | undefined {
    return this.queue.roster.readyCount === 0 ? this.nextTaker() : undefined;
  }

  /** Gives a consumer the message that has just been put in flight for it. */
  giveTo(consumer: Consumer, row: Row, message: Message): void {
    consumer.deliver(toDelivery(this.queue, row, message));
    if (!consumer.acknowledges) removeMessage(this.queue, row.id, ACKNOWLEDGED);
  }

  /** Schedules deliveries. Call this when a message has become ready, or a consumer has room again. */
  wake(): void {
    if (this.queue.roster.readyCount > 0) this.delivery.startSoon();
  }

  /** Ends every subscription. */
  cancel(error?: CommandError): void {
    const { queue } = this;
    const { engine } = queue;
    this.delivery.close();
    queue.consumers = undefined;
    // The queue's key may be in the middle of a change, so its lifetime is updated later.
    engine.runner.runLater('consequence', () => {
      if (!queue.isLive) return;
      followConsumers(queue);
      queuesOf(engine).packer.noteUse(queue);
    });
    for (const consumer of this.all.splice(0)) consumer.cancelled(error);
  }

  /** Delivers one turn's worth of messages. It may park between two batches, but never within a batch. */
  private deliverSome(): void {
    const { queue } = this;
    let sizeBytes = 0;
    for (let batch = FIRST_BATCH; this.all.some((consumer) => consumer.hasRoom()); batch *= 2) {
      queue.engine.runner.keepProgress();
      queue.engine.sweeper.settleKey(queue.db, queue.key);
      if (!queue.isLive || queue.roster.readyCount === 0) return;
      if (batch >= TURN_MESSAGES || sizeBytes >= TURN_BYTES) {
        this.wake();
        return;
      }
      const rows = withinBytes(queue.roster.ready(batch), TURN_BYTES);
      for (const [index, message] of loadMessages(queue, rows).entries()) {
        const consumer = this.nextTaker();
        if (consumer === undefined) return;
        deliver(queue, rows[index], NEVER);
        this.giveTo(consumer, rows[index], message);
        sizeBytes += message.body.length;
      }
    }
  }

  /** The first consumer that has room. That consumer then moves behind the others of its priority. */
  private nextTaker(): Consumer | undefined {
    const index = this.all.findIndex((consumer) => consumer.hasRoom());
    if (index < 0) return undefined;
    const consumer = this.all[index];
    if (index < this.all.length - 1) this.enqueue(this.all.splice(index, 1)[0]);
    return consumer;
  }

  private enqueue(consumer: Consumer): void {
    this.all.splice(this.all.findLastIndex(({ priority }) => priority >= consumer.priority) + 1, 0, consumer);
  }
}
