import type { Random } from '../../host/random.ts';
import { Slice } from '../../memory/slice.ts';
import { Args } from '../../requests/args.ts';
import { err } from '../../requests/errors.ts';
import { type JoinableEvent, joinEvents } from '../../requests/joint-events.ts';
import { type AnyValue, toProperties } from '../../requests/reply-values.ts';
import type { NetworkCommand } from '../network/commands.ts';
import { toArgs } from '../request.ts';
import type { Courier } from './courier.ts';

// The commands that a shard answers only for itself, although the caller means the whole server.

/** Makes one reply of all the shards' replies, which are in the order of the shards. */
type Merge = (replies: AnyValue[], random: Random) => AnyValue;

const first: Merge = ([reply]) => reply;
const sum: Merge = (replies) => (replies as number[]).reduce((total, count) => total + count);
const least: Merge = (replies) => Math.min(...(replies as number[]));
const leastOfEach: Merge = (replies) => {
  const lists = replies as number[][];
  return lists[0].map((_, index) => Math.min(...lists.map((list) => list[index])));
};

const anyKey: Merge = (replies, random) => {
  const keys = replies.filter((key) => key !== null);
  return keys.length === 0 ? null : keys[random.below(keys.length)];
};

/** A reply that lists names and values in turn, with some of its values replaced. */
function withValues(map: AnyValue[], values: Record<string, AnyValue>): AnyValue[] {
  return map.map((item, index) => {
    const name = String(map[index - 1]);
    return index % 2 === 1 && name in values ? values[name] : item;
  });
}

function toJoinable(map: AnyValue[]): JoinableEvent & { map: AnyValue[]; user: AnyValue } {
  const { count, id, kind, rules, time, user } = toProperties(map);
  const numbers = { time: time as number, count: count as number | null };
  return { map, id: String(id), kind: String(kind), user, rules: rules as AnyValue[], ...numbers };
}

/** The past reaches only as far back as that of every shard does. */
const mergeHistories: Merge = (replies) => {
  const pasts = (replies as AnyValue[][]).map(toProperties);
  const all = (name: string) => pasts.map((past) => past[name] as number);
  const events = joinEvents(pasts.map((past) => (past.events as AnyValue[][]).map(toJoinable)));
  return withValues(replies[0] as AnyValue[], {
    from: pasts.some(({ from }) => from === null) ? null : Math.max(...all('from')),
    reach: Math.min(...all('reach')),
    bytes: all('bytes').reduce((total, bytes) => total + bytes),
    events: events.map(({ count, id, map, user }) => withValues(map, { count, id, user })),
  });
};

const MERGES: ReadonlyMap<string, Merge> = new Map(
  Object.entries({
    auth: first,
    bgrewriteaof: first,
    bgsave: first,
    dbsize: sum,
    flushall: first,
    flushdb: first,
    history: mergeHistories,
    keys: (replies) => (replies as AnyValue[][]).flat(),
    lastsave: least,
    // `watch` uses PING to wait for all earlier calls.
    ping: first,
    qwake: sum,
    randomkey: anyKey,
    save: first,
    'script|exists': leastOfEach,
    'script|flush': first,
    'script|load': first,
    wait: least,
    waitaof: leastOfEach,
  } satisfies Record<string, Merge>),
);

/** The index of the cursor, for each command that walks all keys. */
const CURSORS: ReadonlyMap<string, number> = new Map([
  ['scan', 1],
  ['machine|list', 2],
]);

export const isGathered = (name: string): boolean => MERGES.has(name) || CURSORS.has(name);

/** Runs a command for which `isGathered` is true. The shards are asked before this returns, so the order of calls holds. */
export async function gather(
  command: NetworkCommand,
  request: Args,
  courier: Courier,
  random: Random,
): Promise<AnyValue> {
  const merge = MERGES.get(command.name);
  if (merge === undefined) return await walk(request, CURSORS.get(command.name) as number, courier);
  return merge(await courier.toAll(request), random);
}

/** A shard's own cursor is less than this. */
const CURSORS_PER_SHARD = 2n ** 32n;

/**
 * Walks one shard after another. The caller's cursor has the shard's index above the bits of the shard's own cursor. A split
 * moves keys only to a shard with a higher index, so a cursor from before the split misses none of them.
 */
async function walk(request: Args, cursorIndex: number, courier: Courier): Promise<AnyValue> {
  const text = cursorIndex < request.count ? request.quote(cursorIndex) : '';
  // The server words the refusal.
  if (!/^\d+$/.test(text)) return await courier.toShard(0, request);
  const given = BigInt(text);
  const shard = Number(given / CURSORS_PER_SHARD);
  // The cursor may come from a client that has heard of a split before this client has.
  if (shard >= courier.shardCount) await courier.toAll(toArgs(['PING']));
  if (shard >= courier.shardCount) throw err('invalid cursor');
  const own = new Args(request.items.with(cursorIndex, Slice.of(String(given % CURSORS_PER_SHARD))));
  const [cursor, keys] = (await courier.toShard(shard, own)) as [string | Buffer, AnyValue];
  const position = BigInt(String(cursor));
  const nextShard = position === 0n ? (shard + 1) % courier.shardCount : shard;
  const next = String(BigInt(nextShard) * CURSORS_PER_SHARD + position);
  return [typeof cursor === 'string' ? next : Buffer.from(next), keys];
}
