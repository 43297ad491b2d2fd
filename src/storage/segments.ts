import type { Disk } from '../host/disk.ts';
import { fileSize } from '../host/disk.ts';
import type { Host } from '../host/host.ts';
import type { ByteReader } from '../memory/byte-reader.ts';
import type { ByteWriter } from '../memory/byte-writer.ts';
import { ScratchSpace } from '../memory/scratch-space.ts';
import { FRAME_HEADER_BYTES } from './frame.ts';
import { FrameWriter } from './frame-writer.ts';
import type { LiveMap } from './live-map.ts';
import { listSegments, SEGMENT_MAGIC, Segment, StoredBlock, segmentName } from './segment.ts';
import { SegmentWriter } from './segment-writer.ts';

/** Beyond this many, the segment that was read longest ago is closed. */
const MAX_OPEN_SEGMENTS = 32;

/** Room for a usual write, which is a batch of sealed chunks or spilled values. */
const WRITE_BYTES = 1280 * 1024;

export interface SegmentsOwner {
  /** A write or sync has failed, so blocks that memory no longer has may be lost. The journal still has them. */
  fail(cause: unknown): unknown;
  /** A block has lost its last owner. */
  freed(block: StoredBlock): void;
  /** Whether the file of a segment that the present no longer needs must stay, for undo. If so, the owner removes it later. */
  keeps(number: number): boolean;
}

/**
 * The append-only files of blocks that all keys share. A segment is removed only once no live block, no lease and no
 * checkpoint that recovery might use needs it. None of this is journalled.
 */
export class Segments {
  readonly all = new Map<number, Segment>();
  /** The size of the segments that only a checkpoint needs. */
  retiredBytes = 0;
  leaseCount = 0;
  /** Set while a checkpoint is being written that records which bytes are live. */
  liveMap: LiveMap | undefined = undefined;
  isClosed = false;
  private readonly retired = new Set<Segment>();
  /** The segments that may have an open descriptor, least recently read first. */
  private readonly opened = new Set<Segment>();
  private writer: SegmentWriter | undefined = undefined;
  private readonly scratch = new ScratchSpace(WRITE_BYTES);
  private nextNumber = 0;
  /** Writers that have copied contents, and have yet to give the stored blocks to their keys. */
  private readonly writers = new Set<Promise<void>>();
  /** No file is removed until recovery has ended. */
  private isRecovered = false;
  /** Writes run one at a time. */
  private turn: Promise<unknown> = Promise.resolve();
  /**
   * Removals also run one at a time, in their own queue, because a write may be waiting for the room that they free.
   */
  private removals: Promise<void> = Promise.resolve();
  private onUnleased: (() => void) | undefined = undefined;

  constructor(
    private readonly disk: Disk,
    private readonly host: Pick<Host, 'random' | 'log'>,
    private readonly owner: SegmentsOwner,
    private readonly segmentBytes: number,
  ) {}

  /** The segment that is being appended to. */
  get active(): Segment | undefined {
    return this.writer?.segment;
  }

  /** Call this once the checkpoint is loaded. After it, blocks can be appended. */
  async open(): Promise<void> {
    const numbers = await listSegments(this.disk);
    for (const segment of this.all.values()) {
      try {
        segment.sizeBytes = await fileSize(this.disk, segment.name);
      } catch (error) {
        this.host.log.warn(`reads that need ${this.disk.pathOf(segment.name)} will fail: ${(error as Error).message}`);
      }
    }
    this.nextNumber = [...numbers, ...this.all.keys()].reduce((most, number) => Math.max(most, number), 0) + 1;
  }

  /** Ends recovery: removes the files that the checkpoint does not name. */
  async start(): Promise<void> {
    for (const number of await listSegments(this.disk))
      if (!this.all.has(number) && !this.owner.keeps(number)) await this.disk.remove(segmentName(number));
    this.isRecovered = true;
    for (const segment of this.all.values()) this.review(segment);
  }

