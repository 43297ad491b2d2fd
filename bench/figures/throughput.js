// `redis-benchmark` runs with 50 clients, on keys picked at random from 1,000,000 keys that were all loaded beforehand.
// So every GET finds its key, and every SET overwrites a key.
//
// After a warm-up of half a round, the servers take turns, and each figure is the median of one server's rounds.
// Without a pipeline, a round is 250,000 GETs or 150,000 SETs. With a pipeline of 16, a round is 2,000,000 GETs or
// 1,000,000 SETs. If a checkpoint or rewrite outlasts a round, it finishes before the next round starts, and that wait
// is not timed.
//
// `redis-benchmark` has only one thread, so without a pipeline it can itself be the bottleneck. That pulls the ratio
// towards 1.

import { KEY, LONG_LIFETIME, VALUE } from '../dataset.js';
import { load } from '../loader.js';
import { mediansOfRounds, speedOf } from '../rates.js';
import { atLeastTimesPeer, speedRow, whole } from '../report.js';
import { inTurn } from '../servers.js';

const KEY_COUNT = 1_000_000;

const GET = ['GET', KEY];
const SET = ['SET', KEY, VALUE];

/** The counts of requests make a round last a few seconds. */
const workloads = [
  { name: 'GET', words: GET, pipeline: 1, requests: 250_000, factor: 1.1 },
  { name: 'GET', words: GET, pipeline: 16, requests: 2_000_000, factor: 1 },
  { name: 'SET', words: SET, pipeline: 1, requests: 150_000, factor: 1 },
  { name: 'SET with EX', words: [...SET, ...LONG_LIFETIME], pipeline: 16, requests: 1_000_000, factor: 1.5 },
];

async function checkedSpeed(server, scratch, keyCount, { words, pipeline }, requests) {
  const speed = await speedOf(server, scratch, { words, pipeline, requests, keyCount });
  server.expect('the count of misses', (await server.info('stats')).keyspace_misses, 0);
  server.expect('the count of keys', await server.client.dbsize(), keyCount);
  return speed;
}

export async function throughput({ servers, scratch, scaled, rounds }) {
  const keyCount = scaled(KEY_COUNT);
  await inTurn(servers, (server) => load(server, keyCount, { words: SET, reply: '+OK\r\n' }));
  const rows = [];
  for (const workload of workloads) {
    const requests = (share) => scaled(workload.requests * share);
    const medians = await mediansOfRounds(rounds, (share) =>
      inTurn(servers, (server) => checkedSpeed(server, scratch, keyCount, workload, requests(share))),
    );
    const what = `${workload.name}, pipeline ${workload.pipeline}, ${whole(keyCount)} keys`;
    rows.push(speedRow(what, medians, atLeastTimesPeer(workload.factor)));
  }
  return rows;
}
