// `spill` writes 1,000,000 values of 4,000 random bytes. It reads each value back once, in a random order and with four
// MGETs of 50 keys in flight, and compares the value. It then measures lateness on 1,000 keys whose values are on disk.
// The rate depends on how much of the segments the page cache still has, so a row gives what the kernel read from the disk
// meanwhile. A value that is not cached takes about 8 KB, since it lies in two pages.
// Memory is the whole process's `VmRSS` once the server has settled.

import { KEY, numbered } from '../dataset.js';
import { load, noiseFor } from '../loader.js';
import { usageOf } from '../process-usage.js';
import { startTiming } from '../rates.js';
import { atLeast, atMost, megabytes, milliseconds, row, speedRow, whole } from '../report.js';
import { startEbbdb } from '../servers.js';
import { quantile } from '../statistics.js';
import { latenessesOf } from './lateness.js';

const VALUE_BYTES = 4000;
const DUE_COUNT = 1000;
const READERS = 4;
const READ_LENGTH = 50;

/** The numbers below `count`, in a random order. */
function shuffled(count) {
  const numbers = [];
  for (let number = 0; number < count; number++) {
    const place = Math.floor(Math.random() * (number + 1));
    [numbers[number], numbers[place]] = [numbers[place], number];
  }
  return numbers;
}

/** Reads the value of each number in `order`, and compares it. */
async function speedOfReads(server, order) {
  const stop = startTiming(server);
  let next = 0;
  const read = async () => {
    while (next < order.length) {
      const indexes = order.slice(next, next + READ_LENGTH);
      next += READ_LENGTH;
      const values = await server.client.mgetBuffer(indexes.map((index) => numbered(KEY, index)));
      const wrong = indexes.find((index, at) => !values[at]?.equals(noiseFor(index, VALUE_BYTES)));
      server.expect('the first key with a wrong value', wrong, undefined);
    }
  };
  await Promise.all(Array.from({ length: READERS }, read));
  return stop(order.length);
}

export async function spill({ scratch, scaled }) {
  const count = scaled(1_000_000);
  const limit = `${scaled(512)}mb`;
  const server = await startEbbdb(scratch, '--maxmemory', limit);
  await load(server, count, { words: ['SET', KEY, '~'.repeat(VALUE_BYTES)], reply: '+OK\r\n', pipelineLength: 50 });
  const order = shuffled(count);
  const { readBytes } = usageOf(server.pid);
  const speed = await speedOfReads(server, order);
  const diskBytes = usageOf(server.pid).readBytes - readBytes;
  await server.settle();
  await server.expectKeys(count, 0);
  // These were read longest ago, and so are on disk.
  const keys = order.slice(0, DUE_COUNT).map((index) => numbered(KEY, index));
  const latenessesMs = await latenessesOf(server, scratch, keys, (key, deadlineMs) => ['PEXPIREAT', key, deadlineMs]);
  server.expect('the count of early events', latenessesMs.filter((ms) => ms < 0).length, 0);
  const { residentBytes, peakResidentBytes } = usageOf(server.pid);
  const what = `${megabytes(count * VALUE_BYTES)} of 4 KB values under \`maxmemory ${limit}\``;
  return [
    row(`${what}: resident memory`, [residentBytes], megabytes, atMost(700e6)),
    row(`${what}: its peak`, [peakResidentBytes], megabytes, atMost(700e6)),
    speedRow(`${what}: scattered reads`, [speed], atLeast(30_000)),
    row(`${what}: bytes from the disk for one such read`, [diskBytes / count], whole),
    row(`${what}: p99 lateness`, [quantile(latenessesMs, 0.99)], milliseconds, atMost(10)),
  ];
}