  /** Stores encoded blocks. Each has one owner. */
  append(payloads: readonly Buffer[]): Promise<StoredBlock[]> {
    return this.write(payloads, (segment, offset, index) => {
      const block = new StoredBlock(segment, offset, FRAME_HEADER_BYTES + payloads[index].length);
      segment.add(block);
      return block;
    });
  }

  /** Stores the same blocks again, and points those that are still live to the new place. */
  async relocate(blocks: readonly StoredBlock[], payloads: readonly Buffer[]): Promise<void> {
    await this.write(payloads, (segment, offset, index) => {
      const block = blocks[index];
      if (block.ownerCount === 0) return;
      this.vacate(block);
      segment.add(Object.assign(block, { segment, offset, frameBytes: FRAME_HEADER_BYTES + payloads[index].length }));
    });
  }

  /** A writer calls this before it copies the contents of new blocks, and calls the result once keys own those blocks. */
  beginWrite(): () => void {
    let end = (): void => {};
    const ended = new Promise<void>((resolve) => (end = resolve));
    this.writers.add(ended);
    return () => {
      this.writers.delete(ended);
      end();
    };
  }

  /**
   * For erasure, which has paused compaction. Resolves with segments that are finished, and whose blocks all belong to
   * keys or are dead. No other segment will hold anything that was copied before this call.
   */
  async finishAll(): Promise<Segment[]> {
    await Promise.all(this.writers);
    const finished = await this.inTurn(async () => {
      if (this.writer !== undefined) await this.finishActive();
      return [...this.all.values()];
    });
    await Promise.all(this.writers);
    return finished;
  }

  /** `replace` puts a redacted file under the segment's name. Reads go on meanwhile, and find the same blocks in both files. */
  async replaceFile(segment: Segment, sizeBytes: number, replace: () => Promise<void>): Promise<void> {
    segment.version++;
    try {
      await segment.close();
      await replace();
      await segment.close();
      if (this.retired.has(segment)) this.retiredBytes += sizeBytes - segment.sizeBytes;
      segment.sizeBytes = sizeBytes;
    } finally {
      segment.version++;
    }
  }

  release(block: StoredBlock): void {
    if (--block.ownerCount > 0) return;
    this.vacate(block);
    this.owner.freed(block);
  }

  /** Keeps the segments, and their descriptors, until `use` has ended in any way. */
  async withLease<Result>(segments: readonly Segment[], use: () => Promise<Result>): Promise<Result> {
    if (this.isClosed) throw new Error('the database is closed');
    this.leaseCount++;
    for (const segment of segments) segment.leaseCount++;
    try {
      return await use();
    } finally {
      for (const segment of segments) this.endLease(segment);
      if (--this.leaseCount === 0) this.onUnleased?.();
    }
  }

  /** Writes a block's place into the checkpoint that is being written. */
  name(block: StoredBlock, out: ByteWriter): void {
    block.segment.isNamedNext = true;
    out.varint(block.segment.number).varint(block.segment.salt).varint(block.offset).varint(block.frameBytes);
  }

  /** Reads a block's place, as `name` wrote it, while a checkpoint is loaded. */
  adopt(input: ByteReader): StoredBlock {
    const [number, salt, offset, frameBytes] = [input.varint(), input.varint(), input.varint(), input.varint()];
    const segment = this.all.get(number) ?? new Segment(this.disk, number, salt);
    const shared = segment.blocks.get(offset);
    const block = shared ?? new StoredBlock(segment, offset, frameBytes);
    if (shared === undefined) segment.add(block);
    else shared.ownerCount++;
    segment.isNamed = true;
    this.all.set(number, segment);
    return block;
  }

  /**
   * Call this before publishing a checkpoint. Makes the segments that it names durable, and keeps them from now on,
   * since recovery might use that checkpoint.
   */
  syncNamed(): Promise<void> {
    for (const segment of this.all.values()) segment.isNamed ||= segment.isNamedNext;
    return this.inTurn(async () => (this.active?.isNamedNext ? this.finishActive() : undefined));
  }

