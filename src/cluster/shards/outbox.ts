import type { Sharding } from '../../commands/clients/sharding.ts';
import type { Engine } from '../../engine/engine.ts';
import { copyKey } from '../../engine/keyspace/key-effects.ts';
import { MISSING } from '../../engine/keyspace/keyspace.ts';
import type { ShardMessage } from '../../engine/keyspace/shard.ts';
import { runTask } from '../../engine/work/task.ts';
import { ByteReader } from '../../memory/byte-reader.ts';
import { ByteWriter } from '../../memory/byte-writer.ts';
import { Slice } from '../../memory/slice.ts';
import { visitEntries } from '../../values/entries/bodies.ts';
import type { StreamId } from '../../values/entries/stream-id.ts';
import { deleteHidden, HiddenState } from '../../values/hidden/hidden-state.ts';
import type { KeptContents } from '../../values/stream/kept-contents.ts';
import { keepBeside } from '../../values/stream/kept-effects.ts';
import type { Stream } from '../../values/stream/stream.ts';
import { appendEntry, createStream, streamOf, trimStream } from '../../values/stream/stream-effects.ts';
import { DELIVER, type Numbered, type Precedent, STAGE } from './inbox.ts';
import { toWire } from './wire-bytes.ts';

/** The receiver applies a batch in one step, and each message may be a step of a state machine. */
const BATCH_MESSAGES = 128;

/** Contents travel in pages of this many items, or this many bytes of a string. */
const PAGE_ITEMS = 512;
const PAGE_BYTES = 1024 * 1024;

const RETRY_MS = 250;

/** Deliveries fail for a moment in any handover or split, so only a failure that lasts this long is logged. */
const QUIET_FAILURE_MS = 3000;

/** In place of a slot, for a message to every shard. */
export const EVERY_SLOT = -1;

const idOf = (sequence: number): StreamId => ({ ms: 0, seq: sequence });
const keyOf = (to: number): Slice => Slice.of(`shard-outbox:${to}`);

function streamAt({ hidden }: Engine, key: Slice): Stream | undefined {
  const entry = hidden.stored(key);
  return entry === MISSING ? undefined : streamOf(hidden, entry);
}

export const outboxStreamOf = (engine: Engine, to: number): Stream | undefined => streamAt(engine, keyOf(to));

/**
 * The messages that one other shard has yet to confirm. They are a hidden stream, so they are stored in the commit that
 * causes them, and go to disk if they pile up. An entry's fields are the topic, the count of the parts with the slot, and
 * the parts. Its id is the sequence number.
 */
export class Outbox {
  private readonly key: Slice;
  private readonly precedents: HiddenState<readonly Precedent[]>;
  /** Set while the loop that sends is running. */
  private isSending = false;
  /** Set while sending is held. The loop waits for it before each batch. */
  private held: Promise<unknown> | undefined = undefined;
  /** The batch that is on its way. */
  private attempt: Promise<unknown> = Promise.resolve();
  /** When the first of the attempts began that have failed in a row. */
  private failingSinceMs: number | undefined = undefined;
  private lastFailure: string | undefined = undefined;

  constructor(
    private readonly engine: Engine,
    private readonly sharding: Sharding,
    private readonly to: number,
  ) {
    this.key = keyOf(to);
    this.precedents = new HiddenState(engine, 'shard-precedents:');
  }

  get length(): number {
    return this.stream?.log.length ?? 0;
  }

  /** The messages that the receiver has ever confirmed. */
  get confirmedCount(): number {
    return Number(this.stream?.lastId.seq ?? 0) - this.length;
  }

  add(slot: number, { topic, parts, keptBytes }: ShardMessage): void {
    const { hidden } = this.engine;
    const found = hidden.stored(this.key);
    const entry = found === MISSING ? createStream(hidden, this.key) : found;
    // A stream's fields are pairs, so the count of the parts fills any gap.
    const fields = [
      Slice.of(topic),
      Slice.of(`${parts.length} ${slot}`),
      ...parts,
      ...(parts.length % 2 ? [Slice.EMPTY] : []),
    ];
    const out = new ByteWriter().varint(fields.length);
    for (const field of fields) out.slice(field);
    const id = streamOf(hidden, entry).nextId(0) as StreamId;
    if (keptBytes !== undefined) keepBeside(hidden, entry, id, keptBytes);
    appendEntry(hidden, entry, id, new Slice(out.bytes, 0, out.length));
    this.resume();
  }

  /** For the outbox of a shard that has been split off from the receiver of `other`. */
  copy(other: Outbox): void {
    const { hidden } = this.engine;
    if (other.stream !== undefined) copyKey(hidden, hidden.stored(other.key), hidden, this.key);
    this.precedents.set(String(this.to), other.precedents.get(String(other.to)));
    this.resume();
  }

  /** On a new shard, which has a copy of its parent's outbox. The parent sends those messages, and they must arrive first. */
  leaveTo(parent: number): void {
    const { length, precedents, stream, to } = this;
    if (length > 0)
      precedents.set(String(to), [...(precedents.get(String(to)) ?? []), [parent, Number(stream?.lastId.seq)]]);
    deleteHidden(this.engine.hidden, this.key.toString());
  }

  /** Sends whatever is waiting, in the background. */
  resume(): void {
    if (this.isSending || this.length === 0) return;
    this.isSending = true;
    this.engine.host.loop.soon(() => void this.sendAll());
  }

