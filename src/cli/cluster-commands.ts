import path from 'node:path';
import type { Command } from 'commander';
import { shardsToRestore } from '../cluster/shards/shard-map.ts';
import { systemClock } from '../host/clock.ts';
import { systemLoop } from '../host/loop.ts';
import { systemRandom } from '../host/random.ts';
import { hasShards, inspectSystemDisk } from '../host/system-disk.ts';
import type { Seeded } from '../server/cluster-seed.ts';
import { importMachines } from './machines-module.ts';
import { readSettings } from './read-settings.ts';
import { openFleet } from './shards/serve-shards.ts';
import { readShardMap, readWholeMap } from './shards/shard-directory.ts';
import { ShardFolders } from './shards/shard-folders.ts';
import type { ThreadParts } from './shards/thread-copy.ts';

type RestoreParts = Pick<ThreadParts, 'log' | 'machines' | 'settings'>;

async function restore(words: readonly string[]): Promise<void> {
  const { settings } = await readSettings(words, process.env);
  const { dir, journal } = settings.values;
  if (journal === undefined) throw new Error("give this command the node's settings: journal is not set");
  const isSharded = hasShards(dir);
  if (!isSharded) await refuseEmpty(dir);
  const parts = {
    settings,
    log: { info() {}, warn: console.error },
    machines: await importMachines(settings.values.machines),
  };
  const cancelHold = systemLoop.hold();
  try {
    if (isSharded) return await restoreShards(parts);
    const node = (await import('./serve-node.ts')).systemNode(settings, journal, parts);
    const seeded = await node.restore().finally(() => node.close());
    if (seeded.sequence === 0) throw new Error(`${path.resolve(dir)} holds no data to restore`);
    report(`the cluster ${journal.name}`, dir, seeded);
  } finally {
    cancelHold();
  }
}

/** Restores each shard that has a folder here, and then the map. The other nodes' directories have the other shards. */
async function restoreShards(parts: RestoreParts): Promise<void> {
  const { values } = parts.settings;
  const { seedShard } = await import('./shards/seed-shards.ts');
  const folders = new ShardFolders(values.dir, true);
  const host = { clock: systemClock, log: parts.log, loop: systemLoop, random: systemRandom };
  const fleet = await openFleet(host, values, {
    anchor: undefined,
    folders: new Set(),
    roomBytes: 0,
    saveMap: async () => {},
  });
  try {
    await folders.open();
    const stored = await readShardMap(values.dir);
    await (stored.ranges.length > 1 ? folders.tidy() : folders.keepFirstInRoot());
    const map = stored.journals === undefined ? await readWholeMap(values.dir) : stored;
    await fleet?.find(
      async () => undefined,
      async ({ id }) => {
        if (id !== map.id)
          throw new Error(`the cluster ${values.journal?.name} has other data: give journal a name that is not in use`);
      },
    );
    for (const index of shardsToRestore(map, folders.indexes, (each) => folders.isOfNode(each))) {
      const folder = folders.use(index);
      report(`shard ${index}`, folder, await seedShard(parts, map, index, folder));
    }
    await fleet?.restore(map);
  } finally {
    await fleet?.close();
    await folders.close(false);
  }
}

function report(what: string, directory: string, { isUploaded, journalSequence, sequence }: Seeded): void {
  const source = path.resolve(directory);
  console.log(
    isUploaded
      ? `restored ${what} from ${source}, up to batch ${sequence}`
      : `${what} is already restored up to batch ${journalSequence}, and ${source} ends at ${sequence}`,
  );
}

/** Runs before the node opens the directory, so that a mistyped path is neither created nor marked as a node's. */
async function refuseEmpty(directory: string): Promise<void> {
  const disk = await inspectSystemDisk(directory);
  const names = await disk.list().finally(() => disk.close());
  if (!names.some((name) => name.endsWith('.ebb'))) throw new Error(`${disk.pathOf('')} holds no data to restore`);
}

/** Adds `ebbdb cluster restore`. */
export function addClusterCommands(program: Command): void {
  program
    .command('cluster')
    .description('look after a cluster')
    .command('restore')
    .description("give NATS a stopped node's data, or a backup, after NATS has lost the journal")
    .usage('[FILE.conf] [--SETTING VALUE]...')
    .argument('[settings...]', 'as for `serve`')
    .allowUnknownOption()
    .action((words: string[]) => restore(words));
}
