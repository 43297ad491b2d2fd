// The servers hold 1,000,000 keys that live for a day, and have settled. Nothing is sent to them for 10 s. CPU time
// covers all threads, and comes from `/proc/PID/stat`, whose resolution is 0.1% of a core. Bytes written are
// `write_bytes` in `/proc/PID/io`.

import { setTimeout as sleep } from 'node:timers/promises';
import { SET_LONG_LIVED } from '../dataset.js';
import { load } from '../loader.js';
import { usageOf } from '../process-usage.js';
import { rowBeside, under, whole, zero } from '../report.js';
import { inTurn } from '../servers.js';

const KEY_COUNT = 1_000_000;
const WINDOW_MS = 10_000;

export async function idle({ servers, scaled }) {
  const count = scaled(KEY_COUNT);
  await inTurn(servers, async (server) => {
    await load(server, count, SET_LONG_LIVED);
    await server.expectKeys(count, count);
  });
  const rows = await idleRows(servers, `idle with ${whole(count)} deadlines`);
  for (const server of servers) await server.expectKeys(count, count);
  return rows;
}

export async function idleRows(servers, what) {
  const before = servers.map(({ pid }) => usageOf(pid));
  if (before.some(({ writtenBytes }) => writtenBytes === 0)) throw new Error('/proc counts no writes on this disk');
  await sleep(WINDOW_MS);
  const after = servers.map(({ pid }) => usageOf(pid));
  const spent = (name) => after.map((usage, index) => usage[name] - before[index][name]);
  const percents = spent('cpuMs').map((cpuMs) => (100 * cpuMs) / WINDOW_MS);
  return [
    rowBeside(servers, `${what}: share of a core`, percents, (percent) => `${percent.toFixed(1)}%`, under(0.5)),
    rowBeside(servers, `${what}: bytes written in ${WINDOW_MS / 1000} s`, spent('writtenBytes'), whole, zero),
  ];
}
