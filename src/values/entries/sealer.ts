import type { EngineCore } from '../../engine/keyspace/engine-core.ts';
import { promptCollection } from '../../host/collection.ts';
import { ArenaBytes } from '../../memory/arena-bytes.ts';
import { ByteWriter } from '../../memory/byte-writer.ts';
import { ScratchSpace } from '../../memory/scratch-space.ts';
import type { Steps } from '../../memory/steps.ts';
import { BlockEncoder } from '../../storage/block-codec.ts';
import { BlockNumbers } from './block-numbers.ts';
import type { Chunk } from './chunk.ts';
import { ChunkList } from './chunk-list.ts';
import type { EntryLog } from './entry-log.ts';
import { isWasteful, repack, runToRepack } from './repack.ts';

/** About how many bytes go into one write to a segment, and how many are repacked at a time. */
const BATCH_BYTES = 512 * 1024;
const MAX_BACKLOG_BYTES = 4 * BATCH_BYTES;
/** The logs of a batch are unpacked until it is done, so a batch of tiny chunks is also limited by their count. */
const MAX_BATCH_CHUNKS = 512;

/** A lull is this long a time in which the open chunks grow by less than `LULL_SHARE` of their size. */
const LULL_MS = 1000;
const LULL_SHARE = 1 / 1024;

/** Repacking this many runs leaves tens of megabytes of garbage, which V8 would keep for as long as the process is idle. */
const COLLECTED_RUNS = 20_000;

/** The logs that have no objects at the moment. The sealer has them unpacked one at a time, to work on their chunks. */
export interface PackedLogs {
  /** Whether `takeUntidy` would return a log. */
  readonly hasUntidy: boolean;
  /** The next log in turn whose last chunk is open. */
  takeOpen(): EntryLog | undefined;
  /** The next log for which `Sealer.suspend` has returned true. */
  takeUntidy(): EntryLog | undefined;
}

/**
 * Seals the chunks of all entry logs (streams, queues and machines' histories), which means moving their bodies from
 * memory into segment files. A chunk is sealed when it is full, or earlier, oldest first, when the open chunks together
 * take too much memory. That memory only serves to make larger blocks, so packed logs give it back in a lull. The sealer
 * also has sparse chunks repacked. None of this changes what a log holds.
 */
export class Sealer {
  /** Scratch buffers for building one queue message and one row. */
  readonly fieldScratch = new ByteWriter();
  readonly rowScratch = new ByteWriter();
  readonly blockNumbers = new BlockNumbers();
  packedLogs: PackedLogs | undefined = undefined;
  private readonly encoder = new BlockEncoder(2 * BATCH_BYTES);
  /** Holds the blocks that are being repacked, both as they were read and decoded. */
  readonly blockScratch = new ScratchSpace(3 * BATCH_BYTES);
  /** The chunks that can still be appended to, the oldest first, apart from those of packed logs. */
  private readonly opened = new ChunkList();
  private openedBytes = 0;
  /** The size of the open chunks of packed logs. */
  private packedBytes = 0;
  /** What has been appended since the watch for a lull began. */
  private appendedBytes = 0;
  private isWatching = false;
  /** Set during a lull, until the packed logs are down to `restingBytes`. */
  private isResting = false;
  /** The chunks that are waiting to be sealed. */
  private readonly closed = new ChunkList();
  private closedBytes = 0;
  private wasteful = new Set<Chunk>();
  /** How many runs have been repacked since a garbage collection was last prompted. */
  private repackedCount = 0;
  private running: Promise<void> | undefined = undefined;
  private readonly onProgress: (() => void)[] = [];
  private releaseWriters: (() => void) | undefined = undefined;

  constructor(readonly engine: EngineCore) {}

  open(chunk: Chunk): void {
    chunk.isOpen = true;
    this.opened.add(chunk);
    this.openedBytes += chunk.bodyBytes;
  }

  /** Starts to track a chunk that has just been put into its log. */
  adopt(chunk: Chunk, mayOpen: boolean): void {
    this.thinned(chunk);
    const { chunks } = chunk.log;
    // Only a log's last chunk may be open, since packing takes only that chunk out of `opened`.
    const before = chunks.at(-2);
    if (before?.isOpen) this.close(before);
    if (!(chunk.body instanceof ArenaBytes)) return;
    if (mayOpen && chunk === chunks.at(-1) && chunk.bodyBytes < this.engine.tuning.blockBytes) this.open(chunk);
    else this.enqueue(chunk);
  }

