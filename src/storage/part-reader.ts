import { crc32 } from 'node:zlib';
import { PLAIN_CONTENT_OFFSET } from './block-codec.ts';
import { FRAME_HEADER_BYTES } from './frame.ts';
import type { BlockPart } from './segment.ts';
import type { Segments } from './segments.ts';

// Reads a part of an uncompressed block without the rest of the block. Such a block stays uncompressed through
// compaction and erasure, so the part keeps its distance from the start of the frame.
//
// Any failure gives `undefined`. The caller then reads the whole block, and that read reports what is wrong.

function positionOf({ block, offset }: BlockPart): number {
  return block.offset + FRAME_HEADER_BYTES + PLAIN_CONTENT_OFFSET + offset;
}

function verified({ checksum, length }: BlockPart, bytes: Buffer | undefined): Buffer | undefined {
  return bytes?.length === length && crc32(bytes) === checksum ? bytes : undefined;
}

/** The block must be live. It may be moved or freed during the read. */
export function readPart(segments: Segments, part: BlockPart): Promise<Buffer | undefined> {
  const { segment } = part.block;
  return segments
    .withLease([segment], () => segment.readOnce(positionOf(part), part.length))
    .then(
      (bytes) => verified(part, bytes),
      () => undefined,
    );
}

/** Reads synchronously: by `readNow` however long that takes, or by `readIfQuick`. The result may be a view of `spare`. */
export function readPartNow(part: BlockPart, method: 'readNow' | 'readIfQuick', spare?: Buffer): Buffer | undefined {
  try {
    return verified(part, part.block.segment[method](positionOf(part), part.length, spare));
  } catch {
    return undefined;
  }
}
