// For 10 s, 10,000 keys expire each second, among 1,000,000 keys that do not expire. A blocked XREADGROUP reads their
// feed entries, which are then acknowledged. Lateness runs from the deadline until ioredis has parsed the reply.

import { connect } from '../client.js';
import { NUMBER, numbered, SET_LONG_LIVED, VALUE } from '../dataset.js';
import { load } from '../loader.js';
import { atMost, milliseconds, row, whole } from '../report.js';
import { median, quantile } from '../statistics.js';
import { fineClock } from './lateness.js';

const PER_SECOND = 10_000;
const SECONDS = 10;
const LEAD_MS = 4000;
const BATCH = 1000;

export async function feed({ servers: [server], scratch, scaled }) {
  const count = scaled(1_000_000);
  const dueCount = scaled(PER_SECOND * SECONDS);
  const { client } = server;
  await client.call('POLICY', 'SET', 'all', '*', 'feed', 'ended');
  await client.xgroup('CREATE', 'ended', 'group', '$', 'MKSTREAM');
  await load(server, count, SET_LONG_LIVED);
  await server.settle();
  const firstMs = Date.now() + LEAD_MS;
  for (let first = 0; first < dueCount; first += BATCH) {
    const pipeline = client.pipeline();
    for (let index = first; index < Math.min(first + BATCH, dueCount); index++) {
      pipeline.set(numbered(`due:${NUMBER}`, index), VALUE, 'PXAT', firstMs + Math.floor((index * 1000) / PER_SECOND));
    }
    await pipeline.exec();
  }
  await server.expectKeys(count + dueCount + 1, count + dueCount);
  const consumer = await connect(server.port);
  scratch.defer(() => consumer.disconnect());
  const nowMs = fineClock();
  const latenessesMs = [];
  while (latenessesMs.length < dueCount) {
    const reply = await consumer.xreadgroup('GROUP', 'group', 'one', 'BLOCK', 2 * LEAD_MS, 'STREAMS', 'ended', '>');
    const receivedMs = nowMs();
    if (reply === null) throw new Error(`only ${latenessesMs.length} of ${dueCount} expiries came`);
    const [[, entries]] = reply;
    for (const [, fields] of entries) latenessesMs.push(receivedMs - Number(fields[5]));
    client.xack('ended', 'group', ...entries.map(([id]) => id)).catch(() => {});
  }
  server.expect('the count of pending entries', (await client.xpending('ended', 'group'))[0], 0);
  server.expect('the count of early entries', latenessesMs.filter((ms) => ms < 0).length, 0);
  const what = `deadline to a blocked XREADGROUP's reply, ${whole(PER_SECOND)} a second among ${whole(count)} keys`;
  return [
    row(`${what}: median`, [median(latenessesMs)], milliseconds),
    row(`${what}: p99`, [quantile(latenessesMs, 0.99)], milliseconds, atMost(10)),
  ];
}
