import { crc32 } from 'node:zlib';
import type { Disk, DiskFile } from '../host/disk.ts';
import type { FramePlace } from './block-slots.ts';
import { blockIn, movedBlock } from './block-slots.ts';
import { DamageError } from './damage.ts';
import { decodeFrameHeader, FRAME_HEADER_BYTES, FrameType } from './frame.ts';

export const SEGMENT_MAGIC = 'EBBBLOCK';

export function segmentName(number: number): string {
  return `segment-${String(number).padStart(15, '0')}.ebb`;
}

/** `undefined` if the name is no segment's. */
export function segmentNumber(name: string): number | undefined {
  const digits = /^segment-(\d{15})\.ebb$/.exec(name)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

export async function listSegments(disk: Disk): Promise<number[]> {
  return (await disk.list()).flatMap((name) => segmentNumber(name) ?? []);
}

/** Some bytes in a segment. Their owners keep this handle, and compaction changes where it points. */
export class StoredBlock {
  ownerCount = 1;

  constructor(
    public segment: Segment,
    /** The offset of the block's frame. */
    public offset: number,
    public frameBytes: number,
  ) {}
}

/** Some bytes of a block's content. A length of `Infinity` is all of it. */
export interface BlockPart {
  readonly block: StoredBlock;
  readonly offset: number;
  readonly length: number;
  /**
   * The CRC-32 of the part if the block is uncompressed, and otherwise 0. The frame's checksum covers the whole block, so
   * only a part with its own checksum can be read alone.
   */
  readonly checksum: number;
}

/** One append-only file of blocks, and what still needs it. */
export class Segment {
  readonly name: string;
  /** The live blocks, by offset. */
  readonly blocks = new Map<number, StoredBlock>();
  liveBytes = 0;
  sizeBytes = 0;
  /** How many reads and backups are using the file. A leased segment is neither closed nor removed. */
  leaseCount = 0;
  /** Whether the checkpoint that recovery would use refers to this segment, and whether the one being written does. */
  isNamed = false;
  isNamedNext = false;
  /** Compaction has left blocks in it that it could not read, and does not try again. */
  isDamaged = false;
  /** Goes up just before and just after erasure replaces the file, so it is odd in between. */
  version = 0;
  private file: Promise<DiskFile> | undefined = undefined;

  constructor(
    private readonly disk: Disk,
    readonly number: number,
    /** The salt in the file's header, which distinguishes the file from another database's file of the same name. */
    readonly salt: number,
  ) {
    this.name = segmentName(number);
  }

  add(block: StoredBlock): void {
    this.blocks.set(block.offset, block);
    this.liveBytes += block.frameBytes;
  }

  delete(block: StoredBlock): void {
    this.blocks.delete(block.offset);
    this.liveBytes -= block.frameBytes;
  }

  /** The caller must hold a lease: see `Segments.withLease`. */
  async read(offset: number, length: number, spare?: Buffer): Promise<Buffer> {
    try {
      this.file ??= this.disk.open(this.name);
      const file = await this.file.catch((error) => {
        this.file = undefined;
        throw error;
      });
      return await file.read(offset, length, spare);
    } catch (cause) {
      throw this.unreadable(cause);
    }
  }

  /** For a read that is unlikely to be followed by another in this segment. The caller must hold a lease. */
  readOnce(offset: number, length: number): Promise<Buffer> {
    return this.disk.readOnce?.(this.name, offset, length) ?? this.read(offset, length);
  }

  readNow(offset: number, length: number, spare?: Buffer): Buffer {
    try {
      return this.disk.readNow(this.name, offset, length, spare);
    } catch (cause) {
      throw this.unreadable(cause);
    }
  }

  readIfQuick(offset: number, length: number, spare?: Buffer): Buffer | undefined {
    return this.disk.readIfQuick?.(this.name, offset, length, spare);
  }

  /**
   * Checks a frame that was read from `offset`, and returns its payload. Each frame records its own segment and offset,
   * so a misplaced frame is detected.
   */
  verify(frame: Buffer, offset: number, type: number = FrameType.data): Buffer {
    const header = decodeFrameHeader(this.salt, frame.subarray(0, FRAME_HEADER_BYTES));
    const payload = frame.subarray(FRAME_HEADER_BYTES);
    const isRight = header?.sequence === offset && header.synced === this.number && header.type === type;
    if (isRight && header.payloadChecksum === crc32(payload)) return payload;
    throw this.damage(offset);
  }

  /** Checks a data frame, and returns its block, which may take a second read. The caller must hold a lease. */
  async blockOf(frame: Buffer, offset: number): Promise<Buffer> {
    const found = blockIn(this.verify(frame, offset));
    return Buffer.isBuffer(found)
      ? found
      : this.checkMoved(await this.read(found.offset, found.frameBytes), found, offset);
  }

  blockOfNow(frame: Buffer, offset: number): Buffer {
    const found = blockIn(this.verify(frame, offset));
    return Buffer.isBuffer(found)
      ? found
      : this.checkMoved(this.readNow(found.offset, found.frameBytes), found, offset);
  }

  /** Closes the file descriptor, which the next read opens again. A read that is in flight still ends. */
  async close(): Promise<void> {
    const { file } = this;
    this.file = undefined;
    await file?.then((opened) => opened.close()).catch(() => {});
  }

  private checkMoved(frame: Buffer, place: FramePlace, origin: number): Buffer {
    const block = movedBlock(this.verify(frame, place.offset, FrameType.moved), origin);
    if (block === undefined) throw this.damage(origin);
    return block;
  }

  private damage(offset: number): DamageError {
    return new DamageError(this.disk.pathOf(this.name), offset, 'a block is wrong or missing');
  }

  private unreadable(cause: unknown): Error {
    return new Error(`cannot read ${this.disk.pathOf(this.name)}: ${(cause as Error).message}`, { cause });
  }
}
