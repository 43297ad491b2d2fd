import type { Disk } from '../../host/disk.ts';
import type { Host } from '../../host/host.ts';
import { Arena } from '../../memory/arena.ts';
import { invariant } from '../../memory/invariant.ts';
import { Records } from '../../memory/records.ts';
import { SharedNames } from '../../memory/shared-names.ts';
import type { TieTotals } from '../../memory/tie-index.ts';
import type { CommandError, StoppedError } from '../../requests/errors.ts';
import { errors } from '../../requests/errors.ts';
import { MAX_DATABASES, MIN_DATABASES } from '../../requests/limits.ts';
import type { NextCheckpoint } from '../../storage/disk-space.ts';
import { DiskSpace } from '../../storage/disk-space.ts';
import { PatientDisk } from '../../storage/patient-disk.ts';
import type { StoredBlock } from '../../storage/segment.ts';
import { SegmentCompactor } from '../../storage/segment-compactor.ts';
import { Segments } from '../../storage/segments.ts';
import { CommitGate } from '../commit/commit-gate.ts';
import { EffectReader } from '../commit/effect-log.ts';
import { Blocks } from '../resources/blocks.ts';
import { HeapBudget } from '../resources/heap-budget.ts';
import { Reclaimer } from '../resources/reclaimer.ts';
import { Stats } from '../stats.ts';
import type { EngineStatus } from '../status.ts';
import type { Tuning } from '../tuning.ts';
import { ClockWatch } from '../work/clock-watch.ts';
import { Runner } from '../work/runner.ts';
import { Scheduler } from '../work/scheduler.ts';
import { KIND_BITS } from './entry-tag.ts';
import type { Following } from './following.ts';
import { keyEffects } from './key-effects.ts';
import type { Observer } from './key-events.ts';
import { KeyEvents, noObserver } from './key-events.ts';
import { HIDDEN_INDEX, Keyspace } from './keyspace.ts';
import type { Effect, Kind, ValueType } from './kind.ts';
import { LargeValues } from './large-values.ts';
import type { Shard } from './shard.ts';
import { Spills, spillEffects } from './spills.ts';
import { Sweeper } from './sweeper.ts';
import { tieEffects } from './ties.ts';
import { Waiting } from './waiting.ts';

/** What keyspaces and values need to know of the memory limit. */
export interface MemoryGauge {
  readonly isWithinLimit: boolean;
  readonly isCrowded: boolean;
  /** Whether keys record how often they are used (LFU) instead of when they were last used (LRU). */
  readonly countsUses: boolean;
  /** Returns `sizeBytes`, capped at this share of the memory limit. */
  within(sizeBytes: number, share: number): number;
  beginCommand(): void;
}

/** What keyspaces and values need to know of checkpoints. */
export interface Checkpoints extends NextCheckpoint {
  consider(): void;
  finished(): Promise<void> | undefined;
  noteJournalled(sizeBytes: number): void;
  holdJournal(caughtUp: Promise<void>): void;
}

/**
 * The keyspaces and the parts that they share. This is all that a kind of value can reach through `db.engine`. `Engine`
 * adds recovery, checkpoints, the memory limit and the modules.
 *
 * The engine is single-threaded, so nothing here interrupts a command.
 */
export abstract class EngineCore implements EngineStatus {
  /** The time of the running work. It stands still throughout a command, a transaction or a script. */
  nowMs = 0;
  /** The clock that measures how long keys have been idle. It leaves out steps of the wall clock. */
  nowSeconds = 0;
  /** True while a checkpoint is loading. A checkpoint holds each key once, so there is no old key to look for. */
  isLoadingImage = false;
  stopped: StoppedError | undefined = undefined;
  failure: StoppedError | undefined = undefined;
  /** Set while this engine is a follower: from before its start until it takes over the journal. */
  following: Following | undefined = undefined;
  observer: Observer = noObserver;
  stats = new Stats();
  readonly tieTotals: TieTotals = { count: 0, nameBytes: 0 };
  /** Whether a stored effect is being applied, in recovery or on a follower. */
  isReplaying = false;
  /** When something first ended that no erasure has begun to cover, in steady time. `Infinity` if nothing has. */
  firstEndingMs = Infinity;
  /** The batch that holds the latest ending. */
  lastEndingSequence = 0;
  /** During recovery and on a follower: when the effect that is being replayed was made, if its journal says. */
  protected replayedMs: number | undefined = undefined;

