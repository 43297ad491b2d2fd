import { type AnyValue, toPairs } from '../../requests/reply-values.ts';
import type { ShardOverview, ShardsOverview } from '../../requests/shards-overview.ts';
import { counted } from '../transfer/wording.ts';

const toFields = (map: AnyValue): Record<string, AnyValue> =>
  Object.fromEntries(toPairs(map as AnyValue[]).map(([name, value]) => [String(name), value]));

/** Reads the reply to SHARDS LIST. */
export function toOverview(reply: AnyValue): ShardsOverview {
  const { shards, split } = toFields(reply);
  return {
    shards: (shards as AnyValue[])
      .map(toFields)
      .map((shard) => ({ ...shard, followers: (shard.followers as AnyValue[]).map(toFields) })),
    split: split === null ? null : toFields(split),
  } as ShardsOverview;
}

export function describeSplit({ shards, split }: ShardsOverview): string[] {
  if (split === null) return [];
  const progress = `${shards.length} of ${counted(split.goal, 'shard')}`;
  if (split.state === 'running') return [`a split is running, and has ${progress}`];
  return [
    `a split has stopped at ${progress}, and has lost nothing: ${split.fault}. ebbdb shards split goes on from there`,
  ];
}

const listed = (items: readonly string[]): string => items.join(', ') || '-';

/** A column with `isUsed` is left out unless some shard has something to show in it. */
const COLUMNS: readonly {
  readonly title: string;
  cell(shard: ShardOverview): string | number | null;
  isUsed?(shard: ShardOverview): boolean;
}[] = [
  { title: 'shard', cell: ({ shard }) => shard },
  { title: 'slots', cell: ({ slots }) => slots.join('-') },
  { title: 'owner', cell: ({ owner }) => owner ?? 'none now' },
  { title: 'keys', cell: ({ keys }) => keys },
  { title: 'waiting messages', cell: (shard) => shard['waiting-messages'] },
  {
    title: 'followers',
    cell: ({ followers }) => listed(followers.map(({ address, lag }) => `${address} (lag ${lag})`)),
    isUsed: ({ followers }) => followers.length > 0,
  },
  {
    title: 'missing copies',
    cell: ({ missing, unplaced }) => listed(unplaced === 0 ? missing : [...missing, `${unplaced} without a node`]),
    isUsed: ({ missing, unplaced }) => missing.length + unplaced > 0,
  },
];

/** The lines of `ebbdb shards`. */
export function describeShards(overview: ShardsOverview): string[] {
  const { shards } = overview;
  if (shards.length <= 1) return ['This server has no shards.', ...describeSplit(overview)];
  const columns = COLUMNS.filter(({ isUsed }) => isUsed === undefined || shards.some(isUsed));
  const rows = shards.map((shard) => columns.map(({ cell }) => String(cell(shard) ?? '?')));
  const table = [columns.map(({ title }) => title), ...rows];
  const widths = columns.map((_, column) => Math.max(...table.map((row) => row[column].length)));
  const lines = table.map((row) => row.map((cell, column) => cell.padEnd(widths[column])).join('  '));
  return [...lines.map((line) => line.trimEnd()), ...describeSplit(overview)];
}
