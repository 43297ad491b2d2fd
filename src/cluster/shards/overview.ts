import type { ShardsOverview } from '../../requests/shards-overview.ts';
import { isSplitting } from './shard-map.ts';
import type { Report } from './supervision.ts';

/** What an operator is shown of a supervisor's report. */
export function overviewOf(
  { copies, copyCount, map }: Report,
  addressOf: (copy: Report['copies'][number]) => string,
): ShardsOverview {
  const shards = map.ranges.map((slots, index) => {
    const own = copies.filter((copy) => copy.index === index);
    const owner = own.find(({ role }) => role === 'owner');
    const latest = Math.max(...own.map(({ sequence }) => sequence));
    // Without shards, every node has a copy, whatever the map and the setting say.
    const holders = map.ranges.length > 1 ? map.holders?.[index] : undefined;
    const known = owner ?? own.at(0);
    return {
      shard: index,
      slots: [...slots],
      owner: owner === undefined ? null : addressOf(owner),
      followers: own
        .filter((copy) => copy !== owner)
        .map((copy) => ({ address: addressOf(copy), lag: latest - copy.sequence })),
      missing: (holders ?? []).filter((node) => own.every((copy) => copy.node !== node)),
      unplaced: Math.max(copyCount - (holders?.length ?? copyCount), 0),
      keys: known?.keyCount ?? null,
      'used-memory': known?.usedBytes ?? null,
      'waiting-messages': known?.waitingCount ?? null,
    };
  });
  const { split } = map;
  const state = isSplitting(map) ? 'running' : 'stopped';
  return { shards, split: split === undefined ? null : { goal: split.goal, state, fault: split.fault ?? null } };
}
