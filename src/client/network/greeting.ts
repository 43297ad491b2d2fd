import { type AnyValue, toPairs, toProperties } from '../../requests/reply-values.ts';
import type { SlotRange } from '../../requests/slots.ts';
import type { Address } from './configuration.ts';

export interface Shard {
  readonly id: string;
  readonly slots: SlotRange;
  /** Missing if the answering node knows of no owner. */
  readonly owner: Address | undefined;
  readonly followers: readonly Address[];
}

/** All the shards of a server, and which of them has answered. */
export interface ShardList {
  readonly index: number;
  readonly shards: readonly Shard[];
}

export interface Greeting {
  /** False for a follower, and for a port that is only a Sentinel. */
  readonly isOwner: boolean;
  /** Missing for a single server. */
  readonly clusterName: string | undefined;
  /** Missing for a server without shards. */
  readonly shardList: ShardList | undefined;
}

/** Reads the reply to HELLO. */
export function toGreeting(reply: AnyValue, answering: Address): Greeting {
  const { role, cluster, shard, shards } = toProperties(Array.isArray(reply) ? reply : []);
  const shardList =
    Array.isArray(shards) && shards.length > 1
      ? { index: Number(shard), shards: shards.map((row) => toShard(row as AnyValue[], answering)) }
      : undefined;
  return { isOwner: role === 'master', clusterName: cluster?.toString(), shardList };
}

/** A copy without a host is on the host that has answered. */
function toShard([first, last, host, port, id, ...followers]: AnyValue[], answering: Address): Shard {
  const at = ([name, number]: AnyValue[]): Address[] =>
    Number(number) === 0 ? [] : [{ ...answering, ...(name !== '' && { host: String(name) }), port: Number(number) }];
  return {
    id: String(id),
    slots: [Number(first), Number(last)],
    owner: at([host, port]).at(0),
    followers: toPairs(followers).flatMap(at),
  };
}
