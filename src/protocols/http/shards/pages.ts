import type { Sharding } from '../../../commands/clients/sharding.ts';
import { invalid } from '../problem.ts';
import type { Given } from '../route.ts';
import { PAGE_MS } from '../routes/search.ts';
import { CURSORS_PER_SHARD } from '../schemas/common.ts';
import { gather } from './visit.ts';

interface Page {
  readonly now: number;
  readonly cursor: number | null;
  readonly progress: number;
}

/**
 * One page of a search that passes through the shards in turn. The cursor has the shard's index above the bits of the
 * shard's own cursor. A split moves keys only to a shard with a higher index, so a cursor from before the split misses none
 * of them. `list` names the field with the items.
 */
export async function pageThrough(sharding: Sharding, work: string, input: Given, list: string) {
  const { loop } = input.caller.engine.host;
  const query = input.query as { cursor: number; count: number };
  const first = Math.floor(query.cursor / CURSORS_PER_SHARD);
  if (first >= sharding.ranges.length) throw invalid('cursor', 'no page has given this cursor');
  const endMs = loop.elapsedMs() + PAGE_MS;
  const items: unknown[] = [];
  for (let shard = first, cursor = query.cursor % CURSORS_PER_SHARD; ; shard++, cursor = 0) {
    const own = { ...input, query: { ...query, cursor, count: query.count - items.length } };
    const [page] = await gather<Page & Record<string, unknown>>(sharding, [shard], work, own);
    items.push(...(page[list] as unknown[]));
    // The answer may have told of a split.
    const shardCount = sharding.ranges.length;
    const goingOnAt = (next: number | null) => ({
      page: { now: page.now, cursor: next, progress: (shard + page.progress) / shardCount },
      items,
    });
    if (page.cursor !== null) return goingOnAt(shard * CURSORS_PER_SHARD + page.cursor);
    if (shard + 1 === shardCount) return goingOnAt(null);
    if (items.length >= query.count || loop.elapsedMs() >= endMs) return goingOnAt((shard + 1) * CURSORS_PER_SHARD);
  }
}
