import type { Slice } from '../../memory/slice.ts';
import type { Steps } from '../../memory/steps.ts';
import { errors } from '../../requests/errors.ts';
import type { EngineCore } from '../keyspace/engine-core.ts';
import { deleteKey } from '../keyspace/key-effects.ts';
import { EventClass } from '../keyspace/key-events.ts';
import { type Entry, type Keyspace, MISSING } from '../keyspace/keyspace.ts';
import { NEVER } from '../keyspace/lifetimes.ts';
import { spillable } from '../keyspace/spills.ts';
import { countTied } from '../keyspace/ties.ts';
import { Park } from '../work/park.ts';
import { KeyCursor } from './key-cursor.ts';
import { SpillWriter } from './spill-writer.ts';

export const EVICTION_POLICIES = [
  'noeviction',
  'allkeys-lru',
  'allkeys-lfu',
  'allkeys-random',
  'volatile-lru',
  'volatile-lfu',
  'volatile-random',
  'volatile-ttl',
] as const;

export type EvictionPolicy = (typeof EVICTION_POLICIES)[number];

/**
 * Spilling begins at this share of the limit, so that writers seldom wait. Eviction loses data, so it begins at the
 * limit.
 */
const SPILL_SHARE = 0.8;

/**
 * When memory is this share of the limit past the spill threshold, writers wait for the batch that is being spilled.
 */
const LEAD_SHARE = 0.05;

/** Keys are sampled this many at a time, and the coldest `TAKEN_SHARE` of each sample is evicted or spilled. */
const SAMPLE_COUNT = 64;
const TAKEN_SHARE = 0.25;

const SPILL_BATCH_BYTES = 1024 * 1024;

/** After a search that found nothing, the next begins only when memory use has changed by this share, or much later. */
const RETRY_SHARE = 0.02;
const RETRY_MS = 1000;

interface Candidate {
  readonly db: Keyspace;
  readonly key: Slice;
  readonly coldness: number;
}

/** Keeps memory under `maxmemory`: by evicting if a policy was chosen, by spilling, and at last by refusing writes. */
export class MemoryLimit {
  limitBytes = Infinity;
  policy: EvictionPolicy = 'noeviction';
  /** Whether keys record how often they are used (LFU) instead of when they were last used (LRU). */
  countsUses = false;
  private spills = false;
  /** Set while eviction or spilling is making room. */
  running: Promise<void> | undefined = undefined;
  private flushing: Promise<void> | undefined = undefined;
  private readonly parked = new Set<() => void>();
  /** Set after a search found nothing to evict or spill: the memory use then, and when to search again. */
  private futile: { readonly usedBytes: number; readonly untilMs: number } | undefined = undefined;
  private usedBytesBeforeCommand = 0;
  private earlierPeakBytes = 0;
  private readonly cursor: KeyCursor;
  private readonly writer: SpillWriter;

  constructor(private readonly engine: EngineCore) {
    this.cursor = new KeyCursor(engine);
    this.writer = new SpillWriter(engine);
  }

  get usedBytes(): number {
    return this.engine.arena.liveBytes + this.engine.heap.valueBytes;
  }

  /** The most that `usedBytes` has been between commands, or after a turn of the event loop. */
  get peakBytes(): number {
    return Math.max(this.earlierPeakBytes, this.usedBytes);
  }

  /** An evicted value counts as gone while it is still being freed. */
  private get isWithinMaxmemory(): boolean {
    return this.usedBytes - this.engine.reclaimer.writtenOffBytes <= this.limitBytes;
  }

  /** Within `maxmemory` and the heap's budget. */
  get isWithinLimit(): boolean {
    return this.isWithinMaxmemory && !this.engine.heap.isFull;
  }

  /** Whether memory is about at the point where values spill. */
  get isCrowded(): boolean {
    return this.spills && this.usedBytes > this.spillMarkBytes * (1 - LEAD_SHARE);
  }

  configure(limitBytes: number, policy: EvictionPolicy, spills: boolean): void {
    Object.assign(this, { limitBytes, policy, spills, countsUses: policy.endsWith('lfu'), futile: undefined });
    this.engine.startUpkeep();
  }

  /** Returns `sizeBytes`, capped at this share of the memory limit. */
  within(sizeBytes: number, share: number): number {
    return Math.min(sizeBytes, this.limitBytes * share);
  }

