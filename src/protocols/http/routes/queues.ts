import { isUtf8 } from 'node:buffer';
import { toMilliseconds } from '../../../host/duration.ts';
import { type AnyValue, toProperties } from '../../../requests/reply-values.ts';
import { LONGEST_MS } from '../../../values/queue/arguments.ts';
import { durationWord, fromBytes, fromPairs, option, toBytePairs, toBytes, toJson, toObject } from '../bytes.ts';
import type { Caller, Word } from '../caller.ts';
import { invalid, notFound } from '../problem.ts';
import { json, type Route } from '../route.ts';
import { Counted, type Duration, KeyPath, ListQuery, ofKey } from '../schemas/common.ts';
import {
  Ack,
  Cancel,
  Messages,
  Nack,
  NewMessage,
  PeekQuery,
  Pop,
  Published,
  PurgeQuery,
  type QueueMessage,
  QueuePage,
  QueueSummary,
  Resolve,
  SendBack,
  SentBack,
  Waiting,
  WaitingQuery,
} from '../schemas/queues.ts';
import { describeEach, type Search, searchType, visibleKeys } from './search.ts';
import { sendBack } from './send-back.ts';
import { listWaiting, purge } from './waiting.ts';

/** Up to this many queues are listed directly from their registry, without a scan of the other keys. */
const MAX_LISTED_AT_ONCE = 1000;

async function summarizeQueue(caller: Caller, key: Buffer): Promise<QueueSummary> {
  const map = await caller.call(['QINFO', key]);
  if (map === null) throw notFound('queue');
  return { key: toBytes(key), ...toObject(map) } as QueueSummary;
}

async function findQueues(caller: Caller, search: Search): Promise<Awaited<ReturnType<typeof searchType>>> {
  const { db, engine, services } = caller;
  const { packer, unpacked } = services.queues;
  const isVisible = visibleKeys(caller, search);
  const listed = await caller.run(() => {
    // The registry has no packed queue.
    if (search.cursor !== 0 || unpacked.size > MAX_LISTED_AT_ONCE || packer.totalsOf(db).queueCount > 0)
      return undefined;
    const keys = services.queues.live(db).map(({ key }) => key);
    const items = keys.filter(isVisible).map((key) => key.view());
    return { items: items.sort(Buffer.compare), page: { now: engine.nowMs, cursor: null, progress: 1 } };
  });
  return listed ?? searchType(caller, search, 'queue');
}

function toMessages(maps: AnyValue): Messages {
  const toMessage = (map: AnyValue): QueueMessage =>
    ({ ...toObject(map), headers: toBytePairs(toProperties(map as AnyValue[]).headers) }) as QueueMessage;
  return { messages: (maps as AnyValue[]).map(toMessage) };
}

/**
 * A duration as a command's option. The command would also refuse one that is too long, but without naming the field.
 */
function durationOption(field: string, duration: Duration | undefined): Word[] {
  if (toMilliseconds(duration ?? 0) > LONGEST_MS) throw invalid(field, `it must be at most ${LONGEST_MS} ms`);
  return option(field.toUpperCase(), duration, durationWord);
}

