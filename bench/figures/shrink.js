// `shrink` gives the same deadline to nine in every ten of 10,000,000 keys, scattered evenly. It compares `VmRSS` a
// minute after the deadline with `VmRSS` at the deadline.

import { setTimeout as sleep } from 'node:timers/promises';
import { KEY, SET_LONG_LIVED } from '../dataset.js';
import { load } from '../loader.js';
import { usageOf } from '../process-usage.js';
import { atMost, rowBeside, times, whole } from '../report.js';
import { inTurn } from '../servers.js';

const KEY_COUNT = 10_000_000;
const WAIT_MS = 60_000;

/** Giving the deadlines takes up to about as long as writing the keys did. */
const LEAD_FACTOR = 1.5;
const MIN_LEAD_MS = 2000;

/** It shares no factor with a power of ten, so its multiples reach each key once, in an order that scatters them. */
const STRIDE = 6_180_339;

async function measure(server, count, waitMs) {
  const doomedCount = Math.floor(count * 0.9);
  const startedMs = Date.now();
  await load(server, count, SET_LONG_LIVED);
  const deadlineMs = Date.now() + Math.ceil(LEAD_FACTOR * (Date.now() - startedMs)) + MIN_LEAD_MS;
  const numberOf = (index) => (index * STRIDE) % count;
  await load(server, doomedCount, { words: ['PEXPIREAT', KEY, deadlineMs], reply: ':1\r\n', numberOf });
  await server.expectKeys(count, count);
  await sleep(deadlineMs - Date.now());
  // Not the high-water mark, which a passing buffer could raise.
  const peakBytes = usageOf(server.pid).residentBytes;
  await sleep(waitMs);
  const share = usageOf(server.pid).residentBytes / peakBytes;
  if (server.name === 'ebbdb') await server.expectKeys(count - doomedCount, count - doomedCount);
  else await server.client.flushall();
  return share;
}

export async function shrink({ servers, scaled }) {
  const count = scaled(KEY_COUNT);
  const shares = await inTurn(servers, (server) => measure(server, count, scaled(WAIT_MS)));
  const what = `a minute after 90% of ${whole(count)} keys expire at random: resident memory over that before`;
  return [rowBeside(servers, what, shares, times, atMost(0.3))];
}
