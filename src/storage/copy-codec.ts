// A compression that only replaces repeated bytes by copies of earlier ones. It saves less than Brotli, and decodes
// several times as fast. docs/formats/files.md describes the format.

import { ByteWriter } from '../memory/byte-writer.ts';
import { copyEight } from '../memory/copy-short.ts';

const MIN_COPY_BYTES = 4;
const MAX_DISTANCE = 0xffff;
/** A length of this much or more does not fit its half of a step's first byte. */
const LONG = 15;

/** Bytes are moved eight at a time, which can run this far past their end. So both sides have as many bytes of slack. */
export const SLACK_BYTES = 8;
/** A step's first byte, two lengths and a distance. */
const MAX_STEP_BYTES = 13;

const HASH_BITS = 12;
/** The search takes longer strides the longer it finds nothing, so that it crosses random bytes quickly. */
const STRIDE_SHIFT = 4;

const viewOf = (bytes: Buffer): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** Moves `count` bytes, and up to seven more. Within one buffer, `to` must be at least 8 after `from`. */
function move(source: DataView, from: number, target: DataView, to: number, count: number): void {
  for (let done = 0; done < count; done += 8) copyEight(source, from + done, target, to + done);
}

/** Writes what a length has beyond `LONG`, and returns the offset after it. */
function writeRest(out: Buffer, start: number, length: number): number {
  if (length < LONG) return start;
  let at = start;
  let rest = length - LONG;
  for (; rest >= 128; rest >>= 7) out[at++] = rest | 128;
  out[at] = rest;
  return at + 1;
}

/** The memory that a compression works in. */
export class CopyWorkspace {
  /** For each hash of four bytes, where such bytes were last seen. */
  readonly seenAt = new Int32Array(1 << HASH_BITS);
  readonly out = new ByteWriter();
}

/** Returns `undefined` unless the result takes at most `maxBytes`. The result is valid until the workspace is used again. */
export function compressByCopies(
  content: Buffer,
  maxBytes: number,
  workspace = new CopyWorkspace(),
): Buffer | undefined {
  const out = workspace.out.reserve(maxBytes + SLACK_BYTES);
  const [source, target] = [viewOf(content), viewOf(out)];
  const seenAt = workspace.seenAt.fill(0);
  const searchEnd = content.length - SLACK_BYTES;
  let length = 0;
  let encoded = 0;
  for (let at = 1; at < searchEnd; ) {
    const word = source.getInt32(at, true);
    const hash = Math.imul(word, 0x9e3779b1) >>> (32 - HASH_BITS);
    const distance = at - seenAt[hash];
    seenAt[hash] = at;
    if (distance > MAX_DISTANCE || source.getInt32(at - distance, true) !== word) {
      at += 1 + ((at - encoded) >> STRIDE_SHIFT);
      continue;
    }
    let end = at + MIN_COPY_BYTES;
    while (end < searchEnd && source.getInt32(end, true) === source.getInt32(end - distance, true)) end += 4;
    while (end < searchEnd && content[end] === content[end - distance]) end++;
    while (at > encoded && at > distance && content[at - 1] === content[at - 1 - distance]) at--;
    const literalBytes = at - encoded;
    const extraBytes = end - at - MIN_COPY_BYTES;
    if (length + literalBytes + MAX_STEP_BYTES > maxBytes) return undefined;
    out[length] = (Math.min(literalBytes, LONG) << 4) | Math.min(extraBytes, LONG);
    length = writeRest(out, length + 1, literalBytes);
    move(source, encoded, target, length, literalBytes);
    target.setUint16(length + literalBytes, distance, true);
    length = writeRest(out, length + literalBytes + 2, extraBytes);
    encoded = at = end;
  }
  const literalBytes = content.length - encoded;
  if (length + literalBytes + MAX_STEP_BYTES + SLACK_BYTES > maxBytes) return undefined;
  out[length] = Math.min(literalBytes, LONG) << 4;
  length = writeRest(out, length + 1, literalBytes);
  length += content.copy(out, length, encoded);
  return out.fill(0, length, length + SLACK_BYTES).subarray(0, length + SLACK_BYTES);
}

/** Throws a `RangeError` unless `packed` holds exactly `contentBytes`. The result may be a view of `spare`. */
export function expandCopies(packed: Buffer, contentBytes: number, spare?: Buffer): Buffer {
  const outBytes = contentBytes + SLACK_BYTES;
  const out =
    spare !== undefined && spare.length >= outBytes ? spare.subarray(0, outBytes) : Buffer.allocUnsafe(outBytes);
  const [source, target] = [viewOf(packed), viewOf(out)];
  for (let at = 0, length = 0; ; ) {
    const first = source.getUint8(at++);
    let literalBytes = first >> 4;
    for (let shift = 0, byte = literalBytes === LONG ? 128 : 0; byte >= 128 && shift < 28; shift += 7) {
      byte = source.getUint8(at++);
      literalBytes += (byte & 127) << shift;
    }
    move(source, at, target, length, literalBytes);
    at += literalBytes;
    length += literalBytes;
    if (length === contentBytes) return out.subarray(0, contentBytes);
    const distance = source.getUint16(at, true);
    at += 2;
    let copyBytes = (first & LONG) + MIN_COPY_BYTES;
    for (let shift = 0, byte = (first & LONG) === LONG ? 128 : 0; byte >= 128 && shift < 28; shift += 7) {
      byte = source.getUint8(at++);
      copyBytes += (byte & 127) << shift;
    }
    if (distance === 0 || distance > length || length + copyBytes > contentBytes)
      throw new RangeError('a compressed block copies bytes from outside its content');
    if (distance >= 8) move(target, length - distance, target, length, copyBytes);
    else for (let to = length; to < length + copyBytes; to++) out[to] = out[to - distance];
    length += copyBytes;
  }
}
