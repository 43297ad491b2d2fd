// The reply to SHARDS LIST, which the HTTP API and the metrics show too.

export type ShardOverview = {
  readonly shard: number;
  /** The first slot and the last. */
  readonly slots: number[];
  /** As `host:port`. */
  readonly owner: string | null;
  /** `lag` counts the batches that a follower has yet to apply. */
  readonly followers: { readonly address: string; readonly lag: number }[];
  /** The nodes that should hold a copy, and do not yet. */
  readonly missing: string[];
  /** How many more copies `shard-copies` asks for, which no node has been given. */
  readonly unplaced: number;
  /** These are `null` while no copy of the shard is running. */
  readonly keys: number | null;
  readonly 'used-memory': number | null;
  readonly 'waiting-messages': number | null;
};

export type ShardsOverview = {
  readonly shards: ShardOverview[];
  /** `goal` is the number of shards that there will be. */
  readonly split: {
    readonly goal: number;
    readonly state: 'running' | 'stopped';
    readonly fault: string | null;
  } | null;
};