  /** Sends nothing more until `released` settles. Resolves once no batch is on its way. */
  async hold(released: Promise<unknown>): Promise<void> {
    const held = Promise.allSettled([this.held, released]).then(() => {
      if (this.held === held) this.held = undefined;
    });
    this.held = held;
    await this.attempt;
  }

  private get stream(): Stream | undefined {
    return streamAt(this.engine, this.key);
  }

  private async sendAll(): Promise<void> {
    const { engine } = this;
    while (engine.stopped === undefined && this.length > 0) {
      while (this.held !== undefined) await this.held;
      const startMs = engine.host.loop.elapsedMs();
      const attempt = this.sendBatch().catch((error: Error) => this.noteFailure(error, startMs));
      this.attempt = attempt;
      if (!(await attempt)) await new Promise<void>((resolve) => engine.host.loop.after(RETRY_MS, resolve));
    }
    this.isSending = false;
  }

  private noteFailure({ message }: Error, startMs: number): false {
    this.failingSinceMs ??= startMs;
    if (this.engine.host.loop.elapsedMs() < this.failingSinceMs + QUIET_FAILURE_MS) return false;
    if (message !== this.lastFailure && this.engine.stopped === undefined)
      this.engine.host.log.warn(`messages for shard ${this.to} must wait: ${message}`);
    this.lastFailure = message;
    return false;
  }

  /** Returns whether the next batch may follow at once: the receiver has taken this whole batch, or has been split. */
  private async sendBatch(): Promise<boolean> {
    const { engine, sharding, to } = this;
    engine.assertRunning();
    const [range, batch] = await runTask(engine.runner, () => [sharding.ranges[to], this.readBatch()] as const);
    let messages = batch;
    // If a loss of power took a message that had been sent, another message would get its number.
    await engine.gate.synced();
    const [first] = messages;
    const kept = this.stream?.kept?.get(idOf(first.sequence));
    if (kept !== undefined && first.topic !== '') {
      const endOffset = await this.stage(first.sequence, kept.contents);
      messages = [{ ...first, kept: { sizeBytes: kept.sizeBytes, endOffset } }];
    }
    const precedents = this.precedents.get(String(to)) ?? [];
    const applied = await sharding.ask(to, DELIVER, { from: sharding.index, lastSlot: range[1], precedents, messages });
    engine.assertRunning();
    if (applied >= Number(this.stream?.nextId(0)?.seq)) {
      // A successor may have sent those messages. A commit waits for the lease, and so fails on a deposed owner.
      await engine.gate.committed();
      throw engine.fail(
        new Error(`shard ${to} has messages that this shard never sent: their directories are not of one moment`),
      );
    }
    const { hidden, runner } = engine;
    runner.run('consequence', () => {
      trimStream(hidden, hidden.stored(this.key), { minId: idOf(applied + 1) });
      if (applied > 0) this.precedents.set(String(to), undefined);
    });
    this.lastFailure = this.failingSinceMs = undefined;
    return applied >= (messages.at(-1) as Numbered).sequence || range[1] !== sharding.ranges[to][1];
  }

  /** The oldest messages. A message with contents is either the first, or left for the next batch. It may park. */
  private readBatch(): Numbered[] {
    const { kept, log } = this.stream as Stream;
    const messages: Numbered[] = [];
    const [firstSlot, lastSlot] = this.sharding.ranges[this.to];
    let isFull = false;
    visitEntries(this.engine, log.chunks.slice(0, 1), (rows, fields) => {
      const sequence = Number(rows.seq);
      isFull ||= messages.length === BATCH_MESSAGES || (messages.length > 0 && kept?.get(idOf(sequence)) !== undefined);
      if (isFull) return;
      const input = new ByteReader(fields);
      const [topic, numbers, ...parts] = input.list(() => input.slice());
      const [count, slot] = numbers.toString().split(' ').map(Number);
      if (slot !== EVERY_SLOT && (slot < firstSlot || slot > lastSlot))
        messages.push({ sequence, topic: '', parts: [] });
      else messages.push({ sequence, topic: topic.toString(), parts: parts.slice(0, count).map(toWire) });
    });
    return messages;
  }

  /** Gives the receiver the contents, and returns the offset of their end. That is -1 if the receiver refused a page. */
  private async stage(sequence: number, contents: KeptContents): Promise<number> {
    const { engine, sharding, to } = this;
    const { isString } = contents;
    const send = (offset: number, items: readonly Slice[]): Promise<boolean> =>
      sharding.ask(to, STAGE, { from: sharding.index, sequence, isString, offset, items: items.map(toWire) });
    await engine.scheduler.run(contents.write());
    engine.assertRunning();
    const read = (cursor: number) => runTask(engine.runner, () => contents.read(cursor, PAGE_ITEMS));
    if (isString) {
      const [whole] = (await read(0)).items;
      for (let offset = 0; offset < whole.length; offset += PAGE_BYTES)
        if (!(await send(offset, [whole.part(offset, Math.min(offset + PAGE_BYTES, whole.length))]))) return -1;
      return whole.length;
    }
    for (let offset = 0; ; ) {
      const { cursor, items } = await read(offset);
      if (!(await send(offset, items))) return -1;
      offset += items.length / 2;
      if (cursor === 0) return offset;
    }
  }
}
