import type { Cancel } from '../../host/loop.ts';
import type { ByteWriter } from '../../memory/byte-writer.ts';
import { invariant } from '../../memory/invariant.ts';
import type { Slice } from '../../memory/slice.ts';
import { MAX_REQUEST_BYTES } from '../../requests/limits.ts';
import type { DiskSpace } from '../../storage/disk-space.ts';
import { FRAME_HEADER_BYTES } from '../../storage/frame.ts';
import type { Journal } from '../../storage/journal.ts';
import type { Stats } from '../stats.ts';
import type { EngineStatus } from '../status.ts';
import type { EffectCode } from './effect-log.ts';
import { EffectLog } from './effect-log.ts';

/** When the gate opens: after the sync, or after the write with a sync each second, or after the write alone. */
export type SyncPolicy = 'always' | 'everysec' | 'no';

/** Output that waits at the commit gate, such as a connection's replies. */
export interface Held {
  /** How much output has been produced so far. The producer chooses the unit. */
  readonly position: number;
  /** The output up to `position` may be sent. This method must not run commands. */
  release(position: number): void;
  /** The engine has failed, and the output must never leave. */
  abandon(reason: Error): void;
}

/** Writers wait while this much is waiting for the disk. */
const CONGESTED_BYTES = 16 * 1024 * 1024;

/**
 * Small enough that a batch still fits in one frame after one more request has added its effects. Only RESTORE, the
 * STORE commands and deletions of members get near this size.
 */
const MAX_BATCH_BYTES = 1.5 * MAX_REQUEST_BYTES;

const SYNC_INTERVAL_MS = 1000;

interface GateParts extends EngineStatus {
  readonly nowMs: number;
  readonly runner: { readonly cause: 'client' | 'upkeep' | 'consequence' };
  readonly space: DiskSpace;
  readonly stats: Stats;
  readonly checkpointer: { noteJournalled(sizeBytes: number): void } | undefined;
  readonly following: { readonly isApplying: boolean; noteChange(database: number, key: Slice): void } | undefined;
  noteEnding(): void;
  startUpkeep(): void;
}

/**
 * Group commit. Effects collect in one batch while the previous batch is being written. Output is held until every
 * change that it could reflect is committed, so no client sees state that a crash could undo. A batch ends only between
 * commands.
 */
export class CommitGate {
  syncPolicy: SyncPolicy = 'always';
  onSynced: ((durationMs: number) => void) | undefined = undefined;
  /** The sequence number of the last batch that was given to the journal. */
  sequence = 0;
  /** How many effects have been recorded since the start. */
  changeCount = 0;
  /** Whether the last write was refused for want of room on the disk. */
  isShortOfRoom = false;
  /** In a cluster: whether the owner is sure that no other node has replaced it. Output waits while this is false. */
  isLeased: (() => boolean) | undefined = undefined;
  /** During a split: appends each batch in place of the gate, in order to give the new shard a copy. */
  appendThrough: ((journal: Journal, sequence: number, payload: Buffer) => Promise<void>) | undefined = undefined;
  private journal: Journal | undefined = undefined;
  private filling = new EffectLog();
  private writing = new EffectLog();
  private isWriting = false;
  private isScheduled = false;
  /** The disk's free room, which is computed at most once in each turn of the event loop. */
  private roomBytes: number | undefined = undefined;
  /** `fresh` is this turn's output. The maps hold the output that waits for a batch, or for the lease's renewal. */
  private fresh = new Set<Held>();
  private afterFilling = new Map<Held, number>();
  private afterWriting = new Map<Held, number>();
  private readonly afterRenewal = new Map<Held, number>();
  private readonly lastWork: (() => void)[] = [];
  private readonly atBoundary: (() => void)[] = [];
  private cancelSync: Cancel | undefined = undefined;

  constructor(private readonly engine: GateParts) {}

  /** Until this is called nothing is recorded, and the gate is always open. */
  connect(journal: Journal, lastSequence: number): void {
    this.journal = journal;
    this.sequence = lastSequence;
  }

  get isCommitting(): boolean {
    return this.isWriting || this.filling.sizeBytes > 0;
  }

  /** The size of the batch that is being filled. */
  get pendingBytes(): number {
    return this.filling.sizeBytes;
  }

  get isOverfull(): boolean {
    return this.filling.sizeBytes >= MAX_BATCH_BYTES;
  }

  get isCongested(): boolean {
    return this.filling.sizeBytes >= CONGESTED_BYTES;
  }

  /** Whether the disk has room for this much more, apart from its reserve. */
  hasRoom(sizeBytes: number): boolean {
    this.roomBytes ??= this.journal === undefined ? Infinity : this.engine.space.room();
    this.isShortOfRoom = this.filling.sizeBytes + sizeBytes > this.roomBytes;
    return !this.isShortOfRoom;
  }

  /** Whether the disk has room for the server's own writes, which store again what the disk already holds. */
  mayRewrite(sizeBytes: number): boolean {
    const hasRoom = this.journal === undefined || this.filling.sizeBytes + sizeBytes <= this.engine.space.rewriteRoom();
    // Setting the flag starts a checkpoint, which gives the journal's space back.
    if (!hasRoom) this.isShortOfRoom = true;
    return hasRoom;
  }

  record(effect: EffectCode, database: number, key: Slice): ByteWriter | undefined {
    this.changeCount++;
    this.schedule();
    const { engine } = this;
    const { following } = engine;
    if (!effect.keepsData) engine.noteEnding();
    if (following === undefined) {
      if (this.journal === undefined) return undefined;
      this.filling.setContext(engine.nowMs, engine.runner.cause);
      return this.filling.record(effect, database, key);
    }
    invariant(following.isApplying || this.journal === undefined, 'a follower changes nothing by itself');
    following.noteChange(database, key);
    return undefined;
  }

