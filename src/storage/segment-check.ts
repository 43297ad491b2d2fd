import type { Disk } from '../host/disk.ts';
import { FRAME_HEADER_BYTES, FrameType } from './frame.ts';
import { FrameReader } from './frame-reader.ts';
import { SEGMENT_MAGIC, type Segment, segmentName } from './segment.ts';

/** Reads every frame of a finished segment, and throws at the first damage. `named` is what a checkpoint says of it. */
export function checkSegment(disk: Disk, number: number, named: Segment | undefined): Promise<void> {
  return FrameReader.read(disk, segmentName(number), SEGMENT_MAGIC, async (reader) => {
    const { sequence, salt } = reader.header;
    if (sequence !== number) throw reader.damage('its header does not match its name', 0);
    if (named !== undefined && named.salt !== salt) throw reader.damage("it is another database's file", 0);
    const frameBytesAt = new Map<number, number>();
    for (;;) {
      const frame = await reader.next();
      if (frame === undefined || frame.sequence !== frame.offset || frame.synced !== number)
        throw reader.damage('a block is wrong or missing', frame?.offset);
      if (frame.type === FrameType.end) break;
      frameBytesAt.set(frame.offset, FRAME_HEADER_BYTES + frame.payloadBytes);
    }
    if (!reader.isAtEnd) throw reader.damage('there is more after its end');
    for (const { offset, frameBytes } of named?.blocks.values() ?? []) {
      if (frameBytesAt.get(offset) !== frameBytes)
        throw reader.damage('the checkpoint names a block that is not there', offset);
    }
  });
}
