import path from 'node:path';
import type { Command } from 'commander';
import type { Moment } from '../admin/backup/moment.ts';
import { copyDirectory } from '../admin/backup/write-files.ts';
import type { ShardMap } from '../cluster/shards/shard-map.ts';
import type { Disk } from '../host/disk.ts';
import { assertUnused, hasShards, inspectSystemDisk, openUnusedDisk } from '../host/system-disk.ts';
import { listJournal } from '../storage/journal-reader.ts';
import { checkDirectory, checkShards, type Findings } from './check-directory.ts';
import { exitOnSignals } from './exit-on-signals.ts';
import { urlOption } from './remote.ts';
import { type ShardLinks, withShards } from './shard-links.ts';
import {
  createShardDirectory,
  markUnfinished,
  newShardMap,
  readWholeMap,
  shardPath,
} from './shards/shard-directory.ts';
import { assertAllReach, commonTimeOf, parseJointMoment } from './shards/shard-events.ts';

async function verify(disk: Disk): Promise<void> {
  report(disk.pathOf(''), await checkDirectory(disk));
}

function report(directory: string, { damage, keyCount, segmentCount, tornBytes }: Findings): void {
  for (const finding of damage) console.log(finding);
  if (damage.length > 0) throw new Error(`${directory} is damaged`);
  if (tornBytes > 0)
    console.log(`the journal ends in ${tornBytes} bytes of an unfinished write, which a start cuts off`);
  console.log(`${directory} is whole: keys=${keyCount} segments=${segmentCount}`);
}

/** Fills a new or empty directory, and verifies it. `fill` opens the directory only when it has something to write. */
async function create(
  directory: string,
  what: string,
  fill: (open: () => Promise<Disk>) => Promise<void>,
): Promise<void> {
  await assertUnused(directory);
  let disk: Disk | undefined;
  try {
    await fill(async () => (disk = await openUnusedDisk(directory))).catch((cause: Error) => {
      throw disk === undefined ? cause : unfinished(directory, what, cause);
    });
    await verify(disk as Disk);
  } finally {
    await disk?.close();
  }
}

const unfinished = (directory: string, what: string, cause: Error): Error =>
  new Error(`the ${what} in ${path.resolve(directory)} is unfinished: ${cause.message}`, { cause });

/** As `create`, for a folder for each shard. No server starts on the directory until all folders are filled and verified. */
async function createWithShards(
  directory: string,
  what: string,
  map: ShardMap,
  fill: (open: (index: number) => Promise<Disk>) => Promise<unknown>,
): Promise<void> {
  await assertUnused(directory);
  let root: Disk | undefined;
  const disks: Disk[] = [];
  const open = async (index: number): Promise<Disk> => {
    if (root === undefined) {
      root = await openUnusedDisk(directory);
      await markUnfinished(directory);
    }
    disks[index] = await openUnusedDisk(shardPath(directory, index));
    return disks[index];
  };
  try {
    await fill(open).catch((cause: Error) => {
      throw root === undefined ? cause : unfinished(directory, what, cause);
    });
    const findings = await checkShards(disks, map.ranges);
    if (findings.damage.length === 0) await createShardDirectory(directory, map);
    report(path.resolve(directory), findings);
  } finally {
    for (const disk of [...disks, root]) await disk?.close();
  }
}

/** Opens the folder of each shard read-only. No server can start on them meanwhile. */
async function withShardDisks(directory: string, use: (disks: Disk[], map: ShardMap) => Promise<void>): Promise<void> {
  const map = await readWholeMap(directory);
  const disks: Disk[] = [];
  try {
    for (const index of map.ranges.keys()) disks.push(await inspectSystemDisk(shardPath(directory, index)));
    await use(disks, map);
  } finally {
    for (const disk of disks) await disk.close();
  }
}

async function backup(directory: string, { at, url }: { at?: string; url: string }): Promise<void> {
  const moment = at === undefined ? undefined : parseJointMoment(at);
  await assertUnused(directory);
  if (moment !== undefined) exitOnSignals();
  await withShards(url, (shards) =>
    moment === undefined ? backUpPresent(directory, shards) : backUpAt(directory, shards, moment),
  );
}

