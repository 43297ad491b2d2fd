import type { Disk } from '../host/disk.ts';
import { decodeBlock, encodeBlock, isPlain, plainBlock } from './block-codec.ts';
import { fitInto, movedPayload, pointerTo } from './block-slots.ts';
import { DamageError } from './damage.ts';
import {
  decodeFileHeader,
  decodeFrameHeader,
  encodeFileHeader,
  encodeFrame,
  FILE_HEADER_BYTES,
  FORMAT_VERSION,
  FRAME_HEADER_BYTES,
  FrameType,
} from './frame.ts';
import type { LiveBlock, LiveSegment, Ranges } from './live-map.ts';
import { keepOnly } from './live-map.ts';
import { SEGMENT_MAGIC, Segment } from './segment.ts';

// A redacted segment has the same live blocks at the same offsets as the original, and zeros for everything else. So it
// can replace the original under its name, and every checkpoint since the `LiveMap`'s own stays valid.

/** About how much is read or produced at a time. */
const PIECE_BYTES = 256 * 1024;
/** Checking a block's frame has a fixed cost, so a piece of tiny blocks is also limited by their count. */
const MAX_PIECE_BLOCKS = 256;
const ZEROS = Buffer.alloc(PIECE_BYTES + FRAME_HEADER_BYTES);

/** Reads one version of a segment's file, whatever replaces the file meanwhile. */
export class SegmentRedaction {
  /** The first damage that `pieces` has met. A damaged block is copied as it is, dead bytes included. */
  damage: Error | undefined = undefined;
  private readonly blocks: readonly LiveBlock[];
  private readonly segment: Segment;

  /** The caller must `close` it. */
  constructor(disk: Disk, live: LiveSegment) {
    this.blocks = [...live.blocks.values()].sort((a, b) => a.offset - b.offset);
    this.segment = new Segment(disk, live.number, live.salt);
  }

  /** Whether the file is the segment that the map means. It may be missing, or another may have taken its number. */
  async isSameSegment(): Promise<boolean> {
    try {
      const header = decodeFileHeader(await this.segment.read(0, FILE_HEADER_BYTES));
      // The blocks behind a damaged header can still be read, and so must be erased.
      return header === undefined || header.salt === this.segment.salt;
    } catch (error) {
      if (((error as Error).cause as NodeJS.ErrnoException).code === 'ENOENT') return false;
      throw error;
    }
  }

  /** Whether the file holds anything that is dead, and that no earlier erasure has removed. */
  async hasDeadBytes(): Promise<boolean> {
    let end = FILE_HEADER_BYTES;
    for (const { frameBytes, offset, ranges } of this.blocks) {
      if (end < offset && (await this.hasBlocksBetween(end, offset))) return true;
      end = offset + frameBytes;
      if (ranges === undefined) continue;
      const block = await this.segment
        .read(offset, frameBytes)
        .then((frame) => this.segment.blockOf(frame, offset))
        .catch(() => undefined);
      if (block === undefined || (await withoutDeadBytes(block, ranges)) !== block) return true;
    }
    return this.hasBlocksBetween(end, Infinity);
  }

  /**
   * The bytes of the redacted file. They are filled up to `minBytes`, for a reader that was told the original's size. With
   * `reusesMemory`, a piece is valid only until the next is asked for.
   */
  async *pieces({ minBytes = 0, reusesMemory = false }): AsyncGenerator<Buffer> {
    const { blocks, segment } = this;
    const last = blocks.at(-1);
    // A piece's last block goes beyond `PIECE_BYTES`.
    const spare = reusesMemory ? Buffer.allocUnsafeSlow(2 * PIECE_BYTES) : undefined;
    /** The frames of the blocks that have to move, which follow the last live block. */
    const moved = {
      frames: [] as Buffer[],
      end: last === undefined ? FILE_HEADER_BYTES : last.offset + last.frameBytes,
    };
    const { number: sequence, salt } = segment;
    let end = FILE_HEADER_BYTES;
    yield encodeFileHeader({ magic: SEGMENT_MAGIC, version: FORMAT_VERSION, salt, sequence });
    for (let first = 0, next = 0; first < blocks.length; first = next) {
      const start = blocks[first].offset;
      yield* this.fill(end, start);
      next = endOfPiece(blocks, first);
      end = blocks[next - 1].offset + blocks[next - 1].frameBytes;
      const read = await segment.read(start, end - start, spare);
      // A file that is cut short reads as zeros, and so as damage.
      let run = read.length < end - start ? Buffer.concat([read], end - start) : read;
      for (const block of blocks.slice(first, next)) {
        const frame = run.subarray(block.offset - start, block.offset - start + block.frameBytes);
        const redacted = await this.redact(frame, block, moved).catch((error) => {
          // A moved block may be whole although its read has failed, and a copy of its frame would point to nothing.
          if (!(error instanceof DamageError)) throw error;
          this.damage ??= error;
        });
        if (redacted === undefined) continue;
        // What was read may be the disk's own memory. Only a piece that changes is copied.
        if (run === read) run = Buffer.from(read);
        redacted.copy(run, block.offset - start);
      }
      yield run;
    }
    yield* moved.frames;
    const endFrameAt =
      minBytes - FRAME_HEADER_BYTES >= moved.end + FRAME_HEADER_BYTES ? minBytes - FRAME_HEADER_BYTES : moved.end;
    yield* this.fill(moved.end, endFrameAt);
    yield this.frame(FrameType.end, endFrameAt, ZEROS.subarray(0, 0));
  }

