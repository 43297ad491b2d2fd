import type { VNode } from 'preact';
import type { QueueSummary } from '../../api/types.ts';
import { Browser } from '../../parts/browser.tsx';
import { Page } from '../../parts/layout.tsx';
import type { Column } from '../../parts/table.tsx';
import { formatCount } from '../../text/quantities.ts';
import { QueueView } from './queue-view.tsx';

const COLUMNS: Column<QueueSummary>[] = [
  { title: 'Ready', look: 'number', cell: ({ ready }) => formatCount(ready) },
  { title: 'Delayed', look: 'number', cell: ({ delayed }) => formatCount(delayed) },
  { title: 'In flight', look: 'number', cell: ({ inflight }) => formatCount(inflight) },
];

export function QueuesPage(): VNode {
  return (
    <Page title="Queues" about="Looking at a message here does not deliver it.">
      <Browser
        noun="queue"
        columns={COLUMNS}
        whenNone={
          <>
            Push a message with <code>QPUSH work hello</code>, or declare a queue over AMQP.
          </>
        }
        promise="Its next messages and its dead letters show here."
        Detail={QueueView}
      />
    </Page>
  );
}
