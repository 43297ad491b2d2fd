import type { VNode } from 'preact';
import type { Bytes, StreamSummary } from '../../api/types.ts';
import { useLoad } from '../../hooks/use-load.ts';
import { Browser } from '../../parts/browser.tsx';
import { KeyLink } from '../../parts/key-link.tsx';
import { Facts, Page, Panel, Tag } from '../../parts/layout.tsx';
import { Lifetime } from '../../parts/lifetime.tsx';
import { LoadedKey } from '../../parts/states.tsx';
import { Stored } from '../../parts/stored.tsx';
import { type Column, Table } from '../../parts/table.tsx';
import { useApi } from '../../shell/session.ts';
import { toWord } from '../../text/bytes.ts';
import { formatCount } from '../../text/quantities.ts';
import { Tail } from './tail.tsx';

const FEED = (
  <Tag tone="tide" title="It records what expires">
    feed
  </Tag>
);

const COLUMNS: Column<StreamSummary>[] = [
  { title: 'Kind', isUntitled: true, cell: ({ isFeed }) => isFeed && FEED },
  { title: 'Entries', look: 'number', cell: ({ length }) => formatCount(length) },
  { title: 'Next deadline', look: 'roomy-only', cell: ({ nextDeadline }) => <Lifetime deadline={nextDeadline} /> },
];

const GROUP_COLUMNS: Column<StreamSummary['groups'][number]>[] = [
  { title: 'Group', look: 'fill', cell: ({ name }) => <Stored bytes={name} /> },
  { title: 'Consumers', look: 'number', cell: ({ consumers }) => formatCount(consumers) },
  { title: 'Pending', look: 'number', cell: ({ pending }) => formatCount(pending) },
  { title: 'Unread', look: 'number', cell: ({ lag }) => formatCount(lag) },
];

export function StreamsPage(): VNode {
  return (
    <Page title="Streams and feeds" about="A feed is a stream in which a policy records what expires.">
      <Browser
        noun="stream"
        columns={COLUMNS}
        whenNone={
          <>
            Add an entry with <code>XADD events * what happened</code>, or give a policy a <code>feed</code>.
          </>
        }
        promise="Its newest entries show here as they arrive, with its consumer groups."
        Detail={StreamView}
      />
    </Page>
  );
}

function StreamView({ name }: { readonly name: Bytes }): VNode {
  const api = useApi();
  const load = useLoad('stream', (signal) => api.find<StreamSummary>('streams/-', { query: { key: name }, signal }));
  return (
    <LoadedKey load={load} name={name}>
      {(stream) => (
        <>
          <Panel title={<KeyLink name={name} />} note={stream.isFeed && FEED}>
            <div class="inset">
              <Facts
                facts={{
                  Entries: formatCount(stream.length),
                  'Last id': <span class="mono">{stream.lastId}</span>,
                  'Next deadline': <Lifetime deadline={stream.nextDeadline} />,
                }}
              />
            </div>
            {stream.groups.length > 0 && (
              <Table rows={stream.groups} columns={GROUP_COLUMNS} idOf={(group) => toWord(group.name)} />
            )}
          </Panel>
          <Tail stream={stream} />
        </>
      )}
    </LoadedKey>
  );
}
