import { type CheckpointInfo, CheckpointWriter } from '../storage/checkpoint.ts';
import type { Journal } from '../storage/journal.ts';
import type { Engine } from './engine.ts';
import { Snapshot } from './snapshot.ts';

/** After a failure, and on a nearly full disk where they may gain nothing, checkpoints start by themselves this far apart. */
const RETRY_MS = 10_000;

/** The checkpoint that recovery would use. */
export interface LastCheckpoint extends CheckpointInfo {
  /** What its keys took of the arena. */
  readonly liveBytes: number;
  readonly changeCount: number;
  readonly timeMs: number;
}

/** Decides when to write a checkpoint, and writes it. */
export class Checkpointer {
  /** How many have been published since the start. */
  count = 0;
  lastError: Error | undefined = undefined;
  lastDurationMs = 0;
  private running: Promise<void> | undefined = undefined;
  private retryAtMs = 0;
  private crampedAtMs = -Infinity;
  private readonly visitors: (() => Promise<void>)[] = [];

  constructor(
    private readonly engine: Engine,
    private readonly journal: Journal,
    public last: LastCheckpoint,
    /** How much has been journalled since `last`. */
    public journalBytes: number,
  ) {}

  get isRunning(): boolean {
    return this.running !== undefined;
  }

  noteJournalled(sizeBytes: number): void {
    this.journalBytes += sizeBytes;
  }

  /** For upkeep that has fallen far behind the writers: commits wait for it, and so the gate holds them up. */
  holdJournal(caughtUp: Promise<void>): void {
    this.journal.holdUntil(caughtUp);
  }

  /** Starts one when that would give back about as much of the disk as it writes, or the disk is nearly full. */
  consider(): void {
    const { arena, gate, host, segments, tuning } = this.engine;
    const { sizeBytes, liveBytes, changeCount } = this.last;
    const hasGrown = this.journalBytes >= Math.max(sizeBytes, tuning.minCheckpointBytes);
    const hasShrunk = sizeBytes >= tuning.minCheckpointBytes && arena.liveBytes < liveBytes / 2;
    const keepsDeadSegments = segments.retiredBytes >= Math.max(arena.liveBytes, tuning.segmentBytes / 8);
    const isCramped = gate.isShortOfRoom && (gate.changeCount !== changeCount || segments.retiredBytes > 0);
    if (!(hasGrown || hasShrunk || keepsDeadSegments || isCramped) || this.isRunning) return;
    const nowMs = host.loop.elapsedMs();
    if (nowMs < this.retryAtMs) return;
    const isSureToGain = hasGrown || hasShrunk || segments.retiredBytes > 0;
    if (!isSureToGain && nowMs < this.crampedAtMs + RETRY_MS) return;
    if (isCramped) this.crampedAtMs = nowMs;
    this.start();
  }

  /** Starts one, after any that is running. A failure is logged. */
  start(): void {
    this.run().catch(() => {});
  }

  /**
   * Resolves when a checkpoint that holds every change so far is published. `visit` runs after that, and no other
   * checkpoint begins before it has ended. It must not fail.
   */
  async run(visit?: () => Promise<void>): Promise<void> {
    await this.finished();
    if (visit !== undefined) this.visitors.push(visit);
    // Whoever else waited for the same one shares the next.
    this.running ??= this.attempt().finally(() => {
      this.running = undefined;
      this.visitors.length = 0;
      this.engine.tidy();
    });
    await this.running;
  }

  /** Resolves when the one that is running, if any, has ended either way. */
  finished(): Promise<void> | undefined {
    return this.running?.catch(() => {});
  }

  private async attempt(): Promise<void> {
    const { loop, log } = this.engine.host;
    const startedMs = loop.elapsedMs();
    try {
      await this.write();
      this.count++;
      this.lastError = undefined;
      this.lastDurationMs = loop.elapsedMs() - startedMs;
      for (const visit of this.visitors) await visit();
    } catch (error) {
      this.lastError = error as Error;
      this.retryAtMs = loop.elapsedMs() + RETRY_MS;
      if (this.engine.stopped === undefined)
        log.warn(`a checkpoint failed, and nothing is lost: ${this.lastError.message}`);
      throw error;
    }
  }

  private async write(): Promise<void> {
    const { engine } = this;
    const { disk, segments, space } = engine;
    engine.assertRunning();
    const { parts, journalBytes, ...position } = await engine.gate.captureAtBoundary(() => ({
      parts: new Snapshot(engine).parts(),
      journalBytes: this.journalBytes,
      sequence: engine.gate.sequence,
      changeCount: engine.gate.changeCount,
      liveBytes: engine.arena.liveBytes,
    }));
    let writer: CheckpointWriter | undefined;
    try {
      writer = await CheckpointWriter.create(disk, engine.host.random, position.sequence);
      for (let part = await parts.next(); !part.done; part = await parts.next()) {
        if (space.upkeepRoom() < part.value.length) throw new Error('the disk is nearly full');
        space.spend(part.value.length);
        await writer.write(part.value);
      }
      await engine.gate.synced();
      await segments.syncNamed();
      this.last = { ...position, ...(await writer.publish()), timeMs: engine.host.clock.now() };
    } catch (error) {
      await writer?.discard();
      while (!(await parts.next()).done);
      segments.endCheckpoint(false);
      throw error;
    }
    segments.endCheckpoint(true);
    engine.segmentCompactor.nudge();
    this.journalBytes -= journalBytes;
    await this.journal.trim(position.sequence);
  }
}
