import { journalNameOf, placedOn, type ShardMap } from '../../cluster/shards/shard-map.ts';
import type { Seeded } from '../../server/cluster-seed.ts';
import type { JournalAddress } from '../../settings/journal-address.ts';
import { systemNode } from '../serve-node.ts';
import { shardPath } from './shard-directory.ts';
import { settingsOfShard, type ThreadParts } from './thread-copy.ts';

type SeedParts = Pick<ThreadParts, 'log' | 'machines' | 'settings'>;

/** Makes one shard's folder the beginning of that shard's journal, unless the journal already begins later. */
export async function seedShard(parts: SeedParts, map: ShardMap, index: number): Promise<Seeded> {
  const { dir, journal } = parts.settings.values;
  const { name } = journal as JournalAddress;
  const address = { ...(journal as JournalAddress), name: journalNameOf(name, placedOn(map, '').journals?.[index]) };
  const node = systemNode(settingsOfShard(parts.settings, index, shardPath(dir, index)), address, parts);
  return node.restore().finally(() => node.close());
}

/** Turns a single server's shards into a cluster's. The map must be stored last, since other nodes act on it. */
export async function seedShards(parts: SeedParts, map: ShardMap): Promise<ShardMap> {
  for (const index of map.ranges.keys()) await seedShard(parts, map, index);
  return map;
}
