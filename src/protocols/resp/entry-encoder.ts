import type { ByteWriter } from '../../memory/byte-writer.ts';
import { copyShort } from '../../memory/copy-short.ts';
import type { Slice } from '../../memory/slice.ts';
import type { EntryCursor } from '../../requests/reply.ts';

const [ARRAY, BULK, DASH, ZERO, CR, LF] = Buffer.from('*$-0\r\n');

/** Two numbers of 20 digits and a dash, with the headers of the entry, its id and its fields. */
const MAX_HEAD_BYTES = 80;
/** The header of a bulk string, and the line end after it. */
const MAX_FRAMING_BYTES = 15;

/** Up to this length, copying in JavaScript beats a call into native code and the view that it needs. */
const SHORT_BYTES = 256;

const viewOf = (bytes: Buffer): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/**
 * Writes a run of stream entries as RESP, which is the same in both versions. Reading a stream is mostly this work, so
 * it is done in one pass over the stored bytes, with no object for an entry or a field.
 */
export class EntryEncoder {
  private readonly source: DataView;
  private from = 0;
  private bytes: Buffer;
  private target: DataView;
  /** The text of the last id's milliseconds and the dash, which the next id usually shares. */
  private readonly prefix = new DataView(new ArrayBuffer(24));
  private prefixBytes = 0;
  private ms: number | bigint = -1;

  constructor(
    private readonly out: ByteWriter,
    private readonly body: Slice,
  ) {
    this.source = viewOf(body.bytes);
    this.bytes = out.bytes;
    this.target = viewOf(out.bytes);
  }

  write(entry: EntryCursor): void {
    this.from = this.body.start + entry.offset;
    const count = this.varint();
    this.reserve(MAX_HEAD_BYTES + entry.sizeBytes + count * MAX_FRAMING_BYTES);
    let at = this.header(this.id(this.header(this.out.length, ARRAY, 2), entry), ARRAY, count);
    for (let index = 0; index < count; index++) {
      const length = this.varint();
      at = this.endLine(this.copy(this.header(at, BULK, length), length));
    }
    this.out.length = at;
  }

  private reserve(count: number): void {
    const bytes = this.out.reserve(count);
    if (bytes === this.bytes) return;
    this.bytes = bytes;
    this.target = viewOf(bytes);
  }

  /** Counts and lengths are below 2^31. */
  private varint(): number {
    const { bytes } = this.body;
    let value = 0;
    for (let shift = 0, byte = 128; byte >= 128; shift += 7) {
      byte = bytes[this.from++];
      value |= (byte & 127) << shift;
    }
    return value;
  }

  // Each of these methods writes at the offset `at`, and returns the offset after what it wrote.

  private id(at: number, { ms, seq }: EntryCursor): number {
    if (ms !== this.ms) this.setPrefix(ms);
    const { prefix, prefixBytes, target } = this;
    const longSeq = typeof seq === 'number' && seq < 2 ** 31 ? undefined : String(seq);
    const seqBytes = longSeq?.length ?? digitCountOf(seq as number);
    const start = this.header(at, BULK, prefixBytes + seqBytes);
    // The last word may run past the prefix. What follows overwrites those bytes.
    for (let offset = 0; offset < prefixBytes; offset += 4)
      target.setInt32(start + offset, prefix.getInt32(offset, true), true);
    if (longSeq === undefined) this.digits(start + prefixBytes, seq as number, seqBytes);
    else this.bytes.write(longSeq, start + prefixBytes, 'latin1');
    return this.endLine(start + prefixBytes + seqBytes);
  }

  private setPrefix(ms: number | bigint): void {
    const text = String(ms);
    for (let at = 0; at < text.length; at++) this.prefix.setUint8(at, text.charCodeAt(at));
    this.prefix.setUint8(text.length, DASH);
    this.prefixBytes = text.length + 1;
    this.ms = ms;
  }

  private header(at: number, type: number, value: number): number {
    this.bytes[at] = type;
    return this.endLine(this.digits(at + 1, value, digitCountOf(value)));
  }

  private digits(at: number, value: number, count: number): number {
    const { bytes } = this;
    let rest = value | 0;
    for (let to = at + count - 1; to > at; to--, rest = (rest / 10) | 0) bytes[to] = ZERO + (rest % 10);
    bytes[at] = ZERO + rest;
    return at + count;
  }

  private copy(at: number, length: number): number {
    const { bytes, from, source, target } = this;
    if (length > SHORT_BYTES) {
      this.body.bytes.copy(bytes, at, from, from + length);
    } else {
      copyShort(source, from, target, at, length);
    }
    this.from = from + length;
    return at + length;
  }

  private endLine(at: number): number {
    this.bytes[at] = CR;
    this.bytes[at + 1] = LF;
    return at + 2;
  }
}

function digitCountOf(value: number): number {
  let count = 1;
  for (let bound = 10; value >= bound; bound *= 10) count++;
  return count;
}
