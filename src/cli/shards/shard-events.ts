import type { Redis } from 'ioredis';
import { type Moment, parseMoment, showTime } from '../../admin/backup/moment.ts';
import { type History, toHistory } from '../../requests/history-data.ts';
import { joinEvents } from '../../requests/joint-events.ts';
import type { AnyValue } from '../../requests/reply-values.ts';
import type { ShardLinks } from '../shard-links.ts';

/** The id that `joinEvents` gives an event of several shards. */
const JOINT_ID = /^([a-z]+)-(\d+(?:\.\d+)+)$/;

const historyOf = async (server: Redis): Promise<History> => toHistory((await server.call('HISTORY')) as AnyValue);

/** The history of the whole server. */
export async function fetchHistory(shards: ShardLinks): Promise<History> {
  const histories = await shards.inTurn(historyOf);
  if (!shards.isSharded) return histories[0];
  const shortest = histories.reduce((a, b) => ((b.from ?? Infinity) > (a.from ?? Infinity) ? b : a));
  const bytes = histories.reduce((sum, each) => sum + each.bytes, 0);
  return { ...shortest, bytes, events: joinEvents(histories.map(({ events }) => events)) };
}

/**
 * Throws if the past of any shard begins after the time. A shard's own refusal would give only that shard's limit, and would
 * come after the shards before it had been worked on. A user who may not run HISTORY gets that refusal all the same.
 */
export async function assertAllReach(timeMs: number, shards: ShardLinks): Promise<void> {
  const from = shards.isSharded ? (await fetchHistory(shards).catch(() => undefined))?.from : undefined;
  if (timeMs < (from ?? -Infinity))
    throw new Error(`that moment is too early: the past of all shards reaches back to ${showTime(from as number)}`);
}

/** As `parseMoment`, but also accepts the id of an event of several shards. */
export function parseJointMoment(text: string): Moment {
  const [, kind] = JOINT_ID.exec(text) ?? [];
  if (kind === undefined) return parseMoment(text);
  parseMoment(text.slice(0, text.indexOf('.')));
  return text;
}

/** What the moment is for each shard. It is `undefined` for a shard that had no part in the event. */
export function momentsByShard(moment: Moment, { all }: ShardLinks): (Moment | undefined)[] {
  if (typeof moment === 'number') return all.map(() => moment);
  const [kind, numbers] = moment.split('-');
  const ids = numbers.split('.').map((number) => (Number(number) === 0 ? undefined : `${kind}-${number}`));
  if (all.length === 1 && ids.length === 1) return [moment];
  if (ids.length !== all.length || ids.every((id) => id === undefined))
    throw new Error(`${moment} is no event of this server. Give an id from ebbdb history`);
  return ids;
}

/** One time for all shards. For an event, that is the last millisecond before any shard began the event. */
export async function commonTimeOf(moment: Moment, shards: ShardLinks): Promise<number> {
  if (typeof moment === 'number') return moment;
  const ids = momentsByShard(moment, shards);
  const times = await shards.inTurn(async (server, index) => {
    if (ids[index] === undefined) return Infinity;
    const event = (await historyOf(server)).events.find(({ id }) => id === ids[index]);
    if (event === undefined) throw new Error('the history has no event with that id');
    return event.time;
  });
  return Math.min(...times) - 1;
}