  close(): Promise<void> {
    return this.segment.close();
  }

  /** The frame to put in the place of `frame`, with the same size. `undefined` if `frame` can stay. */
  private async redact(
    frame: Buffer,
    { offset, ranges }: LiveBlock,
    moved: { frames: Buffer[]; end: number },
  ): Promise<Buffer | undefined> {
    const payloadBytes = frame.length - FRAME_HEADER_BYTES;
    const stored = await this.segment.blockOf(frame, offset);
    const block = ranges === undefined ? stored : await withoutDeadBytes(stored, ranges);
    if (block === stored && stored.length === payloadBytes && stored.buffer === frame.buffer) return undefined;
    let payload = fitInto(payloadBytes, block);
    if (payload === undefined) {
      const movedFrame = this.frame(FrameType.moved, moved.end, movedPayload(offset, block));
      payload = pointerTo(payloadBytes, { offset: moved.end, frameBytes: movedFrame.length });
      moved.frames.push(movedFrame);
      moved.end += movedFrame.length;
    }
    return this.frame(FrameType.data, offset, payload);
  }

  private *fill(start: number, end: number): Generator<Buffer> {
    for (let offset = start; offset < end; ) {
      // What is left must have room for a frame's header.
      const frameBytes = end - offset > ZEROS.length ? PIECE_BYTES : end - offset;
      yield this.frame(FrameType.erased, offset, ZEROS.subarray(0, frameBytes - FRAME_HEADER_BYTES));
      offset += frameBytes;
    }
  }

  /** A `moved` frame is no sign of dead bytes: if its block is dead, so is the block's own frame. */
  private async hasBlocksBetween(start: number, end: number): Promise<boolean> {
    for (let offset = start; offset < end; ) {
      const header = decodeFrameHeader(this.segment.salt, await this.segment.read(offset, FRAME_HEADER_BYTES));
      if (header === undefined || header.type === FrameType.data) return true;
      if (header.type === FrameType.end) return false;
      offset += FRAME_HEADER_BYTES + header.payloadBytes;
    }
    return false;
  }

  private frame(type: number, offset: number, payload: Buffer): Buffer {
    return Buffer.concat(encodeFrame(this.segment.salt, type, offset, this.segment.number, payload));
  }
}

/**
 * The index after the last of the adjoining blocks that are read together with block `first`. Clients are served during
 * each read. A block with ranges ends the piece, because a small frame can hold a whole block that must be compressed again.
 */
function endOfPiece(blocks: readonly LiveBlock[], first: number): number {
  for (let next = first + 1; ; next++) {
    const { frameBytes, offset, ranges } = blocks[next - 1];
    const end = offset + frameBytes;
    const isFull = end - blocks[first].offset >= PIECE_BYTES || next - first === MAX_PIECE_BLOCKS;
    if (isFull || ranges !== undefined || blocks[next]?.offset !== end) return next;
  }
}

/** The same block if it has only zeros outside the ranges. An uncompressed block stays so, and so keeps its length. */
export async function withoutDeadBytes(block: Buffer, ranges: Ranges): Promise<Buffer> {
  const content = await decodeBlock(block);
  const kept = keepOnly(content, ranges);
  if (kept.equals(content)) return block;
  return isPlain(block) ? plainBlock(kept) : encodeBlock(kept);
}
