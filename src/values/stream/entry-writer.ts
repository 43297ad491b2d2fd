import type { EngineCore } from '../../engine/keyspace/engine-core.ts';
import type { ByteReader } from '../../memory/byte-reader.ts';
import { ByteWriter } from '../../memory/byte-writer.ts';
import { Slice } from '../../memory/slice.ts';
import type { Uint64 } from '../../requests/integers.ts';
import type { Reply } from '../../requests/reply.ts';
import type { StreamId } from '../entries/stream-id.ts';
import { streamsOf } from './streams.ts';

/** If a large entry has grown the buffer beyond this size, the buffer is released afterwards. */
const KEPT_BYTES = 64 * 1024;

/** Two numbers of 20 digits, and a dash. */
const MAX_ID_BYTES = 41;

const [DASH, ZERO] = Buffer.from('-0');

/**
 * Encodes stream entries for storage and for replies. All streams share its buffers, which saves allocating them per
 * entry.
 */
export class EntryWriter {
  private readonly fields = new ByteWriter();
  /** The last result of `encode`. A whole buffer is copied faster than a part, and entries tend to have the same size. */
  private encoded = Slice.EMPTY;
  private encodedIn: Buffer | undefined = undefined;
  /**
   * The text of the last id written. The next id usually has the same milliseconds, so only its sequence number is
   * rewritten.
   */
  private readonly id = Buffer.allocUnsafe(MAX_ID_BYTES);
  private ms: Uint64 = -1;
  private seqAt = 0;

  /** Gives back the memory that a large entry took. */
  shrink(): void {
    this.fields.consume(this.fields.length, KEPT_BYTES);
    if (this.encodedIn !== this.fields.bytes) [this.encoded, this.encodedIn] = [Slice.EMPTY, undefined];
  }

  /**
   * Encodes the names and values from index `first` on. The result is valid until the next call or the end of the
   * command.
   */
  encode(items: readonly Slice[], first: number): Slice {
    const out = this.fields;
    out.length = 0;
    out.varint(items.length - first);
    for (let index = first; index < items.length; index++) out.slice(items[index]);
    if (this.encoded.length !== out.length || this.encodedIn !== out.bytes) {
      this.encoded = Slice.of(out.view());
      this.encodedIn = out.bytes;
    }
    return this.encoded;
  }

  /**
   * Writes an entry. `fields` is positioned at the entry's encoded fields, or is `undefined` for a deleted entry. The
   * caller then writes `extraCount` more items of the entry's array.
   */
  replyEntry(reply: Reply, id: StreamId, fields: ByteReader | undefined, extraCount = 0): void {
    reply.array(2 + extraCount);
    this.replyId(reply, id);
    if (fields === undefined) {
      reply.nilArray();
      return;
    }
    const count = fields.varint();
    reply.array(count);
    for (let index = 0; index < count; index++) reply.bulk(fields.slice());
  }

  replyId(reply: Reply, { ms, seq }: StreamId): void {
    if (ms !== this.ms) {
      this.ms = ms;
      this.seqAt = this.digits(ms, 0) + 1;
      this.id[this.seqAt - 1] = DASH;
    }
    reply.bulk(new Slice(this.id, 0, this.digits(seq, this.seqAt)));
  }

  /** Writes a number into the id buffer at `start`, and returns the offset after its last digit. */
  private digits(value: Uint64, start: number): number {
    const { id } = this;
    if (typeof value === 'number' && value < 1000) {
      const end = start + (value < 10 ? 1 : value < 100 ? 2 : 3);
      for (let at = end - 1, rest = value | 0; at >= start; at--, rest = (rest / 10) | 0) id[at] = ZERO + (rest % 10);
      return end;
    }
    const text = String(value);
    for (let at = 0; at < text.length; at++) id[start + at] = text.charCodeAt(at);
    return start + text.length;
  }
}

export function encodeFields(engine: EngineCore, items: readonly Slice[]): Slice {
  return streamsOf(engine).writer.encode(items, 0);
}
