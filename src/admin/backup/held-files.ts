import type { Engine } from '../../engine/engine.ts';
import type { PastReader } from '../../engine/past/past.ts';
import type { Checkpointer } from '../../engine/upkeep/checkpointer.ts';
import type { Disk, DiskFile } from '../../host/disk.ts';
import { fileSize } from '../../host/disk.ts';
import { MemoryDisk } from '../../host/memory-disk.ts';
import { CHECKPOINT_NAME } from '../../storage/checkpoint.ts';
import { journalName, listJournal } from '../../storage/journal-reader.ts';
import type { LiveMap, LiveSegment } from '../../storage/live-map.ts';
import { pastCheckpointName } from '../../storage/past-files.ts';
import type { Segment } from '../../storage/segment.ts';
import { segmentName } from '../../storage/segment.ts';
import { PieceCursor, piecesOfFile, piecesOfJournal, piecesOfSegment } from './file-pieces.ts';
import { writeMemoryImage } from './memory-image.ts';
import type { PastSpan } from './past-span.ts';

export interface ListedFile {
  readonly name: string;
  /** For a journal, an estimate. A segment may come out a little longer. */
  readonly sizeBytes: number;
}

interface HeldFile extends ListedFile {
  readonly pieces: () => AsyncGenerator<Buffer>;
}

/** `readRaw` keeps this many segments open, since spilled values are read in no order. */
const MAX_OPEN_SEGMENTS = 64;

const endedError = (reason: string): Error => new Error(`the backup has ended: ${reason}`);

/**
 * The files of one backup: a checkpoint, the segments that it names, and for the past the journal since. They stay
 * readable until `release`, unless an erasure removes them, or the disk runs short and takes the past.
 */
export class HeldFiles implements PastReader {
  /** The last batch of the checkpoint. */
  sequence = 0;
  isOfPast = false;
  /** The checkpoint comes first, then the segments, and last any journal. The past before the first checkpoint has only a journal. */
  files: readonly HeldFile[] = [];
  /** The checkpoint file is opened at once and kept open, because the next checkpoint takes over its name. */
  private checkpoint: Promise<DiskFile> | undefined = undefined;
  private cursor: { readonly index: number; readonly pieces: PieceCursor } | undefined = undefined;
  private readonly openSegments = new Map<string, DiskFile>();
  private reading: Promise<unknown> = Promise.resolve();
  private lease: Promise<void> | undefined = undefined;
  private endLease: () => void = () => {};
  private endReason: string | undefined = undefined;

  constructor(
    private readonly engine: Engine,
    /** Hears that the backup has been ended by someone other than its reader, as by an erasure. */
    private readonly onEnded: (error: Error) => void = () => {},
  ) {}

  /**
   * Writes a checkpoint and holds its files, without anything that has ended. The caller must call `release`, even if
   * this fails. Without a checkpointer, the checkpoint is written to memory. `captured` runs at the
   * backup's moment.
   */
  async take(checkpointer: Checkpointer | undefined, captured?: () => void): Promise<void> {
    if (checkpointer !== undefined) {
      await checkpointer.run({
        mapsLiveBytes: true,
        captured,
        visit: (liveMap) => this.takeLast(checkpointer, liveMap),
      });
    } else {
      const disk = new MemoryDisk();
      await writeMemoryImage(this.engine, disk, (sizeBytes, liveMap) => this.hold(disk, sizeBytes, liveMap), captured);
    }
    await this.checkpoint;
  }

  /**
   * Holds the files of the checkpoint that has just been published. Call this before another checkpoint can begin. It
   * never rejects. Without the checkpoint's map, the segments are given as they are, dead bytes included.
   */
  async takeLast({ last }: Checkpointer, liveMap?: LiveMap): Promise<void> {
    this.sequence = last.sequence;
    this.hold(this.engine.disk, last.sizeBytes, liveMap);
    await Promise.allSettled([this.checkpoint]);
  }

  /**
   * Holds the generation at which the span begins, with the span's journal. The caller must call `release`, even if this
   * fails.
   */
  async takePast({ isEarlyEnough, reachesNow }: PastSpan): Promise<void> {
    const { checkpointer, disk, gate, host, past } = this.engine;
    this.isOfPast = true;
    if (checkpointer === undefined || past === undefined)
      throw new Error('this database is in memory only, and keeps no past');
    const nowSequence = gate.sequence + Math.sign(gate.pendingBytes);
    await gate.synced();
    // While a checkpoint is being published, the present's checkpoint has neither of its names for sure.
    while (checkpointer.isReplacing) await checkpointer.finished();
    const generation = past.generations.findLast(isEarlyEnough);
    if (generation === undefined) throw new Error('the past does not reach back that far');
    if (this.endReason !== undefined) throw endedError(this.endReason);
    const { sequence } = generation;
    this.sequence = sequence;
    past.readers.add(this);
    const next = past.generations.at(past.generations.indexOf(generation) + 1);
    const isPresent = next === undefined;
    const lastSequence = reachesNow || isPresent ? nowSequence : next.sequence;
    const names = isPresent ? this.leaseNamed().map(({ name }) => name) : generation.segments.map(segmentName);
    const files: HeldFile[] = [];
    this.checkpoint = disk.open(isPresent ? CHECKPOINT_NAME : pastCheckpointName(sequence));
    const file = await this.checkpoint.catch((error: NodeJS.ErrnoException) => {
      // A directory that began empty has no checkpoint for batch 0, but one that began as a backup may.
      if (sequence > 0 || error.code !== 'ENOENT') throw error;
    });
    if (file !== undefined)
      files.push({ name: CHECKPOINT_NAME, sizeBytes: await file.size(), pieces: () => piecesOfFile(file) });
    for (const name of names) files.push(this.segmentFile(name, await fileSize(disk, name), undefined));
    let sizeBytes = 0;
    for (const first of await listJournal(disk))
      if (first > sequence && first <= lastSequence) sizeBytes += await fileSize(disk, journalName(first));
    const salt = 1 + host.random.below(2 ** 32 - 1);
    const pieces = () => piecesOfJournal(disk, salt, sequence, Math.max(lastSequence, sequence));
    this.files = [...files, { name: journalName(sequence + 1), sizeBytes, pieces }];
  }

