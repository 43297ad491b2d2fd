import { existsSync } from 'node:fs';
import { refuseRedisDirectory } from '../../admin/rdb/redis-directory.ts';
import type { Fleet } from '../../cluster/shards/nodes/fleet.ts';
import type { ShardMap } from '../../cluster/shards/shard-map.ts';
import { checkSettings } from '../../cluster/shards/shard-settings.ts';
import { hasShards, openSystemDisk, refuseFolderOfShard } from '../../host/system-disk.ts';
import { assertFolders, listRootFiles, newShardMap, readShardMap } from './shard-directory.ts';
import type { ShardFolders } from './shard-folders.ts';
import type { ThreadParts } from './thread-copy.ts';

// Finds out at a start which shards the server has, and makes the directory ready for them.

const ONLY_FOR_NEW = 'and the setting shards is only for new data. `ebbdb shards split` divides a running server';

export async function findFirstMap(
  parts: ThreadParts,
  folders: ShardFolders,
  fleet: Fleet | undefined,
): Promise<ShardMap> {
  const { log, settings } = parts;
  const { dir, shards, 'in-memory': isInMemory } = settings.values;
  if (shards > 1) checkSettings(settings.values, shards);
  if (isInMemory) return newShardMap(shards);
  refuseFolderOfShard(dir);
  const stored = hasShards(dir) ? await readShardMap(dir) : undefined;
  // A map with one shard is that of a first split, which the supervisor finishes or undoes.
  if ((stored?.ranges.length ?? shards) === 1) return resumeUnsharded(dir, stored, folders, fleet);
  await refuseRedisDirectory(dir);
  await folders.open();
  const map = await (fleet === undefined
    ? onOneMachine(parts, folders, stored)
    : inCluster(parts, folders, fleet, stored));
  if (shards > 1 && shards !== map.ranges.length)
    log.warn(`the data has ${map.ranges.length} shards, and keeps them although the setting is ${shards}`);
  return map;
}

async function resumeUnsharded(
  dir: string,
  stored: ShardMap | undefined,
  folders: ShardFolders,
  fleet: Fleet | undefined,
): Promise<ShardMap> {
  if (stored === undefined || fleet === undefined) return stored ?? newShardMap(1);
  // In a cluster the map on NATS counts, and the new shard's folder may be of an attempt that has been given up.
  const lock = await openSystemDisk(dir, true);
  await folders.remove(1).finally(() => lock.close());
  await fleet.open(newShardMap(1));
  return stored;
}

async function onOneMachine(
  { settings }: ThreadParts,
  folders: ShardFolders,
  stored: ShardMap | undefined,
): Promise<ShardMap> {
  const { dir, shards } = settings.values;
  if (stored?.journals !== undefined)
    throw new Error(`${dir} belongs to a node of a cluster: start it with the setting journal, or start from a backup`);
  if (stored === undefined && (await listRootFiles(dir)).length > 0)
    throw new Error(`${dir} holds the data of one shard, ${ONLY_FOR_NEW}`);
  const map = stored ?? newShardMap(shards);
  await folders.tidy();
  if (stored === undefined) await folders.saveMap(map);
  await assertFolders(dir, map);
  return map;
}

async function inCluster(
  parts: ThreadParts,
  folders: ShardFolders,
  fleet: Fleet,
  stored: ShardMap | undefined,
): Promise<ShardMap> {
  const { dir, journal, shards } = parts.settings.values;
  const hasRootFiles = stored === undefined && (await listRootFiles(dir)).length > 0;
  const isSingleServers =
    stored === undefined ? hasRootFiles && !existsSync(`${dir}/cluster.ebb`) : stored.journals === undefined;
  if (stored !== undefined) await folders.tidy();
  // The folder of a shard that this node was making may be of another attempt than the shard that was born.
  for (const index of [...folders.indexes])
    if (index >= (stored?.ranges.length ?? Infinity)) await folders.remove(index);
  const own = stored && { ...stored, isNew: undefined };
  const map = await fleet.find(
    async (hasJournal) => {
      if (hasJournal && (own === undefined || !isSingleServers)) return undefined;
      if (own === undefined) return hasRootFiles ? undefined : newShardMap(shards);
      if (!isSingleServers) return undefined;
      await assertFolders(dir, own);
      return (await import('./seed-shards.ts')).seedShards(parts, own);
    },
    (found) => {
      if (found.ranges.length === 1 && stored === undefined)
        throw new Error(`the cluster ${journal?.name} has one shard, ${ONLY_FOR_NEW}`);
      if (found.id === stored?.id || (stored === undefined && !isSingleServers)) return;
      throw new Error(
        `${dir} holds the data of another server, and the cluster ${journal?.name} has its own data: join it with an empty directory, or seed a cluster of another name`,
      );
    },
  );
  if (map === undefined && stored === undefined)
    throw new Error(`the cluster ${journal?.name} has the data of one shard, ${ONLY_FOR_NEW}`);
  if (map === undefined) throw new Error('NATS has lost the map of the shards; docs/cluster.md says how to restore');
  await folders.tidy();
  return map;
}