  /** Releases what `held` has produced by the end of this turn, once everything changed by then is committed. */
  hold(held: Held): void {
    if (this.engine.failure !== undefined) {
      held.abandon(this.engine.failure);
      return;
    }
    this.fresh.add(held);
    this.schedule();
  }

  /** Runs `work` once this turn's input has all been read, and in time for this turn's commit. */
  beforeCommit(work: () => void): void {
    this.lastWork.push(work);
    this.schedule();
  }

  /** Resolves when everything changed so far is committed. */
  committed(): Promise<void> {
    return new Promise((release, abandon) => this.hold({ position: 0, release: () => release(), abandon }));
  }

  /** Resolves when everything changed so far is on disk, whatever the sync policy. */
  async synced(): Promise<void> {
    const sequence = this.filling.sizeBytes > 0 ? this.sequence + 1 : this.sequence;
    await this.committed();
    await this.sync(sequence);
  }

  /**
   * Calls `capture` at the next moment when memory matches the journal up to `sequence`, and resolves with its result.
   */
  captureAtBoundary<T>(capture: () => T): Promise<T> {
    return new Promise((resolve, reject) => {
      this.atBoundary.push(() => resolve(capture()));
      this.committed().catch(reject);
    });
  }

  /** Resolves when all output has been released or abandoned. */
  async drain(): Promise<void> {
    await this.committed().catch(() => {});
    this.cancelSync?.();
  }

  abandon(failure: Error): void {
    for (const helds of [this.afterRenewal, this.afterWriting, this.afterFilling, this.fresh]) {
      for (const held of helds.keys()) held.abandon(failure);
      helds.clear();
    }
  }

  /** The lease has been renewed, so output that waited only for the lease may be sent. */
  renewed(): void {
    if (this.engine.failure === undefined) this.queueForLease();
  }

  /**
   * Returns the queue in which committed output must wait for the lease. If no wait is needed, releases that queue and
   * returns `undefined`.
   */
  private queueForLease(): Map<Held, number> | undefined {
    if (this.isLeased === undefined) return undefined;
    if (!this.isLeased()) return this.afterRenewal;
    for (const [held, position] of this.afterRenewal) held.release(position);
    this.afterRenewal.clear();
    return undefined;
  }

  private schedule(): void {
    if (this.isScheduled) return;
    this.isScheduled = true;
    this.engine.host.loop.soon(this.endTurn);
  }

  private readonly endTurn = (): void => {
    try {
      while (this.lastWork.length > 0) this.lastWork.shift()?.();
      this.isScheduled = false;
      this.roomBytes = undefined;
      if (this.engine.failure === undefined) this.advance();
    } catch (error) {
      this.engine.fail(error);
    }
  };

  private advance(): void {
    const hasEffects = this.filling.sizeBytes > 0;
    const queue = hasEffects ? this.afterFilling : this.isWriting ? this.afterWriting : this.queueForLease();
    const { fresh } = this;
    this.fresh = new Set();
    for (const held of fresh) {
      if (queue === undefined) held.release(held.position);
      else queue.set(held, held.position);
    }
    if (hasEffects && !this.isWriting) void this.write(this.journal as Journal);
    // A capture may change something, and the other captures must then wait for the next boundary.
    while (this.filling.sizeBytes === 0 && this.atBoundary.length > 0) this.atBoundary.pop()?.();
    this.engine.startUpkeep();
  }

  private async write(journal: Journal): Promise<void> {
    [this.writing, this.filling] = [this.filling, this.writing];
    [this.afterWriting, this.afterFilling] = [this.afterFilling, this.afterWriting];
    this.isWriting = true;
    const sequence = ++this.sequence;
    const sizeBytes = FRAME_HEADER_BYTES + this.writing.sizeBytes;
    this.engine.space.beginAppend(sizeBytes);
    this.engine.checkpointer?.noteJournalled(sizeBytes);
    const startMs = this.engine.host.loop.elapsedMs();
    try {
      const payload = this.writing.payload();
      await (this.appendThrough?.(journal, sequence, payload) ?? journal.append(sequence, payload));
      this.engine.space.endAppend();
      if (this.syncPolicy === 'always') {
        await journal.sync(sequence, true);
        this.noteSync(startMs);
      } else if (this.syncPolicy === 'everysec') this.syncLater();
      this.writing.clear();
      this.isWriting = false;
      const queue = this.queueForLease();
      for (const [held, position] of this.afterWriting) {
        if (queue === undefined) held.release(position);
        else queue.set(held, position);
      }
      this.afterWriting.clear();
      if (this.filling.sizeBytes > 0) this.schedule();
    } catch (error) {
      this.engine.fail(error);
    }
  }

  private syncLater(): void {
    this.cancelSync ??= this.engine.host.loop.after(SYNC_INTERVAL_MS, () => {
      this.cancelSync = undefined;
      const startMs = this.engine.host.loop.elapsedMs();
      this.sync(this.isWriting ? this.sequence - 1 : this.sequence).then(
        () => this.noteSync(startMs),
        () => {},
      );
    });
  }

  private noteSync(startMs: number): void {
    const durationMs = this.engine.host.loop.elapsedMs() - startMs;
    this.engine.stats.syncs.record(durationMs);
    this.onSynced?.(durationMs);
  }

  private async sync(sequence: number): Promise<void> {
    try {
      await this.journal?.sync(sequence);
    } catch (error) {
      throw this.engine.fail(error);
    }
  }
}
