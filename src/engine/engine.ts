import type { Host } from '../host/host.ts';
import { Arena } from '../memory/arena.ts';
import { invariant } from '../memory/invariant.ts';
import { Records } from '../memory/records.ts';
import { readCheckpoint } from '../storage/checkpoint.ts';
import { removeUnpublished, type Store } from '../storage/store.ts';
import { Checkpointer } from './checkpointer.ts';
import { CommitGate } from './commit-gate.ts';
import { Compactor } from './compactor.ts';
import { replayEffects } from './effect-log.ts';
import { errors, StoppedError } from './errors.ts';
import { keyEffects } from './key-effects.ts';
import { Keyspace } from './keyspace.ts';
import type { Effect, Kind, ValueType } from './kind.ts';
import { LargeValues } from './large-values.ts';
import { noObserver, type Observer } from './observer.ts';
import { Reclaimer } from './reclaimer.ts';
import { Scheduler } from './scheduler.ts';
import { Stats } from './stats.ts';
import { Sweeper } from './sweeper.ts';
import type { Tuning } from './tuning.ts';

export const DATABASE_COUNT = 16;

/** The state of one ebbdb and the parts that work on it. Single-threaded: nothing here interrupts a command. */
export class Engine {
  /** Stands still from one `tick` to the next, and so throughout a command or a transaction. */
  nowMs = 0;
  nowSeconds = 0;
  /** Whether the running command may throw `Park`. One inside a transaction may not. */
  mayPark = false;
  /** Whether the running command's lookups reset idle times. */
  marksUse = true;
  /** Set once it takes no more commands. */
  stopped: StoppedError | undefined = undefined;
  /** Set if memory may be ahead of the disk, so that nothing more may be answered or stored. */
  failure: StoppedError | undefined = undefined;
  observer: Observer = noObserver;
  stats = new Stats();
  /** Only a database that stores its state has one. */
  checkpointer: Checkpointer | undefined = undefined;
  /** By id. */
  readonly kinds: Kind[] = [];
  readonly arena: Arena;
  readonly records: Records;
  readonly scheduler = new Scheduler(this);
  readonly reclaimer = new Reclaimer(this.scheduler);
  readonly largeValues: LargeValues;
  readonly gate = new CommitGate(this);
  readonly sweeper = new Sweeper(this);
  readonly databases: readonly Keyspace[];
  private readonly compactor = new Compactor(this);
  /** By code. */
  private readonly effects: (Effect | undefined)[] = [];
  private onFailure: ((failure: StoppedError) => void) | undefined = undefined;

  constructor(
    readonly host: Host,
    types: readonly ValueType[],
    readonly tuning: Tuning,
  ) {
    this.arena = new Arena(tuning.pageBytes);
    this.records = new Records(this.arena, host.random);
    this.largeValues = new LargeValues(this.records, this.reclaimer);
    this.databases = Array.from({ length: DATABASE_COUNT }, (_, index) => new Keyspace(this, index));
    for (const { kind } of types) this.kinds[kind.id] = kind;
    for (const effect of [...keyEffects, ...types.flatMap((type) => type.effects)]) {
      invariant(this.effects[effect.code] === undefined, 'each effect has a code of its own');
      this.effects[effect.code] = effect;
    }
    this.tick();
  }

  /** Loads the checkpoint and the journal after it, and stores every change from then on. It ends no lifetime. */
  async recover(store: Store): Promise<void> {
    const apply = (payload: Buffer): void => replayEffects(payload, this.effects, (index) => this.database(index));
    const checkpoint = await readCheckpoint(store.disk, apply);
    const last = {
      ...checkpoint,
      liveBytes: this.arena.liveBytes,
      changeCount: this.gate.changeCount,
      timeMs: this.nowMs,
    };
    let journalBytes = 0;
    const lastSequence = await store.journal.recover(checkpoint.sequence, (payload) => {
      journalBytes += payload.length;
      apply(payload);
    });
    await removeUnpublished(store.disk);
    this.gate.connect(store, lastSequence);
    this.checkpointer = new Checkpointer(this, store, last, journalBytes);
  }

  /** From here on lifetimes end, first those that fell due while it was down. */
  start(observer: Observer, onFailure: (failure: StoppedError) => void): void {
    this.observer = observer;
    this.onFailure = onFailure;
    this.sweeper.start();
  }

  tick(): void {
    this.nowMs = this.host.clock.now();
    this.nowSeconds = (this.nowMs / 1000) | 0;
  }

  database(index: number): Keyspace {
    if (index < 0 || index >= DATABASE_COUNT) throw errors.databaseIndex();
    return this.databases[index];
  }

  /** Refuses a write of this size if memory or the disk has no room for it. */
  admit(sizeBytes: number): void {
    if (this.arena.isNearlyFull) throw errors.memoryFull();
    if (!this.gate.hasRoom(sizeBytes)) throw errors.diskFull();
  }

  /** Starts whatever upkeep the changes so far call for. Cheap, and called after each turn that did anything. */
  tidy(): void {
    if (this.stopped !== undefined || this.observer === noObserver) return;
    this.checkpointer?.consider();
    this.compactor.consider();
  }

  assertRunning(): void {
    if (this.stopped !== undefined) throw this.stopped;
  }

  /** Stops for good, with nothing more stored or answered. Returns the error that callers get from now on. */
  fail(cause: unknown): StoppedError {
    if (this.failure === undefined) {
      this.failure = new StoppedError(`the database has stopped: ${cause instanceof Error ? cause.message : cause}`, {
        cause,
      });
      this.halt(this.failure);
      this.gate.abandon(this.failure);
      this.onFailure?.(this.failure);
    }
    return this.failure;
  }

  /** Takes no more commands, and ends all background work. */
  halt(reason: StoppedError = new StoppedError('the database is closed')): void {
    this.stopped ??= reason;
    this.sweeper.stop();
    this.scheduler.stop();
  }

  /** After `halt`: commits the commands that have run. The store is then the caller's to close. */
  async drain(): Promise<void> {
    await this.checkpointer?.finished();
    await this.gate.drain();
  }
}
