import type { VNode } from 'preact';
import type { Expiring, KeySummary } from '../../api/types.ts';
import { useLoad } from '../../hooks/use-load.ts';
import { useTick } from '../../hooks/use-tick.ts';
import { KeyLink } from '../../parts/key-link.tsx';
import { Panel } from '../../parts/layout.tsx';
import { Giver, Lifetime } from '../../parts/lifetime.tsx';
import { Empty, Loaded } from '../../parts/states.tsx';
import { type Column, Table } from '../../parts/table.tsx';
import { useApi, useLinks } from '../../shell/session.ts';
import { toWord } from '../../text/bytes.ts';

const ROWS = 5;

/** More are fetched than shown, so that others move up as the first ones end between two polls. */
const FETCHED = 100;
const MOVE_UP_MS = 500;

const PARTS = {
  hash: 'a field',
  set: 'a member',
  zset: 'a member',
  stream: 'an entry',
  queue: 'a message',
  machine: 'a timer',
};

const COLUMNS: Column<KeySummary>[] = [
  { title: 'Key', look: 'fill', cell: ({ key }) => <KeyLink name={key} /> },
  { title: 'Type', look: 'wide-only faint', cell: ({ type }) => type },
  {
    title: 'Given by',
    look: 'wide-only',
    cell: ({ type, lifetime, nextDeadline }) =>
      lifetime.deadline === nextDeadline ? (
        <Giver lifetime={lifetime} />
      ) : (
        <span class="faint">{PARTS[type as keyof typeof PARTS]} in it</span>
      ),
  },
  { title: 'Ends in', cell: ({ nextDeadline }) => <Lifetime deadline={nextDeadline} /> },
];

function Coming({ keys }: { readonly keys: readonly KeySummary[] }): VNode {
  useTick(MOVE_UP_MS);
  const nowMs = useApi().clock.nowMs();
  const ended = keys.filter(({ nextDeadline }) => nextDeadline !== null && nextDeadline <= nowMs).length;
  const first = Math.max(0, Math.min(ended, keys.length - ROWS));
  return <Table rows={keys.slice(first, first + ROWS)} columns={COLUMNS} idOf={({ key }) => toWord(key)} />;
}

export function NextToEnd(): VNode {
  const api = useApi();
  const links = useLinks();
  const load = useLoad<Expiring>('expiring', (signal) =>
    api.call('GET', 'expiring', { query: { count: FETCHED }, signal }),
  );
  return (
    <Panel title="Next to end">
      <Loaded load={load} what="the next deadlines">
        {({ keys }) =>
          keys.length > 0 ? (
            <Coming keys={keys} />
          ) : (
            <Empty title="Nothing has a deadline">
              Give keys a lifetime with <code>EXPIRE</code>, or with a <a href={links.to('policies')}>policy</a>.
            </Empty>
          )
        }
      </Loaded>
    </Panel>
  );
}
