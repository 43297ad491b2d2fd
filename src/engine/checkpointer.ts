import { type CheckpointInfo, CheckpointWriter } from '../storage/checkpoint.ts';
import type { Store } from '../storage/store.ts';
import type { Engine } from './engine.ts';
import { Snapshot } from './snapshot.ts';

/** After a failure, such as a full disk, no checkpoint starts by itself for this long. */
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

  constructor(
    private readonly engine: Engine,
    private readonly store: Store,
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

  /** Starts one if the journal has outgrown the last one, or half of what that holds is gone. */
  consider(): void {
    const { arena, tuning, host } = this.engine;
    const { sizeBytes, liveBytes } = this.last;
    const hasGrown = this.journalBytes >= Math.max(sizeBytes, tuning.minCheckpointBytes);
    const hasShrunk = sizeBytes >= tuning.minCheckpointBytes && arena.liveBytes < liveBytes / 2;
    if ((hasGrown || hasShrunk) && !this.isRunning && host.loop.elapsedMs() >= this.retryAtMs) this.start();
  }

  /** Starts one, after any that is running. A failure is logged. */
  start(): void {
    this.run().catch(() => {});
  }

  /** Resolves when a checkpoint that holds every change so far is published. */
  async run(): Promise<void> {
    await this.finished();
    // Whoever else waited for the same one shares the next.
    this.running ??= this.attempt().finally(() => {
      this.running = undefined;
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
    } catch (error) {
      this.lastError = error as Error;
      this.retryAtMs = loop.elapsedMs() + RETRY_MS;
      if (this.engine.stopped === undefined)
        log.warn(`a checkpoint failed, and nothing is lost: ${this.lastError.message}`);
      throw error;
    }
  }

  private async write(): Promise<void> {
    const { engine, store } = this;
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
      writer = await CheckpointWriter.create(store.disk, engine.host.random, position.sequence);
      for (let part = await parts.next(); !part.done; part = await parts.next()) {
        if (store.space.room() < part.value.length) throw new Error('the disk is nearly full');
        store.space.spend(part.value.length);
        await writer.write(part.value);
      }
      await engine.gate.synced();
      this.last = { ...position, ...(await writer.publish()), timeMs: engine.host.clock.now() };
    } catch (error) {
      await writer?.discard();
      while (!(await parts.next()).done);
      throw error;
    }
    this.journalBytes -= journalBytes;
    await store.journal.trim(position.sequence);
  }
}
