import type { Host } from '../../host/host.ts';
import type { ScratchSpace } from '../../memory/scratch-space.ts';
import { err } from '../../requests/errors.ts';
import { contentBytesOf, decodeBlock, decodeBlockNow, decodingBytesOf } from '../../storage/block-codec.ts';
import { readPart, readPartNow } from '../../storage/part-reader.ts';
import type { BlockPart, StoredBlock } from '../../storage/segment.ts';
import { MAX_RUN_BYTES, readBlockIfQuick, readBlockNow, readRun, runLength } from '../../storage/segment-reader.ts';
import type { Segments } from '../../storage/segments.ts';
import type { Tuning } from '../tuning.ts';
import { Park } from '../work/park.ts';
import type { Runner } from '../work/runner.ts';
import { ReadBudget, type Reader } from './read-budget.ts';
import { MAX_LARGE_READS, ReadSlots } from './read-slots.ts';
import { SpareBuffers } from './spare-buffers.ts';

/** A stream may change faster than it is read. After this many waits, a command reads the rest synchronously. */
const MAX_WAITS = 3;

const MAX_COMING = 64;

/** A block that is read ahead gets a used buffer if its size is within this share of a full block's. */
const SPARE_MARGIN = 1 / 8;
const MAX_SPARE_CONTENTS = 16;

/** A block up to this size is read and decoded in less time than a trip to the thread pool takes. */
const SMALL_BLOCK_BYTES = 16 * 1024;

/** What a cached block costs beyond its bytes. */
const OVERHEAD_BYTES = 256;

/** The parts that were read for one command, by block and offset. */
type Fetched = Map<StoredBlock, Map<number, { readonly part: BlockPart; readonly bytes: Buffer }>>;

/** A small part is copied, so that it does not keep its whole block in memory. */
function cut({ offset, length }: BlockPart, content: Buffer): Buffer {
  if (length === Infinity) return content;
  const bytes = content.subarray(offset, offset + length);
  return length * 2 < content.length ? Buffer.from(bytes) : bytes;
}

interface ReadOptions {
  readonly isWanted?: () => boolean;
  /** The command that the blocks are read for. */
  readonly reader?: Reader;
  /** Whether contents may be put into used buffers. */
  readonly usesSpares?: boolean;
  /** Where the contents may be put. */
  readonly scratch?: ScratchSpace;
}

interface BlocksParts {
  readonly host: Pick<Host, 'loop'>;
  readonly runner: Runner;
  readonly segments: Segments;
  readonly tuning: Tuning;
  readonly memory: { within(sizeBytes: number, share: number): number };
}

/** Gives commands the contents of stored blocks, from a bounded cache or from the disk. */
export class Blocks {
  cachedBytes = 0;
  /** How many blocks, or single parts of blocks, have been read from the disk. */
  readCount = 0;
  /** A `Map` would keep dropped buffers alive in its outgrown tables until a full garbage collection. */
  private readonly cache = new WeakMap<StoredBlock, Buffer>();
  /** The cached blocks, in the order of their last use. */
  private readonly used = new Set<StoredBlock>();
  /** The blocks that are being read ahead. */
  private readonly coming = new Map<StoredBlock, Promise<void>>();
  /** The blocks that entered the cache by being read ahead. */
  private readonly fetchedAhead = new WeakSet<StoredBlock>();
  /** The buffers of the blocks that were read ahead and have only been borrowed, so that nothing else refers to them. */
  private readonly reusable = new WeakMap<StoredBlock, Buffer>();
  private readonly spareContents = new SpareBuffers(MAX_SPARE_CONTENTS);
  private readonly spareRuns = new SpareBuffers(MAX_LARGE_READS);
  /** Limits what parked commands hold, to the same size as the cache. */
  readonly budget = new ReadBudget(() => this.maxCachedBytes);
  private readonly slots = new ReadSlots({ elapsedMs: () => this.engine.host.loop.elapsedMs() });
  /** What has been read for the command that has just been woken, and how often that command has waited. */
  private fetched: Fetched | undefined = undefined;
  private waitCount = 0;

  constructor(private readonly engine: BlocksParts) {}