/** A backup gets an id of its own, since a server that starts on the backup is another server to clients. */
const mapOf = (ranges: ShardMap['ranges']): ShardMap => ({ id: newShardMap(ranges.length).id, ranges });

async function backUpPresent(directory: string, shards: ShardLinks): Promise<void> {
  const { copyBackup, startBackups } = await import('./copy-backup.ts');
  const listings = await startBackups(shards);
  if (shards.ranges === undefined)
    return create(directory, 'backup', async (open) => copyBackup(shards.first, listings[0], await open()));
  await createWithShards(directory, 'backup', mapOf(shards.ranges), (open) =>
    shards.inTurn(async (server, index) => copyBackup(server, listings[index], await open(index))),
  );
}

/**
 * Shards are all cut at one time. They share a clock, and a message is sent, applied and confirmed in that order, so the cut
 * neither loses nor repeats a message. If the clock was set back, the check of the finished folders decides.
 */
async function backUpAt(directory: string, shards: ShardLinks, moment: Moment): Promise<void> {
  const { backUpPast } = await import('./undo/backup-at.ts');
  if (shards.ranges === undefined) return create(directory, 'backup', (open) => backUpPast(shards.first, moment, open));
  const timeMs = await commonTimeOf(moment, shards);
  await assertAllReach(timeMs, shards);
  await createWithShards(directory, 'backup', mapOf(shards.ranges), (open) =>
    shards.inTurn((server, index) => backUpPast(server, timeMs, () => open(index))),
  );
}

async function assertRestorable(source: Disk): Promise<void> {
  if ((await listJournal(source)).length === 0)
    throw new Error(`${source.pathOf('')} is no backup, or an unfinished one: it has no journal`);
}

async function restore(backupDirectory: string, directory: string): Promise<void> {
  if (path.join(path.resolve(directory), path.sep).startsWith(path.join(path.resolve(backupDirectory), path.sep)))
    throw new Error('the new directory must be outside the backup');
  if (hasShards(backupDirectory))
    return withShardDisks(backupDirectory, async (sources, map) => {
      for (const source of sources) await assertRestorable(source);
      await createWithShards(directory, 'copy', map, async (open) => {
        for (const [index, source] of sources.entries()) await copyDirectory(source, await open(index));
      });
    });
  const source = await inspectSystemDisk(backupDirectory);
  try {
    await assertRestorable(source);
    await create(directory, 'copy', async (open) => copyDirectory(source, await open()));
  } finally {
    await source.close();
  }
}

async function check(directory: string, { find }: { find?: string }): Promise<void> {
  if (find !== undefined) return (await import('./find-text.ts')).findText(directory, find);
  if (hasShards(directory))
    return withShardDisks(directory, async (disks, { ranges }) =>
      report(path.resolve(directory), await checkShards(disks, ranges)),
    );
  const disk = await inspectSystemDisk(directory);
  await verify(disk).finally(() => disk.close());
}

/** Adds `ebbdb backup`, `ebbdb restore` and `ebbdb check`. */
export function addBackupCommands(program: Command): void {
  program
    .command('backup')
    .description('copy a running server into a directory, as it is or as it was')
    .argument('<dir>', 'a new or empty directory')
    .option('--at <moment>', 'an id from `ebbdb history`, an ISO time with its zone, or Unix milliseconds')
    .addOption(urlOption())
    .action(backup);
  program
    .command('restore')
    .description('make a directory for `serve --dir` from a backup, and leave the backup as it is')
    .argument('<backup>')
    .argument('<dir>', 'a new or empty directory')
    .action(restore);
  program
    .command('check')
    .description('verify every checksum of a stopped data directory, and change nothing')
    .argument('<dir>')
    .option(
      '--find <text>',
      'search every file for this text instead, even while the server runs. Exits with 2 if found',
    )
    .action(check);
}
