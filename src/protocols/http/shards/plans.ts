import { FIRST_SHARD, type Sharding } from '../../../commands/clients/sharding.ts';
import { fromBytes } from '../bytes.ts';
import { format } from '../metrics/format.ts';
import { HttpError } from '../problem.ts';
import { type Given, isKeyed, type Route } from '../route.ts';
import type { LeakLine } from '../routes/surveys.ts';
import type { Expiring } from '../schemas/keys.ts';
import type { QueueSummary } from '../schemas/queues.ts';
import type { Aliveness, Status } from '../schemas/status.ts';
import type { StreamSummary } from '../schemas/streams.ts';
import { mergeExpiring, mergeForecasts, mergeLeaks, mergePasts, mergePreviews, mergeStatuses } from './merges.ts';
import { onOwner } from './on-owner.ts';
import { pageThrough } from './pages.ts';
import { scrapeShards } from './scrape-shards.ts';
import { follow, gather } from './visit.ts';

/** Turns a route that knows one shard into a route that covers the server. */
type Plan = (route: Route, sharding: Sharding) => Route;

const withRun = (route: Route, run: (input: Given) => Promise<unknown> | AsyncIterable<unknown>): Route =>
  ({ ...route, run }) as Route;

/**
 * The route uses only what all shards share, or commands that the router passes to the other shards. Only the first
 * shard's owner is sure to have the latest policies and jobs, and can check a precondition at the moment of the change.
 */
const onFirstShard: Plan = (route, sharding) => onOwner(route, sharding, () => FIRST_SHARD);

const onShardOfKey: Plan = (route, sharding) => onOwner(route, sharding, (key) => sharding.shardOf(key));

/** Leaves out the shards without an owner, since the status is how an operator hears of them. */
const status: Plan = (route, sharding) =>
  withRun(route, async (input) => {
    const { caller } = input;
    const own = (await route.run(input)) as Status;
    const overview = await caller.waitFor(() => sharding.overviewFor(caller.client));
    const owned = overview.shards.flatMap(({ owner, shard }) => (owner === null ? [] : shard));
    const all = owned.length === 0 ? [own] : await gather<Status>(sharding, owned, route.id, input);
    return mergeStatuses(own, all, overview);
  });

/** `order` sorts the items of one page. */
const paged =
  <Item>(list: string, order: (a: Item, b: Item) => number = () => 0): Plan =>
  (route, sharding) =>
    withRun(route, async (input) => {
      const { page, items } = await pageThrough(sharding, route.id, input, list);
      return { ...page, [list]: (items as Item[]).sort(order) };
    });

/** An answer that tells of a split lacks the new shard's keys, so all shards are then asked again. */
const merged =
  <Answer>(merge: (all: Answer[], input: Given) => unknown): Plan =>
  (route, sharding) =>
    withRun(route, async (input) => {
      let all: Answer[] = [];
      while (all.length < sharding.ranges.length) all = await gather(sharding, sharding.ranges.keys(), route.id, input);
      return merge(all, input);
    });

/** For a survey, each of whose lines replaces the one before. So a survey can begin again after a split. */
const surveyed =
  <Line>(merge: (all: Line[], input: Given) => unknown, work?: string): Plan =>
  (route, sharding) =>
    withRun(route, async function* (input) {
      for (let count = 0; count < sharding.ranges.length; ) {
        count = sharding.ranges.length;
        for await (const batches of follow<Line[]>(sharding, sharding.ranges.keys(), work ?? route.id, input)) {
          if (count < sharding.ranges.length) break;
          yield [merge(batches.flat(), input)];
        }
      }
    });

/** By the routes' ids. A route with a key in its path needs no entry. */
const PLANS: Readonly<Record<string, Plan | undefined>> = {
  getStatus: status,
  getReach: onFirstShard,
  probeAliveness: merged<Aliveness>((all) => all.sort((a, b) => b.elapsedMs - a.elapsedMs)[0]),
  getMetrics: (route, sharding) => withRun(route, async (input) => format(await scrapeShards(sharding, input))),
  getPast: merged(mergePasts),
  listExpiring: merged<Expiring>((all, { query }) => mergeExpiring(all, (query as { count: number }).count)),

  searchKeys: paged('keys'),
  listMachines: paged('machines'),
  listQueues: paged<QueueSummary>('queues', (a, b) => fromBytes(a.key).compare(fromBytes(b.key))),
  listStreams: paged<StreamSummary>('streams', (a, b) => Number(b.isFeed) - Number(a.isFeed)),

  forecast: surveyed(mergeForecasts),
  findLeaks: surveyed<LeakLine>((all, { caller, query }) => mergeLeaks(all, caller, query as never), 'leaks'),
  previewPolicy: surveyed(mergePreviews),
  previewPolicyDeletion: surveyed(mergePreviews),

  ...Object.fromEntries(
    [
      ...['listPolicies', 'getPolicy', 'setPolicy', 'deletePolicy'],
      ...['listJobs', 'getJob', 'setJob', 'runJob', 'stopJob', 'deleteJob'],
      ...['listVersions', 'countStates', 'reloadMachines', 'migrateMachines', 'erase'],
    ].map((id) => [id, onFirstShard]),
  ),
};

/** The route as a server with shards runs it. A route without a plan is refused, since it would see only one shard. */
export function acrossShards(route: Route, sharding: Sharding): Route {
  const plan = PLANS[route.id] ?? (isKeyed(route) ? onShardOfKey : undefined);
  if (plan === undefined) throw new HttpError(501, 'SHARDED', 'a server with shards does not offer this route');
  return plan(route, sharding);
}

/** The route as a server without shards runs it. A read that the first split has overtaken is made again, on the shards. */
export function untilSplit(route: Route): Route {
  if (route.method !== 'get' || route.form === 'lines') return route;
  return withRun(route, async (input) => {
    const { server } = input.caller.services;
    const answer: Promise<unknown> = route.run(input);
    await answer.catch(() => {});
    return server.sharding === undefined ? answer : acrossShards(route, server.sharding).run(input);
  });
}