  /**
   * Returns the blocks' contents, which stay valid for good. If a block is not in memory, the command parks until all
   * have been read. A command that cannot park reads them synchronously. A failed read becomes the command's error.
   *
   * With `isBorrowed`, the contents are valid only until the running command ends or parks.
   */
  require(blocks: readonly StoredBlock[], isBorrowed = false): Buffer[] {
    return this.requireParts(
      blocks.map((block) => ({ block, offset: 0, length: Infinity, checksum: 0 })),
      isBorrowed,
    );
  }

  /**
   * Like `require`, for parts of blocks. A parked command holds only those parts, and not the whole blocks. A part with a
   * checksum is read alone and is not cached. If the disk has such a part at hand, the command does not park for it,
   * and the part may be in `scratch`.
   */
  requireParts(parts: readonly BlockPart[], isBorrowed = false, scratch?: ScratchSpace): Buffer[] {
    const { fetched, waitCount } = this;
    this.waitCount = 0;
    const found = parts.map((part) => this.find(part, fetched) ?? this.readAloneNow(part, 'readIfQuick', scratch));
    const parks = waitCount < MAX_WAITS && found.includes(undefined) && this.engine.runner.mayPark;
    if (parks || !isBorrowed) for (const { block } of parts) this.reusable.delete(block);
    if (parks) {
      const kept = scratch === undefined ? found : found.map((bytes) => bytes && scratch.rescue(bytes));
      throw this.parkFor(parts, kept, waitCount + 1);
    }
    try {
      return parts.map((part, index) => {
        const bytes = found[index];
        if (bytes === undefined)
          return this.find(part) ?? this.readAloneNow(part, 'readNow') ?? cut(part, this.readNow(part.block));
        // A synchronous read may have pushed this block out of the cache.
        return part.length === Infinity ? this.remember(part.block, bytes) : bytes;
      });
    } catch (error) {
      throw err((error as Error).message);
    }
  }

  /** One block's content, for a caller that cannot park. */
  requireNow(block: StoredBlock): Buffer {
    return this.engine.runner.atomically(() => this.require([block])[0]);
  }

  /** One part, for a caller that cannot park. */
  requirePartNow(part: BlockPart): Buffer {
    return this.engine.runner.atomically(() => this.requireParts([part])[0]);
  }

  /** A small block's content, if it can be had without keeping clients waiting. It is not added to the cache. */
  readIfQuick(block: StoredBlock, scratch?: ScratchSpace): Buffer | undefined {
    const cached = this.share(block);
    if (cached !== undefined || block.frameBytes > SMALL_BLOCK_BYTES || block.ownerCount === 0) return cached;
    const stored = readBlockIfQuick(block, scratch?.take(block.frameBytes));
    if (stored === undefined || contentBytesOf(stored) > SMALL_BLOCK_BYTES) return undefined;
    return this.counted(decodeBlockNow(stored, scratch?.take(decodingBytesOf(stored))));
  }

  /** Starts reading blocks that will be required soon. A failure is left for the command that requires the block. */
  readAhead(blocks: readonly StoredBlock[]): void {
    const missing = blocks.filter((block) => !this.cache.has(block) && !this.coming.has(block));
    if (missing.length === 0 || this.coming.size >= MAX_COMING) return;
    // A reader calls this for each page. Waiting until half of its blocks are missing makes fewer and longer reads.
    if (missing.length * 2 < blocks.length && missing[0] !== blocks[0]) return;
    const arrive = (block: StoredBlock, content: Buffer, spare?: Buffer): void => {
      if (block.ownerCount === 0 || this.cache.has(block)) return;
      this.remember(block, content);
      this.fetchedAhead.add(block);
      if (spare?.buffer === content.buffer) this.reusable.set(block, spare);
      else if (spare !== undefined) this.spareContents.giveBack(spare);
      this.trimCache();
    };
    const end = (): void => {
      for (const block of missing) this.coming.delete(block);
    };
    const arrived = this.readEach(missing, arrive, { usesSpares: true }).then(end, end);
    for (const block of missing) this.coming.set(block, arrived);
  }

