import type { VNode } from 'preact';
import { useContext } from 'preact/hooks';
import type { ShardStatus, Status } from '../../api/types.ts';
import { Panel, Tag } from '../../parts/layout.tsx';
import { type Column, Table } from '../../parts/table.tsx';
import { StatusContext } from '../../shell/session.ts';
import { formatCount, formatSize } from '../../text/quantities.ts';

type Row = ShardStatus & { readonly index: number };

function Followers({ followers, missing, unplaced }: Row): VNode {
  return (
    <>
      {followers.map(({ address, lag }) => (
        <div key={address}>
          {address} <span class="faint">lag {formatCount(lag)}</span>
        </div>
      ))}
      {missing.map((node) => (
        <div key={node}>
          <Tag tone="danger">no copy on {node}</Tag>
        </div>
      ))}
      {unplaced > 0 && <Tag tone="danger">no node for {unplaced === 1 ? '1 copy' : `${unplaced} copies`}</Tag>}
    </>
  );
}

const columnsOf = (isCluster: boolean): (Column<Row> | false)[] => [
  { title: 'Shard', cell: ({ index }) => index },
  { title: 'Slots', look: 'roomy-only', cell: ({ firstSlot, lastSlot }) => `${firstSlot}–${lastSlot}` },
  { title: 'Owner', cell: ({ owner }) => owner ?? <Tag tone="danger">none now</Tag> },
  isCluster && { title: 'Followers', look: 'wrap', cell: Followers },
  { title: 'Keys', look: 'number', cell: ({ keys }) => keys !== null && formatCount(keys) },
  { title: 'Memory', look: 'number wide-only', cell: ({ usedBytes }) => usedBytes !== null && formatSize(usedBytes) },
];

function SplitTag({ split, count }: { readonly split: NonNullable<Status['split']>; readonly count: number }): VNode {
  const isRunning = split.state === 'running';
  return (
    <Tag tone={isRunning ? 'tide' : 'danger'}>
      {isRunning ? 'splitting:' : 'the split has stopped at'} {count} of {split.goal}
    </Tag>
  );
}

export function Shards(): VNode | null {
  const { cluster, shards, split } = useContext(StatusContext)?.at(-1) ?? {};
  if (shards === undefined) return null;
  return (
    <Panel title="Shards" note={split && <SplitTag split={split} count={shards.length} />}>
      {split?.state === 'stopped' && (
        <p class="inset">
          The split has lost nothing. Its fault: {split.fault}. <code>ebbdb shards split</code> goes on from there.
        </p>
      )}
      <Table
        rows={shards.map((shard, index) => ({ ...shard, index }))}
        columns={columnsOf(cluster !== null)}
        idOf={({ index }) => index}
      />
    </Panel>
  );
}
