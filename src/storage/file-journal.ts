import type { Disk } from '../host/disk.ts';
import type { Host } from '../host/host.ts';
import { invariant } from '../memory/invariant.ts';
import { FORMAT_VERSION, FrameType } from './frame.ts';
import type { Apply } from './frame-reader.ts';
import { FrameWriter } from './frame-writer.ts';
import type { Journal } from './journal.ts';
import { JOURNAL_MAGIC, journalName, listJournal, readJournal } from './journal-reader.ts';
import { isOutOfRoom } from './patient-disk.ts';

/**
 * The size at which a new file is started. Space is reclaimed a file at a time, and removing a much larger file would
 * delay the journal's syncs.
 */
const FILE_BYTES = 32 * 1024 * 1024;

/**
 * A sync after an overwrite takes about half as long as a sync after an append, because the file system has no new
 * length to record. So small batches are written over zeros, which are added for many batches at a time. The padding is
 * the smaller share of a file if `BATCHES_PER_PADDING` batches fit in that, and otherwise the larger share.
 */
const MIN_PADDING_SHARE = 1 / 128;
const MAX_PADDING_SHARE = 1 / 32;
const BATCHES_PER_PADDING = 16;

/** The journal as a sequence of files in the data directory. */
export class FileJournal implements Journal {
  private writer: FrameWriter | undefined = undefined;
  private firstSequence = 1;
  private lastSequence = 0;
  private syncedSequence = 0;
  /** A file is removed once neither recovery nor undo needs any of its batches. */
  private trimmedSequence = 0;
  private keptAfterSequence = Infinity;
  /** The batch that begins a new file however small the current one is, or 0. */
  private newFileAt = 0;
  /** Where the current file's zeros end. */
  private paddedBytes = 0;
  /** One buffer serves every padding, because V8 collects its whole heap after every few dozen megabytes of new buffers. */
  private zeros: Buffer | undefined = undefined;
  /** Appends and switches to a new file run one at a time. Once one has failed, all later ones fail too. */
  private turn: Promise<void> = Promise.resolve();
  /** The same holds for syncs: the kernel reports a lost write once, and another sync that succeeds proves nothing. */
  private syncing: Promise<void> = Promise.resolve();

  constructor(
    private readonly disk: Disk,
    private readonly host: Pick<Host, 'random' | 'log'>,
    private readonly fileBytes: number = FILE_BYTES,
  ) {}

  async recover(afterSequence: number, apply: Apply): Promise<number> {
    this.trimmedSequence = afterSequence;
    const end = await readJournal(this.disk, afterSequence, apply);
    if (end === undefined) {
      await this.inTurn(() => this.startFile());
      return 0;
    }
    this.firstSequence = (await listJournal(this.disk)).at(-1) as number;
    this.lastSequence = end.lastSequence;
    // The new file's header makes an older ebbdb refuse the directory.
    if (end.version < FORMAT_VERSION) this.newFileAt = end.lastSequence + 1;
    const name = journalName(this.firstSequence);
    const writer = new FrameWriter(this.disk, name, await this.disk.open(name), end.salt, end.offset);
    this.writer = writer;
    await this.inTurn(async () => {
      await writer.file.truncate(end.offset);
      if (end.tornBytes > 0) {
        this.host.log.warn(
          `cut ${end.tornBytes} bytes of an unfinished write off the end of ${this.disk.pathOf(name)}`,
        );
      }
      // A killed process leaves writes that can be read but are not on disk, and clients are about to see them.
      await writer.file.sync();
      await this.disk.syncNames();
      this.syncedSequence = end.lastSequence;
    });
    return end.lastSequence;
  }

  append(sequence: number, payload: Buffer): Promise<void> {
    return this.inTurn(async () => {
      invariant(sequence === this.lastSequence + 1, `batch ${sequence} follows batch ${this.lastSequence}`);
      if (this.current.sizeBytes >= this.fileBytes || sequence === this.newFileAt) await this.continueInNewFile();
      await this.current.append(FrameType.data, sequence, this.syncedSequence, payload);
      await this.pad(payload.length);
      this.lastSequence = sequence;
    });
  }

