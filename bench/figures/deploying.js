// The server runs the state machine for orders in `bench/machines.js`.
//
// `machines-deploying` starts 1,000,000 waiting orders and 1,000 paid orders, and lists the paid orders with `MACHINE
// LIST`. It then reloads the module with a second version while another client sends `PING`s, and migrates the waiting
// orders while another client alternates `SET` and `GET`. The migration has a `migrate` function, and moves each
// order's timer.

import { writeFile } from 'node:fs/promises';
import path from 'node:path';
import { NUMBER, numbered } from '../dataset.js';
import { load } from '../loader.js';
import { longestStallMs, OTHER_CLIENT, whileProbing } from '../probe.js';
import { atMost, milliseconds, row, whole } from '../report.js';
import { startEbbdb } from '../servers.js';
import { quantile } from '../statistics.js';

const COUNT = 1_000_000;
const PAID_SHARE = 0.001;
const PAGE_COUNT = 100;
const MONTH_MS = 30 * 86_400_000;

const KEY = `order:${NUMBER}`;
const START = { words: ['MACHINE', 'START', KEY, 'order', `{"id":"${NUMBER}","timeoutMs":${MONTH_MS}}`] };
const PAY = { words: ['MACHINE', 'SEND', KEY, '{"type":"PAY"}'] };

const IMPORT = `import { orderOf } from ${JSON.stringify(new URL('../machines.js', import.meta.url).href)};`;
const FIRST = `${IMPORT} export default { order: orderOf('1') };`;
const SECOND = `${IMPORT}
  const migrate = ({ context }) => ({ context: { ...context, timeoutMs: 2 * context.timeoutMs } });
  export default { order: [orderOf('1'), { machine: orderOf('2'), migrate }] };`;

async function timed(work) {
  const startedMs = performance.now();
  const result = await work();
  return { result, durationMs: performance.now() - startedMs };
}

/** Calls MACHINE LIST until it has this many keys, or has seen every key. */
async function listPaid(server, count) {
  const keys = new Set();
  let cursor = '0';
  do {
    const [next, page] = await server.client.call('MACHINE', 'LIST', cursor, 'STATE', 'paid', 'COUNT', PAGE_COUNT);
    for (const key of page) keys.add(key);
    cursor = next;
  } while (cursor !== '0' && keys.size < count);
  return keys.size;
}

export async function machinesDeploying({ scratch, scaled }) {
  const file = path.join(scratch.directory(), 'machines.mjs');
  await writeFile(file, FIRST);
  const server = await startEbbdb(scratch, '--machines', file);
  const [count, paidCount] = [scaled(COUNT), Math.ceil(scaled(COUNT) * PAID_SHARE)];
  await load(server, count + paidCount, START);
  await load(server, paidCount, PAY);
  await server.settle();
  const deadlineMs = async () =>
    JSON.parse(await server.client.call('MACHINE', 'GET', numbered(KEY, count))).timers[0].deadline;
  const firstDeadlineMs = await deadlineMs();

  const firstPage = await timed(() => listPaid(server, PAGE_COUNT));
  const allPages = await timed(() => listPaid(server, Infinity));
  server.expect('the count of paid orders', allPages.result, paidCount);

  await writeFile(file, SECOND);
  const stallMs = await longestStallMs(server, () => server.client.call('MACHINE', 'RELOAD'));

  const { result: migration, roundTripsMs } = await whileProbing(server, { steps: OTHER_CLIENT }, () =>
    timed(() => server.client.call('MACHINE', 'MIGRATE', 'order', '1', '2')),
  );
  server.expect('the count of migrated instances', migration.result[1], count);
  server.expect("an instance's new deadline", await deadlineMs(), firstDeadlineMs + MONTH_MS);
  const what = `${whole(count)} instances`;
  return [
    row(`${what}: the first ${PAGE_COUNT} in a rare state`, [firstPage.durationMs], milliseconds, atMost(250)),
    row(`${what}: all in that state`, [allPages.durationMs], milliseconds),
    row(`${what}: longest wait during a reload`, [stallMs], milliseconds, atMost(100)),
    row(`${what}: migration`, [migration.durationMs], milliseconds, atMost(60_000)),
    row(`${what}: others' p99 during the migration`, [quantile(roundTripsMs, 0.99)], milliseconds, atMost(10)),
  ];
}
