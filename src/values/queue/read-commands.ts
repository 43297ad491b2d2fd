import { type Command, type Context, firstKey } from '../../engine/command.ts';
import { countedKeys } from '../../engine/counted-keys.ts';
import { type Keyspace, MISSING } from '../../engine/keyspace/keyspace.ts';
import { NEVER } from '../../engine/keyspace/lifetimes.ts';
import type { Park } from '../../engine/work/park.ts';
import { Slice } from '../../memory/slice.ts';
import { err } from '../../requests/errors.ts';
import { once, options, value } from '../../requests/options.ts';
import { type Reply, replyData } from '../../requests/reply.ts';
import { parseTimeout } from '../../requests/timeouts.ts';
import { countAt, durationAt, formatReceipt } from './arguments.ts';
import { loadMessages, withinBytes } from './bodies.ts';
import { deliver, markUsed } from './deliveries.ts';
import { decodeTable, fieldText } from './field-table.ts';
import { countsOf } from './glance.ts';
import type { Message } from './message.ts';
import { deliveriesOf, type Row } from './message-page.ts';
import { admittedQueueIn, type Queue } from './queue.ts';
import { findQueue, queueKind } from './queue-kind.ts';

const DEFAULT_VISIBILITY_MS = 30_000;

/**
 * Limits on one reply, whatever its COUNT, so that building the reply does not stall the server. A single message may
 * exceed the size.
 */
export const MAX_BATCH_MESSAGES = 10_000;
export const MAX_BATCH_BYTES = 64 * 1024 * 1024;

/** As many of these rows as fit into one reply, with their messages. It may park. */
function batchOf(queue: Queue, all: Row[]): [Row[], Message[]] {
  const rows = withinBytes(all, MAX_BATCH_BYTES);
  return [rows, rows.length === 0 ? [] : loadMessages(queue, rows)];
}

/** How many entries `replyFields` writes. */
const FIELD_COUNT = 6;

/** Writes the entries that every command's map of a message has. */
function replyFields(reply: Reply, row: Row, { body, headers }: Message, receipt: string | undefined): void {
  const fields = decodeTable(headers.view());
  reply.text('id');
  reply.integer(row.id);
  reply.text('body');
  reply.bulk(body);
  reply.text('deliveries');
  reply.integer(deliveriesOf(row));
  reply.text('receipt');
  replyData(reply, receipt ?? null);
  reply.text('headers');
  reply.map(fields.size);
  for (const [name, value] of fields) {
    reply.text(name);
    reply.bulk(Slice.of(fieldText(value)));
  }
  reply.text('priority');
  reply.integer(row.priority);
}

/** Whether a blocked command should look at this key again. It changes nothing. */
export function hasReadyMessage(db: Keyspace, key: Slice): boolean {
  const entry = db.stored(key);
  return entry !== MISSING && db.kindOf(entry) === queueKind && countsOf(db, entry).readyCount > 0;
}

const parsePopOptions = options({
  count: once(value(countAt)),
  block: once(value(parseTimeout)),
  visibility: once(value((args, index) => durationAt(args, index, false))),
});

/** Pops from the first of the queues that has a ready message. The options start at argument `optionsAt`. */
function pop({ args, db, engine, reply }: Context, keys: Slice[], optionsAt: number, namesQueue: boolean): void {
  const { count = 1, block: timeoutMs, visibility = DEFAULT_VISIBILITY_MS } = parsePopOptions(args, optionsAt);
  const attempt = (): boolean => {
    // Every queue is settled before any is chosen, since what expires in one queue may arrive in another.
    if (keys.length > 1 && db.hasDue) for (const key of keys) engine.sweeper.settleKey(db, key);
    const queues = keys.flatMap((key) => findQueue(db, key) ?? []);
    const queue = queues.find(({ roster }) => roster.readyCount > 0);
    const [rows, messages] = queue ? batchOf(queue, queue.roster.ready(Math.min(count, MAX_BATCH_MESSAGES))) : [[], []];
    for (const each of queues) markUsed(each);
    if (queue === undefined) return false;
    reply.array(rows.length);
    for (const [index, row] of rows.entries()) {
      deliver(queue, row, engine.nowMs + visibility);
      reply.map(FIELD_COUNT + (namesQueue ? 1 : 0));
      replyFields(reply, row, messages[index], formatReceipt(queue, row));
      if (!namesQueue) continue;
      reply.text('queue');
      reply.bulk(queue.key);
    }
    return true;
  };
  if (attempt()) return;
  if (timeoutMs === undefined || !engine.runner.mayWait) {
    reply.array(0);
    return;
  }
  const park: Park = engine.waiting.forKeys({
    keys,
    untilMs: engine.waiting.until(timeoutMs),
    isReady: (key) => hasReadyMessage(db, key),
    retry() {
      if (!attempt()) throw park;
    },
    giveUp: () => reply.array(0),
  });
  throw park;
}

const parsePeekOptions = options({
  count: once(value(countAt)),
  state: once(value((args, index) => args.choice(index, ['ready', 'delayed', 'inflight']))),
  after: once(value((args, index) => args.atLeast(index, 0, 'AFTER must be an id, or 0'))),
});

function peek({ args, db, reply }: Context): void {
  const { count = 1, state, after } = parsePeekOptions(args, 2);
  const queue = admittedQueueIn(db, db.read(args.at(1), queueKind));
  if (queue === undefined) {
    reply.array(0);
    return;
  }
  const { labels, roster } = queue;
  const limit = Math.min(count, MAX_BATCH_MESSAGES);
  // A listing is in the order of the ids, so that AFTER still finds its place when that message has gone.
  const isListing = state !== undefined || after !== undefined;
  const [rows, messages] = batchOf(
    queue,
    isListing ? roster.list(state ?? 'ready', after ?? 0, limit) : roster.ready(limit),
  );
  reply.array(rows.length);
  for (const [index, row] of rows.entries()) {
    reply.map(FIELD_COUNT + (isListing ? 2 : 0));
    replyFields(reply, row, messages[index], undefined);
    if (!isListing) continue;
    reply.text('due');
    replyData(reply, row.dueMs === NEVER ? null : row.dueMs);
    reply.text('unique');
    replyData(reply, labels?.claimBy(row.id)?.name ?? null);
  }
}

export const readCommands: readonly Command[] = [
  {
    name: 'qpop',
    arity: -2,
    keys: firstKey('RW access update'),
    flags: ['write', 'blocking'],
    summary: 'Delivers ready messages, which come back unless they are acknowledged in time.',
    run: (context) => pop(context, [context.args.at(1)], 2, false),
  },
  {
    name: 'qmpop',
    arity: -3,
    keys: [countedKeys(1, 'RW access update')],
    flags: ['write', 'blocking'],
    summary: 'Like QPOP, from the first of several queues that has a ready message.',
    run(context) {
      const { args } = context;
      const optionsAt = 2 + args.atLeast(1, 1, 'numkeys should be greater than 0');
      if (optionsAt > args.count) throw err("Number of keys can't be greater than number of args");
      pop(context, args.items.slice(2, optionsAt), optionsAt, true);
    },
  },
  {
    name: 'qpeek',
    arity: -2,
    keys: firstKey('RO access'),
    flags: ['readonly'],
    summary: 'Returns the messages that QPOP would deliver, or lists the messages in one state.',
    run: peek,
  },
];
