import type { Engine } from '../engine/engine.ts';
import { HeldFiles } from '../features/backup/held-files.ts';
import type { Cancel } from '../host/loop.ts';
import { checkpointSequence } from '../storage/checkpoint.ts';
import type { Mark } from './entry.ts';
import { DeposedError, DivergedError } from './failures.ts';
import { Images } from './images.ts';
import type { Layout } from './layout.ts';
import { NatsJournal } from './nats-journal.ts';
import type { NodeDirectory, StoredMark } from './node-directory.ts';

/** How often the directory learns how far the node has come, if it has come further, and the checkpointer how many messages that took. */
const MARK_EVERY_MS = 1000;

/** Reading a message costs about as much as replaying this many bytes, so many small batches call for a checkpoint too. */
const MESSAGE_COST_BYTES = 1024;

/** The journal on NATS as one node uses it: with its directory as a cache, and the owner's checkpoints in the object store. */
export class NodeJournal extends NatsJournal {
  private engine: Engine | undefined = undefined;
  private readonly images: Images;
  private savedMark: Mark | undefined = undefined;
  private hasDiverged: true | undefined = undefined;
  /** The last message whose cost the checkpointer knows of. */
  private countedIndex = 0;
  private holding: Promise<void> | undefined = undefined;
  private cancelMark: Cancel | undefined = undefined;
  /** The newest checkpoint that waits for an upload. */
  private waiting: { readonly held: HeldFiles; readonly sequence: number } | undefined = undefined;
  private uploading: Promise<void> | undefined = undefined;

  constructor(
    layout: Layout,
    private readonly directory: NodeDirectory,
  ) {
    super(layout);
    this.images = new Images(layout, this.signal);
  }

  /** Before recovery: leaves a checkpoint in the directory from which the journal goes on, or none if it has every batch. */
  async prepare(): Promise<void> {
    const { directory, reader } = this;
    const applied = await directory.readMark();
    if (applied !== undefined) await this.verify(applied);
    // A crash between a checkpoint and its mark leaves one that cannot be compared with the journal.
    if ((await checkpointSequence(directory.disk)) > (applied?.sequence ?? 0)) await directory.clear();
    const sequence = await checkpointSequence(directory.disk);
    const { mark, index } = await reader.find(sequence);
    this.countedIndex = index;
    if (applied !== undefined && mark.sequence === sequence) return;
    // So that the directory is a node's before it holds anything.
    if (applied === undefined) await directory.saveMark({ cluster: mark.cluster, sequence: 0, term: 0 });
    if (mark.sequence > sequence) await this.images.download(directory);
  }

  /** After recovery. */
  async attach(engine: Engine): Promise<void> {
    this.engine = engine;
    await this.saveMark();
    this.takeStock();
  }

  /** From now on the directory is never replaced by a checkpoint that cannot be compared with it. */
  noteDivergence(mark = this.reader.position.mark): Promise<void> {
    this.hasDiverged = true;
    return this.directory.saveMark({ ...mark, hasDiverged: true });
  }

  /** While upkeep holds the owner's appends back, a follower must wait for it too. */
  get held(): Promise<void> | undefined {
    return this.holding;
  }

  override holdUntil(released: Promise<void>): void {
    super.holdUntil(released);
    this.holding = released.then(() => (this.holding = undefined));
  }

  /** The engine has published a checkpoint. NATS trims the journal once the owner has uploaded one. */
  override async trim(sequence: number): Promise<void> {
    const { engine } = this;
    await this.saveMark();
    await this.directory.noteCheckpoint(sequence);
    if (engine?.checkpointer === undefined || engine.following !== undefined || engine.stopped !== undefined) return;
    const held = new HeldFiles(engine);
    await held.takeLast(engine.checkpointer);
    const replaced = this.waiting;
    this.waiting = { held, sequence };
    this.uploading ??= this.upload(engine);
    await replaced?.held.release();
  }

  override async close(): Promise<void> {
    await super.close();
    this.cancelMark?.();
    await this.uploading;
    if (this.engine !== undefined) await this.saveMark();
  }

  private async verify(applied: StoredMark): Promise<void> {
    try {
      await this.reader.verify(applied);
    } catch (error) {
      // A full disk must not hide the finding.
      if (error instanceof DivergedError) await this.noteDivergence(applied).catch(() => {});
      throw error;
    }
  }

  private async upload(engine: Engine): Promise<void> {
    for (let next = this.waiting; next !== undefined; next = this.waiting) {
      this.waiting = undefined;
      try {
        const { reference, garbage } = await this.images.upload(next.held, next.sequence);
        await super.trim(next.sequence, reference);
        await this.images.remove(garbage);
        engine.host.log.info(`stored the checkpoint of batch ${next.sequence} on NATS`);
      } catch (error) {
        if (error instanceof DeposedError) engine.fail(error);
        else if (!this.signal.aborted)
          engine.host.log.warn(
            `a checkpoint is not on NATS, so the journal is not trimmed: ${(error as Error).message}`,
          );
      }
      await next.held.release();
    }
    this.uploading = undefined;
  }

  private async saveMark(): Promise<void> {
    const { mark } = this.reader.position;
    if (mark === this.savedMark) return;
    await this.directory.saveMark({ ...mark, hasDiverged: this.hasDiverged });
    this.savedMark = mark;
  }

  private takeStock(): void {
    if (this.signal.aborted) return;
    const { index } = this.reader.position;
    this.engine?.checkpointer?.noteJournalled((index - this.countedIndex) * MESSAGE_COST_BYTES);
    this.countedIndex = index;
    // A failure costs nothing yet, and the next checkpoint reports it.
    this.cancelMark = this.layout.link.host.loop.after(MARK_EVERY_MS, () => {
      void Promise.allSettled([this.saveMark()]).then(() => this.takeStock());
    });
  }
}