  /** Lets go of the chunks of a log that is being packed. Returns whether any was waiting to be considered for repacking. */
  suspend({ lastChunk: last, unpackedChunks }: EntryLog): boolean {
    if (last?.isOpen) {
      this.opened.delete(last);
      this.openedBytes -= last.bodyBytes;
      this.packedBytes += last.bodyBytes;
    }
    const { size } = this.wasteful;
    if (size > 0) for (const chunk of unpackedChunks) this.wasteful.delete(chunk);
    return this.wasteful.size < size;
  }

  /** Tracks the open chunk of a log that has just been unpacked. */
  resume({ lastChunk: last }: EntryLog): void {
    if (!last?.isOpen) return;
    this.packedBytes -= last.bodyBytes;
    this.open(last);
  }

  /** Has each of the log's chunks considered for repacking. */
  review({ chunks }: EntryLog): void {
    for (const chunk of chunks) this.wasteful.add(chunk);
  }

  /** Call this after logs have been packed. The watch goes on during a lull, because writers may come back. */
  watchForLull(): void {
    const { host, tuning } = this.engine;
    if (this.isWatching || this.packedBytes <= tuning.restingBytes) return;
    this.isWatching = true;
    this.appendedBytes = 0;
    host.loop.after(LULL_MS, () => {
      this.isWatching = false;
      if (this.engine.stopped !== undefined) return;
      this.isResting = this.appendedBytes < this.packedBytes * LULL_SHARE;
      if (this.isResting) this.engine.startUpkeep();
      // On a full disk nothing can be sealed, and the timer would never end.
      if (this.engine.space.moveRoom() > 0) this.watchForLull();
    });
  }

  grew(chunk: Chunk, addedBytes: number, hasAllRows: boolean): void {
    this.openedBytes += addedBytes;
    this.appendedBytes += addedBytes;
    if (hasAllRows || chunk.bodyBytes >= this.engine.tuning.blockBytes) this.close(chunk);
  }

  thinned(chunk: Chunk): void {
    if (isWasteful(chunk)) this.wasteful.add(chunk);
  }

  forget(chunk: Chunk): void {
    if (chunk.isOpen) this.close(chunk);
    this.dequeue(chunk);
    this.wasteful.delete(chunk);
  }

  startUpkeep(): void {
    if (this.running === undefined && this.hasWork())
      this.running = this.engine.scheduler.run(this.work()).then(() => this.release());
    if (this.running !== undefined && this.isBehind && this.releaseWriters === undefined)
      this.engine.checkpointer?.holdJournal(new Promise((resolve) => (this.releaseWriters = resolve)));
  }

  /**
   * Backpressure for background work that fills chunks faster than they are sealed. Such work waits for the returned
   * promise, so that clients' writes need not wait.
   */
  backlog(): Promise<void> | undefined {
    if (this.backlogBytes <= Math.min(MAX_BACKLOG_BYTES, this.budgetBytes / 4)) return undefined;
    this.startUpkeep();
    return this.running && new Promise((resolve) => this.onProgress.push(resolve));
  }

  private get budgetBytes(): number {
    return this.engine.memory.within(this.engine.tuning.unsealedBytes, 1 / 4);
  }

  /** By how much the open chunks are over their budget. It is negative if they are within it. */
  private get excessBytes(): number {
    return this.openedBytes + this.packedBytes - this.budgetBytes;
  }

  private get backlogBytes(): number {
    return this.closedBytes + Math.max(this.excessBytes, 0);
  }

  /** Whether so much is waiting to be sealed that clients' writes must wait too. */
  private get isBehind(): boolean {
    return this.backlogBytes > this.budgetBytes / 2;
  }

  private release(): void {
    for (const resolve of this.onProgress.splice(0)) resolve();
    this.releaseWriters?.();
    this.releaseWriters = undefined;
  }

  /**
   * On a full disk there is no work, and bodies stay in memory. That is safe, because the journal has them and new
   * writes are being refused.
   */
  private hasWork(): boolean {
    const mustSeal = this.excessBytes > 0 || this.isResting || this.closed.count > 0;
    const mayRepack = this.wasteful.size > 0 || this.packedLogs?.hasUntidy === true;
    return (mustSeal || mayRepack) && this.engine.space.moveRoom() > 0;
  }

  close(chunk: Chunk): void {
    chunk.isOpen = false;
    this.opened.delete(chunk);
    this.openedBytes -= chunk.bodyBytes;
    this.enqueue(chunk);
  }