  /**
   * A hint that a reader has passed these blocks. Those that were read ahead leave the cache at once, so that a long
   * read neither displaces the whole cache nor needs new buffers. A buffer is filled again only after a read from the
   * disk, so the running command may go on using what it has borrowed.
   */
  leaveBehind(blocks: readonly StoredBlock[]): void {
    for (const block of blocks) {
      const spare = this.reusable.get(block);
      if (spare !== undefined) this.spareContents.giveBack(spare);
      if (this.fetchedAhead.delete(block)) this.forget(block);
    }
  }

  /**
   * For background work: reads the blocks without adding them to the cache. Blocks that die meanwhile may be left out.
   * The contents may be in `scratch`.
   */
  async read(
    blocks: readonly StoredBlock[],
    { isWanted, scratch }: Pick<ReadOptions, 'isWanted' | 'scratch'> = {},
  ): Promise<Map<StoredBlock, Buffer>> {
    const contents = new Map<StoredBlock, Buffer>();
    await this.readEach(blocks, (block, content) => contents.set(block, content), { isWanted, scratch });
    return contents;
  }

  forget(block: StoredBlock): void {
    const content = this.cache.get(block);
    if (content === undefined) return;
    this.cache.delete(block);
    this.reusable.delete(block);
    this.used.delete(block);
    this.cachedBytes -= content.length + OVERHEAD_BYTES;
  }

  /** Runs between commands. Drops what was read for the last command, and trims the cache to its limit. */
  shrink(): void {
    this.waitCount = 0;
    this.fetched = undefined;
    this.trimCache();
  }

  private trimCache(): void {
    if (this.cachedBytes <= this.maxCachedBytes) return;
    for (const block of this.used) {
      this.forget(block);
      if (this.cachedBytes <= this.maxCachedBytes) return;
    }
  }

  get maxCachedBytes(): number {
    return this.engine.memory.within(this.engine.tuning.blockCacheBytes, 1 / 16);
  }

  private find(part: BlockPart, fetched?: Fetched): Buffer | undefined {
    const own = fetched?.get(part.block)?.get(part.offset);
    if (own?.part.length === part.length) return own.bytes;
    const content = this.cache.get(part.block);
    return content && cut(part, this.remember(part.block, content));
  }

  /** `found` has the bytes of the parts that need no read. */
  private parkFor(parts: readonly BlockPart[], found: readonly (Buffer | undefined)[], waitCount: number): Park {
    return new Park((wake) => {
      const reader = this.budget.join();
      const fetched: Fetched = new Map();
      const wanted = new Map<StoredBlock, BlockPart[]>();
      const keep = (part: BlockPart, bytes: Buffer): void => {
        fetched.set(part.block, (fetched.get(part.block) ?? new Map()).set(part.offset, { part, bytes }));
        this.budget.hold(reader, bytes.length);
      };
      for (const [index, part] of parts.entries()) {
        const bytes = found[index];
        if (bytes !== undefined) keep(part, bytes);
        else if (wanted.get(part.block)?.push(part) === undefined) wanted.set(part.block, [part]);
      }
      const arrive = (block: StoredBlock, content: Buffer): void => {
        for (const part of wanted.get(block) ?? []) keep(part, cut(part, content));
        if (block.ownerCount > 0) this.remember(block, content);
        this.trimCache();
      };
      const readWanted = async (): Promise<void> => {
        const alone = [...wanted.values()].filter((all) => all.length === 1 && all[0].checksum !== 0).flat();
        await this.readAlone(alone, reader, (part, bytes) => {
          keep(part, bytes);
          wanted.delete(part.block);
        });
        await this.readEach([...wanted.keys()], arrive, { isWanted: () => !reader.hasLeft, reader });
      };
      readWanted().then(
        () => wake(),
        (error: Error) =>
          wake(() => {
            throw err(error.message);
          }),
      );
      // This runs just before the command runs again, or when its client has gone.
      return () => {
        this.budget.leave(reader);
        this.fetched = fetched;
        this.waitCount = waitCount;
      };
    });
  }

