import type { Sharding } from '../../../commands/clients/sharding.ts';
import type { ShardOverview, ShardsOverview } from '../../../requests/shards-overview.ts';
import { by, type Family, gauge } from '../metrics/families.ts';
import type { Given } from '../route.ts';
import { gather } from './visit.ts';

const labelled = (family: Family, shard: number): Family =>
  // This metric describes the process, and `format` takes its first sample.
  family.name === 'ebbdb_memory_resident_bytes'
    ? family
    : { ...family, values: family.values.map((each) => ({ ...each, labels: { ...each.labels, shard } })) };

/** Every node knows these of all shards, also of a shard that is not running anywhere. */
function ofAllShards({ shards, split }: ShardsOverview): Family[] {
  const each = (value: (shard: ShardOverview) => number) =>
    shards.map((shard) => ({ value: value(shard), labels: { shard: shard.shard } }));
  const is = (state: string): number => Number(split?.state === state);
  return [
    gauge('shards', 'Shards.', shards.length),
    gauge(
      'shard_has_owner',
      '1 while the shard has an owner.',
      each(({ owner }) => Number(owner !== null)),
    ),
    gauge(
      'shard_missing_copies',
      'Copies that the shard should have and lacks, also those that no node has been given.',
      each(({ missing, unplaced }) => missing.length + unplaced),
    ),
    gauge(
      'shard_follower_lag_batches',
      "Batches that the shard's slowest follower has yet to apply.",
      each(({ followers }) => Math.max(0, ...followers.map(({ lag }) => lag))),
    ),
    gauge(
      'shard_split',
      '1 while a split is in this state.',
      by('state', { running: is('running'), stopped: is('stopped') }),
    ),
  ];
}

/** The metrics of this process's copies of shards. No other node is asked, so a shard without an owner delays nothing. */
export async function scrapeShards(sharding: Sharding, input: Given): Promise<Family[]> {
  const { caller } = input;
  caller.require(['INFO']);
  const overview = await caller.waitFor(() => sharding.overviewFor(caller.client));
  const families = ofAllShards(overview);
  const copies = await gather<Family[] | undefined>(sharding, overview.local, 'metrics', input, 'local');
  // A process that owns any shard counts as an owner.
  const info = copies.flatMap((own) => own?.find(({ name }) => name === 'ebbdb_info') ?? []);
  const ofCopies = copies.flatMap((own = [], position) =>
    own.flatMap((family) => (info.includes(family) ? [] : labelled(family, overview.local[position]))),
  );
  const shown = info.find(({ values }) => values[0].labels.role !== 'follower') ?? info.at(0);
  return [...(shown === undefined ? [] : [shown]), ...ofCopies, ...families];
}
