import { HOST } from './client.js';
import { usageOf } from './process-usage.js';
import { median } from './statistics.js';

const CLIENT_COUNT = 50;
const WARM_UP_SHARE = 0.5;

/** Fewer take redis-benchmark less than the millisecond that it times in. */
const MIN_REQUESTS = 5000;

/**
 * Returns a function that ends the timing. That function takes the count of operations, and gives the server's _speed_:
 * its name, the operations a second, and its CPU time for one operation.
 */
export function startTiming({ name, pid }) {
  const [{ cpuMs }, startedMs] = [usageOf(pid), performance.now()];
  return (count) => ({
    name,
    rate: (count * 1000) / (performance.now() - startedMs),
    cpuUs: ((usageOf(pid).cpuMs - cpuMs) * 1000) / count,
  });
}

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

/** The speed of one test of redis-benchmark. The rate is redis-benchmark's own, which leaves out its start. */
export async function speedOfTest(server, scratch, size, flags) {
  const stop = startTiming(server);
  const [[, rate]] = await redisBenchmark(server, scratch, size, flags);
  return { ...stop(Math.max(size.requests, MIN_REQUESTS)), rate };
}

/** The speed of one command, with a random number below `keyCount` in place of NUMBER. */
export async function speedOf(server, scratch, { words, keyCount, database = 0, ...size }) {
  const callsBefore = await callCount(server, words[0]);
  const speed = await speedOfTest(server, scratch, size, ['-r', keyCount, '--dbnum', database, ...words]);
  const calls = (await callCount(server, words[0])) - callsBefore;
  if (calls < size.requests) throw new Error(`${server.name} ran ${calls} of ${size.requests} requests`);
  return speed;
}

export async function rateOf(server, scratch, workload) {
  return (await speedOf(server, scratch, workload)).rate;
}

function medianFigure(figures) {
  if (typeof figures[0] === 'number') return median(figures);
  const [rate, cpuUs] = ['rate', 'cpuUs'].map((part) => median(figures.map((speed) => speed[part])));
  return { ...figures[0], rate, cpuUs };
}

/** `round` takes the share of a whole round to run, and gives a list of numbers or speeds. Gives the median of each. */
export async function mediansOfRounds(rounds, round) {
  await round(WARM_UP_SHARE);
  const results = [];
  while (results.length < rounds) results.push(await round(1));
  return results[0].map((_, index) => medianFigure(results.map((figures) => figures[index])));
}
