import type { Disk } from '../host/disk.ts';
import type { Random } from '../host/random.ts';
import { CHECKPOINT_NAME } from '../storage/checkpoint.ts';
import { FrameType } from '../storage/frame.ts';
import { FrameReader } from '../storage/frame-reader.ts';
import { FrameWriter } from '../storage/frame-writer.ts';
import { JOURNAL_MAGIC, journalName, listJournal } from '../storage/journal-reader.ts';
import { listSegments, segmentName } from '../storage/segment.ts';
import type { Mark } from './entry.ts';

const MARK_NAME = 'cluster.ebb';
const MARK_MAGIC = 'EBBPLACE';

export interface StoredMark extends Mark {
  /** Whether the node has found that the journal lacks what it had applied. */
  readonly hasDiverged?: true;
}

/** A node's directory lacks what came after its checkpoint, so alone it would silently go back in time. It closes the disk. */
export async function refuseNodeDirectory(disk: Disk): Promise<void> {
  if (!(await disk.list()).includes(MARK_NAME)) return;
  await disk.close();
  throw new Error(
    `${disk.pathOf('')} belongs to a node of a cluster: start it with the setting journal, or start from a backup`,
  );
}

/** The data directory of a cluster's node: a checkpoint, its segments, and a mark of how far the node had come. */
export class NodeDirectory {
  private saving: Promise<unknown> = Promise.resolve();

  constructor(
    readonly disk: Disk,
    private readonly random: Random,
  ) {}

  /** `undefined` if the directory has never been a node's. */
  async readMark(): Promise<StoredMark | undefined> {
    if (!(await this.disk.list()).includes(MARK_NAME)) return undefined;
    return FrameReader.read(this.disk, MARK_NAME, MARK_MAGIC, async (reader) => {
      const frame = await reader.next();
      if (frame === undefined) throw reader.damage('its frame is wrong or missing');
      return JSON.parse(frame.payload.toString());
    });
  }

  saveMark(mark: StoredMark): Promise<void> {
    const saved = this.saving.then(async () => {
      const writer = await FrameWriter.create(this.disk, this.random, MARK_NAME, MARK_MAGIC, mark.sequence);
      try {
        await writer.append(FrameType.data, 1, 0, Buffer.from(JSON.stringify(mark)));
        await writer.publish();
      } finally {
        await writer.file.close();
      }
    });
    this.saving = saved.catch(() => {});
    return saved;
  }

  /** Leaves an empty journal after the checkpoint, so that without its mark this is a single node's directory. */
  async noteCheckpoint(sequence: number): Promise<void> {
    const first = sequence + 1;
    await (await FrameWriter.start(this.disk, this.random, journalName(first), JOURNAL_MAGIC, first)).file.close();
    for (const other of await listJournal(this.disk)) if (other !== first) await this.disk.remove(journalName(other));
  }

  /** Removes all but the mark, the checkpoint first, so that none is ever left without its segments. */
  async clear(): Promise<void> {
    const { disk } = this;
    await disk.remove(CHECKPOINT_NAME);
    await disk.syncNames();
    for (const number of await listSegments(disk)) await disk.remove(segmentName(number));
    for (const first of await listJournal(disk)) await disk.remove(journalName(first));
  }
}
