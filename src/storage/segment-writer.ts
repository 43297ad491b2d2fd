import type { ScratchSpace } from '../memory/scratch-space.ts';
import { FRAME_HEADER_BYTES, FrameType } from './frame.ts';
import { type FrameWriter, SYNC_EVERY_BYTES } from './frame-writer.ts';
import type { Segment } from './segment.ts';

/** Appends blocks to the one segment that is not finished. */
export class SegmentWriter {
  private syncedBytes = 0;

  constructor(
    readonly segment: Segment,
    private readonly frames: FrameWriter,
    /** Where the frames of one write are put together. */
    private readonly scratch: ScratchSpace,
  ) {
    segment.sizeBytes = frames.sizeBytes;
  }

  /** Returns the offset of each payload's frame. */
  async append(payloads: readonly Buffer[]): Promise<number[]> {
    const { frames, segment } = this;
    const offsets: number[] = [];
    const parts = payloads.flatMap((payload) => {
      const offset = segment.sizeBytes;
      offsets.push(offset);
      segment.sizeBytes += FRAME_HEADER_BYTES + payload.length;
      return frames.frame(FrameType.data, offset, segment.number, payload);
    });
    this.scratch.clear();
    const bytes = this.scratch.take(segment.sizeBytes - frames.sizeBytes);
    parts.reduce((at, part) => at + part.copy(bytes, at), 0);
    await frames.write([bytes]);
    if (frames.sizeBytes - this.syncedBytes >= SYNC_EVERY_BYTES) await this.sync();
    return offsets;
  }

  /** After this the file is durable and never changes. */
  async finish(): Promise<void> {
    await this.frames.append(FrameType.end, this.frames.sizeBytes, this.segment.number);
    this.segment.sizeBytes = this.frames.sizeBytes;
    await this.sync();
  }

  close(): Promise<void> {
    return this.frames.file.close();
  }

  private async sync(): Promise<void> {
    await this.frames.file.sync();
    this.syncedBytes = this.frames.sizeBytes;
  }
}
