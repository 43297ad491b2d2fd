import { journalNameOf, placedOn, type ShardMap } from '../../cluster/shards/shard-map.ts';
import type { Seeded } from '../../server/cluster-seed.ts';
import type { JournalAddress } from '../../settings/journal-address.ts';
import { systemNode } from '../serve-node.ts';
import type { ShardFolders } from './shard-folders.ts';
import { settingsOfShard, type ThreadParts } from './thread-copy.ts';

type SeedParts = Pick<ThreadParts, 'log' | 'machines' | 'settings'>;

/** Makes one shard's folder the beginning of that shard's journal, unless the journal already begins later. */
export async function seedShard(parts: SeedParts, map: ShardMap, index: number, folder: string): Promise<Seeded> {
  const { journal } = parts.settings.values;
  const { name } = journal as JournalAddress;
  const suffix = placedOn(map, '').journals?.at(index) ?? map.split?.attempt;
  const address = { ...(journal as JournalAddress), name: journalNameOf(name, suffix) };
  const node = systemNode(settingsOfShard(parts.settings, index, folder), address, parts);
  return node.restore().finally(() => node.close());
}

/** Turns a single server's shards into a cluster's. The map must be stored last, since other nodes act on it. */
export async function seedShards(parts: SeedParts, map: ShardMap, folders: ShardFolders): Promise<ShardMap> {
  for (const index of map.ranges.keys()) await seedShard(parts, map, index, folders.use(index));
  return map;
}