  /** Reads a piece of a file. Only one read may be under way at a time, since `release` waits only for the last. */
  read(index: number, offset: number): Promise<Buffer> {
    const piece = this.readPiece(index, offset);
    this.reading = piece;
    return piece;
  }

  /** Reads a whole file. */
  async *piecesOf(index: number): AsyncGenerator<Buffer> {
    for (let offset = 0; ; ) {
      const piece = await this.read(index, offset);
      if (piece.length === 0) return;
      offset += piece.length;
      yield piece;
    }
  }

  /** Like `read`, for any part of the checkpoint or of a segment as it is on disk, dead bytes included. */
  readRaw(name: string, position: number, length: number): Promise<Buffer> {
    const bytes = this.openRaw(name).then((file) => file.read(position, length));
    this.reading = bytes;
    return bytes;
  }

  end(reason: string): Promise<void> {
    this.endReason ??= reason;
    this.onEnded(endedError(reason));
    return this.release();
  }

  /** Closes the files and ends the lease on the segments. It never rejects. */
  async release(): Promise<void> {
    this.endReason ??= 'it was released';
    await Promise.allSettled([this.reading]);
    await Promise.allSettled([this.cursor?.pieces.close(), this.checkpoint?.then((file) => file.close())]);
    await this.closeSegments();
    this.checkpoint = undefined;
    this.endLease();
    await this.lease;
    if (this.engine.past?.readers.delete(this)) this.engine.startUpkeep();
  }

  private hold(checkpointDisk: Disk, sizeBytes: number, liveMap: LiveMap | undefined): void {
    if (this.endReason !== undefined) return;
    const checkpoint = checkpointDisk.open(CHECKPOINT_NAME);
    async function* pieces(): AsyncGenerator<Buffer> {
      yield* piecesOfFile(await checkpoint);
    }
    this.checkpoint = checkpoint;
    this.files = [
      { name: CHECKPOINT_NAME, sizeBytes, pieces },
      ...this.leaseNamed().map((each) => this.segmentFile(each.name, each.sizeBytes, liveMap?.include(each))),
    ];
    this.engine.past?.readers.add(this);
  }

  private leaseNamed(): Segment[] {
    const { segments } = this.engine;
    const named = [...segments.all.values()].filter(({ isNamed }) => isNamed);
    this.lease = segments.withLease(named, () => new Promise((resolve) => (this.endLease = resolve)));
    return named;
  }

  private segmentFile(name: string, sizeBytes: number, live: LiveSegment | undefined): HeldFile {
    return { name, sizeBytes, pieces: () => piecesOfSegment(this.engine.disk, name, sizeBytes, live) };
  }

  private async openRaw(name: string): Promise<DiskFile> {
    if (this.endReason !== undefined) throw endedError(this.endReason);
    if (name === CHECKPOINT_NAME) return this.checkpoint as Promise<DiskFile>;
    if (!this.openSegments.has(name)) {
      if (this.openSegments.size === MAX_OPEN_SEGMENTS) await this.closeSegments();
      this.openSegments.set(name, await this.engine.disk.open(name));
    }
    return this.openSegments.get(name) as DiskFile;
  }

  private async closeSegments(): Promise<void> {
    const files = [...this.openSegments.values()];
    this.openSegments.clear();
    await Promise.allSettled(files.map((file) => file.close()));
  }

  private async readPiece(index: number, offset: number): Promise<Buffer> {
    if (this.endReason !== undefined) throw endedError(this.endReason);
    const { name, pieces } = this.files[index];
    try {
      if (this.cursor?.index !== index) {
        await this.cursor?.pieces.close();
        this.cursor = { index, pieces: new PieceCursor(pieces) };
      }
      return await this.cursor.pieces.read(offset);
    } catch (cause) {
      const { message } = cause as Error;
      throw new Error(
        message.startsWith('cannot read') ? message : `cannot read ${this.engine.disk.pathOf(name)}: ${message}`,
        { cause },
      );
    }
  }
}