  /** The runner calls this before each attempt of a task. */
  beginCommand(): void {
    this.usedBytesBeforeCommand = this.usedBytes;
    if (this.usedBytesBeforeCommand > this.earlierPeakBytes) this.earlierPeakBytes = this.usedBytesBeforeCommand;
  }

  /** Runs before a command that may add data. At the limit the command waits for room, or fails if none can be made. */
  admit(): void {
    const { heap, reclaimer, runner } = this.engine;
    if (this.flushing !== undefined && runner.mayPark) {
      if (this.usedBytesBeforeCommand > this.spillMarkBytes + this.limitBytes * LEAD_SHARE)
        throw Park.until(this.flushing);
    }
    if (this.isWithinLimit) return;
    if (this.futile !== undefined && this.engine.host.loop.elapsedMs() >= this.futile.untilMs) this.futile = undefined;
    // What a command has unpacked is packed again while the command waits. That is no reason for another search.
    this.consider(runner.mayPark ? this.usedBytesBeforeCommand : this.usedBytes);
    // Spilling gives back none of the heap.
    const isMakingRoom = this.running !== undefined && !(heap.isFull && this.policy === 'noeviction');
    const freeing = isMakingRoom ? undefined : reclaimer.running;
    if (!isMakingRoom && freeing === undefined) throw heap.isFull ? errors.heapFull() : errors.memoryFull();
    // Waiting does not help if only the command's own memory is over the limit, since a retry would take it again.
    if (!runner.mayPark || (!heap.isFull && this.usedBytesBeforeCommand - reclaimer.writtenOffBytes <= this.limitBytes))
      return;
    if (freeing !== undefined) throw Park.until(freeing);
    throw new Park((wake) => {
      this.parked.add(wake);
      return () => this.parked.delete(wake);
    });
  }

  consider(usedBytes = this.usedBytes): void {
    this.earlierPeakBytes = this.peakBytes;
    if (!this.isFutile(usedBytes) && this.running === undefined && (this.wantsEviction || this.wantsSpill)) {
      this.running = this.engine.scheduler.run(this.makeRoom());
    }
  }

  /** During recovery, which may bring back more than fits: spills, and evicts nothing. */
  relieve(): Promise<void> | undefined {
    this.engine.spills.keepTemporary();
    if (this.isWithinLimit || this.isFutile() || !this.canSpill) return undefined;
    return this.engine.scheduler.run(this.makeRoom(false));
  }

  private isFutile(usedBytes = this.usedBytes): boolean {
    if (this.futile !== undefined && Math.abs(usedBytes - this.futile.usedBytes) > this.limitBytes * RETRY_SHARE) {
      this.futile = undefined;
    }
    return this.futile !== undefined;
  }

  private get canSpill(): boolean {
    return this.spills && this.engine.space.moveRoom() > 0;
  }

  private get wantsEviction(): boolean {
    return this.policy !== 'noeviction' && !this.isWithinLimit && this.engine.following === undefined;
  }

  /**
   * The memory use above which values are spilled. It allows for what spilling itself costs outside the arena. Under an
   * eviction policy, spilling takes only what is still over the limit when nothing is left to evict.
   */
  private get spillMarkBytes(): number {
    const { limitBytes, engine } = this;
    if (this.policy !== 'noeviction') return limitBytes;
    return limitBytes * SPILL_SHARE - this.within(engine.spills.heapBytes + engine.blocks.cachedBytes, 1 / 4);
  }

  private get wantsSpill(): boolean {
    const leavingBytes = this.writer.sizeBytes + this.engine.reclaimer.writtenOffBytes;
    return this.usedBytes - leavingBytes > this.spillMarkBytes && this.canSpill;
  }

  private *makeRoom(mayEvict = true): Steps {
    const { loop } = this.engine.host;
    // Deleted data is freed first, so that no key is evicted for memory that is about to come back.
    if (this.wantsEviction) yield this.engine.reclaimer.running;
    const startedMs = loop.elapsedMs();
    let isFutile = false;
    const giveUp = (): void => {
      isFutile = true;
    };
    if (mayEvict) yield* this.takeColdest(() => this.wantsEviction, this.evictionColdness, this.evict, giveUp);
    if (this.wantsSpill) {
      isFutile = false;
      yield* this.takeColdest(
        () => this.wantsSpill,
        this.spillColdness,
        (db, entry) => this.writer.add(db, entry),
        giveUp,
      );
    }
    const nowMs = loop.elapsedMs();
    // Fruitless searches take at most a tenth of the time.
    if (isFutile)
      this.futile = { usedBytes: this.usedBytes, untilMs: nowMs + Math.max(RETRY_MS, (nowMs - startedMs) * 10) };
    this.running = undefined;
    for (const wake of this.parked) wake();
  }