  sync(throughSequence: number, isAwaited = false): Promise<void> {
    this.syncing = this.syncing.then(async () => {
      if (throughSequence <= this.syncedSequence) return;
      const sequence = this.lastSequence;
      await this.current.file.sync(isAwaited);
      this.syncedSequence = sequence;
    });
    return this.syncing;
  }

  holdUntil(released: Promise<void>): void {
    this.inTurn(() => released).catch(() => {});
  }

  expectTrim(throughSequence: number): void {
    if (this.firstSequence <= throughSequence) this.newFileAt = throughSequence + 1;
  }

  async trim(throughSequence: number): Promise<void> {
    await this.inTurn(async () => {
      if (this.firstSequence <= throughSequence && throughSequence === this.lastSequence)
        await this.continueInNewFile();
    });
    this.trimmedSequence = throughSequence;
    await this.removeUnneeded();
  }

  keepAfter(sequence: number): Promise<void> {
    this.keptAfterSequence = sequence;
    return this.removeUnneeded();
  }

  async close(): Promise<void> {
    const outcomes = await Promise.allSettled([this.turn, this.syncing]);
    if (this.writer === undefined) return;
    try {
      if (outcomes.some(({ status }) => status === 'rejected')) return;
      await this.sync(this.lastSequence);
      await this.writer.file.truncate(await this.markEnd());
      await this.writer.file.sync();
    } finally {
      await this.writer.file.close();
    }
  }

  private async removeUnneeded(): Promise<void> {
    const files = await listJournal(this.disk);
    const firstNeeded = Math.min(this.trimmedSequence, this.keptAfterSequence) + 1;
    for (let index = 0; files[index + 1] <= firstNeeded; index++) await this.disk.remove(journalName(files[index]));
  }

  private get current(): FrameWriter {
    invariant(this.writer !== undefined, 'the journal has been recovered');
    return this.writer;
  }

  /**
   * Appends the end frame, and returns the file's final size. That frame holds no data, so it is skipped on a full
   * disk.
   */
  private async markEnd(): Promise<number> {
    const { sizeBytes } = this.current;
    try {
      await this.current.append(FrameType.end, this.lastSequence, this.lastSequence);
      return this.current.sizeBytes;
    } catch (error) {
      if (isOutOfRoom(error)) return sizeBytes;
      throw error;
    }
  }

  private pad(batchBytes: number): Promise<void> | undefined {
    const { file, sizeBytes } = this.current;
    const neededBytes = batchBytes * BATCHES_PER_PADDING;
    if (sizeBytes < this.paddedBytes || neededBytes > this.fileBytes * MAX_PADDING_SHARE) return undefined;
    const share = neededBytes > this.fileBytes * MIN_PADDING_SHARE ? MAX_PADDING_SHARE : MIN_PADDING_SHARE;
    const paddingBytes = Math.floor(this.fileBytes * share);
    this.paddedBytes = sizeBytes + paddingBytes;
    if (this.disk.freeBytes() <= this.fileBytes) return undefined;
    this.zeros ??= Buffer.alloc(Math.floor(this.fileBytes * MAX_PADDING_SHARE));
    return file.write(sizeBytes, [this.zeros.subarray(0, paddingBytes)]);
  }

  private inTurn(work: () => Promise<void>): Promise<void> {
    this.turn = this.turn.then(work);
    return this.turn;
  }

  private async continueInNewFile(): Promise<void> {
    const old = this.current;
    await this.sync(this.lastSequence);
    await this.startFile();
    try {
      // Lets recovery notice if the newest file is lost.
      await old.append(FrameType.continued, this.lastSequence, this.lastSequence);
      await old.file.sync();
    } finally {
      await old.file.close();
    }
  }

  private async startFile(): Promise<void> {
    const sequence = this.lastSequence + 1;
    this.writer = await FrameWriter.start(this.disk, this.host.random, journalName(sequence), JOURNAL_MAGIC, sequence);
    this.firstSequence = sequence;
    this.paddedBytes = 0;
    if (this.newFileAt === sequence) this.newFileAt = 0;
  }
}
