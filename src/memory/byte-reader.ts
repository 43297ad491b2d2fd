import { TimeForm } from './byte-writer.ts';
import { Slice } from './slice.ts';

/** Reads what a `ByteWriter` wrote. Reading past the end throws. */
export class ByteReader {
  private readonly bytes: Buffer;
  private readonly end: number;
  position: number;

  constructor(source: Slice) {
    this.bytes = source.bytes;
    this.position = source.start;
    this.end = source.end;
  }

  get isDone(): boolean {
    return this.position === this.end;
  }

  /** The bytes that have yet to be read. */
  get ahead(): Slice {
    return new Slice(this.bytes, this.position, this.end);
  }

  byte(): number {
    return this.bytes[this.skip(1)];
  }

  varint(): number {
    const { bytes, position } = this;
    const first = bytes[position];
    if (first < 128) return bytes[this.skip(1)];
    const second = bytes[position + 1];
    if (!(second < 128)) return this.longVarint();
    this.skip(2);
    return (first & 127) | (second << 7);
  }

  /** Returns a number if the value is a safe integer, and a bigint otherwise. */
  uint64(): number | bigint {
    const start = this.position;
    const rounded = this.varint();
    if (rounded <= Number.MAX_SAFE_INTEGER) return rounded;
    return this.bytes
      .subarray(start, this.position)
      .reduceRight((value, byte) => (value << 7n) | BigInt(byte & 127), 0n);
  }

  time(): number {
    const form = this.byte();
    if (form === TimeForm.never) return Infinity;
    if (form === TimeForm.short) return this.bytes.readUIntLE(this.skip(6), 6);
    if (form === TimeForm.negatedShort) return -this.bytes.readUIntLE(this.skip(6), 6);
    if (form === TimeForm.negatedNever) return -Infinity;
    if (form === TimeForm.double) return this.double();
    throw new RangeError(`a time has the unknown form ${form}`);
  }

  int32(): number {
    const { bytes } = this;
    const at = this.skip(4);
    return bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24);
  }

  double(): number {
    return this.bytes.readDoubleLE(this.skip(8));
  }

  slice(): Slice {
    const start = this.skip(this.varint());
    return new Slice(this.bytes, start, this.position);
  }

  /**
   * Reads a count, and then that many items. The array is not preallocated, so a damaged count cannot exhaust memory.
   */
  list<Item>(read: () => Item): Item[] {
    const items: Item[] = [];
    for (let left = this.varint(); left > 0; left--) items.push(read());
    return items;
  }

  /** Advances by `count` bytes, and returns the position before them. */
  skip(count: number): number {
    const { position } = this;
    if (position + count > this.end) throw new RangeError('a value runs past the end of its data');
    // The bitwise form keeps the field a small integer when `count` came from floating-point arithmetic.
    this.position = (position + count) >>> 0;
    return position;
  }

  private longVarint(): number {
    const { bytes, end, position } = this;
    let at = position;
    let value = 0;
    let scale = 1;
    for (; at < end && bytes[at] >= 128; scale *= 128) {
      if (scale >= 2 ** 63) throw new RangeError('a number is too long');
      value += (bytes[at++] & 127) * scale;
    }
    this.skip(at + 1 - position);
    return value + bytes[at] * scale;
  }
}
