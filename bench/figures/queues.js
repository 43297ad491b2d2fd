// In `queue-delays`, 1,000,000 messages are delayed for a day. The messages whose delay ends during the benchmark lie
// in 100 places among those, and their bodies are on disk. Lateness runs until ioredis has parsed the reply to a
// blocked `QPOP`. Each message is acknowledged.
//
// `queue-backlog` divides the whole process's `VmRSS` by the number of messages.
//
// `small-queues` divides the growth of `used_memory` and of `VmRSS` by the number of queues. The keys are included.

import { connect } from '../client.js';
import { KEY, numbered, VALUE } from '../dataset.js';
import { load } from '../loader.js';
import { usageOf } from '../process-usage.js';
import { startTiming } from '../rates.js';
import { atMost, milliseconds, row, speedRow, whole, zero } from '../report.js';
import { quantile } from '../statistics.js';
import { fineClock } from './lateness.js';

const BODY = '~'.repeat(100);

const PER_SECOND = 1000;
const SECONDS = 10;
const LEAD_MS = 3000;

const fieldsOf = (flat) => Object.fromEntries(flat.flatMap((name, at) => (at % 2 === 0 ? [[name, flat[at + 1]]] : [])));

async function infoOf(server, key) {
  const reply = await server.client.call('QINFO', key);
  return Array.isArray(reply) ? fieldsOf(reply) : reply;
}

/** Messages that fall due lie scattered among a million that wait, so that none is at the head. */
export async function queueDelays({ servers: [server], scratch, scaled }) {
  const count = scaled(1_000_000);
  const dueCount = scaled(PER_SECOND * SECONDS);
  const rounds = 100;
  const startMs = performance.now();
  await load(server, count / rounds, { words: ['QPUSH', 'warm', BODY, 'DELAY', '1d'] });
  const firstMs = Math.ceil(Date.now() + LEAD_MS + (performance.now() - startMs) * rounds);
  await server.client.del('warm');
  for (let round = 0; round < rounds; round++) {
    await load(server, count / rounds, { words: ['QPUSH', 'q', BODY, 'DELAY', '1d'] });
    const pipeline = server.client.pipeline();
    for (let index = round; index < dueCount; index += rounds) {
      const atMs = firstMs + Math.floor((index * 1000) / PER_SECOND);
      pipeline.call('QPUSH', 'q', String(atMs).padEnd(BODY.length), 'AT', atMs);
    }
    await pipeline.exec();
  }
  await server.settle();
  server.expect('the count of delayed messages', (await infoOf(server, 'q')).delayed, count + dueCount);
  const consumer = await connect(server.port);
  scratch.defer(() => consumer.disconnect());
  const nowMs = fineClock();
  const latenessesMs = [];
  while (latenessesMs.length < dueCount) {
    const reply = await consumer.call('QPOP', 'q', 'COUNT', 100, 'BLOCK', 1000);
    const receivedMs = nowMs();
    if (reply.length === 0 && receivedMs > firstMs + (SECONDS + 5) * 1000)
      throw new Error(`only ${latenessesMs.length} of ${dueCount} messages came`);
    const messages = reply.map((each) => (Array.isArray(each) ? fieldsOf(each) : each));
    for (const { body } of messages) latenessesMs.push(receivedMs - Number(body));
    if (messages.length > 0) server.client.call('QACK', 'q', ...messages.map(({ receipt }) => receipt)).catch(() => {});
  }
  server.expect('the count of messages in flight', (await infoOf(server, 'q')).inflight, 0);
  const what = `end of a delay to a blocked QPOP's reply, ${whole(PER_SECOND)} a second among ${whole(count)} delayed messages`;
  return [
    row(`${what}: p99`, [quantile(latenessesMs, 0.99)], milliseconds, atMost(10)),
    row(`${what}: early`, [latenessesMs.filter((ms) => ms < 0).length], whole, zero),
  ];
}

export async function queueBacklog({ servers: [server], scaled }) {
  const count = scaled(10_000_000);
  const stop = startTiming(server);
  await load(server, count, { words: ['QPUSH', 'q', BODY] });
  const speed = stop(count);
  await server.settle();
  server.expect('the count of ready messages', (await infoOf(server, 'q')).ready, count);
  const eachBytes = usageOf(server.pid).residentBytes / count;
  const startMs = performance.now();
  server.expect('the count of purged messages', await server.client.call('QPURGE', 'q'), count);
  const what = `a backlog of ${whole(count)} 100-byte messages`;
  return [
    row(`${what}: resident bytes each`, [eachBytes], (bytes) => bytes.toFixed(1), atMost(40)),
    speedRow(`${what}: QPUSH, pipelined`, [speed]),
    row(`${what}: QPURGE`, [performance.now() - startMs], milliseconds),
  ];
}

export async function smallQueues({ servers: [server], scaled }) {
  const count = scaled(1_000_000);
  const used = async () => [(await server.info('memory')).used_memory, usageOf(server.pid).residentBytes];
  const before = await used();
  await load(server, count, { words: ['QPUSH', KEY, VALUE] });
  await server.settle();
  await server.expectKeys(count, 0);
  const [usedBytes, residentBytes] = (await used()).map((sizeBytes, index) => (sizeBytes - before[index]) / count);
  server.expect('the count of ready messages', (await infoOf(server, numbered(KEY, count - 1))).ready, 1);
  const what = `${whole(count)} queues of one ${VALUE.length}-byte message`;
  return [
    row(`${what}: bytes of \`used_memory\` each`, [usedBytes], whole, atMost(400)),
    row(`${what}: resident bytes each`, [residentBytes], whole, atMost(400)),
  ];
}
