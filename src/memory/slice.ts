import { createHash } from 'node:crypto';

/** Below this size a plain loop beats the call into native code and the view that it needs. */
const SHORT_BYTES = 64;

/**
 * Longer content is identified by its digest, because V8 hashes very long strings by their length alone, and cannot
 * make a string of 512 MiB.
 */
const LONGEST_PLAIN_ID = 8192;

/**
 * A range of bytes that something else owns, such as a read buffer or the arena. It is much cheaper to create than a
 * `Buffer`. A slice that points into the arena is valid only until its record changes.
 */
export class Slice {
  static readonly EMPTY = new Slice(Buffer.alloc(0), 0, 0);
  /**
   * The hash of these bytes in the database where they are about to be looked up, if a `Prefetcher` has set it, or 0.
   */
  hash = 0;

  constructor(
    readonly bytes: Buffer,
    readonly start: number,
    readonly end: number,
  ) {}

  /** Text becomes UTF-8. */
  static of(content: Buffer | string): Slice {
    const bytes = typeof content === 'string' ? Buffer.from(content) : content;
    return new Slice(bytes, 0, bytes.length);
  }

  get length(): number {
    return this.end - this.start;
  }

  /** A part of this slice, by offsets from its start. */
  part(from: number, to: number = this.length): Slice {
    return new Slice(this.bytes, this.start + from, this.start + to);
  }

  equals(other: Slice): boolean {
    return this.length === other.length && this.isAt(other.bytes, other.start);
  }

  startsWith(prefix: Slice): boolean {
    return this.length >= prefix.length && prefix.isAt(this.bytes, this.start);
  }

  /** Whether `bytes` has this slice's content at `offset`. */
  isAt(bytes: Buffer, offset: number): boolean {
    const { bytes: own, start, end } = this;
    if (end - start > SHORT_BYTES) return own.compare(bytes, offset, offset + end - start, start, end) === 0;
    for (let from = start, to = offset; from < end; from++, to++) if (own[from] !== bytes[to]) return false;
    return true;
  }

  /** The two ranges must not overlap. */
  copyTo(target: Buffer, offset: number): void {
    const { bytes, start, end } = this;
    if (end - start > SHORT_BYTES) {
      const isWhole = end - start === bytes.length;
      target.set(isWhole ? bytes : new Uint8Array(bytes.buffer, bytes.byteOffset + start, end - start), offset);
      return;
    }
    let from = start;
    let to = offset;
    for (; from + 4 <= end; from += 4, to += 4) {
      target[to] = bytes[from];
      target[to + 1] = bytes[from + 1];
      target[to + 2] = bytes[from + 2];
      target[to + 3] = bytes[from + 3];
    }
    for (; from < end; from++, to++) target[to] = bytes[from];
  }

  /** A slice with its own bytes, which can be kept. */
  clone(): Slice {
    const bytes = Buffer.allocUnsafe(this.length);
    this.copyTo(bytes, 0);
    return Slice.of(bytes);
  }

  /**
   * A clone for long-term storage. An ordinary clone may share one of Node's pooled buffers, and keep all of it alive.
   */
  unpooledClone(): Slice {
    const bytes = Buffer.allocUnsafeSlow(this.length);
    this.copyTo(bytes, 0);
    return Slice.of(bytes);
  }

  /** The same memory as a `Buffer`. */
  view(): Buffer {
    return this.bytes.subarray(this.start, this.end);
  }

  toString(encoding: 'utf8' | 'latin1' = 'utf8'): string {
    return this.bytes.toString(encoding, this.start, this.end);
  }

  /** A string that stands for the content as the key of a `Map`. */
  id(): string {
    if (this.length <= LONGEST_PLAIN_ID) return this.toString('latin1');
    return `\u0100${createHash('sha256').update(this.view()).digest('base64')}`;
  }
}
