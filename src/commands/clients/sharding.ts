import type { Slice } from '../../memory/slice.ts';
import type { Data } from '../../requests/reply.ts';
import type { ShardsOverview } from '../../requests/shards-overview.ts';
import type { SlotRange } from '../../requests/slots.ts';
import type { Client } from './client.ts';

/** Names one kind of request between shards. Both the request and the response must survive V8's serialization. */
export interface Topic<Request, Response> {
  readonly name: string;
  /** Never set. It only carries the types. */
  readonly types?: (request: Request) => Response;
}

/** The shard that keeps the users, policies, jobs, functions and settings, and gives the other shards their copies. */
export const FIRST_SHARD = 0;

/** The messages between one shard and the others. */
export interface ShardTraffic {
  /** By the receiver's index. */
  readonly outboxes: readonly { readonly length: number; readonly confirmedCount: number }[];
  /** Since the start. */
  readonly receivedCount: number;
}

/** What commands and protocols know of the other shards. */
export interface Sharding {
  readonly index: number;
  /** Each shard's slots, by its index. */
  readonly ranges: readonly SlotRange[];
  readonly traffic: ShardTraffic;
  shardOf(key: Slice): number;
  /** Whether the shard has an owner, as far as this node knows. */
  isUp(shard: number): boolean;
  /** The fields that HELLO adds, from which `connect` learns the shards. An ACL rule can forbid CLUSTER, but not HELLO. */
  greetingFor(client: Client): Record<string, Data>;
  /** What SHARDS LIST shows, without asking any other node. `local` are the shards of which this process has a copy. */
  overviewFor(client: Client): Promise<ShardsOverview & { readonly local: readonly number[] }>;
  /**
   * Asks a shard's owner, or else this process's copy of the shard. Either may be this instance. After a rejection, that
   * shard may or may not have acted.
   */
  ask<Request, Response>(
    shard: number,
    topic: Topic<Request, Response>,
    request: Request,
    copy?: 'owner' | 'local',
  ): Promise<Response>;
  /** Asks every shard, and resolves with the responses by the shards' indexes. */
  askAll<Request, Response>(topic: Topic<Request, Response>, request: Request): Promise<Response[]>;
  answer<Request, Response>(topic: Topic<Request, Response>, respond: (request: Request) => Promise<Response>): void;
  /** On the first shard: resolves when every shard has this shard's users, policies, jobs, functions and settings. */
  spreadShared(): Promise<void>;
}
