import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Bytes, Messages, QueueMessage, SentBack } from '../../api/types.ts';
import { useLoad } from '../../hooks/use-load.ts';
import { Confirm, useDialog } from '../../parts/dialog.tsx';
import { KeyLink } from '../../parts/key-link.tsx';
import { Panel, Tag } from '../../parts/layout.tsx';
import { Empty, Loaded } from '../../parts/states.tsx';
import { fieldOf, Stored, StoredPairs } from '../../parts/stored.tsx';
import { type Column, Table } from '../../parts/table.tsx';
import { useApi } from '../../shell/session.ts';
import { formatCounted } from '../../text/quantities.ts';

const ROWS = 20;

/** Of its latest death, which is the one that sending it back undoes. A publisher may have sent anything as `x-death`. */
function deathOf({ headers }: QueueMessage, field: 'queue' | 'reason'): string | undefined {
  try {
    const value: unknown = JSON.parse(String(fieldOf(headers, 'x-death')))[0][field];
    return typeof value === 'string' ? value : undefined;
  } catch {
    return undefined;
  }
}

const isDead = (message: QueueMessage): boolean => deathOf(message, 'queue') !== undefined;

const isOfDeath = (header: Bytes): boolean => typeof header === 'string' && /^x-(\w+-)?death/.test(header);

const BODY: Column<QueueMessage> = {
  title: 'Body',
  look: 'wrap',
  cell: ({ body, headers }) => (
    <>
      <Stored bytes={body} />
      <StoredPairs pairs={headers.filter(([name]) => !isOfDeath(name))} />
    </>
  ),
};

const DEATH: Column<QueueMessage> = {
  title: 'Died',
  cell: (message) =>
    isDead(message) && (
      <>
        <Tag tone="danger">
          <Stored bytes={deathOf(message, 'reason') ?? ''} />
        </Tag>{' '}
        <span class="faint">in</span> <Stored bytes={deathOf(message, 'queue') ?? ''} />
      </>
    ),
};

/** A queue's next ready messages. Those that are dead letters can be sent back. */
export function MessageList({ queue, isDeadLetters }: { queue: Bytes; isDeadLetters?: boolean }): VNode {
  const api = useApi();
  const { dialog, open, close } = useDialog();
  const [sent, setSent] = useState<SentBack>();
  const load = useLoad('messages', async (signal) => {
    const found = await api.find<Messages>('queues/-/messages', { query: { key: queue, count: ROWS }, signal });
    return found?.messages ?? [];
  });
  const sendBack = (message?: QueueMessage): void => {
    const submit = async (): Promise<void> => {
      const body = { ids: message && [message.id] };
      setSent(await api.call<SentBack>('POST', 'queues/-/send-back', { query: { key: queue }, body }));
      load.reload();
    };
    open(
      <Confirm
        title={message ? `Send back message ${message.id}` : 'Send back all dead letters'}
        verb="Send back"
        isDestructive={false}
        onSubmit={submit}
        onClose={close}
      >
        <p>
          {message ? 'It leaves' : 'Every one that is waiting leaves'} <Stored bytes={queue} /> and is delivered again,
          as a new message in the queue where it last died.
        </p>
      </Confirm>,
    );
  };
  const hasDead = load.data?.some(isDead) === true;
  const columns: (Column<QueueMessage> | false)[] = [
    { title: 'Id', look: 'faint', cell: ({ id }) => id },
    BODY,
    hasDead ? DEATH : { title: 'Deliveries', look: 'number wide-only', cell: ({ deliveries }) => deliveries },
    hasDead && {
      title: 'Actions',
      isUntitled: true,
      cell: (message) =>
        isDead(message) && (
          <button type="button" onClick={() => sendBack(message)}>
            Send back
          </button>
        ),
    },
  ];
  return (
    <Panel
      title={isDeadLetters ? 'Dead letters' : 'Next messages'}
      look="cards"
      note={
        isDeadLetters && (
          <span class="faint">
            in <KeyLink page="queues" name={queue} />
          </span>
        )
      }
      actions={
        hasDead && (
          <button type="button" onClick={() => sendBack()}>
            Send all back
          </button>
        )
      }
    >
      {sent && (
        <p class="notice" role="status">
          Sent back {formatCounted(sent.moved, 'message')}.
          {sent.left > 0 && ` ${formatCounted(sent.left, 'message')} stayed: no dead letter, or its queue is full.`}
        </p>
      )}
      <Loaded load={load} what="the messages">
        {(messages) =>
          messages.length > 0 ? (
            <Table rows={messages} columns={columns} idOf={({ id }) => id} />
          ) : isDeadLetters ? (
            <Empty title="No dead letters">What is rejected, expires or fails too often shows here.</Empty>
          ) : (
            <Empty title="No message is ready">Publish one, or wait for a delayed one.</Empty>
          )
        }
      </Loaded>
      {load.data?.length === ROWS && <footer>These are the next {ROWS}.</footer>}
      {dialog}
    </Panel>
  );
}
