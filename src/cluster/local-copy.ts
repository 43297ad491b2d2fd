import type { Host } from '../host/host.ts';
import type { Cancel } from '../host/loop.ts';
import { FileJournal } from '../storage/file-journal.ts';
import type { Apply } from '../storage/frame-reader.ts';
import { PatientDisk } from '../storage/patient-disk.ts';
import type { Mark } from './entry.ts';
import { type Lineage, through } from './lineage.ts';
import type { NodeDirectory, StoredMark } from './node-directory.ts';

/** A power cut costs the copy at most this much. No reply waits for these syncs: the backend has every batch. */
const SYNC_EVERY_MS = 1000;

/**
 * Each committed batch that a node has applied, as journal files in its own directory. If the backend loses the
 * journal, these files are what is left, and they also spare a restart most of its reading over the network.
 */
export class LocalCopy {
  /** While this is true, a write that finds the disk full waits for room. */
  mayWait: () => boolean = () => false;
  private readonly disk: PatientDisk;
  private readonly files: FileJournal;
  /** Writes take turns. Once one has failed, so do all after it. */
  private turn: Promise<void> = Promise.resolve();
  private lastSequence = 0;
  private cancelSync: Cancel | undefined = undefined;
  private isClosed = false;

  /** `applied` has been found in the cluster's journal, and is the directory's mark. */
  constructor(
    private readonly directory: NodeDirectory,
    private readonly host: Host,
    private applied: StoredMark,
    fileBytes: number | undefined,
  ) {
    this.disk = new PatientDisk(directory.disk, host, () => this.mayWait());
    this.files = new FileJournal(this.disk, host, fileBytes);
  }

  /** Up to the last batch that has been added. */
  get lineage(): Lineage {
    return through(this.applied.lineage ?? [], this.applied);
  }

  /** Comes first, once. Gives `apply` the batches that the files hold, and returns the last one's number. */
  async recover(afterSequence: number, apply: Apply): Promise<number> {
    this.lastSequence = await this.files.recover(afterSequence, apply);
    return this.lastSequence;
  }

  /** The payload must stay unchanged until this resolves. */
  add(mark: Mark, payload: Buffer): Promise<void> {
    return this.inTurn(async () => {
      if (mark.sequence > this.applied.sequence) await this.advance(mark);
      await this.files.append(mark.sequence, payload);
      this.lastSequence = mark.sequence;
      this.cancelSync ??= this.host.loop.after(SYNC_EVERY_MS, () => {
        this.cancelSync = undefined;
        // The next checkpoint reports a failure, since all later syncs fail too.
        this.sync().catch(() => {});
      });
    });
  }

  /** Makes every batch that has been added durable. */
  async sync(): Promise<void> {
    await this.turn;
    await this.files.sync(this.lastSequence);
  }

  expectTrim(throughSequence: number): void {
    this.files.expectTrim(throughSequence);
  }

  async trim(throughSequence: number): Promise<void> {
    await this.turn;
    await this.files.trim(throughSequence);
  }

  noteDivergence(): Promise<void> {
    return this.inTurn(() => this.directory.saveMark({ ...this.applied, hasDiverged: true }));
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.turn.catch(() => {});
    this.cancelSync?.();
    await this.files.close();
  }

  /** Journal files do not record terms, so the mark names a new term before the files hold any batch of it. */
  private async advance(mark: Mark): Promise<void> {
    const isNewTerm = mark.term !== this.applied.term;
    const next = { ...mark, lineage: isNewTerm ? this.lineage : this.applied.lineage };
    if (isNewTerm) {
      await this.files.sync(this.lastSequence);
      await this.directory.saveMark(next, this.disk);
    }
    this.applied = next;
  }

  private inTurn(work: () => Promise<void>): Promise<void> {
    if (this.isClosed) return Promise.reject(new Error('the journal is closed'));
    this.turn = this.turn.then(work);
    return this.turn;
  }
}
