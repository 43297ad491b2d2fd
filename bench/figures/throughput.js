import { KEY, LONG_LIFETIME, VALUE } from '../dataset.js';
import { load } from '../loader.js';
import { mediansOfRounds, rateOf } from '../rates.js';
import { atLeastTimesPeer, perSecond, row, whole } from '../report.js';
import { inTurn } from '../servers.js';

const KEY_COUNT = 1_000_000;

const GET = ['GET', KEY];
const SET = ['SET', KEY, VALUE];

/** The counts of requests make a round last a few seconds. */
const workloads = [
  { name: 'GET', words: GET, pipeline: 1, requests: 250_000, factor: 1 },
  { name: 'GET', words: GET, pipeline: 16, requests: 2_000_000, factor: 1 },
  { name: 'SET', words: SET, pipeline: 1, requests: 150_000, factor: 0.8 },
  { name: 'SET with EX', words: [...SET, ...LONG_LIFETIME], pipeline: 16, requests: 1_000_000, factor: 1.5 },
];

async function ratePerSecond(server, scratch, keyCount, { words, pipeline }, requests) {
  const rate = await rateOf(server, scratch, { words, pipeline, requests, keyCount });
  server.expect('the count of misses', (await server.info('stats')).keyspace_misses, 0);
  server.expect('the count of keys', await server.client.dbsize(), keyCount);
  return rate;
}

export async function throughput({ servers, scratch, scaled, rounds }) {
  const keyCount = scaled(KEY_COUNT);
  await inTurn(servers, (server) => load(server, keyCount, { words: SET, reply: '+OK\r\n' }));
  const rows = [];
  for (const workload of workloads) {
    const requests = (share) => scaled(workload.requests * share);
    const medians = await mediansOfRounds(rounds, (share) =>
      inTurn(servers, (server) => ratePerSecond(server, scratch, keyCount, workload, requests(share))),
    );
    const what = `${workload.name}, pipeline ${workload.pipeline}, ${whole(keyCount)} keys`;
    rows.push(row(what, medians, perSecond, atLeastTimesPeer(workload.factor)));
  }
  return rows;
}
