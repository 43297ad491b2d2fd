import type { VNode } from 'preact';
import type { Excerpt, KeyDetail, KeyElement } from '../../api/types.ts';
import { Panel } from '../../parts/layout.tsx';
import { Giver, Lifetime } from '../../parts/lifetime.tsx';
import { Stored } from '../../parts/stored.tsx';
import { type Column, Table } from '../../parts/table.tsx';
import { formatCount, formatSize } from '../../text/quantities.ts';

/** The panel's title, and those of its two columns. */
const TITLES: Readonly<Record<string, readonly string[]>> = {
  hash: ['Fields', 'Field', 'Value'],
  set: ['Members', 'Member'],
  zset: ['Members', 'Member', 'Score'],
  list: ['Items', 'Index', 'Item'],
};

const show = (excerpt: Excerpt | null): VNode | null =>
  excerpt && (
    <span>
      <Stored bytes={excerpt.data} />
      {excerpt.isTruncated && <span class="faint"> of {formatSize(excerpt.length)}</span>}
    </span>
  );

interface ElementsProps {
  readonly detail: KeyDetail;
  readonly isFirst: boolean;
  readonly onTurn: (cursor: number) => void;
}

export function Elements({ detail: { type, elements, length, cursor }, isFirst, onTurn }: ElementsProps): VNode {
  const [title, nameTitle, valueTitle] = TITLES[type] ?? TITLES.hash;
  const isTimed = elements.some(({ lifetime }) => lifetime?.deadline != null);
  const columns: (Column<KeyElement> | false)[] = [
    { title: nameTitle, look: valueTitle ? 'name' : 'wrap', cell: ({ name }) => show(name) },
    valueTitle !== undefined && { title: valueTitle, look: 'wrap', cell: ({ value }) => show(value) },
    isTimed && { title: 'Given by', cell: ({ lifetime }) => lifetime?.source && <Giver lifetime={lifetime} /> },
    isTimed && {
      title: 'Ends in',
      cell: ({ lifetime }) =>
        lifetime?.deadline == null ? (
          <span class="faint">with the key</span>
        ) : (
          <Lifetime deadline={lifetime.deadline} />
        ),
    },
  ];
  return (
    <Panel title={title} look="cards">
      <Table rows={elements} columns={columns} idOf={(_, index) => index} />
      {(cursor !== null || !isFirst) && (
        <footer class="row">
          {formatCount(elements.length)} of {formatCount(length ?? 0)}
          <button type="button" disabled={isFirst} onClick={() => onTurn(0)}>
            First
          </button>
          <button type="button" disabled={cursor === null} onClick={() => onTurn(cursor ?? 0)}>
            Next
          </button>
        </footer>
      )}
    </Panel>
  );
}
