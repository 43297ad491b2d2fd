import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { StreamEntry, StreamSummary } from '../../api/types.ts';
import { useLoad } from '../../hooks/use-load.ts';
import { Panel, Tag } from '../../parts/layout.tsx';
import { Empty, Loaded } from '../../parts/states.tsx';
import { fieldOf, Stored, StoredPairs } from '../../parts/stored.tsx';
import { type Column, Table } from '../../parts/table.tsx';
import { useApi } from '../../shell/session.ts';
import { formatMoment } from '../../text/times.ts';

const ROWS = 50;

/** After this many the tail rests, and begins again at the newest. So a stream of any speed cannot flood the page. */
const ENTRIES_PER_REQUEST = 5 * ROWS;

const TIME: Column<StreamEntry> = {
  title: 'Time',
  look: 'faint',
  cell: ({ id }) => <span title={id}>{formatMoment(Number.parseInt(id, 10))}</span>,
};

const COLUMNS: Column<StreamEntry>[] = [
  TIME,
  { title: 'Fields', look: 'wrap', cell: ({ fields }) => <StoredPairs pairs={fields} /> },
  { title: 'Id', look: 'mono faint wide-only', cell: ({ id }) => id },
];

/** What the columns of a feed show by themselves, or leave out. */
const FEED_FIELDS: readonly unknown[] = ['key', 'type', 'deadline'];

const FEED_COLUMNS: Column<StreamEntry>[] = [
  TIME,
  { title: 'What ended', look: 'name', cell: ({ fields }) => <Stored bytes={fieldOf(fields, 'key') ?? ''} /> },
  {
    title: 'What it held',
    look: 'wrap',
    cell: ({ fields }) => <StoredPairs pairs={fields.filter(([name]) => !FEED_FIELDS.includes(name))} />,
  },
];

export function Tail({ stream: { key, isFeed, length } }: { readonly stream: StreamSummary }): VNode {
  const api = useApi();
  const [held, setHeld] = useState<readonly StreamEntry[]>();
  const load = useLoad<readonly StreamEntry[]>('tail', async (signal, report) => {
    let newest: StreamEntry[] = [];
    const query = { key, last: ROWS, follow: true, count: ENTRIES_PER_REQUEST };
    await api.lines<StreamEntry>('GET', 'streams/-/entries', { query, signal }, (entries) => {
      newest = [...entries.reverse(), ...newest].slice(0, ROWS);
      report(newest);
    });
    return newest;
  });
  // Only the stream's length tells that entries have been dropped since they were read.
  const kept = (entries: readonly StreamEntry[]): readonly StreamEntry[] => entries.slice(0, length);
  return (
    <Panel
      title="Newest entries"
      look="cards"
      note={held ? <Tag>paused</Tag> : !load.error && <Tag tone="tide">live</Tag>}
      actions={
        <button type="button" onClick={() => setHeld(held ? undefined : load.data && kept(load.data))}>
          {held ? 'Resume' : 'Pause'}
        </button>
      }
    >
      {length === 0 && !held ? (
        <Empty title="No entries">They show here as they are added.</Empty>
      ) : (
        <Loaded load={load} what="the entries">
          {(live) => (
            <Table rows={held ?? kept(live)} columns={isFeed ? FEED_COLUMNS : COLUMNS} idOf={({ id }) => id} />
          )}
        </Loaded>
      )}
    </Panel>
  );
}
