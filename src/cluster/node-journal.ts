import type { Engine } from '../engine/engine.ts';
import type { Cancel } from '../host/loop.ts';
import { invariant } from '../memory/invariant.ts';
import { checkpointSequence } from '../storage/checkpoint.ts';
import type { Apply } from '../storage/frame-reader.ts';
import type { Backend } from './backend.ts';
import { Images } from './images.ts';
import { LocalCopy } from './local-copy.ts';
import type { NodeDirectory } from './node-directory.ts';
import { rejoin } from './rejoin.ts';
import { type NamedImage, SharedJournal } from './shared-journal.ts';
import { type HeldCheckpoint, Uploads } from './uploads.ts';

/** How soon after a batch the checkpointer learns how many messages the journal has grown by. */
const COUNT_EVERY_MS = 1000;

/** Reading a message costs about as much as replaying this many bytes, so many small batches call for a checkpoint too. */
const MESSAGE_COST_BYTES = 1024;

/** The shared journal as one node uses it: with a copy in its directory, and the owner's checkpoints in the object store. */
export class NodeJournal extends SharedJournal {
  /** Set by `attach`. */
  uploads: Uploads | undefined = undefined;
  private engine: Engine | undefined = undefined;
  private readonly images: Images;
  private prepared: LocalCopy | undefined = undefined;
  /** The index of the last message whose cost has been reported to the checkpointer. */
  private countedIndex = 0;
  private holding: Promise<void> | undefined = undefined;
  private cancelCount: Cancel | undefined = undefined;

  constructor(
    backend: Backend,
    readonly directory: NodeDirectory,
    private readonly fileBytes: number | undefined,
  ) {
    super(backend);
    this.images = new Images(backend, this.signal);
  }

  /** Call before recovery. Makes sure that the shared journal continues from the files in the node's directory. */
  async prepare(): Promise<void> {
    const { directory, reader, images } = this;
    const { host } = this.backend.link;
    const applied = await rejoin({ directory, reader, images, log: host.log });
    this.countedIndex = (await reader.find(await checkpointSequence(directory.disk))).index;
    this.prepared = new LocalCopy(directory, host, applied, this.fileBytes);
  }

  override async recover(afterSequence: number, apply: Apply): Promise<number> {
    const copiedSequence = await this.copy.recover(afterSequence, apply);
    return super.recover(copiedSequence, (payload) => Promise.all([apply(payload), this.keep(payload)]));
  }

  /** Call after recovery. Starts the work that needs the engine: uploading checkpoints and counting messages. */
  attach(engine: Engine): void {
    invariant(engine.checkpointer !== undefined, 'an engine with a journal writes checkpoints');
    this.engine = engine;
    this.uploads = new Uploads(engine, engine.checkpointer, (checkpoint) => this.upload(checkpoint));
    this.images.isLeased = () => engine.gate.isLeased?.() === true;
    this.copy.mayWait = () => engine.stopped === undefined;
    this.countMessages();
  }

  /** Adds the batch that has just been read or appended to the directory's copy. */
  keep(payload: Buffer): Promise<void> {
    if (this.engine !== undefined)
      this.cancelCount ??= this.backend.link.host.loop.after(COUNT_EVERY_MS, () => this.countMessages());
    return this.copy.add(this.reader.position.mark, payload);
  }

  /**
   * Records that the journal lacks what this node has applied. From now on, the directory's files are replaced only by
   * a checkpoint that is proved to descend from them.
   */
  noteDivergence(): Promise<void> {
    return this.copy.noteDivergence();
  }

  /** The id of the last ERASE that this node has carried out, or 0. */
  get eraseId(): number {
    return this.copy.eraseId;
  }

  noteErased(eraseId: number): Promise<void> {
    return this.copy.noteErased(eraseId);
  }

  override advanceTo(goal: number): Promise<boolean> {
    const lookUp = async (): Promise<NamedImage> => {
      const { imageIndex } = this.reader.position;
      if (imageIndex === 0) return { sequence: 0, reference: undefined };
      const { sequence, reference } = await this.images.namedAt(imageIndex);
      return { sequence, reference };
    };
    return super.advanceTo(goal, lookUp);
  }

  /** Pending while `holdUntil` holds appends back. A follower appends nothing, so it waits for this between batches. */
  get held(): Promise<void> | undefined {
    return this.holding;
  }

  override holdUntil(released: Promise<void>): void {
    super.holdUntil(released);
    this.holding = released.then(() => (this.holding = undefined));
  }

  override async append(sequence: number, payload: Buffer): Promise<void> {
    await super.append(sequence, payload);
    await this.keep(payload);
  }

  /** A reply waits only for the append to the backend. A checkpoint also needs the local copy to be synced. */
  override async sync(_throughSequence: number, isAwaited = false): Promise<void> {
    if (!isAwaited) await this.copy.sync();
  }

  expectTrim(throughSequence: number): void {
    this.copy.expectTrim(throughSequence);
  }

  /**
   * Called when the engine has published a checkpoint. The local copy is trimmed at once, and the shared journal only
   * after the owner has uploaded the checkpoint.
   */
  override trim(sequence: number): Promise<void> {
    return this.copy.trim(sequence);
  }

  keepAfter(sequence: number): Promise<void> {
    return this.copy.keepAfter(sequence);
  }

  override async close(): Promise<void> {
    await super.close();
    this.cancelCount?.();
    await this.uploads?.close();
    await this.prepared?.close();
  }

  private get copy(): LocalCopy {
    invariant(this.prepared !== undefined, 'the directory has been prepared');
    return this.prepared;
  }

  private async upload({ held, ...options }: HeldCheckpoint): Promise<void> {
    const { reference, garbage } = await this.images.upload(held, held.sequence, this.copy.lineage, options);
    await super.trim(held.sequence, reference);
    await this.images.remove(garbage);
  }

  private countMessages(): void {
    if (this.signal.aborted) return;
    const { index } = this.reader.position;
    this.engine?.checkpointer?.noteJournalled((index - this.countedIndex) * MESSAGE_COST_BYTES);
    this.countedIndex = index;
    this.cancelCount = undefined;
  }
}
