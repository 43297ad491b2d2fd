import { refuseRedisDirectory } from '../../admin/rdb/redis-directory.ts';
import type { Fleet } from '../../cluster/shards/nodes/fleet.ts';
import type { ShardMap } from '../../cluster/shards/shard-map.ts';
import { checkSettings } from '../../cluster/shards/shard-settings.ts';
import { hasShards, refuseFolderOfShard } from '../../host/system-disk.ts';
import { assertFolders, listRootFiles, newShardMap, readShardMap, readWholeMap } from './shard-directory.ts';
import type { ShardFolders } from './shard-folders.ts';
import type { ThreadParts } from './thread-copy.ts';

// Finds out at a start which shards the server has, and makes the directory ready for them. Nothing is removed from a
// directory until it is known to be this server's.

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
  if (stored === undefined && shards === 1) return newShardMap(1);
  if (fleet === undefined && stored?.journals !== undefined)
    throw new Error(`${dir} belongs to a node of a cluster: start it with the setting journal, or start from a backup`);
  // A map with one shard is that of a first split, which the supervisor finishes or undoes.
  if (fleet === undefined && stored?.ranges.length === 1) return stored;
  await refuseRedisDirectory(dir);
  await folders.open();
  if (stored === undefined && (await listRootFiles(dir)).length > 0)
    throw new Error(`${dir} holds the data of one shard, ${ONLY_FOR_NEW}`);
  const map = await (fleet === undefined
    ? onOneMachine(parts, folders, stored)
    : inCluster(parts, folders, fleet, stored));
  if (shards > 1 && shards !== map.ranges.length)
    log.warn(`the data has ${map.ranges.length} shards, and keeps them although the setting is ${shards}`);
  return map;
}

async function onOneMachine(
  { settings }: ThreadParts,
  folders: ShardFolders,
  stored: ShardMap | undefined,
): Promise<ShardMap> {
  const { dir, shards } = settings.values;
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
  if (Number(stored?.ranges.length) > 1) await folders.tidy();
  const seed = stored !== undefined && stored.journals === undefined ? await readWholeMap(dir) : undefined;
  // A copy of the directory that has seeded the cluster has the cluster's id too, and may have been written to since.
  const isOwn = ({ id }: ShardMap): boolean =>
    id === stored?.id && (seed === undefined || [...folders.indexes].every((index) => folders.isOfNode(index)));
  const map = await fleet.find(
    async (hasJournal) => {
      if (seed !== undefined) return (await import('./seed-shards.ts')).seedShards(parts, seed, folders);
      return stored === undefined && !hasJournal ? newShardMap(shards) : undefined;
    },
    async (found) => {
      if (stored === undefined && found.ranges.length === 1)
        throw new Error(`the cluster ${journal?.name} has the data of one shard, ${ONLY_FOR_NEW}`);
      if (stored === undefined) return;
      if (!isOwn(found))
        throw new Error(
          `${dir} holds the data of another server, and the cluster ${journal?.name} has its own data: join it with an empty directory, or seed a cluster of another name`,
        );
      // The folder of a shard that this node was making may be of another attempt than the shard that was born.
      for (const index of [...folders.indexes]) if (index >= stored.ranges.length) await folders.remove(index);
    },
  );
  if (map === undefined && stored === undefined)
    throw new Error(`the cluster ${journal?.name} has the data of one shard, ${ONLY_FOR_NEW}`);
  if (map === undefined)
    throw new Error(
      `the cluster ${journal?.name} has no map of its shards. If NATS has lost its data, use ebbdb cluster restore`,
    );
  await (map.ranges.length > 1 ? folders.tidy() : folders.keepFirstInRoot());
  return map;
}
