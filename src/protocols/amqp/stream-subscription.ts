import { type Keyspace, MISSING } from '../../engine/keyspace/keyspace.ts';
import { Park } from '../../engine/work/park.ts';
import { Task } from '../../engine/work/task.ts';
import { ArenaBytes } from '../../memory/arena-bytes.ts';
import { Slice } from '../../memory/slice.ts';
import { type FieldValue, withFields } from '../../values/queue/field-table.ts';
import { chunkIndexOf, nextIn, ordinalAt } from '../../values/stream/ordinals.ts';
import type { Stream } from '../../values/stream/stream.ts';
import { preconditionFailed } from './amqp-error.ts';
import { parseInterval } from './arguments.ts';
import type { Channel } from './channel.ts';
import { toMessage } from './exchanges/stream-messages.ts';
import type { ConsumeOptions } from './queue-subscription.ts';
import { Use } from './rights.ts';
import type { StreamFilter } from './stream-filter.ts';
import { Subscription } from './subscription.ts';

/** What one consumer gets in one turn of the event loop: about a millisecond's work. */
const TURN_MESSAGES = 256;

/** Where `x-stream-offset` says to begin. An entry's offset is its ordinal. */
export function firstOffset({ log, nextOrdinal }: Stream, offset: FieldValue | undefined): number {
  if (offset === undefined || offset === 'next') return nextOrdinal;
  if (offset === 'first') return 0;
  if (offset === 'last') return log.last()?.ordinal ?? nextOrdinal;
  if (typeof offset === 'number' && Number.isInteger(offset) && offset >= 0) return Math.min(offset, nextOrdinal);
  const ageMs = typeof offset === 'string' ? parseInterval(offset) : undefined;
  const timeMs = offset instanceof Date ? offset.getTime() : Math.max(log.engine.nowMs - (ageMs ?? Number.NaN), 0);
  if (Number.isNaN(timeMs))
    throw preconditionFailed("invalid arg 'x-stream-offset': it is first, last, next, a number, a timestamp or an age");
  return ordinalAt(log, timeMs);
}

/** A consumer that reads a stream from an offset onward. It never changes the stream. */
export class StreamSubscription extends Subscription {
  /** Delivers the messages. The task parks between batches, and ends only when the stream is gone. */
  private readonly task: Task;
  /** Wakes the task. Set only while the task waits for room. */
  private resume: (() => void) | undefined = undefined;
  private readonly db: Keyspace;

  constructor(
    channel: Channel,
    { tag, timeoutMs }: ConsumeOptions,
    key: Slice,
    private readonly stream: Stream,
    private offset: number,
    private readonly isWanted: StreamFilter,
  ) {
    super(channel, tag, key, true, Use.consumeStream, timeoutMs);
    stream.staysUnpacked = true;
    this.db = channel.session.topology.db;
    this.task = new Task(this.db.engine.runner, {
      run: () => this.deliverSome(),
      refused: (error) => this.cancelled(error),
    });
  }

  begin(): void {
    this.task.startSoon();
  }

  wake(): void {
    if (this.resume !== undefined && (this.hasRoom() || !this.isLive)) this.resume();
  }

  protected leave(): void {
    this.task.close();
  }

  private get isLive(): boolean {
    const entry = this.db.stored(this.key);
    return entry !== MISSING && this.db.large(entry) === this.stream;
  }

  /** Delivers a batch and then parks. It returns normally only when the stream is gone. */
  private deliverSome(): void {
    const { db, key, stream } = this;
    const { arena, blocks, sweeper } = db.engine;
    sweeper.settleKey(db, key);
    if (!this.isLive) {
      this.cancelled();
      return;
    }
    if (!this.hasRoom()) throw this.untilRoom();
    const chunk = stream.log.chunks.at(chunkIndexOf(stream.log, this.offset));
    if (chunk === undefined) throw this.untilAppended();
    const { body } = chunk;
    const content = body instanceof ArenaBytes ? body.content(arena) : Slice.of(blocks.require([body])[0]);
    const rows = chunk.rows();
    for (let count = 0; count < TURN_MESSAGES && this.hasRoom(); count++) {
      if (!nextIn(rows, { from: this.offset, to: Infinity })) {
        this.offset = chunk.last.ordinal + 1;
        break;
      }
      const message = toMessage(key, content.part(rows.offset, rows.offset + rows.sizeBytes));
      this.offset = rows.ordinal + 1;
      if (!this.isWanted(message.headers)) continue;
      const headers = Slice.of(withFields(message.headers.view(), new Map([['x-stream-offset', rows.ordinal]])));
      this.send({ ...message, headers }, undefined);
    }
    throw this.nextTurn();
  }

  private nextTurn(): Park {
    return new Park((wake) => void this.db.engine.host.loop.soon(() => wake()));
  }

  private untilRoom(): Park {
    return new Park((wake) => {
      this.resume = () => wake();
      return () => {
        this.resume = undefined;
      };
    });
  }

  private untilAppended(): Park {
    const { nextOrdinal } = this.stream;
    return this.db.engine.waiting.forKeys({
      keys: [this.key],
      untilMs: Infinity,
      isReady: () => this.stream.nextOrdinal !== nextOrdinal || !this.isLive,
      retry: () => this.deliverSome(),
      giveUp() {},
    });
  }
}
