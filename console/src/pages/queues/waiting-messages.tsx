import type { VNode } from 'preact';
import type { Bytes, WaitingMessage } from '../../api/types.ts';
import { Lifetime } from '../../parts/lifetime.tsx';
import { Empty, Loaded } from '../../parts/states.tsx';
import { type Column, Table } from '../../parts/table.tsx';
import { MESSAGE_COLUMNS } from './message-columns.tsx';
import { useWaiting } from './use-waiting.tsx';

const COLUMNS: Column<WaitingMessage>[] = [
  ...MESSAGE_COLUMNS,
  {
    title: 'State',
    cell: ({ delayedUntil }) =>
      delayedUntil === null ? (
        <span class="faint">ready</span>
      ) : (
        <span class="row">
          <span class="faint">ready in</span> <Lifetime deadline={delayedUntil} />
        </span>
      ),
  },
];

/** Every ready and delayed message of a queue, which is what a purge would delete. */
export function WaitingMessages({ queue }: { readonly queue: Bytes }): VNode {
  const { load, pager } = useWaiting(queue);
  return (
    <Loaded load={load} what="the messages">
      {({ messages }) =>
        messages.length > 0 ? (
          <>
            <Table rows={messages} columns={COLUMNS} idOf={({ id }) => id} />
            {pager}
          </>
        ) : (
          <Empty title="No message is ready or delayed">Publish one.</Empty>
        )
      }
    </Loaded>
  );
}
