import { mediansOfRounds, redisBenchmark } from '../rates.js';
import { atLeast, atLeastTimesPeer, perSecond, row, times } from '../report.js';
import { inTurn } from '../servers.js';

/** All of redis-benchmark 7.0's own tests, in its order, with counts that take each about half a second. */
const batches = [
  { tests: 'ping,set,get,incr,lpush,rpush,lpop,rpop,sadd,hset,spop,zadd,zpopmin', requests: 400_000 },
  { tests: 'lrange', requests: 16_000 },
  { tests: 'mset', requests: 100_000 },
];

export async function defaultSet({ servers, scratch, scaled, rounds }) {
  let names;
  const medians = await mediansOfRounds(rounds, async (share) => {
    const results = await inTurn(servers, async (server) => {
      const rates = [];
      for (const { tests, requests } of batches) {
        rates.push(
          ...(await redisBenchmark(server, scratch, { pipeline: 16, requests: scaled(requests * share) }, [
            '-t',
            tests,
          ])),
        );
      }
      await server.client.flushall();
      return rates.filter(([name]) => !name.includes('needed'));
    });
    names = results[0].map(([name]) => name.split(' ')[0]);
    return results.flat().map(([, rate]) => rate);
  });
  const pairs = names.map((_, index) => [medians[index], medians[names.length + index]]);
  const mean = Math.exp(pairs.reduce((sum, [ours, theirs]) => sum + Math.log(ours / theirs), 0) / pairs.length);
  return [
    ...pairs.map((pair, index) =>
      row(`redis-benchmark's ${names[index]}, pipeline 16`, pair, perSecond, atLeastTimesPeer(0.8)),
    ),
    row("redis-benchmark's tests: geometric mean of the ratios", [mean], times, atLeast(1)),
  ];
}
