// The server runs the state machine for orders in `bench/machines.js`.
//
// `machine-steps` uses the loader to start 50,000 orders, send each order two events, and pay each order.
//
// `machine-timeouts` adds 20,000 orders with a timeout of 10 ms, either one by one from 50 callers or 500 at a time. It
// ends when the action of every timeout has been recorded as done. BullMQ does the same work with delayed jobs, and one
// worker that runs 50 jobs at a time.
//
// `machines-waiting` starts 1,000,000 orders that wait for 30 days, measures the server as in `idle`, and reads
// `VmRSS`. It then starts 1,000 more orders, and measures how long after their deadlines a subscriber hears that they
// have finished.

import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Queue, Worker } from 'bullmq';
import { connect, HOST } from '../client.js';
import { NUMBER, numbered } from '../dataset.js';
import { load } from '../loader.js';
import { usageOf } from '../process-usage.js';
import { mediansOfRounds, startTiming } from '../rates.js';
import { atLeast, atLeastTimesPeer, atMost, megabytes, milliseconds, row, speedRow, whole, zero } from '../report.js';
import { inTurn, startEbbdb } from '../servers.js';
import { quantile } from '../statistics.js';
import { idleRows } from './idle.js';
import { fineClock } from './lateness.js';

const STEPPED_COUNT = 50_000;
const TIMEOUT_COUNT = 20_000;
const WAITING_COUNT = 1_000_000;
const DUE_COUNT = 1000;

const MONTH_MS = 30 * 86_400_000;
const SHORT_TIMEOUT_MS = 10;
const BULK_LENGTH = 500;
const CONCURRENCY = 50;

/** The due instances' deadlines are spread over this, after a lead to start them in. */
const SPREAD_MS = 3000;
const LEAD_MS = 1000;
const MAX_WAIT_MS = 10_000;
const POLL_MS = 5;

const KEY = `order:${NUMBER}`;
const START = { words: ['MACHINE', 'START', KEY, 'order', `{"id":"${NUMBER}","timeoutMs":${MONTH_MS}}`] };
const sending = (type) => ({ words: ['MACHINE', 'SEND', KEY, JSON.stringify({ type })] });

const serve = (scratch) => startEbbdb(scratch, '--machines', fileURLToPath(new URL('../machines.js', import.meta.url)));
const stateOf = async (server, index) => JSON.parse(await server.client.call('MACHINE', 'GET', numbered(KEY, index)));

async function unfinishedCount(server) {
  const [order] = await server.client.call('MACHINE', 'VERSIONS');
  return order[order.indexOf('unfinished') + 1];
}

async function speedOfSteps(server, count) {
  const shapes = [START, sending('ADD'), sending('ADD'), sending('PAY')];
  const stop = startTiming(server);
  for (const shape of shapes) await load(server, count, shape);
  const speed = stop(shapes.length * count);
  await server.expectKeys(count, 0);
  server.expect('the count of unfinished instances', await unfinishedCount(server), 0);
  const { step, value, context } = await stateOf(server, count - 1);
  server.expect('the last instance', `${step} ${value} ${context.items}`, '3 paid 2');
  await server.client.flushall();
  await server.settle();
  return [speed];
}

export async function machineSteps({ scratch, scaled, rounds }) {
  const server = await serve(scratch);
  const speeds = await mediansOfRounds(rounds, (share) => speedOfSteps(server, scaled(STEPPED_COUNT * share)));
  return [speedRow(`durable steps over ${whole(scaled(STEPPED_COUNT))} instances`, speeds, atLeast(10_000))];
}

/** How orders come in. Each takes their count, and a way to add one and a way to add many. */
const arrivals = {
  async 'one by one'(count, { addOne }) {
    let next = 0;
    const caller = async () => {
      while (next < count) await addOne(next++);
    };
    await Promise.all(Array.from({ length: CONCURRENCY }, caller));
  },
  async [`${BULK_LENGTH} at a time`](count, { addMany }) {
    for (let first = 0; first < count; first += BULK_LENGTH)
      await addMany(Array.from({ length: Math.min(BULK_LENGTH, count - first) }, (_, index) => first + index));
  },
};

/** From the first order until the last timeout has been dealt with. */
async function speedOfOrders(server, count, arrive, shop) {
  const stop = startTiming(server);
  await arrive(count, shop);
  await shop.finished();
  return stop(count);
}

