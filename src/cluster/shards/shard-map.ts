import type { SlotRange } from '../../requests/slots.ts';

/**
 * Which shard serves which slots, and where. The map only directs requests. What a shard really owns is in its own
 * journal (see identity.ts), and the map follows, so a stale map cannot give a slot two owners.
 */
export interface ShardMap {
  /** Random, and the same for the life of the data. The shards' ids in CLUSTER NODES are made from it. */
  readonly id: string;
  /** By each shard's index. Splits happen one at a time, so of two such lists the longer is the newer. */
  readonly ranges: readonly SlotRange[];
  /** Set until every shard has stored its identity. Only until then may a shard start without data. */
  readonly isNew?: true;
  /** In a cluster: what follows the cluster's name in the name of each shard's journal. */
  readonly journals?: readonly string[];
  /** In a cluster: the names of the nodes that should hold each shard. The first of them should be its owner. */
  readonly holders?: Holders;
  /** In a cluster: counts the changes to the map, so that a restore can tell which node's copy is the newest. */
  readonly version?: number;
  readonly split?: Split;
}

export type Holders = readonly (readonly string[])[];

/** A doubling of the shards that has begun and not ended. */
export interface Split {
  /** How many shards there will be. */
  readonly goal: number;
  /** Set while the next shard is being made. It is new with each try, and in a cluster names that shard's journal. */
  readonly attempt?: string;
  /** Why the split has stopped. The shards that it has made stay, and SHARDS SPLIT goes on from there. */
  readonly fault?: string;
}

export const isSplitting = ({ split }: ShardMap): boolean =>
  split !== undefined && (split.fault === undefined || split.attempt !== undefined);

export const isNewer = (map: ShardMap, other: ShardMap): boolean =>
  (map.ranges.length - other.ranges.length || (map.version ?? 0) - (other.version ?? 0)) > 0;

/**
 * The shards that a restore takes from a node's folders. If a split has been cut and the map does not say so yet, only the new
 * shard has half of its parent's keys. `hasJoined` says whether a folder has been part of a cluster.
 */
export function shardsToRestore(
  map: ShardMap,
  folders: ReadonlySet<number>,
  hasJoined: (index: number) => boolean,
): number[] {
  const indexes = [...map.ranges.keys()].filter((index) => folders.has(index));
  const unborn = map.ranges.length;
  return map.split?.attempt !== undefined && hasJoined(unborn) ? [...indexes, unborn] : indexes;
}

/** The first shard has no suffix, so that a cluster without shards keeps its journal when it is split. */
export const journalNameOf = (clusterName: string, suffix = ''): string =>
  suffix === '' ? clusterName : `${clusterName}_${suffix}`;

/** The map under which a new cluster starts: the first node holds every shard, until other nodes join. */
export const placedOn = (map: ShardMap, node: string): ShardMap => ({
  ...map,
  journals: map.journals ?? map.ranges.map((_, index) => (index === 0 ? '' : `s${index}`)),
  holders: map.ranges.map(() => [node]),
});
