import type { Redis } from 'ioredis';
import { type Greeting, type Shard, toGreeting } from '../client/network/greeting.ts';
import { checkUrl } from '../client/network/server-url.ts';
import { Slice } from '../memory/slice.ts';
import type { AnyValue } from '../requests/reply-values.ts';
import { type SlotRange, slotOf } from '../requests/slots.ts';
import { connectTo, nodeUrl } from './remote.ts';
import { askAll, type Request, RequestQueue, serverInfo, toMap } from './requests.ts';

/** A connection to each shard of a server. A server without shards has one connection. */
export class ShardLinks {
  constructor(
    /** By each shard's index. */
    readonly all: readonly Redis[],
    /** Each shard's slots, or `undefined` for a server without shards. */
    readonly ranges?: readonly SlotRange[],
  ) {}

  get first(): Redis {
    return this.all[0];
  }

  get isSharded(): boolean {
    return this.ranges !== undefined;
  }

  /** Divides the items into groups whose keys may be in one transaction. */
  bySlot<Item>(items: readonly Item[], keyOf: (item: Item) => Buffer | string): Item[][] {
    const groups = new Map<number, Item[]>();
    for (const item of items) {
      const slot = this.slotOf(keyOf(item));
      if (groups.get(slot)?.push(item) === undefined) groups.set(slot, [item]);
    }
    return [...groups.values()];
  }

  private slotOf(key: Buffer | string): number {
    return this.isSharded ? slotOf(Slice.of(key)) : 0;
  }

  of(key: Buffer | string): Redis {
    const slot = this.slotOf(key);
    return this.all[this.ranges?.findIndex(([first, last]) => slot >= first && slot <= last) ?? 0];
  }

  /** A queue for requests whose first argument is their key. Each request goes to its key's shard. */
  newQueue(): RequestQueue {
    return new RequestQueue(this.first, false, (_, requests) => this.askByKey(requests));
  }

  private async askByKey(requests: readonly Request[]): Promise<unknown[]> {
    if (!this.isSharded) return askAll(this.first, requests);
    const replies: unknown[] = [];
    const servers = requests.map(([, key]) => this.of(key as Buffer | string));
    await Promise.all(
      [...new Set(servers)].map(async (server) => {
        const indexes = [...servers.keys()].filter((index) => servers[index] === server);
        const own = indexes.map((index) => requests[index]);
        for (const [position, reply] of (await askAll(server, own)).entries()) replies[indexes[position]] = reply;
      }),
    );
    return replies;
  }

  /** Runs `work` on one shard after the other. An error names its shard. */
  async inTurn<Result>(work: (server: Redis, index: number) => Promise<Result>): Promise<Result[]> {
    const results: Result[] = [];
    for (const [index, server] of this.all.entries()) {
      const result = await work(server, index).catch((cause: Error) => {
        throw this.isSharded ? new Error(`shard ${index}: ${cause.message}`, { cause }) : cause;
      });
      results.push(result);
    }
    return results;
  }
}

/**
 * Asks for the server's shards. From then on, the server refuses every command on this connection once its shard has been
 * split, since a walk through the shard's keys would miss those that have moved.
 */
async function greet(server: Redis): Promise<Greeting | undefined> {
  await server.call('CLIENT', 'CAPA', 'reshard').catch(() => {});
  const reply = (await server.call('HELLO').catch(() => undefined)) as AnyValue[] | undefined;
  const greeting = reply && toGreeting(reply, { host: '', port: 0 });
  const isCluster = reply
    ? toMap<{ mode: string }>(reply).mode === 'cluster'
    : (await serverInfo(server, 'cluster')).get('cluster_enabled') === '1';
  if (isCluster && greeting?.shardList === undefined)
    throw new Error('the server is a Redis Cluster, and not an ebbdb');
  return greeting;
}

const SPLIT = "the server's shards have been split while this command was running";

/** Adds the connection to `opened` as soon as it is open. */
async function connectToOwner(url: URL, { id, owner, slots }: Shard, index: number, opened: Redis[]): Promise<void> {
  if (owner === undefined || !('host' in owner)) throw new Error(`shard ${index} has no owner now`);
  const ownerUrl = new URL(nodeUrl(url, owner.host, owner.port));
  const unreachable = (reason: string): Error =>
    new Error(`cannot reach shard ${index} at ${ownerUrl.host}: ${reason}`);
  const server = await connectTo(ownerUrl).catch(({ message }: Error) => Promise.reject(unreachable(message)));
  opened.push(server);
  const { isOwner, shardList } = (await greet(server)) ?? {};
  const own = shardList?.shards[shardList.index];
  // Behind a tunnel or a mapped port, a shard's address may lead to another server.
  if (own?.id !== id) throw unreachable('another server answers there');
  if (!isOwner) throw unreachable("that node is no longer the shard's owner. Run the command again");
  if (own.slots[1] !== slots[1]) throw new Error(`${SPLIT}. Run the command again`);
}

/**
 * Connects to the owner of every shard of the server in the URL, with the URL's user and database, and disconnects after
 * `use`. Without shards, it connects to the URL only.
 */
export async function withShards<Result>(text: string, use: (shards: ShardLinks) => Promise<Result>): Promise<Result> {
  const url = checkUrl(text);
  const given = await connectTo(url);
  const owners: Redis[] = [];
  try {
    // ioredis stays in database 0 if its own SELECT is refused.
    if (given.options.db) await given.select(given.options.db);
    const shards = (await greet(given))?.shardList?.shards;
    for (const [index, shard] of shards?.entries() ?? []) await connectToOwner(url, shard, index, owners);
    const ranges = shards?.map(({ slots }) => slots);
    return await use(new ShardLinks(ranges === undefined ? [given] : owners, ranges)).catch((cause: Error) => {
      const message = cause.message.replace(/RESHARDED this shard has been split: connect again/, SPLIT);
      throw message === cause.message ? cause : new Error(message, { cause });
    });
  } finally {
    for (const server of [given, ...owners]) server.disconnect();
  }
}
