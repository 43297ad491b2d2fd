// A stream entry is one field of 100 bytes, and the loader makes 40 of those bytes random.
//
// `stream-speed` measures XADD on one stream, as in `throughput`. Its reader asks for XRANGE pages of 1,000 entries,
// one page at a time, and parses only each page's count and last id. So the figure measures the server alone. A real
// client parses everything, which brings the ratio closer to 1.
//
// `long-stream` compares the servers' `VmRSS` once they have settled.
//
// `many-streams` appends to all of its streams in turn, under `max-age 1d`. That is the worst order for ebbdb, because
// blocks go to disk while they are small and must be merged afterwards. Once the server has been at rest for 4 s, it is
// measured as in `idle`, and every 97th stream is read back.

import net from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { HOST } from '../client.js';
import { EVENT, KEY, numbered } from '../dataset.js';
import { load } from '../loader.js';
import { usageOf } from '../process-usage.js';
import { mediansOfRounds, speedOf, startTiming } from '../rates.js';
import {
  atLeastTimesPeer,
  atMost,
  atMostTimesPeer,
  megabytes,
  milliseconds,
  row,
  rowBeside,
  speedRow,
  under,
  whole,
} from '../report.js';
import { inTurn } from '../servers.js';
import { idleRows } from './idle.js';

const PAGE_LENGTH = 1000;
const MAX_TIDYING_MS = 300_000;

/** Two seconds after its work, the server collects its garbage. */
const QUIET_MS = 4000;

const ID = /\$\d+\r\n(\d+-\d+)\r\n/g;
const PAGE_END = '+PONG\r\n';

const append = (key) => ({ words: ['XADD', key, '*', ...EVENT] });

/** Reads the whole stream by XRANGE, a page at a time. It parses only each page's count and last id. */
async function speedOfReading(server, key, expectedCount) {
  const socket = net.connect({ port: server.port, host: HOST, noDelay: true });
  const ask = (start) => socket.write(`XRANGE ${key} ${start} + COUNT ${PAGE_LENGTH}\r\nPING\r\n`);
  const stop = startTiming(server);
  let count = 0;
  let head = '';
  let tail = '';
  ask('-');
  for await (const chunk of socket) {
    if (head.length < 16) head += chunk.toString('latin1', 0, 16);
    tail = (tail + chunk.subarray(-400).toString('latin1')).slice(-400);
    if (!tail.endsWith(PAGE_END)) continue;
    const length = Number(head.match(/^\*(\d+)/)?.[1]);
    count += length;
    if (length !== PAGE_LENGTH) break;
    ask(`(${[...tail.matchAll(ID)].at(-1)[1]}`);
    [head, tail] = ['', ''];
  }
  server.expect('the count of entries read', count, expectedCount);
  return stop(count);
}

export async function streamSpeed({ servers, scratch, scaled, rounds }) {
  const count = scaled(1_000_000);
  await inTurn(servers, (server) => load(server, count, append('read')));
  const reads = await mediansOfRounds(rounds, () => inTurn(servers, (server) => speedOfReading(server, 'read', count)));
  const appends = await mediansOfRounds(rounds, (share) =>
    inTurn(servers, (server) =>
      speedOf(server, scratch, {
        ...append('written'),
        pipeline: 16,
        requests: scaled(share * 1_000_000),
        keyCount: 1,
      }),
    ),
  );
  return [
    speedRow('XADD, 100-byte entries, pipeline 16', appends, atLeastTimesPeer(1)),
    speedRow(`reading ${whole(count)} entries in order`, reads, atLeastTimesPeer(0.8)),
  ];
}

export async function longStream({ servers, scaled }) {
  const count = scaled(20_000_000);
  await inTurn(servers, async (server) => {
    await load(server, count, append('long'));
    server.expect('the length', await server.client.xlen('long'), count);
  });
  const resident = servers.map(({ pid }) => usageOf(pid).residentBytes);
  return [
    rowBeside(
      servers,
      `${whole(count)} entries in one stream: resident memory`,
      resident,
      megabytes,
      atMostTimesPeer(0.15),
    ),
  ];
}

/** How long it takes until the server stays under a twentieth of a core. */
async function untilQuiet({ pid }) {
  for (let waitedMs = 0, busyMs = 0; waitedMs < MAX_TIDYING_MS; ) {
    const { cpuMs } = usageOf(pid);
    await sleep(1000);
    waitedMs += 1000;
    if (usageOf(pid).cpuMs - cpuMs >= 50) busyMs = waitedMs;
    else if (waitedMs - busyMs >= QUIET_MS) return busyMs;
  }
  throw new Error('ebbdb does not come to rest');
}

export async function manyStreams({ servers: [server], scaled }) {
  const count = scaled(200_000);
  await server.client.call('POLICY', 'SET', 'keep', '*', 'max-age', '1d');
  await load(server, count * 100, { ...append(KEY), numberOf: (index) => index % count });
  const tidyingMs = await untilQuiet(server);
  await server.expectKeys(count, 0);
  const { openFileCount, residentBytes } = usageOf(server.pid);
  const what = `${whole(count)} streams of 100 entries`;
  const idle = await idleRows([server], `${what}, idle`);
  for (let index = 0; index < count; index += 97) {
    server.expect('the length of a stream', (await server.client.xrange(numbered(KEY, index), '-', '+')).length, 100);
  }
  return [
    row(`${what}: open files`, [openFileCount], whole, under(100)),
    row(`${what}: resident memory`, [residentBytes], megabytes, atMost(350e6)),
    row(`${what}: merging small blocks after the load`, [tidyingMs], milliseconds),
    ...idle,
  ];
}
