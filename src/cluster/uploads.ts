import { HeldFiles } from '../admin/backup/held-files.ts';
import type { UploadState } from '../commands/clients/membership.ts';
import type { Engine } from '../engine/engine.ts';
import type { Checkpointer } from '../engine/upkeep/checkpointer.ts';
import type { Cancel } from '../host/loop.ts';
import type { LiveMap } from '../storage/live-map.ts';
import { DeposedError } from './failures.ts';
import type { UploadOptions } from './images.ts';

/** After a failed upload, the owner writes a new checkpoint this much later. */
const RETRY_MS = 10_000;

export interface HeldCheckpoint extends UploadOptions {
  readonly held: HeldFiles;
}

/** Stores a checkpoint in the backend, and trims the journal behind it. */
export type Upload = (checkpoint: HeldCheckpoint) => Promise<void>;

/** A call of `store`. Any later checkpoint can answer it too. */
interface Request {
  readonly erases: boolean;
  readonly resolve: () => void;
  readonly reject: (error: Error) => void;
}

interface Waiting {
  readonly held: HeldFiles;
  readonly liveMap: LiveMap | undefined;
  readonly sinceMs: number;
  readonly requests: Request[];
}

/** Uploads the owner's checkpoints one at a time. A checkpoint that is still waiting is replaced by a newer one. */
export class Uploads implements UploadState {
  hasFailed = false;
  private waiting: Waiting | undefined = undefined;
  /** The requests for the checkpoint that has just been published, until `add` queues that checkpoint. */
  private readonly requests: Request[] = [];
  private running: Promise<void> | undefined = undefined;
  private pendingSinceMs: number | undefined = undefined;
  /** The checkpoints whose files an erasure has taken away. */
  private readonly erased = new WeakSet<HeldFiles>();
  private cancelRetry: Cancel | undefined = undefined;

  constructor(
    private readonly engine: Engine,
    private readonly checkpointer: Checkpointer,
    private readonly upload: Upload,
  ) {}

  get pendingMs(): number {
    return this.pendingSinceMs === undefined ? 0 : this.engine.host.loop.elapsedMs() - this.pendingSinceMs;
  }

  /**
   * Uploads every checkpoint that begins from now on. Each has a map, so that no upload has dead bytes: this node's
   * segments may still hold what an erasure has already removed from the backend.
   */
  start(): void {
    this.checkpointer.standingRequest = { mapsLiveBytes: true, visit: (liveMap) => this.add(liveMap) };
  }

  /**
   * Writes a checkpoint, and resolves when the backend has that checkpoint or a later one, and no other objects. With
   * `erases`, those objects hold nothing that had ended before this call.
   */
  store(erases: boolean): Promise<void> {
    return new Promise((resolve, reject) => {
      this.checkpointer.run({ visit: async () => void this.requests.push({ erases, resolve, reject }) }).catch(reject);
    });
  }

  /** Call after the engine has stopped and the requests of `upload` have been aborted. */
  async close(): Promise<void> {
    await this.running;
    this.cancelRetry?.();
  }

  /**
   * Queues the checkpoint that has just been published, and keeps its files from being removed until the upload ends.
   */
  private async add(liveMap: LiveMap | undefined): Promise<void> {
    const { engine } = this;
    const requests = this.requests.splice(0);
    if (engine.stopped !== undefined) {
      for (const { reject } of requests) reject(engine.stopped);
      return;
    }
    const held: HeldFiles = new HeldFiles(engine, () => this.erased.add(held));
    await held.takeLast(this.checkpointer, liveMap);
    const replaced = this.waiting;
    requests.push(...(replaced?.requests ?? []));
    this.waiting = { held, liveMap, requests, sinceMs: replaced?.sinceMs ?? engine.host.loop.elapsedMs() };
    this.pendingSinceMs ??= this.waiting.sinceMs;
    this.cancelRetry?.();
    this.running ??= this.run();
    await replaced?.held.release();
  }

  private async run(): Promise<void> {
    for (let next = this.waiting; next !== undefined; next = this.waiting) {
      this.waiting = undefined;
      const { held, liveMap, requests } = next;
      await this.upload({ held, liveMap, erases: requests.some(({ erases }) => erases) }).then(
        () => this.succeed(next),
        (error) => this.fail(next, error),
      );
      await held.release();
    }
    this.running = undefined;
  }

  private succeed({ held: { sequence }, requests }: Waiting): void {
    this.hasFailed = false;
    this.pendingSinceMs = this.waiting?.sinceMs;
    this.engine.host.log.info(`stored the checkpoint of batch ${sequence} on NATS`);
    for (const { resolve } of requests) resolve();
  }

  private fail({ held, requests }: Waiting, error: Error): void {
    const { engine } = this;
    if (error instanceof DeposedError) engine.fail(error);
    if (this.waiting !== undefined) this.waiting.requests.push(...requests);
    else for (const { reject } of requests) reject(error);
    if (engine.stopped !== undefined) return;
    if (this.erased.has(held))
      engine.host.log.info(
        `an erasure has replaced the checkpoint of batch ${held.sequence}, so a newer one goes to NATS`,
      );
    else {
      this.hasFailed = true;
      engine.host.log.warn(`a checkpoint is not on NATS, so the journal is not trimmed: ${error.message}`);
    }
    if (this.waiting === undefined)
      this.cancelRetry = engine.host.loop.after(RETRY_MS, () => this.checkpointer.start());
  }
}
