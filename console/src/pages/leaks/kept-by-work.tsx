import type { VNode } from 'preact';
import type { Leaks } from '../../api/types.ts';
import { KeyLink } from '../../parts/key-link.tsx';
import { Panel } from '../../parts/layout.tsx';
import { roughCount, roughly } from '../../parts/survey.tsx';
import { type Column, Table } from '../../parts/table.tsx';
import { toWord } from '../../text/bytes.ts';
import { formatCounted, formatSize } from '../../text/quantities.ts';

const COLUMNS: Column<Leaks['kept']['rows'][number]>[] = [
  { title: 'Key', look: 'fill', cell: ({ key, type }) => <KeyLink page={`${type}s`} name={key} /> },
  { title: 'Work', cell: ({ messages }) => (messages === null ? 'unfinished' : formatCounted(messages, 'message')) },
  { title: 'Size', look: 'number', cell: ({ bytes }) => formatSize(bytes) },
];

export function KeptByWork({ leaks }: { readonly leaks: Leaks }): VNode | null {
  const { keys, bytes, rows } = leaks.kept;
  if (rows.length === 0) return null;
  return (
    <Panel title="Kept by pending work">
      <p class="inset">
        <strong>{roughly(leaks, formatSize(bytes))}</strong> in {roughCount(leaks, keys, 'key')}.{' '}
        <span class="faint">
          A policy's <code>ttl</code> starts only when a queue is empty or an instance is done, so work that nobody
          finishes stays for ever. The setting <code>max-ttl</code> ends it all the same.
        </span>
      </p>
      <Table rows={rows} columns={COLUMNS} idOf={({ key }) => toWord(key)} />
      {keys > rows.length && <footer>These are the largest {rows.length}.</footer>}
    </Panel>
  );
}
