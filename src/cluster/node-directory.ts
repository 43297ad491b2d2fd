import type { Disk } from '../host/disk.ts';
import type { Random } from '../host/random.ts';
import { CHECKPOINT_NAME, checkpointSequence } from '../storage/checkpoint.ts';
import { FrameType } from '../storage/frame.ts';
import { FrameReader } from '../storage/frame-reader.ts';
import { FrameWriter } from '../storage/frame-writer.ts';
import { JOURNAL_MAGIC, journalName, listJournal, readJournal } from '../storage/journal-reader.ts';
import { removePastFiles, writePastIndex } from '../storage/past-files.ts';
import { listSegments, segmentName } from '../storage/segment.ts';
import type { Mark } from './entry.ts';
import type { Lineage } from './lineage.ts';

export const MARK_NAME = 'cluster.ebb';
const MARK_MAGIC = 'EBBPLACE';
const SET_ASIDE_PREFIX = 'set-aside-';

/** The content of `cluster.ebb`: a batch that the node has applied. All later batches on disk have the same term. */
export interface StoredMark extends Mark {
  /** The terms that ended before this mark's term. */
  readonly lineage?: Lineage;
  /** Whether the node has found that the journal lacks what it had applied. */
  readonly hasDiverged?: true;
  /** The id of the last ERASE that the node has carried out. */
  readonly eraseId?: number;
  /** Set while `setAside` moves the files into this folder, so that a start after a crash can finish the move. */
  readonly settingAside?: string;
}

/** What a node's directory holds. */
export interface Holdings {
  /** The last batch in the files. */
  readonly sequence: number;
  /** The last batch that the node is known to have applied. After a crash the files may end before it. */
  readonly applied: StoredMark;
}

/** Opens the data directory, or a folder in it. Either is created if need be. */
export type OpenDisk = (folder?: string) => Promise<Disk>;

/**
 * Closes the disk and throws if the directory belongs to a cluster's node. The cluster may have gone on without that
 * node, so a single server on its files would silently serve old data.
 */
export async function refuseNodeDirectory(disk: Disk): Promise<void> {
  if (!(await disk.list()).includes(MARK_NAME)) return;
  await disk.close();
  throw new Error(
    `${disk.pathOf('')} belongs to a node of a cluster: start it with the setting journal, or start from a backup`,
  );
}

/**
 * The data directory of a cluster's node. It has the same files as a single server's directory, and also a mark that
 * says where those files are in the cluster's history.
 */
export class NodeDirectory {
  constructor(
    readonly disk: Disk,
    private readonly random: Random,
    private readonly openDisk: OpenDisk,
  ) {}

  /** Whether the directory has a single server's data, and has never belonged to a cluster's node. */
  async isSingleNodes(): Promise<boolean> {
    const { disk } = this;
    const names = await disk.list();
    return !names.includes(MARK_NAME) && (names.includes(CHECKPOINT_NAME) || (await listJournal(disk)).length > 0);
  }

  /** Finishes whatever a crash interrupted, and reports what is there. `undefined` if the directory has no mark. */
  async inspect(): Promise<Holdings | undefined> {
    if (!(await this.disk.list()).includes(MARK_NAME)) return undefined;
    const { settingAside, ...mark } = await this.readMark();
    if (settingAside !== undefined) await this.moveFiles(mark, settingAside);
    const sequence = await this.lastSequence();
    return { sequence, applied: { ...mark, sequence: Math.max(mark.sequence, sequence) } };
  }

  /**
   * Calls must not overlap. `disk` may be a wrapper of the directory's disk that waits for room when the disk is full.
   */
  async saveMark(mark: StoredMark, disk = this.disk): Promise<void> {
    const writer = await FrameWriter.create(disk, this.random, MARK_NAME, MARK_MAGIC, mark.sequence);
    try {
      await writer.append(FrameType.data, 1, 0, Buffer.from(JSON.stringify(mark)));
      await writer.publish();
    } finally {
      await writer.file.close();
    }
  }

  /** Replaces all journal files by an empty file that follows the checkpoint of batch `sequence`. */
  async startJournalAfter(sequence: number): Promise<void> {
    const first = sequence + 1;
    await (await FrameWriter.start(this.disk, this.random, journalName(first), JOURNAL_MAGIC, first)).file.close();
    for (const other of await listJournal(this.disk)) if (other !== first) await this.disk.remove(journalName(other));
  }

  /**
   * For a checkpoint that is being downloaded: records that the node's past begins now, and since when the files may
   * have held something that has ended. Otherwise the node would count `erase-within` from its download.
   */
  startPastAt(sequence: number, nowMs: number, firstEndingMs: number): Promise<void> {
    return writePastIndex(this.disk, this.random, {
      generations: [{ sequence, startMs: nowMs, sinceMs: nowMs, segments: [] }],
      erasures: [],
      firstEndingMs: firstEndingMs === Infinity ? null : firstEndingMs,
    });
  }

  /** The paths of the folders that `setAside` has made, and that the operator has not removed. */
  async setAsidePaths(): Promise<string[]> {
    const names = (await this.disk.list()).filter((name) => name.startsWith(SET_ASIDE_PREFIX));
    return names.sort().map((name) => this.disk.pathOf(name));
  }

  /**
   * Removes every file but the mark. The oldest journal file goes first, so that a start after a crash can still tell
   * which batch was the last.
   */
  async clear(): Promise<void> {
    const { disk } = this;
    await removePastFiles(disk);
    for (const first of await listJournal(disk)) {
      await disk.remove(journalName(first));
      await disk.syncNames();
    }
    await disk.remove(CHECKPOINT_NAME);
    await disk.syncNames();
    for (const number of await listSegments(disk)) await disk.remove(segmentName(number));
  }

  /** Moves every file but the mark into a new folder, which a single server can open. Returns the folder's path. */
  async setAside({ sequence, applied }: Holdings): Promise<string> {
    const folder = `${SET_ASIDE_PREFIX}${sequence}-${applied.term.toString(16)}`;
    await this.saveMark({ ...applied, settingAside: folder });
    await this.moveFiles(applied, folder);
    return this.disk.pathOf(folder);
  }

  private readMark(): Promise<StoredMark> {
    return FrameReader.read(this.disk, MARK_NAME, MARK_MAGIC, async (reader) => {
      const frame = await reader.next();
      if (frame === undefined) throw reader.damage('its frame is wrong or missing');
      return JSON.parse(frame.payload.toString());
    });
  }

  private async lastSequence(): Promise<number> {
    const { disk } = this;
    const [checkpointed, files] = [await checkpointSequence(disk), await listJournal(disk)];
    const lastFirst = files.at(-1);
    // The directory is empty, or has only the remains of an interrupted download or `clear`.
    if (checkpointed === 0 && lastFirst === undefined) {
      await this.clear();
      return 0;
    }
    const end = lastFirst === undefined ? undefined : await readJournal(disk, lastFirst - 1, () => {});
    if (end !== undefined && end.lastSequence >= checkpointed) return end.lastSequence;
    await this.startJournalAfter(checkpointed);
    return checkpointed;
  }

  private async moveFiles(mark: StoredMark, folder: string): Promise<void> {
    const { disk } = this;
    const target = await this.openDisk(folder);
    try {
      const names = (await disk.list()).filter((name) => /^[\w-]+\.ebb$/.test(name) && name !== MARK_NAME);
      for (const name of names) await disk.rename(name, `${folder}/${name}`);
      await target.syncNames();
      await disk.syncNames();
    } finally {
      await target.close();
    }
    await this.saveMark(mark);
  }
}