  private enqueue(chunk: Chunk): void {
    this.closed.add(chunk);
    chunk.queuedBytes = chunk.bodyBytes;
    this.closedBytes += chunk.bodyBytes;
  }

  private dequeue(chunk: Chunk): void {
    if (chunk.queuedBytes === undefined) return;
    this.closedBytes -= chunk.queuedBytes;
    chunk.queuedBytes = undefined;
    this.closed.delete(chunk);
  }

  private *work(): Steps {
    while (this.hasWork()) {
      if (this.excessBytes > 0 || this.isResting) yield* this.closeSome();
      yield* this.sealSome();
      if (this.isBehind) continue;
      this.release();
      yield* this.repackSome();
    }
    this.running = undefined;
    if (this.repackedCount < COLLECTED_RUNS) return;
    this.repackedCount = 0;
    promptCollection();
  }

  /** Closes open chunks until the budget has room again, or a batch is waiting to be sealed. */
  private *closeSome(): Steps {
    const roomBytes = Math.min(BATCH_BYTES, this.budgetBytes / 2);
    while (this.closedBytes < BATCH_BYTES && this.closed.count < MAX_BATCH_CHUNKS) {
      this.isResting &&= this.packedBytes > this.engine.tuning.restingBytes;
      if (!this.isResting && this.excessBytes <= -roomBytes) return;
      // Chunks are taken from the side that holds more, so that neither side has its chunks sealed while they are tiny.
      const takesPacked = this.isResting || this.packedBytes > this.openedBytes;
      const chunk = takesPacked ? this.packedLogs?.takeOpen()?.lastChunk : this.opened.oldest;
      if (chunk === undefined) return;
      this.close(chunk);
      if (takesPacked) yield;
    }
  }

  private *sealSome(): Steps {
    const { segments, space } = this.engine;
    if (this.closed.count === 0) return;
    const endWrite = segments.beginWrite();
    const chunks: Chunk[] = [];
    const contentBytes: number[] = [];
    const encodings: Promise<Buffer>[] = [];
    const maxBytes = Math.min(BATCH_BYTES, space.moveRoom());
    let batchBytes = 0;
    for (let chunk = this.closed.oldest; chunk !== undefined; chunk = this.closed.oldest) {
      this.dequeue(chunk);
      chunks.push(chunk);
      contentBytes.push(chunk.bodyBytes);
      encodings.push(this.encoder.encode(chunk.liveBody().view()));
      batchBytes += chunk.bodyBytes;
      if (batchBytes >= maxBytes) break;
      yield;
    }
    space.spend(batchBytes);
    const seal = async (): Promise<void> => {
      for (const [index, block] of (await segments.append(await Promise.all(encodings))).entries()) {
        const chunk = chunks[index];
        if (chunk.isFreed) segments.release(block);
        else chunk.seal(block, contentBytes[index]);
        if (!chunk.isFreed && chunk.liveBytes * 2 < this.engine.tuning.blockBytes) this.wasteful.add(chunk);
      }
    };
    yield seal().catch((error) => this.engine.stopped ?? this.engine.fail(error));
    this.encoder.clear();
    endWrite();
  }

  private *repackSome(): Steps {
    const runs: (readonly Chunk[])[] = [];
    let batchBytes = 0;
    const consider = (chunk: Chunk): void => {
      this.wasteful.delete(chunk);
      const run = runToRepack(chunk);
      if (run.length === 0) return;
      runs.push(run);
      chunk.log.userCount++;
      for (const each of run) {
        this.wasteful.delete(each);
        batchBytes += each.bodyBytes;
      }
    };
    const waiting = this.wasteful.values();
    while (batchBytes < BATCH_BYTES && runs.length < MAX_BATCH_CHUNKS && !this.isBehind) {
      const chunk = this.wasteful.size > 0 ? waiting.next().value : undefined;
      const log = chunk === undefined ? this.packedLogs?.takeUntidy() : undefined;
      if (chunk !== undefined) consider(chunk);
      else if (log === undefined) break;
      else {
        // The log may be packed again after this step, so all of its chunks are considered now.
        this.review(log);
        for (const each of log.chunks) if (this.wasteful.has(each)) consider(each);
      }
      yield;
    }
    // A new set lets go of the outgrown tables, which still refer to chunks.
    if (this.wasteful.size === 0) this.wasteful = new Set();
    if (runs.length > 0) yield* repack(runs, this);
    this.blockScratch.clear();
    this.repackedCount += runs.length;
    for (const [{ log }] of runs) log.userCount--;
  }
}
