import { HOST } from './client.js';
import { median } from './statistics.js';

const CLIENT_COUNT = 50;
const WARM_UP_SHARE = 0.5;

/** Fewer take redis-benchmark less than the millisecond that it times in. */
const MIN_REQUESTS = 5000;

/** Runs redis-benchmark, and gives the name and the requests a second of each of its tests. */
export async function redisBenchmark(server, scratch, { pipeline, requests }, flags) {
  const common = [
    '-h',
    HOST,
    '-p',
    server.port,
    '-c',
    CLIENT_COUNT,
    '-P',
    pipeline,
    '-n',
    Math.max(requests, MIN_REQUESTS),
  ];
  const { code, output } = await scratch.launch('redis-benchmark', [...common, '--csv', ...flags]).ended;
  const rates = [...output.matchAll(/^"(.+?)","([\d.]+)"/gm)].map(([, name, rate]) => [name, Number(rate)]);
  if (code !== 0 || rates.length === 0) throw new Error(`redis-benchmark failed on ${server.name}: ${output.trim()}`);
  await server.expectNoErrors();
  return rates;
}

async function callCount(server, name) {
  const line = (await server.info('commandstats'))[`cmdstat_${name.toLowerCase()}`] ?? 'calls=0';
  return Number(line.match(/^calls=(\d+)/)[1]);
}

/** The requests a second of one command, with a random number below `keyCount` in place of NUMBER. */
export async function rateOf(server, scratch, { words, keyCount, database = 0, ...size }) {
  const callsBefore = await callCount(server, words[0]);
  const [[, rate]] = await redisBenchmark(server, scratch, size, ['-r', keyCount, '--dbnum', database, ...words]);
  const calls = (await callCount(server, words[0])) - callsBefore;
  if (calls < size.requests) throw new Error(`${server.name} ran ${calls} of ${size.requests} requests`);
  return rate;
}

/** `round` takes the share of a whole round to run, and gives a list of figures. Gives the median of each. */
export async function mediansOfRounds(rounds, round) {
  await round(WARM_UP_SHARE);
  const results = [];
  while (results.length < rounds) results.push(await round(1));
  return results[0].map((_, index) => median(results.map((figures) => figures[index])));
}
