import { type Belonging, belongingOf, findStrangers } from '../cluster/shards/belonging.ts';
import type { Engine } from '../engine/engine.ts';
import type { Disk } from '../host/disk.ts';
import type { SlotRange } from '../requests/slots.ts';
import { offlineEngine } from '../server/modules.ts';
import { CHECKPOINT_NAME, readCheckpoint } from '../storage/checkpoint.ts';
import { DamageError } from '../storage/damage.ts';
import { listJournal, readJournal } from '../storage/journal-reader.ts';
import { listSegments, segmentName } from '../storage/segment.ts';
import { checkSegment } from '../storage/segment-check.ts';

export interface Findings {
  /** The first damage in each file that has any. */
  readonly damage: readonly string[];
  readonly keyCount: number;
  readonly segmentCount: number;
  /**
   * The size of an unfinished write at the journal's end. A crash leaves such a write, so it does not count as damage.
   */
  readonly tornBytes: number;
}

/**
 * Looks for damage, and changes nothing: loads what a start would, and reads every segment that the checkpoint names.
 * `inspect` sees the loaded data, unless there is damage.
 */
export async function checkDirectory(disk: Disk, inspect?: (engine: Engine) => void): Promise<Findings> {
  const names = await disk.list();
  const journal = await listJournal(disk);
  const present = await listSegments(disk);
  if (journal.length + present.length === 0 && !names.includes(CHECKPOINT_NAME))
    throw new Error(`${disk.pathOf('')} is not a data directory: it has no journal and no checkpoint`);
  const engine = offlineEngine(disk);
  const damage = new Set<string>();
  const attempt = <Result>(work: Promise<Result>): Promise<Result | undefined> =>
    work.catch((error: Error) => void damage.add(error.message));

  const checkpoint = await attempt(readCheckpoint(disk, engine.replay));
  // Check the segments before replaying the journal, because the replay may drop blocks that the checkpoint names.
  const numbers = new Set([...engine.segments.all.keys(), ...(checkpoint === undefined ? present : [])]);
  for (const number of numbers) {
    if (present.includes(number)) await attempt(checkSegment(disk, number, engine.segments.all.get(number)));
    else damage.add(new DamageError(disk.pathOf(segmentName(number)), 0, 'the file is missing').message);
  }
  let end = checkpoint && (await attempt(readJournal(disk, checkpoint.sequence, engine.replay)));
  // No effect can be applied after a damaged file, but the checksums of the other journal files can still be verified.
  for (const first of journal) {
    if (end === undefined && first > (checkpoint?.sequence ?? 0))
      end = await attempt(readJournal(disk, first - 1, () => {}));
  }
  if (damage.size === 0) inspect?.(engine);
  engine.halt();
  const keyCount = engine.databases.reduce((sum, { contents }) => sum + contents.keys.count, 0);
  return { damage: [...damage], keyCount, segmentCount: numbers.size, tornBytes: end?.tornBytes ?? 0 };
}

/** Checks the directory of each shard, and that together they are one server's data at one moment. */
export async function checkShards(disks: readonly Disk[], ranges: readonly SlotRange[]): Promise<Findings> {
  const shards: Belonging[] = [];
  const all: Findings[] = [];
  for (const disk of disks) all.push(await checkDirectory(disk, (engine) => shards.push(belongingOf(engine, ranges))));
  const damage = all.flatMap((each) => each.damage);
  if (damage.length === 0) damage.push(...findStrangers(shards, ranges));
  const total = (name: Exclude<keyof Findings, 'damage'>): number => all.reduce((sum, each) => sum + each[name], 0);
  return { damage, keyCount: total('keyCount'), segmentCount: total('segmentCount'), tornBytes: total('tornBytes') };
}
