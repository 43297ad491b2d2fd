import { sum } from '../../../admin/info/readings.ts';
import { LeakTally } from '../../../admin/survey/leaks.ts';
import { Histogram } from '../../../engine/stats.ts';
import { Slice } from '../../../memory/slice.ts';
import { joinEvents } from '../../../requests/joint-events.ts';
import type { ShardsOverview } from '../../../requests/shards-overview.ts';
import { fromUrl } from '../bytes.ts';
import type { Caller } from '../caller.ts';
import { type LeakLine, toLeaks } from '../routes/surveys.ts';
import type { Past } from '../schemas/history.ts';
import type { Expiring } from '../schemas/keys.ts';
import type { PolicyPreview } from '../schemas/policies.ts';
import type { Status } from '../schemas/status.ts';
import type { Forecast, Leaks } from '../schemas/surveys.ts';

// Makes one answer of the shards' answers to a route.

const most = <Item>(items: readonly Item[], value: (item: Item) => number): number => Math.max(...items.map(value));

/** The least of the values that are not null, or else null. */
function least<Item>(items: readonly Item[], value: (item: Item) => number | null): number | null {
  const values = items.flatMap((item) => value(item) ?? []);
  return values.length === 0 ? null : Math.min(...values);
}

/** Adds up numbers, or arrays or objects of numbers that have one shape. */
function addUp<Figures>(all: readonly Figures[]): Figures {
  const [first] = all;
  if (typeof first === 'number') return sum(all, Number) as Figures;
  const at = (name: string | number) => addUp(all.map((each) => (each as Record<string, unknown>)[name]));
  if (Array.isArray(first)) return first.map((_, index) => at(index)) as Figures;
  return Object.fromEntries(Object.keys(first as object).map((name) => [name, at(name)])) as Figures;
}

function mergeLateness(all: readonly Status['lateness'][]): Status['lateness'] {
  const buckets = all[0].buckets.map(({ upToMs }, index) => ({
    upToMs,
    count: sum(all, (each) => each.buckets[index].count),
  }));
  const whole = new Histogram(buckets.map(({ upToMs }) => upToMs ?? Infinity));
  whole.counts.set(buckets.map(({ count }) => count));
  whole.count = sum(buckets, ({ count }) => count);
  whole.maxMs = most(all, ({ maxMs }) => maxMs);
  return { p50Ms: whole.quantileMs(0.5), p99Ms: whole.quantileMs(0.99), maxMs: whole.maxMs, buckets };
}

/** `own` is the status of the copy that has the request, and `all` are those of the shards' owners. */
export function mergeStatuses(own: Status, all: readonly Status[], { shards, split }: ShardsOverview): Status {
  const uploads = all.flatMap(({ cluster }) => cluster?.upload ?? []);
  const used = all.flatMap(({ databases }) => databases);
  return {
    ...own,
    cluster: own.cluster && {
      ...own.cluster,
      upload: {
        pendingMs: most(uploads, ({ pendingMs }) => pendingMs),
        hasFailed: uploads.some(({ hasFailed }) => hasFailed),
      },
    },
    ...addUp(all.map(({ clients, commands, expired, diskBytes }) => ({ clients, commands, expired, diskBytes }))),
    lateness: mergeLateness(all.map(({ lateness }) => lateness)),
    backlog: { keys: sum(all, ({ backlog }) => backlog.keys), ms: most(all, ({ backlog }) => backlog.ms) },
    memory: { ...own.memory, usedBytes: sum(all, ({ memory }) => memory.usedBytes) },
    diskRoomBytes: least(all, ({ diskRoomBytes }) => diskRoomBytes),
    machines: {
      isReloadRefused: all.some(({ machines }) => machines.isReloadRefused),
      isMigrating: all.some(({ machines }) => machines.isMigrating),
    },
    databaseCount: 1,
    databases: used.length === 0 ? [] : [addUp(used)],
    shards: shards.map(({ followers, keys, missing, owner, slots, unplaced, 'used-memory': usedBytes }) => ({
      firstSlot: slots[0],
      lastSlot: slots[1],
      owner,
      followers,
      missing,
      unplaced,
      keys,
      usedBytes,
    })),
    split,
  };
}

export function mergeExpiring(all: readonly Expiring[], count: number): Expiring {
  const keys = all.flatMap((each) => each.keys).sort((a, b) => Number(a.nextDeadline) - Number(b.nextDeadline));
  return { now: most(all, ({ now }) => now), keys: keys.slice(0, count) };
}

/** The whole server's past reaches only as far as that of every shard. */
export function mergePasts(all: readonly Past[]): Past {
  return {
    ...all[0],
    from: all.some(({ from }) => from === null) ? null : most(all, ({ from }) => Number(from)),
    reach: least(all, ({ reach }) => reach) ?? 0,
    bytes: sum(all, ({ bytes }) => bytes),
    events: joinEvents(all.map(({ events }) => events)),
    erasure: {
      oldestAge: most(all, ({ erasure }) => erasure.oldestAge),
      isRunning: all.some(({ erasure }) => erasure.isRunning),
      lastError: all.flatMap(({ erasure }) => erasure.lastError ?? []).at(0) ?? null,
    },
  };
}

function mergeStandings(all: readonly LeakLine['line'][]): LeakLine['line'] {
  return {
    progress: sum(all, ({ progress }) => progress) / all.length,
    isEstimate: all.some(({ isEstimate }) => isEstimate),
    isLast: all.every(({ isLast }) => isLast),
  };
}

export function mergeForecasts(all: readonly Forecast[]): Forecast {
  const [first] = all;
  const total = addUp(all.map(({ horizons, later, within, never }) => ({ horizons, later, within, never })));
  for (const name of ['minute', 'hour', 'day', 'month'] as const)
    total.horizons[name].stepMs = first.horizons[name].stepMs;
  return { ...mergeStandings(all), from: first.from, ...total };
}

export function mergePreviews(all: readonly PolicyPreview[]): PolicyPreview {
  return {
    ...addUp(all.map(({ progress: _, isEstimate: _e, isLast: _l, now: _n, firstDeadline: _f, ...counts }) => counts)),
    ...mergeStandings(all),
    now: most(all, ({ now }) => now),
    firstDeadline: least(all, ({ firstDeadline }) => firstDeadline),
  };
}

/** The shards give their groups and not their rows, since a row's glob must match no other key of any shard. */
export function mergeLeaks(all: readonly LeakLine[], caller: Caller, query: { prefix?: string; count: number }): Leaks {
  const tally = new LeakTally(caller.policies, Slice.of(fromUrl(query.prefix ?? '')), query.count);
  for (const { part } of all) tally.absorb(part);
  const line = mergeStandings(all.map((each) => each.line));
  const rows = all.flatMap(({ kept }) => kept.rows).sort((a, b) => b.bytes - a.bytes);
  const kept = {
    ...addUp(all.map(({ kept: { keys, bytes } }) => ({ keys, bytes }))),
    rows: rows.slice(0, query.count),
  };
  return { ...toLeaks(tally, 1), ...line, isEstimate: line.isEstimate || tally.isLossy, kept };
}
