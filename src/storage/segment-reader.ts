import type { Segment, StoredBlock } from './segment.ts';
import type { Segments } from './segments.ts';

/** One read takes neighbouring blocks together, up to about a millisecond of decompression. */
const MAX_RUN_BLOCKS = 8;
export const MAX_RUN_BYTES = 256 * 1024;

/** How many of the blocks from `first` on lie one after the other, for one read. */
export function runLength(blocks: readonly StoredBlock[], first: number): number {
  let count = 1;
  for (; count < MAX_RUN_BLOCKS && first + count < blocks.length; count++) {
    const [before, block] = [blocks[first + count - 1], blocks[first + count]];
    const isNext = block.segment === before.segment && block.offset === before.offset + before.frameBytes;
    if (!isNext || block.offset + block.frameBytes - blocks[first].offset > MAX_RUN_BYTES) break;
  }
  return count;
}

/**
 * Reads and verifies a run of live blocks that `runLength` has just counted. They may be moved or freed during the
 * read. The results may be views of `spare`.
 */
export function readRun(segments: Segments, run: readonly StoredBlock[], spare?: Buffer): Promise<Buffer[]> {
  const segment: Segment = run[0].segment;
  const start = run[0].offset;
  const ends = run.map(({ offset, frameBytes }) => offset + frameBytes);
  const read = async (): Promise<Buffer[]> => {
    const bytes = await segment.read(start, ends[ends.length - 1] - start, spare);
    const blocks: Buffer[] = [];
    for (const [index, end] of ends.entries()) {
      const offset = ends[index - 1] ?? start;
      blocks.push(await segment.blockOf(bytes.subarray(offset - start, end - start), offset));
    }
    return blocks;
  };
  const { version } = segment;
  return segments.withLease([segment], () =>
    // A moved block takes two reads, and erasure may have replaced the file between them.
    read().catch((error) => (segment.version === version && version % 2 === 0 ? Promise.reject(error) : read())),
  );
}

/** `undefined` if the read would keep clients waiting, or fails. A read by another function then reports the failure. */
export function readBlockIfQuick({ segment, offset, frameBytes }: StoredBlock, spare?: Buffer): Buffer | undefined {
  try {
    const frame = segment.readIfQuick(offset, frameBytes, spare);
    return frame && segment.blockOfNow(frame, offset);
  } catch {
    return undefined;
  }
}

export function readBlockNow({ segment, offset, frameBytes }: StoredBlock): Buffer {
  const read = (): Buffer => segment.blockOfNow(segment.readNow(offset, frameBytes), offset);
  try {
    return read();
  } catch (error) {
    if (segment.version % 2 === 0) throw error;
    return read();
  }
}
