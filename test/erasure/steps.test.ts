import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { MemoryDisk } from '../../src/host/memory-disk.ts';
import { openSystemDisk } from '../../src/host/system-disk.ts';
import { ScratchSpace } from '../../src/memory/scratch-space.ts';
import { decodeBlock, encodeBlock } from '../../src/storage/block-codec.ts';
import { FRAME_HEADER_BYTES } from '../../src/storage/frame.ts';
import { FrameWriter } from '../../src/storage/frame-writer.ts';
import { keepOnly, LiveMap } from '../../src/storage/live-map.ts';
import { readLiveMap, writeLiveMap } from '../../src/storage/past-files.ts';
import { SEGMENT_MAGIC, Segment, segmentName } from '../../src/storage/segment.ts';
import { SegmentRedaction } from '../../src/storage/segment-redaction.ts';
import { SegmentWriter } from '../../src/storage/segment-writer.ts';
import { seededRandom } from '../support/seeded-random.ts';

// Erasure must serve clients between steps whose size does not grow with the data.

test('a large map is written over many turns, and reads back whole', async () => {
  const [disk, map] = [new MemoryDisk(), new LiveMap()];
  const segment = { number: 1, salt: 7 };
  for (let offset = 0; offset < 10_000; offset++) map.add({ segment, offset, frameBytes: 1 }, [0, offset]);
  map.include({ number: 2, salt: 8 });
  let turnCount = 0;
  const loop = { soon: (task) => setImmediate(task, turnCount++) };
  await writeLiveMap(disk, { loop, random: seededRandom(1) }, 1, map);
  expect(turnCount).toBeGreaterThanOrEqual(10);
  expect(await readLiveMap(disk, 1)).toEqual(map);
});

test('each piece of a real file compresses at most one block again, and may reuse the memory of the last', async () => {
  const dir = mkdtempSync(path.join(tmpdir(), 'ebbdb-'));
  const disk = await openSystemDisk(dir);
  onTestFinished(() => disk.close().then(() => rmSync(dir, { recursive: true })));
  const frames = await FrameWriter.start(disk, seededRandom(1), segmentName(1), SEGMENT_MAGIC, 1);
  const segment = new Segment(disk, 1, frames.salt);
  const writer = new SegmentWriter(segment, frames, new ScratchSpace(0));
  const thinned = Array.from({ length: 20 }, (_, index) => ({
    content: Buffer.alloc(65_536, `block ${index}`),
    ranges: [100, 65_536],
  }));
  const intact = [70_000, 70_000, 70_000, 70_000, 600_000, 70_000].map((size) => ({ content: randomBytes(size) }));
  const blocks = [...thinned, ...intact];
  const map = new LiveMap();
  for (const block of blocks) {
    const payload = await encodeBlock(block.content);
    [block.offset] = await writer.append([payload]);
    block.frameBytes = FRAME_HEADER_BYTES + payload.length;
    map.add({ segment, ...block }, block.ranges);
  }
  await writer.finish();
  await writer.close();

  const redaction = new SegmentRedaction(disk, map.find(segment));
  const pieces = [];
  for await (const piece of redaction.pieces({ reusesMemory: true })) pieces.push(Buffer.from(piece));
  await redaction.close();
  expect(pieces.slice(1, 21).map(({ length }) => length)).toEqual(thinned.map(({ frameBytes }) => frameBytes));

  const file = await disk.create(segment.name);
  await file.write(0, pieces);
  await file.close();
  for (const { content, frameBytes, offset, ranges } of blocks) {
    const found = await decodeBlock(await segment.blockOf(await segment.read(offset, frameBytes), offset));
    expect(found.equals(ranges ? keepOnly(content, ranges) : content)).toBe(true);
  }
  await segment.close();
});
