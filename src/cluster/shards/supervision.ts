import type { Topic } from '../../commands/clients/sharding.ts';
import type { Disk } from '../../host/disk.ts';
import type { SlotRange } from '../../requests/slots.ts';
import type { SettingName } from '../../settings/setting-table.ts';
import type { Carry } from './exchange.ts';
import type { ShardMap } from './shard-map.ts';

// What a process's supervisor and its shards say to each other. A _copy_ is a shard as one process runs it: on one machine
// each shard has one copy, and in a cluster a copy is the shard's owner or one of its followers.

/** The targets of a request that are no shard's owner: this process's supervisor, and the shard that a split is making. */
export const [SUPERVISOR, NEW_SHARD] = [-1, -2];
/** The target `LOCAL_COPY - index` is this process's copy of that shard, whatever its role. */
export const LOCAL_COPY = -3;

/** What an instance needs in order to be a shard, or to become one. */
export interface ShardPlace {
  readonly index: number;
  /** As it was when the instance started. For a new shard, it has the ranges that the split will give. */
  readonly map: ShardMap;
  /** Set for a shard that a split is making. It follows its parent until the map has it. */
  readonly isUnborn?: boolean;
  readonly carry: Carry;
  /** Opens the empty folder of a new shard. */
  openFolder(index: number): Promise<Disk>;
}

/** Where clients reach a copy. An empty host means the address that the client has connected to. A port of 0 is closed. */
export interface Endpoint {
  readonly host: string;
  readonly port: number;
  readonly tlsPort: number;
}

/** A node is named by its first port, and a copy by its own port, which is the copy's name in its shard's lease. */
export const copyNameOf = (node: string, index: number): string =>
  node.replace(/\d+$/, (port) => String(Number(port) + index));

export const nodeNameOf = (copy: string, index: number): string => copyNameOf(copy, -index);

export interface CopyStatus extends Endpoint {
  readonly index: number;
  /** New with each instance. An instance is its shard's owner for at most one stretch of time. */
  readonly runId: string;
  readonly role: 'owner' | 'follower';
  /** Whether an owner is sure of its lease, or a follower could take over at once. */
  readonly isReady: boolean;
  /** Whether the data has taken part in a split, so that the cluster has a map. */
  readonly needsMap: boolean;
  /** Whether the data is one of several shards. If not, a first split has at most been announced. */
  readonly isShard: boolean;
  readonly sequence: number;
  readonly keyCount: number;
  readonly usedBytes: number;
  /** The messages in the copy's outboxes. */
  readonly waitingCount: number;
}

export interface CopyView extends Endpoint {
  /** The name of the node that has the copy, or empty on one machine. */
  readonly node: string;
  readonly runId: string;
}

export interface ShardView {
  /** The last owner that was heard of. Redis Cluster too lists a failed primary until another has replaced it. */
  readonly owner: CopyView | undefined;
  readonly isUp: boolean;
  readonly followers: readonly CopyView[];
}

/** All that a copy knows of the other shards and nodes. */
export interface View {
  readonly map: ShardMap;
  /** This node's name. */
  readonly node: string;
  readonly shards: readonly ShardView[];
  /** Whether another node should own this copy's shard, and is ready to. */
  readonly yields: boolean;
  /** The nodes that are running and have no files of this copy's shard. */
  readonly cleanNodes: readonly string[];
}

/** Where each slot is served, for a copy that is loading and so has no view. */
export interface Directions extends Pick<View, 'node' | 'shards'>, Pick<ShardMap, 'ranges'> {}

export interface Report {
  readonly map: ShardMap;
  /** How many nodes should hold each shard. */
  readonly copyCount: number;
  /** Every copy that is running, on any node. */
  readonly copies: readonly (CopyStatus & { readonly node: string })[];
}

// What a copy asks its supervisor.

/** `undefined` says that the copy's instance has stopped. */
export const NOTE_STATUS: Topic<{ index: number; status: CopyStatus | undefined }, void> = { name: 'note-status' };
export const REPORT: Topic<null, Report> = { name: 'report' };
export const DIRECTIONS: Topic<null, Directions> = { name: 'directions' };
/** Answers once no other shard listens on the first shard's ports. */
export const FREE_FIRST_PORTS: Topic<null, void> = { name: 'free-first-ports' };
/** Answers with every reason why the settings allow no split. */
export const CHECK_SPLIT: Topic<null, readonly string[]> = { name: 'check-split' };
/** Answers once the split is recorded in the map. */
export const BEGIN_SPLIT: Topic<null, void> = { name: 'begin-split' };
/** Answers with the absent nodes that the map had. */
export const FORGET_NODE: Topic<string, readonly string[]> = { name: 'forget-node' };

// What a supervisor asks a copy.

export const SET_VIEW: Topic<View, void> = { name: 'set-view' };
export const STATUS: Topic<null, CopyStatus | undefined> = { name: 'status' };
/** Answers once the owner has shed the keys of its last split. */
export const SETTLED: Topic<null, void> = { name: 'settled' };
/** The ranges in the owner's journal. No earlier owner can change them any more. */
export const STORED_RANGES: Topic<null, readonly SlotRange[]> = { name: 'stored-ranges' };
/** Notes durably in the journal that a first split is coming, so that every later owner looks at the map. */
export const EXPECT_SPLIT: Topic<{ group: string }, void> = { name: 'expect-split' };
/** Fills the folder of the last shard in `ranges`. Answers with the settings that CONFIG SET may have changed. */
export const COPY_DATA: Topic<
  { runId: string; group: string; ranges: readonly SlotRange[] },
  (readonly [SettingName, string])[]
> = { name: 'copy-data' };
/** Gives the running new shard all later changes. Answers once the parent has durably given up half of its slots. */
export const CUT: Topic<CopyView, void> = { name: 'cut' };
export const ABANDON_SPLIT: Topic<null, void> = { name: 'abandon-split' };