  endCheckpoint(isPublished: boolean): void {
    this.liveMap = undefined;
    for (const segment of this.all.values()) {
      if (isPublished) segment.isNamed = segment.isNamedNext;
      segment.isNamedNext = false;
      this.review(segment);
    }
  }

  /** Resolves when the removals so far have ended. */
  removed(): Promise<void> {
    return this.removals;
  }

  /** Resolves when the writes and removals so far have ended. */
  async settled(): Promise<void> {
    await this.turn.catch(() => {});
    await this.removals;
  }

  /**
   * Waits for every lease to end, so that nothing touches the directory afterwards. Removes the segments that no
   * checkpoint names.
   */
  async close(): Promise<void> {
    this.isClosed = true;
    if (this.leaseCount > 0) await new Promise<void>((resolve) => (this.onUnleased = resolve));
    await this.settled();
    await this.writer?.close().catch(() => {});
    for (const segment of this.all.values()) {
      await segment.close();
      if (!segment.isNamed && !this.owner.keeps(segment.number)) await this.disk.remove(segment.name).catch(() => {});
    }
  }

  private write<Result>(
    payloads: readonly Buffer[],
    place: (segment: Segment, offset: number, index: number) => Result,
  ): Promise<Result[]> {
    return this.inTurn(async () => {
      const writer = this.writer ?? (await this.startSegment());
      const results = (await writer.append(payloads)).map((offset, index) => place(writer.segment, offset, index));
      if (writer.segment.sizeBytes >= this.segmentBytes) await this.finishActive();
      else this.review(writer.segment);
      return results;
    });
  }

  private async startSegment(): Promise<SegmentWriter> {
    const number = this.nextNumber++;
    const frames = await FrameWriter.start(this.disk, this.host.random, segmentName(number), SEGMENT_MAGIC, number);
    const segment = new Segment(this.disk, number, frames.salt);
    this.writer = new SegmentWriter(segment, frames, this.scratch);
    this.all.set(segment.number, segment);
    return this.writer;
  }

  private async finishActive(): Promise<void> {
    const writer = this.writer as SegmentWriter;
    await writer.finish();
    await writer.close();
    this.writer = undefined;
    this.review(writer.segment);
  }

  private vacate(block: StoredBlock): void {
    block.segment.delete(block);
    this.review(block.segment);
  }

  private endLease(segment: Segment): void {
    segment.leaseCount--;
    this.opened.delete(segment);
    this.opened.add(segment);
    for (const other of this.opened) {
      if (this.opened.size <= MAX_OPEN_SEGMENTS) break;
      if (other.leaseCount === 0 && this.opened.delete(other)) void other.close();
    }
    this.review(segment);
  }

  /** Removes the segment if nothing needs it. */
  private review(segment: Segment): void {
    if (segment.blocks.size > 0 || !this.isRecovered || this.isClosed || !this.all.has(segment.number)) return;
    if (segment === this.active) {
      this.inTurn(async () =>
        segment === this.active && segment.blocks.size === 0 ? this.finishActive() : undefined,
      ).catch(() => {});
    } else if (segment.isNamed || segment.isNamedNext) {
      if (!this.retired.has(segment)) this.retiredBytes += segment.sizeBytes;
      this.retired.add(segment);
    } else {
      if (this.retired.delete(segment)) this.retiredBytes -= segment.sizeBytes;
      if (segment.leaseCount === 0) this.remove(segment);
    }
  }

  private remove(segment: Segment): void {
    this.all.delete(segment.number);
    this.opened.delete(segment);
    const closed = segment.close();
    const isKept = this.owner.keeps(segment.number);
    this.removals = this.removals.then(async () => {
      await closed;
      if (isKept) return;
      await this.disk
        .remove(segment.name)
        .catch((error) => this.host.log.warn(`cannot remove a segment: ${error.message}`));
    });
  }

  private inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    if (this.isClosed) return Promise.reject(new Error('the database is closed'));
    const done = this.turn.then(work);
    done.catch((error) => this.owner.fail(error));
    this.turn = done;
    return done;
  }
}
