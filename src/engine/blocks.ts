import { decodeBlock, decodeBlockNow } from '../storage/block-codec.ts';
import type { StoredBlock } from '../storage/segment.ts';
import { readBlockNow, readRun, runLength } from '../storage/segment-reader.ts';
import type { Engine } from './engine.ts';
import { err } from './errors.ts';
import { Park } from './park.ts';

/** Of the thread pool's four threads, so that the journal's sync always finds one. */
const MAX_READS = 2;

/** A stream may change faster than it is read. After this many waits, a command reads what it still lacks on the spot. */
const MAX_WAITS = 3;

const MAX_COMING = 64;

/** What a cached block costs beyond its bytes. */
const OVERHEAD_BYTES = 256;

/** Gives commands the contents of stored blocks, from a bounded cache or from the disk. */
export class Blocks {
  cachedBytes = 0;
  /** How many were read from the disk. */
  readCount = 0;
  /** Not a `Map`, whose outgrown tables would keep what it has dropped until a full garbage collection. */
  private readonly cache = new WeakMap<StoredBlock, Buffer>();
  /** Those in the cache, in the order of their last use. */
  private readonly used = new Set<StoredBlock>();
  /** Those that are being read ahead. */
  private readonly coming = new Map<StoredBlock, Promise<void>>();
  /** Those that came into the cache by being read ahead. */
  private readonly fetchedAhead = new WeakSet<StoredBlock>();
  private readingCount = 0;
  /** How often the command that has just been woken has waited. */
  private waitCount = 0;
  private readonly waitingReads: (() => void)[] = [];

  constructor(private readonly engine: Engine) {}

  /**
   * The contents, which stay valid for good. If any is not in memory, the command parks until all are,
   * or where it cannot park, they are read on the spot. A block that cannot be read is the command's error.
   */
  require(blocks: readonly StoredBlock[]): Buffer[] {
    const { waitCount } = this;
    this.waitCount = 0;
    const cached = blocks.map((block) => this.cache.get(block));
    if (this.engine.mayPark && waitCount < MAX_WAITS && cached.includes(undefined))
      throw this.parkFor(blocks, waitCount + 1);
    try {
      return blocks.map((block, index) => this.remember(block, cached[index] ?? this.readNow(block)));
    } catch (error) {
      throw err((error as Error).message);
    }
  }

  /** One block's content, for a caller that cannot park. */
  requireNow(block: StoredBlock): Buffer {
    const { engine } = this;
    const { mayPark } = engine;
    engine.mayPark = false;
    try {
      return this.require([block])[0];
    } finally {
      engine.mayPark = mayPark;
    }
  }

  /** A hint that these will be required soon. If one cannot be read, the command that requires it finds out. */
  readAhead(blocks: readonly StoredBlock[]): void {
    const missing = blocks.filter((block) => !this.cache.has(block) && !this.coming.has(block));
    if (missing.length === 0 || this.coming.size >= MAX_COMING) return;
    const arrive = (contents: ReadonlyMap<StoredBlock, Buffer>): void => {
      for (const block of missing) this.coming.delete(block);
      for (const [block, content] of contents) if (block.ownerCount > 0) this.remember(block, content);
      for (const block of contents.keys()) this.fetchedAhead.add(block);
      this.shrink();
    };
    const arrived = this.read(missing).then(arrive, () => arrive(new Map()));
    for (const block of missing) this.coming.set(block, arrived);
  }

  /**
   * A hint that a reader has gone past these. What was read ahead for it goes at once, so that a long read neither
   * empties the cache nor leaves buffers that only a full garbage collection frees.
   */
  leaveBehind(blocks: readonly StoredBlock[]): void {
    for (const block of blocks) if (this.fetchedAhead.delete(block)) this.forget(block);
  }

  /** For background work: the contents of those that are still live when their turn comes, past the cache. */
  async read(blocks: readonly StoredBlock[], isWanted = (): boolean => true): Promise<Map<StoredBlock, Buffer>> {
    const coming = this.coming.size === 0 ? [] : blocks.flatMap((block) => this.coming.get(block) ?? []);
    if (coming.length > 0) await Promise.all(coming);
    const contents = new Map<StoredBlock, Buffer>();
    const missing: StoredBlock[] = [];
    for (const block of new Set(blocks)) {
      const cached = this.cache.get(block);
      if (cached === undefined) missing.push(block);
      else contents.set(block, cached);
    }
    for (let first = 0; first < missing.length && isWanted(); ) {
      await this.inReadSlot(async () => {
        const run = missing.slice(first, first + runLength(missing, first));
        first += run.length;
        if (run.every(({ ownerCount }) => ownerCount === 0)) return;
        const payloads = await readRun(this.engine.segments, run);
        this.readCount += run.length;
        for (const [index, block] of run.entries()) contents.set(block, await decodeBlock(payloads[index]));
      });
    }
    return contents;
  }

  forget(block: StoredBlock): void {
    const content = this.cache.get(block);
    if (content === undefined) return;
    this.cache.delete(block);
    this.used.delete(block);
    this.cachedBytes -= content.length + OVERHEAD_BYTES;
  }

  /** Between commands: brings the cache back within its bound. */
  shrink(): void {
    this.waitCount = 0;
    if (this.cachedBytes <= this.maxCachedBytes) return;
    for (const block of this.used) {
      this.forget(block);
      if (this.cachedBytes <= this.maxCachedBytes) return;
    }
  }

  private get maxCachedBytes(): number {
    return this.engine.memory.within(this.engine.tuning.blockCacheBytes, 1 / 16);
  }

  private parkFor(blocks: readonly StoredBlock[], waitCount: number): Park {
    return new Park((wake) => {
      let isWanted = true;
      let contents: Map<StoredBlock, Buffer> | undefined;
      this.read(blocks, () => isWanted).then(
        (read) => {
          contents = read;
          wake();
        },
        (error: Error) =>
          wake(() => {
            throw err(error.message);
          }),
      );
      // They enter the cache just before the command runs again, so that none is pushed out first.
      return () => {
        isWanted = false;
        if (contents === undefined) return;
        this.shrink();
        this.waitCount = waitCount;
        for (const [block, content] of contents) if (block.ownerCount > 0) this.remember(block, content);
      };
    });
  }

  private readNow(block: StoredBlock): Buffer {
    this.shrink();
    this.readCount++;
    return decodeBlockNow(readBlockNow(block));
  }

  private remember(block: StoredBlock, content: Buffer): Buffer {
    this.forget(block);
    this.cache.set(block, content);
    this.used.add(block);
    this.cachedBytes += content.length + OVERHEAD_BYTES;
    return content;
  }

  private async inReadSlot(read: () => Promise<void>): Promise<void> {
    if (this.readingCount < MAX_READS) this.readingCount++;
    else await new Promise<void>((resolve) => this.waitingReads.push(resolve));
    try {
      await read();
    } finally {
      const next = this.waitingReads.shift();
      if (next === undefined) this.readingCount--;
      else next();
    }
  }
}
