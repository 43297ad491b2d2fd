// `default-set` runs redis-benchmark's own tests with their defaults: 3-byte values and no random keys. Each test is a
// run of its own, so that the server's CPU time can be told apart. The geometric mean takes the faster peer of each
// test.

import { mediansOfRounds, speedOfTest } from '../rates.js';
import { atLeast, atLeastTimesPeer, row, speedRow, times } from '../report.js';
import { inTurn } from '../servers.js';

const SIMPLE = 'PING_INLINE PING_MBULK SET GET INCR LPUSH RPUSH LPOP RPOP SADD HSET SPOP ZADD ZPOPMIN'.split(' ');
const RANGE_LENGTHS = [100, 300, 500, 600];

/** The tests in redis-benchmark's order, with counts that take each about half a second. */
const tests = [
  ...SIMPLE.map((name) => ({ name, flags: ['-t', name], requests: 400_000 })),
  // redis-benchmark's own test fills the list in the same run, which would count as the CPU time of LRANGE.
  ...RANGE_LENGTHS.map((length) => ({
    name: `LRANGE_${length}`,
    flags: ['LRANGE', 'ranged', 0, length - 1],
    requests: 16_000,
  })),
  { name: 'MSET', flags: ['-t', 'MSET'], requests: 100_000 },
];

const RANGED_LIST = Array(16_000).fill('VXK');

export async function defaultSet({ servers, scratch, scaled, rounds }) {
  const medians = await mediansOfRounds(rounds, async (share) => {
    const results = await inTurn(servers, async (server) => {
      await server.client.lpush('ranged', RANGED_LIST);
      const speeds = [];
      for (const { flags, requests } of tests)
        speeds.push(await speedOfTest(server, scratch, { pipeline: 16, requests: scaled(requests * share) }, flags));
      await server.client.flushall();
      return speeds;
    });
    return results.flat();
  });
  const speeds = tests.map((_, test) => servers.map((_, server) => medians[server * tests.length + test]));
  const ratios = speeds.map(([ours, ...theirs]) => ours.rate / Math.max(...theirs.map(({ rate }) => rate)));
  const mean = Math.exp(ratios.reduce((sum, ratio) => sum + Math.log(ratio), 0) / ratios.length);
  return [
    ...tests.map(({ name }, test) =>
      speedRow(`redis-benchmark's ${name}, pipeline 16`, speeds[test], atLeastTimesPeer(0.8)),
    ),
    row("redis-benchmark's tests: geometric mean of the ratios", [mean], times, atLeast(0.95)),
  ];
}
