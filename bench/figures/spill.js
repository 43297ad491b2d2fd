import { KEY, numbered } from '../dataset.js';
import { load, noiseFor } from '../loader.js';
import { usageOf } from '../process-usage.js';
import { atMost, megabytes, milliseconds, perSecond, row } from '../report.js';
import { startEbbdb } from '../servers.js';
import { quantile } from '../statistics.js';
import { latenessesOf } from './lateness.js';

const VALUE_BYTES = 4000;
const DUE_COUNT = 1000;
const READERS = 4;
const READ_LENGTH = 50;

/** Reads every value once, and compares it. */
async function readsPerSecond(server, count) {
  const startedMs = performance.now();
  let next = 0;
  const read = async () => {
    while (next < count) {
      const indexes = Array.from({ length: Math.min(READ_LENGTH, count - next) }, () => next++);
      const values = await server.client.mgetBuffer(indexes.map((index) => numbered(KEY, index)));
      const wrong = indexes.find((index, at) => !values[at]?.equals(noiseFor(index, VALUE_BYTES)));
      server.expect('the first key with a wrong value', wrong, undefined);
    }
  };
  await Promise.all(Array.from({ length: READERS }, read));
  return (count * 1000) / (performance.now() - startedMs);
}

export async function spill({ scratch, scaled }) {
  const count = scaled(1_000_000);
  const limit = `${scaled(512)}mb`;
  const server = await startEbbdb(scratch, '--maxmemory', limit);
  await load(server, count, { words: ['SET', KEY, '~'.repeat(VALUE_BYTES)], reply: '+OK\r\n', pipelineLength: 50 });
  const rate = await readsPerSecond(server, count);
  await server.settle();
  await server.expectKeys(count, 0);
  // These were read longest ago, and so are on disk.
  const keys = Array.from({ length: DUE_COUNT }, (_, index) => numbered(KEY, index));
  const latenessesMs = await latenessesOf(server, scratch, keys, (key, deadlineMs) => ['PEXPIREAT', key, deadlineMs]);
  server.expect('the count of early events', latenessesMs.filter((ms) => ms < 0).length, 0);
  const { residentBytes, peakResidentBytes } = usageOf(server.pid);
  const what = `${megabytes(count * VALUE_BYTES)} of 4 KB values under \`maxmemory ${limit}\``;
  return [
    row(`${what}: resident memory`, [residentBytes], megabytes, atMost(700e6)),
    row(`${what}: its peak`, [peakResidentBytes], megabytes, atMost(700e6)),
    row(`${what}: reading them all`, [rate], perSecond),
    row(`${what}: p99 lateness`, [quantile(latenessesMs, 0.99)], milliseconds, atMost(10)),
  ];
}