  /** The kinds of value, by id. */
  readonly kinds: Kind[] = [];
  readonly sharedNames = new SharedNames();
  readonly keyEvents = new KeyEvents();
  readonly runner: Runner = new Runner(this, () => this.readClock());
  readonly scheduler: Scheduler = new Scheduler(this);
  readonly gate: CommitGate = new CommitGate(this);
  readonly sweeper = new Sweeper(this);
  readonly waiting = new Waiting(this);
  readonly blocks: Blocks = new Blocks(this);
  readonly spills = new Spills(this);
  readonly reclaimer = new Reclaimer(this.scheduler);
  readonly clockWatch: ClockWatch;
  readonly arena: Arena;
  readonly heap: HeapBudget;
  readonly records: Records;
  readonly largeValues: LargeValues;
  readonly segments: Segments;
  readonly segmentCompactor: SegmentCompactor;
  readonly space: DiskSpace;
  /**
   * The disk for the journal and the segments. When it is full, writes wait for room, except during a start or a stop.
   */
  readonly patientDisk: PatientDisk;
  /** Only `addDatabases` may change this list and `keyspaces`. */
  readonly databases: Keyspace[];
  readonly hidden: Keyspace;
  /** The databases, and the hidden keyspace. */
  readonly keyspaces: Keyspace[];
  /** Set if this engine is one of several shards: before the modules load, or at the moment of its first split. */
  shard: Shard | undefined = undefined;
  abstract readonly memory: MemoryGauge;
  /** Only a database that stores its state has a checkpointer. */
  abstract readonly checkpointer: Checkpoints | undefined;

  protected isStarted = false;
  /** The effects that replay knows, by code. */
  private readonly effects: (Effect | undefined)[] = [];
  /** The state that each kind of value registered, by the kind's id. */
  private readonly kindStates: (object | undefined)[] = [];

  constructor(
    readonly host: Host,
    readonly tuning: Tuning,
    /** For segments, and for checkpoints if the engine has a journal. */
    readonly disk: Disk,
  ) {
    const freed = (block: StoredBlock): void => {
      this.blocks.forget(block);
      this.segmentCompactor.nudge();
    };
    this.space = new DiskSpace(disk, host.loop, () => this.checkpointer, tuning.diskReserveBytes);
    this.patientDisk = new PatientDisk(disk, host, () => this.isStarted && this.stopped === undefined);
    const owner = {
      fail: (cause: unknown) => this.fail(cause),
      freed,
      keeps: (number: number) => this.keepsSegment(number),
    };
    this.segments = new Segments(this.patientDisk, host, owner, tuning.segmentBytes);
    this.segmentCompactor = new SegmentCompactor(this.segments, this.space, host.log, tuning.segmentBytes);
    this.clockWatch = new ClockWatch(this);
    this.arena = new Arena(tuning.pageBytes);
    this.records = new Records(this.arena, host.random);
    this.heap = new HeapBudget(tuning.heapBudgetBytes);
    this.heap.include(() => this.spills.heapBytes);
    this.largeValues = new LargeValues(this.records, this.reclaimer, this.heap);
    this.databases = Array.from({ length: MIN_DATABASES }, (_, index) => new Keyspace(this, index));
    this.hidden = new Keyspace(this, HIDDEN_INDEX);
    this.keyspaces = [...this.databases, this.hidden];
    this.addEffects([...keyEffects, ...tieEffects, ...spillEffects]);
    this.readClock();
  }

  abstract fail(cause: unknown): StoppedError;

