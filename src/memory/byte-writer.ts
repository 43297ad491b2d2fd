import type { Slice } from './slice.ts';

const FIRST_CAPACITY = 1024;

/** Times below this take six bytes. */
const SHORT_TIME_LIMIT = 2 ** 48;

export const TimeForm = { never: 0, short: 1, double: 2, negatedShort: 3, negatedNever: 4 } as const;

/** A growing buffer that writes the encodings described in docs/formats/effects.md. `ByteReader` reads them. */
export class ByteWriter {
  bytes: Buffer = Buffer.allocUnsafeSlow(FIRST_CAPACITY);
  length = 0;

  /** Makes room for `count` more bytes, and returns the buffer to put them in. */
  reserve(count: number): Buffer {
    if (this.length + count > this.bytes.length) this.reallocate(Math.max(this.length + count, this.bytes.length * 2));
    return this.bytes;
  }

  byte(value: number): this {
    this.reserve(1)[this.length++] = value;
    return this;
  }

  /** A safe integer that is not negative, seven bits to a byte. */
  varint(value: number): this {
    if (value < 128) return this.byte(value);
    const bytes = this.reserve(8);
    let rest = value;
    for (; rest >= 128; rest = Math.floor(rest / 128)) bytes[this.length++] = (rest & 127) | 128;
    bytes[this.length++] = rest;
    return this;
  }

  /**
   * Writes an unsigned integer of up to 64 bits as a varint. Pass a bigint only for a value that is not a safe integer.
   */
  uint64(value: number | bigint): this {
    if (typeof value === 'number') return this.varint(value);
    const rest = value >> 7n;
    return this.byte(Number(value & 127n) | 128).uint64(rest > Number.MAX_SAFE_INTEGER ? rest : Number(rest));
  }

  /** Whole milliseconds or `Infinity`, with either sign, as in a `Lifetime`. */
  time(signedMs: number): this {
    const timeMs = Math.abs(signedMs);
    if (timeMs === Infinity) return this.byte(signedMs > 0 ? TimeForm.never : TimeForm.negatedNever);
    if (timeMs >= SHORT_TIME_LIMIT) return this.byte(TimeForm.double).double(signedMs);
    const bytes = this.reserve(7);
    const at = this.length;
    const high = Math.floor(timeMs / 2 ** 24);
    const low = timeMs - high * 2 ** 24;
    bytes[at] = signedMs < 0 ? TimeForm.negatedShort : TimeForm.short;
    bytes[at + 1] = low;
    bytes[at + 2] = low >> 8;
    bytes[at + 3] = low >> 16;
    bytes[at + 4] = high;
    bytes[at + 5] = high >> 8;
    bytes[at + 6] = high >> 16;
    this.length = at + 7;
    return this;
  }

  int32(value: number): this {
    const bytes = this.reserve(4);
    for (let shift = 0; shift < 32; shift += 8) bytes[this.length++] = value >> shift;
    return this;
  }

  double(value: number): this {
    this.length = this.reserve(8).writeDoubleLE(value, this.length);
    return this;
  }

  /** The slice's length, then its bytes. */
  slice(slice: Slice): this {
    return this.varint(slice.length).raw(slice);
  }

  raw(slice: Slice): this {
    slice.copyTo(this.reserve(slice.length), this.length);
    this.length += slice.length;
    return this;
  }

  view(): Buffer {
    return this.bytes.subarray(0, this.length);
  }

  /**
   * Drops the first `count` bytes. A buffer that has grown beyond `keepBytes` is shrunk, if the rest is smaller than
   * that.
   */
  consume(count: number, keepBytes: number): void {
    if (count > 0 && count < this.length) this.bytes.copyWithin(0, count, this.length);
    this.length -= count;
    if (this.bytes.length > keepBytes && this.length < keepBytes)
      this.reallocate(Math.max(this.length, FIRST_CAPACITY));
  }

  /**
   * Drops the first `count` bytes without overwriting them, so views of them stay valid. The rest moves to a new
   * buffer.
   */
  surrender(count: number): void {
    this.bytes = this.bytes.subarray(count, this.length);
    this.length -= count;
    this.reallocate(Math.max(this.length, FIRST_CAPACITY));
  }

  private reallocate(capacity: number): void {
    const bytes = Buffer.allocUnsafeSlow(capacity);
    this.bytes.copy(bytes, 0, 0, this.length);
    this.bytes = bytes;
  }
}