async function byMachines(server, count, arrive) {
  const start = (id) => [
    'MACHINE',
    'START',
    numbered(KEY, id),
    'order',
    JSON.stringify({ id, timeoutMs: SHORT_TIMEOUT_MS }),
  ];
  const speed = await speedOfOrders(server, count, arrive, {
    addOne: (id) => server.client.call(...start(id)),
    addMany: (ids) => server.client.pipeline(ids.map((id) => ['call', ...start(id)])).exec(),
    async finished() {
      while ((await unfinishedCount(server)) > 0) await sleep(POLL_MS);
    },
  });
  await server.expectKeys(count, 0);
  server.expect('the last instance', (await stateOf(server, count - 1)).value, 'cancelled');
  await server.client.flushall();
  await server.settle();
  return speed;
}

async function byBullmq(server, count, arrive) {
  const connection = { host: HOST, port: server.port };
  const queue = new Queue('timeouts', { connection });
  const worker = new Worker('timeouts', async ({ data }) => data.id, { connection, concurrency: CONCURRENCY });
  try {
    let leftCount = count;
    const finished = new Promise((resolve, reject) =>
      worker.on('completed', () => --leftCount === 0 && resolve()).on('error', reject),
    );
    await worker.waitUntilReady();
    const opts = { delay: SHORT_TIMEOUT_MS };
    const speed = await speedOfOrders(server, count, arrive, {
      addOne: (id) => queue.add('timeout', { id }, opts),
      addMany: (ids) => queue.addBulk(ids.map((id) => ({ name: 'timeout', data: { id }, opts }))),
      finished: () => finished,
    });
    server.expect('the count of completed jobs', await queue.getCompletedCount(), count);
    return speed;
  } finally {
    await Promise.all([worker.close(), queue.close()]);
    await server.client.flushall();
  }
}

export async function machineTimeouts({ servers: [, ...peers], scratch, scaled, rounds }) {
  const server = await serve(scratch);
  const rows = [];
  for (const [how, arrive] of Object.entries(arrivals)) {
    const speeds = await mediansOfRounds(rounds, async (share) => {
      const count = scaled(TIMEOUT_COUNT * share);
      return [
        await byMachines(server, count, arrive),
        ...(await inTurn(peers, (peer) => byBullmq(peer, count, arrive))),
      ];
    });
    rows.push(speedRow(`orders that time out, added ${how}: machines, and BullMQ`, speeds, atLeastTimesPeer(3)));
  }
  return rows;
}

/** How long after its timer's deadline a subscriber hears that each instance has finished. */
async function timerLatenesses(server, scratch) {
  await server.client.config('SET', 'notify-keyspace-events', 'Eg');
  const subscriber = await connect(server.port);
  scratch.defer(() => subscriber.disconnect());
  await subscriber.subscribe('__keyevent@0__:machine-done');
  const nowMs = fineClock();
  const heardMs = new Map();
  subscriber.on('message', (_, key) => heardMs.set(key, nowMs()));
  const deadlinesMs = await Promise.all(
    Array.from({ length: DUE_COUNT }, async (_, id) => {
      const input = JSON.stringify({ id, timeoutMs: LEAD_MS + (id * SPREAD_MS) / DUE_COUNT });
      return JSON.parse(await server.client.call('MACHINE', 'START', `due:${id}`, 'order', input)).timers[0].deadline;
    }),
  );
  while (heardMs.size < DUE_COUNT && Date.now() < deadlinesMs.at(-1) + MAX_WAIT_MS) await sleep(100);
  return deadlinesMs.map((deadlineMs, id) => (heardMs.get(`due:${id}`) ?? Infinity) - deadlineMs);
}

export async function machinesWaiting({ scratch, scaled }) {
  const count = scaled(WAITING_COUNT);
  const server = await serve(scratch);
  await load(server, count, START);
  await server.settle();
  await server.expectKeys(count, 0);
  const what = `${whole(count)} waiting instances`;
  const idle = await idleRows([server], `idle with ${what}`);
  const { residentBytes } = usageOf(server.pid);
  const latenessesMs = await timerLatenesses(server, scratch);
  server.expect('the count of unfinished instances', await unfinishedCount(server), count);
  const timers = `timers, ${whole(DUE_COUNT)} due among ${what}`;
  return [
    row(`${what}: resident memory`, [residentBytes], megabytes, atMost(500e6)),
    ...idle,
    row(`${timers}: early`, [latenessesMs.filter((ms) => ms < 0).length], whole, zero),
    row(`${timers}: p99 lateness`, [quantile(latenessesMs, 0.99)], milliseconds, atMost(10)),
  ];
}