  /**
   * Starts any background work that the changes so far call for. It must be cheap, since it follows every busy turn.
   */
  abstract startUpkeep(): void;

  /** Refuses a write of this size if memory or the disk has no room for it. It may park while room is being made. */
  abstract admit(sizeBytes: number): void;

  get isFollower(): boolean {
    return this.following !== undefined;
  }

  database(index: number): Keyspace {
    if (index < 0 || index >= this.databases.length) {
      // Stored data always loads, however many databases this process was asked for.
      if (!this.isReplaying || index < 0 || index >= MAX_DATABASES) throw errors.databaseIndex();
      this.addDatabases(index + 1);
    }
    return this.databases[index];
  }

  /** A database, or the hidden keyspace. */
  keyspace(index: number): Keyspace {
    return index === HIDDEN_INDEX ? this.hidden : this.database(index);
  }

  /** Adds empty databases until there are at least `count`. */
  addDatabases(count: number): void {
    while (this.databases.length < count) {
      const db = new Keyspace(this, this.databases.length);
      this.databases.push(db);
      this.keyspaces.splice(db.index, 0, db);
    }
  }

  /** The `state` that a kind of value was registered with. Only that kind's own code should call this. */
  stateOf<State extends object>(kindId: number): State {
    return this.kindStates[kindId] as State;
  }

  /** Applies the effects in one frame of a checkpoint or the journal. */
  readonly replay = (payload: Buffer): void => {
    for (const reader = new EffectReader(payload); reader.next(); ) this.applyEffect(reader);
    if (this.isStarted) this.replayedMs = undefined;
  };

  /** Applies the effect at which the reader stands. */
  applyEffect({ code, database, input, key, timeMs }: EffectReader): void {
    if (database >= this.databases.length && database < MAX_DATABASES) this.addDatabases(database + 1);
    const db = this.keyspace(database);
    const effect = this.effects[code];
    if (effect === undefined) throw new Error(`effect ${code} is unknown, and may be a newer ebbdb's`);
    if (!this.isStarted || this.isFollower) this.replayedMs = timeMs;
    if (this.spills.count > 0 && !effect.ignoresValue) this.spills.loadKeys(db, [key]);
    this.isReplaying = true;
    effect.replay(db, key, input);
    this.isReplaying = false;
  }

  /** A name or some contents have ended, and are still in the files until an erasure. */
  noteEnding(): void {
    this.lastEndingSequence = this.gate.sequence + 1;
    if (this.firstEndingMs !== Infinity || this.isLoadingImage) return;
    this.firstEndingMs = Math.min(this.replayedMs ?? Infinity, this.nowMs) - this.clockWatch.steppedMs;
  }

  /** The error that every write gets, or `undefined` if this engine accepts writes. */
  refusalOfWrites(): CommandError | undefined {
    return this.isFollower ? errors.readOnly() : undefined;
  }

  /** Refuses a change on a follower. */
  assertOwner(): void {
    if (this.isFollower) throw errors.readOnly();
  }

  assertRunning(): void {
    if (this.stopped !== undefined) throw this.stopped;
  }

  /** Whether undo needs the file of a segment that the present does not. */
  protected abstract keepsSegment(number: number): boolean;

  protected addValueType({ kind, effects, state }: ValueType): void {
    invariant(kind.id <= KIND_BITS && this.kinds[kind.id] === undefined, 'each kind of value has an id of its own');
    this.kinds[kind.id] = kind;
    this.kindStates[kind.id] = state;
    this.addEffects(effects);
  }

  private addEffects(effects: readonly Effect[]): void {
    for (const effect of effects) {
      invariant(this.effects[effect.code] === undefined, 'each effect has a code of its own');
      this.effects[effect.code] = effect;
    }
  }

  private readClock(): void {
    this.nowMs = this.following === undefined ? this.host.clock.now() : this.following.now();
    this.clockWatch.notice(this.nowMs);
    this.nowSeconds = this.clockWatch.steadySeconds;
  }
}