export const queueRoutes: readonly Route[] = [
  json(
    {
      id: 'listQueues',
      method: 'get',
      path: '/api/queues',
      summary: 'Finds queues, a page at a time.',
      query: ListQuery,
      answer: QueuePage,
    },
    async ({ caller, query }) => {
      const { items, page } = await findQueues(caller, query);
      return { ...page, queues: await describeEach(items, (key) => summarizeQueue(caller, key)) };
    },
  ),
  json(
    {
      id: 'getQueue',
      method: 'get',
      path: '/api/queues/{key}',
      summary: "Returns a queue's counts.",
      ...ofKey,
      answer: QueueSummary,
    },
    ({ caller, subject }) => summarizeQueue(caller, subject),
  ),
  json(
    {
      id: 'peekMessages',
      method: 'get',
      path: '/api/queues/{key}/messages',
      summary: 'Returns the next ready messages, without delivering them.',
      params: KeyPath,
      query: PeekQuery,
      answer: Messages,
    },
    async ({ caller, subject, query }) => toMessages(await caller.call(['QPEEK', subject, 'COUNT', query.count])),
  ),
  json(
    {
      id: 'listWaiting',
      method: 'get',
      path: '/api/queues/{key}/waiting',
      summary: 'Returns a page of the messages in one state, the oldest first, without delivering them.',
      params: KeyPath,
      query: WaitingQuery,
      answer: Waiting,
    },
    ({ caller, subject, query }) => listWaiting(caller, subject, query),
  ),
  json(
    {
      id: 'publishMessage',
      method: 'post',
      path: '/api/queues/{key}/messages',
      summary: 'Adds a message, and makes the queue if need be.',
      ...ofKey,
      faults: [
        [/header/, 'headers'],
        [/UNIQUE/, 'unique'],
        [/KEEP/, 'keep'],
        [/\bAT\b/, 'at'],
      ],
      body: NewMessage,
      answer: Published,
    },
    async ({ caller, subject, body }) => {
      const headers = fromPairs(body.headers ?? []);
      if (!headers.every(([name]) => isUtf8(name))) throw invalid('headers', "a header's name must be UTF-8");
      const words = [
        ...['QPUSH', subject, fromBytes(body.body)],
        ...durationOption('delay', body.delay),
        ...option('AT', body.at),
        ...durationOption('ttl', body.ttl),
        ...option('PRIORITY', body.priority),
        ...headers.flatMap((header) => ['HEADER', ...header]),
        ...option('UNIQUE', body.unique, fromBytes),
        ...durationOption('keep', body.keep),
        ...(body.replace ? ['REPLACE'] : []),
      ];
      return { id: (await caller.call(words)) as number };
    },
  ),
  json(
    {
      id: 'purgeMessages',
      method: 'delete',
      path: '/api/queues/{key}/messages',
      summary: 'Removes ready and delayed messages: by default, all.',
      params: KeyPath,
      query: PurgeQuery,
      answer: Counted,
    },
    async ({ caller, subject, query }) => ({ count: await purge(caller, subject, query) }),
  ),
  json(
    {
      id: 'cancelMessages',
      method: 'post',
      path: '/api/queues/{key}/cancel',
      summary: 'Removes ready or delayed messages, by their ids or by a unique name.',
      ...ofKey,
      faults: [[/UNIQUE/, 'unique']],
      body: Cancel,
      answer: Counted,
    },
    async ({ caller, subject, body: { ids, unique } }) => {
      if ((ids === undefined) === (unique === undefined)) throw invalid('ids', 'give either ids or unique');
      const words = unique === undefined ? ['QDEL', subject, ...(ids ?? [])] : ['QCANCEL', subject, fromBytes(unique)];
      return { count: (await caller.call(words)) as number };
    },
  ),
  json(
    {
      id: 'popMessages',
      method: 'post',
      path: '/api/queues/{key}/pop',
      summary: 'Delivers messages, which come back unless they are acknowledged in time.',
      ...ofKey,
      body: Pop,
      answer: Messages,
    },
    async ({ caller, subject, body }) => {
      const options = [
        ...option('COUNT', body.count),
        ...durationOption('visibility', body.visibility),
        // To the command, zero means for ever.
        ...option('BLOCK', toMilliseconds(body.block ?? 0) || undefined),
      ];
      const others = body.others?.map(fromBytes);
      const head = others === undefined ? ['QPOP', subject] : ['QMPOP', others.length + 1, subject, ...others];
      return toMessages(await caller.call([...head, ...options]));
    },
  ),
  json(
    {
      id: 'ackMessages',
      method: 'post',
      path: '/api/queues/{key}/ack',
      summary: 'Removes popped messages, and counts those that were still held.',
      ...ofKey,
      faults: [[/receipt/, 'receipts']],
      body: Ack,
      answer: Counted,
    },
    async ({ caller, subject, body }) => ({
      count: (await caller.call(['QACK', subject, ...body.receipts])) as number,
    }),
  ),
  json(
    {
      id: 'resolveMessage',
      method: 'post',
      path: '/api/queues/{key}/resolve',
      summary: "Acknowledges the popped message of a machine's service, with the service's result.",
      ...ofKey,
      faults: [
        [/is not a receipt/, 'receipt'],
        [/result/, 'result'],
      ],
      body: Resolve,
      answer: Counted,
    },
    async ({ caller, subject, body: { receipt, result = null } }) => ({
      count: (await caller.call(['QRESOLVE', subject, receipt, toJson(result, 'result')])) as number,
    }),
  ),
  json(
    {
      id: 'nackMessage',
      method: 'post',
      path: '/api/queues/{key}/nack',
      summary: 'Returns a popped message to its queue, or makes it a dead letter.',
      ...ofKey,
      faults: [[/receipt/, 'receipt']],
      body: Nack,
      answer: Counted,
    },
    async ({ caller, subject, body: { receipt, delay, reject, backoff, error } }) => {
      if (reject && delay !== undefined) throw invalid('delay', 'it cannot be given with reject');
      if (backoff && (reject || delay !== undefined))
        throw invalid('backoff', 'it cannot be given with delay or reject');
      const fate = reject ? ['REJECT'] : backoff ? ['BACKOFF'] : durationOption('delay', delay);
      const how = [...fate, ...option('ERROR', error)];
      return { count: (await caller.call(['QNACK', subject, receipt, ...how])) as number };
    },
  ),
  json(
    {
      id: 'sendBack',
      method: 'post',
      path: '/api/queues/{key}/send-back',
      summary: 'Moves dead letters back to the queues in which they died, as new messages.',
      ...ofKey,
      body: SendBack,
      answer: SentBack,
    },
    ({ caller, subject, body }) => sendBack(caller, subject, body),
  ),
];
