import { Reason, Refusal } from '../../features/mqtt/reasons.ts';
import { Slice } from '../../memory/slice.ts';
import { malformed } from './fields.ts';

export const PacketType = {
  connect: 1,
  connack: 2,
  publish: 3,
  puback: 4,
  pubrec: 5,
  pubrel: 6,
  pubcomp: 7,
  subscribe: 8,
  suback: 9,
  unsubscribe: 10,
  unsuback: 11,
  pingreq: 12,
  pingresp: 13,
  disconnect: 14,
} as const;

/** A type, and a length of up to four bytes. */
const MAX_HEADER_BYTES = 5;

export interface Frame {
  readonly type: number;
  readonly flags: number;
  readonly body: Slice;
}

/** Cuts input into packets. It holds only what has come, whatever length a packet claims. */
export class Framer {
  heldBytes = 0;
  private bytes: Buffer = Slice.EMPTY.bytes;
  private start = 0;
  private later: Buffer[] = [];

  /** `maxBytesOf` is asked as soon as a packet's type is known, and may refuse the type. */
  constructor(private readonly maxBytesOf: (type: number) => number) {}

  feed(chunk: Buffer): void {
    this.later.push(chunk);
    this.heldBytes += chunk.length;
  }

  /** Its bytes stay valid. Throws a `Refusal`. */
  next(): Frame | undefined {
    if (this.heldBytes === 0) return undefined;
    this.gather(Math.min(MAX_HEADER_BYTES, this.heldBytes));
    const first = this.bytes[this.start];
    const maxBytes = this.maxBytesOf(first >> 4);
    let headerBytes = 1;
    let bodyBytes = 0;
    for (let byte = 128; byte >= 128; headerBytes++) {
      if (headerBytes === MAX_HEADER_BYTES) throw malformed("a packet's length takes more than four bytes");
      if (headerBytes === this.heldBytes) return undefined;
      byte = this.bytes[this.start + headerBytes];
      bodyBytes |= (byte & 127) << (7 * (headerBytes - 1));
    }
    const sizeBytes = headerBytes + bodyBytes;
    if (sizeBytes > maxBytes) throw new Refusal(Reason.tooLarge, `such a packet has at most ${maxBytes} bytes`);
    if (sizeBytes > this.heldBytes) return undefined;
    this.gather(sizeBytes);
    const body = new Slice(this.bytes, this.start + headerBytes, this.start + sizeBytes);
    this.start += sizeBytes;
    this.heldBytes -= sizeBytes;
    if (this.start === this.bytes.length) [this.bytes, this.start] = [Slice.EMPTY.bytes, 0];
    return { type: first >> 4, flags: first & 15, body };
  }

  /** Makes the next `count` bytes, which have come, lie together. */
  private gather(count: number): void {
    const { bytes, later, start } = this;
    if (bytes.length - start >= count) return;
    this.bytes =
      start === bytes.length && later.length === 1 ? later[0] : Buffer.concat([bytes.subarray(start), ...later]);
    this.start = 0;
    this.later = [];
  }
}