  /** Gives `arrive` each block that is still live when its turn comes. A command's reads share the budget. */
  private async readEach(
    blocks: readonly StoredBlock[],
    arrive: (block: StoredBlock, content: Buffer, spare?: Buffer) => void,
    { isWanted = () => true, reader, scratch, usesSpares }: ReadOptions,
  ): Promise<void> {
    const coming = this.coming.size === 0 ? [] : blocks.flatMap((block) => this.coming.get(block) ?? []);
    if (coming.length > 0) await Promise.all(coming);
    const unique = [...new Set(blocks)];
    for (let next = 0; next < unique.length && isWanted(); ) {
      const turn = reader && this.budget.turn(reader);
      const isAlone = turn === undefined && runLength(unique, next) === 1;
      const content = isAlone ? this.readIfQuick(unique[next], scratch) : this.share(unique[next]);
      if (turn !== undefined) await turn;
      else if (content !== undefined) arrive(unique[next++], content);
      else
        await this.inReadSlot(async () => {
          if (reader !== undefined && !this.budget.mayRead(reader)) return;
          const run = unique.slice(next, next + runLength(unique, next));
          next += run.length;
          if (run.every(({ ownerCount }) => ownerCount === 0)) return;
          const runSpare = this.spareRuns.take(MAX_RUN_BYTES);
          const payloads = await readRun(this.engine.segments, run, runSpare);
          this.readCount += run.length;
          for (const [index, block] of run.entries()) {
            const spare = usesSpares ? this.spareFor(payloads[index]) : scratch?.take(decodingBytesOf(payloads[index]));
            arrive(block, await decodeBlock(payloads[index], spare), spare);
          }
          this.spareRuns.giveBack(runSpare);
        });
    }
  }

  private spareFor(stored: Buffer): Buffer | undefined {
    const { blockBytes } = this.engine.tuning;
    const marginBytes = Math.ceil(blockBytes * SPARE_MARGIN);
    if (Math.abs(contentBytesOf(stored) - blockBytes) > marginBytes) return undefined;
    return this.spareContents.take(blockBytes + marginBytes);
  }

  /** The cached content, for a caller that may keep it. */
  private share(block: StoredBlock): Buffer | undefined {
    this.reusable.delete(block);
    return this.cache.get(block);
  }

  /** Reads the parts side by side. A part that cannot be read, or is no longer needed, does not arrive. */
  private async readAlone(
    parts: readonly BlockPart[],
    reader: Reader,
    arrive: (part: BlockPart, bytes: Buffer) => void,
  ): Promise<void> {
    const isNeeded = ({ block }: BlockPart): boolean => !reader.hasLeft && block.ownerCount > 0;
    const readInSlot = async (part: BlockPart, release: () => void): Promise<void> => {
      const bytes = isNeeded(part) ? this.counted(await readPart(this.engine.segments, part)) : undefined;
      if (bytes !== undefined) arrive(part, bytes);
      release();
    };
    const reads: Promise<void>[] = [];
    for (const part of parts) {
      while (!this.budget.mayRead(reader)) await this.budget.turn(reader);
      if (!isNeeded(part)) continue;
      const bytes = this.readAloneNow(part, 'readIfQuick');
      if (bytes !== undefined) arrive(part, bytes);
      else reads.push(readInSlot(part, await this.slots.take(part.length <= SMALL_BLOCK_BYTES)));
    }
    await Promise.all(reads);
  }

  private readAloneNow(part: BlockPart, method: 'readNow' | 'readIfQuick', scratch?: ScratchSpace): Buffer | undefined {
    if (part.checksum === 0) return undefined;
    return this.counted(
      readPartNow(part, method, part.length <= SMALL_BLOCK_BYTES ? scratch?.take(part.length) : undefined),
    );
  }

  private counted(bytes: Buffer | undefined): Buffer | undefined {
    if (bytes !== undefined) this.readCount++;
    return bytes;
  }

  private readNow(block: StoredBlock): Buffer {
    this.trimCache();
    this.readCount++;
    return this.remember(block, decodeBlockNow(readBlockNow(block)));
  }

  private remember(block: StoredBlock, content: Buffer): Buffer {
    if (this.cache.get(block) === content) {
      this.used.delete(block);
    } else {
      this.forget(block);
      this.cache.set(block, content);
      this.cachedBytes += content.length + OVERHEAD_BYTES;
    }
    this.used.add(block);
    return content;
  }

  private async inReadSlot<Result>(read: () => Promise<Result>): Promise<Result> {
    const release = await this.slots.take(false);
    return read().finally(release);
  }
}
