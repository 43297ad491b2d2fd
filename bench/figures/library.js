// `library` runs 1,000 concurrent loops on 100,000 keys, and each loop awaits one call at a time. ebbdb is opened on a
// directory inside the benchmark's process, and syncs its writes. ioredis has automatic pipelining turned on. ebbdb's
// CPU time is therefore that of the whole process, with the loops, and a peer's CPU time leaves out ioredis.
//
// `start-up` gives the medians of nine new processes.

import { execFileSync } from 'node:child_process';
import { open } from '../../dist/index.js';
import { KEY, numbered, VALUE } from '../dataset.js';
import { mediansOfRounds, startTiming } from '../rates.js';
import { atLeastTimesPeer, atMost, milliseconds, row, speedRow, whole } from '../report.js';
import { median } from '../statistics.js';

export const KEY_COUNT = 100_000;
const CALL_COUNT = 500_000;
export const IN_FLIGHT = 1000;
export const START_COUNT = 9;

/** Each of the loops awaits one call at a time. */
export async function speedOfCalls(server, count, call) {
  let next = 0;
  const stop = startTiming(server);
  const loop = async () => {
    while (next < count) await call(next++);
  };
  await Promise.all(Array.from({ length: IN_FLIGHT }, loop));
  return stop(count);
}

export const calls = {
  set: (client, key) => client.set(key, VALUE),
  async get(client, key) {
    if ((await client.get(key)) !== VALUE) throw new Error(`${key} has a wrong value`);
  },
};

export async function connectPipelined(server, scratch) {
  const client = server.client.duplicate({ enableAutoPipelining: true, commandTimeout: undefined });
  scratch.defer(() => client.disconnect());
  await client.connect();
  return client;
}

export async function library({ servers: [, ...peers], scratch, scaled, rounds }) {
  const keys = Array.from({ length: scaled(KEY_COUNT) }, (_, index) => numbered(KEY, index));
  const db = await open({ dir: scratch.directory() });
  const contenders = [{ server: { name: 'ebbdb', pid: process.pid }, client: db }];
  for (const server of peers) contenders.push({ server, client: await connectPipelined(server, scratch) });
  const rows = [];
  for (const [name, call] of Object.entries(calls)) {
    const medians = await mediansOfRounds(rounds, async (share) => {
      const speeds = [];
      for (const { server, client } of contenders) {
        speeds.push(
          await speedOfCalls(server, scaled(CALL_COUNT * share), (index) => call(client, keys[index % keys.length])),
        );
        await server.settle?.();
      }
      return speeds;
    });
    const what = `the library's \`${name}\`, ${whole(IN_FLIGHT)} in flight, beside pipelined ioredis`;
    rows.push(speedRow(what, medians, atLeastTimesPeer(3)));
  }
  await db.close();
  return rows;
}

const START = `
  const timed = async (work) => { const startMs = performance.now(); return [await work(), performance.now() - startMs]; };
  const [{ open }, importMs] = await timed(() => import(${JSON.stringify(import.meta.resolve('../../dist/index.js'))}));
  const [first, firstMs] = await timed(() => open({ inMemory: true }));
  await first.close();
  const [second, secondMs] = await timed(() => open({ inMemory: true }));
  await second.set('a', 'b');
  console.log(JSON.stringify([importMs, firstMs, secondMs]));
`;

export async function startUp() {
  const runs = Array.from({ length: START_COUNT }, () =>
    JSON.parse(execFileSync(process.execPath, ['--input-type=module', '--eval', START])),
  );
  const of = (index) => [median(runs.map((run) => run[index]))];
  return [
    row('importing the package', of(0), milliseconds, atMost(100)),
    row("`open()` in memory: a process's first", of(1), milliseconds, atMost(10)),
    row('`open()` in memory: its second', of(2), milliseconds, atMost(10)),
  ];
}
