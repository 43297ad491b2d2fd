import { HOST } from '../client.js';
import { KEY, LONG_LIFETIME, VALUE } from '../dataset.js';
import { load } from '../loader.js';
import { atLeastTimesRedis, row, whole } from '../report.js';
import { inTurn } from '../servers.js';
import { median } from '../statistics.js';

const KEY_COUNT = 1_000_000;
const CLIENT_COUNT = 50;
const WARM_UP_SHARE = 0.5;

/** Fewer take redis-benchmark less than the millisecond that it times in. */
const MIN_REQUESTS = 5000;

const GET = ['GET', KEY];
const SET = ['SET', KEY, VALUE];

/** The counts of requests make a round last a few seconds. */
const workloads = [
  { name: 'GET', words: GET, pipeline: 1, requests: 250_000, factor: 0.9 },
  { name: 'GET', words: GET, pipeline: 16, requests: 2_000_000, factor: 0.9 },
  { name: 'SET', words: SET, pipeline: 1, requests: 150_000, factor: 0.6 },
  { name: 'SET with EX', words: [...SET, ...LONG_LIFETIME], pipeline: 16, requests: 1_000_000, factor: 1.2 },
];

async function callCount(server, name) {
  const line = (await server.info('commandstats'))[`cmdstat_${name.toLowerCase()}`] ?? 'calls=0';
  return Number(line.match(/^calls=(\d+)/)[1]);
}

async function ratePerSecond(server, scratch, keyCount, { words, pipeline }, requestCount) {
  const callsBefore = await callCount(server, words[0]);
  const flags = ['-h', HOST, '-p', server.port, '-c', CLIENT_COUNT, '-P', pipeline, '-n', requestCount, '-r', keyCount];
  const { code, output } = await scratch.launch('redis-benchmark', [...flags, '--csv', ...words]).ended;
  const rate = Number(output.match(/^"[^"]+","([\d.]+)"/m)?.[1]);
  if (code !== 0 || !(rate > 0)) throw new Error(`redis-benchmark failed on ${server.name}: ${output.trim()}`);
  const calls = (await callCount(server, words[0])) - callsBefore;
  if (calls < requestCount) throw new Error(`${server.name} ran ${calls} of ${requestCount} requests`);
  const stats = await server.info('stats');
  server.expect('the count of misses', stats.keyspace_misses, 0);
  server.expect('the count of error replies', stats.total_error_replies, 0);
  server.expect('the count of keys', await server.client.dbsize(), keyCount);
  return rate;
}

export async function throughput({ servers, scratch, scaled, rounds }) {
  const keyCount = scaled(KEY_COUNT);
  await inTurn(servers, (server) => load(server, keyCount, { words: SET, reply: '+OK\r\n' }));
  const rows = [];
  for (const workload of workloads) {
    const round = (share) => {
      const requestCount = Math.max(scaled(workload.requests * share), MIN_REQUESTS);
      return inTurn(servers, (server) => ratePerSecond(server, scratch, keyCount, workload, requestCount));
    };
    await round(WARM_UP_SHARE);
    const results = [];
    while (results.length < rounds) results.push(await round(1));
    const medians = servers.map((_, index) => median(results.map((rates) => rates[index])));
    const what = `${workload.name}, pipeline ${workload.pipeline}, ${whole(keyCount)} keys`;
    rows.push(row(what, medians, (rate) => `${whole(rate)}/s`, atLeastTimesRedis(workload.factor)));
  }
  return rows;
}