  /**
   * Passes the coldest keys to `take` while `isWanted`. Keys with no coldness are skipped. Calls `giveUp` if none is
   * left.
   */
  private *takeColdest(
    isWanted: () => boolean,
    coldnessOf: (db: Keyspace, entry: Entry) => number | undefined,
    take: (db: Keyspace, entry: Entry) => void,
    giveUp: () => void,
  ): Steps {
    const { cursor, writer } = this;
    let sample: Candidate[] = [];
    const look = (db: Keyspace, entry: Entry): void => {
      const coldness = coldnessOf(db, entry);
      if (coldness !== undefined) sample.push({ db, key: db.nameOf(entry).clone(), coldness });
    };
    for (let stepsSinceFlush = 0; isWanted(); sample = []) {
      const { roundSteps } = cursor;
      let steps = 0;
      for (; steps < roundSteps && sample.length < SAMPLE_COUNT; steps++) yield void cursor.step(look);
      if (sample.length === 0) {
        giveUp();
        break;
      }
      // A sample from a whole round holds every candidate, so taking only a quarter would just mean more rounds.
      const count = steps === roundSteps ? sample.length : Math.ceil(sample.length * TAKEN_SHARE);
      for (const { db, key } of sample.sort((a, b) => b.coldness - a.coldness).slice(0, count)) {
        const entry = db.stored(key);
        if (entry !== MISSING && isWanted() && coldnessOf(db, entry) !== undefined) take(db, entry);
        if (writer.sizeBytes >= Math.min(SPILL_BATCH_BYTES, this.engine.space.moveRoom())) yield* this.flush();
      }
      // The batch is written before the cursor comes round to the same keys again.
      stepsSinceFlush += steps;
      if (stepsSinceFlush * 2 >= roundSteps) {
        stepsSinceFlush = 0;
        yield* this.flush();
      }
      if (this.isWithinLimit) for (const wake of this.parked) wake();
    }
    yield* this.flush();
  }

  private *flush(): Steps {
    let finish = (): void => {};
    this.flushing = new Promise((resolve) => (finish = resolve));
    yield* this.writer.flush();
    this.flushing = undefined;
    finish();
  }

  /** Skips a large value that the disk has no room for. The disk's reserve covers only batches of ordinary values. */
  private readonly spillColdness = (db: Keyspace, entry: Entry): number | undefined => {
    const value = spillable(db, entry);
    if (value === undefined || (db.large(entry) !== undefined && value.length > this.engine.space.moveRoom()))
      return undefined;
    return db.coldnessOf(entry);
  };

  /** Keys that are due are left to the sweep. Pending work, feeds, dead-letter queues and owners are never evicted. */
  private readonly evictionColdness = (db: Keyspace, entry: Entry): number | undefined => {
    const { policy } = this;
    const deadlineMs = db.deadlineOf(entry);
    if ((deadlineMs === NEVER && policy.startsWith('volatile')) || db.isDue(entry) || db.hasWork(entry))
      return undefined;
    if (db.rulesFor(db.nameOf(entry)).onlyKind !== 0 || this.engine.keyEvents.isNeeded(db, entry)) return undefined;
    if (countTied(db, db.nameOf(entry)) > 0) return undefined;
    // When only the heap is full, only large values give anything back.
    if (this.isWithinMaxmemory && db.large(entry) === undefined) return undefined;
    if (policy.endsWith('random')) return this.engine.host.random.below(SAMPLE_COUNT);
    return policy === 'volatile-ttl' ? -deadlineMs : db.coldnessOf(entry);
  };

  private readonly evict = (db: Keyspace, entry: Entry): void => {
    const large = db.large(entry);
    if (large !== undefined) this.engine.reclaimer.writeOff(large, db.largeBytesOf(entry) - large.heapBytes);
    this.engine.stats.evictedKeys++;
    db.kindOf(entry).retention?.countUnread?.(db, entry);
    db.announce(EventClass.evicted, 'evicted', db.nameOf(entry));
    deleteKey(db, entry, 'evicted');
  };
}
