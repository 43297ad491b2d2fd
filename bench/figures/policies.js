// `policy-speed` compares two databases of one ebbdb server. One database has 100 policies, and in the other database
// each command gives the lifetime itself.
//
// `policy-memory` gives a peer the same hash as ebbdb, plus a companion key with a TTL for each field.
//
// `new-policy` times POLICY SET, which replies once every key has its lifetime. The second client of `mass-keys` runs
// meanwhile.

import { FIELD, KEY, LONG_LIFETIME, VALUE } from '../dataset.js';
import { load } from '../loader.js';
import { OTHER_CLIENT, whileProbing } from '../probe.js';
import { usageOf } from '../process-usage.js';
import { mediansOfRounds, rateOf } from '../rates.js';
import { atLeast, atMost, atMostTimesPeer, megabytes, milliseconds, row, rowBeside, times, whole } from '../report.js';
import { inTurn } from '../servers.js';
import { quantile } from '../statistics.js';

const COUNT = 1_000_000;
const POLICY_COUNT = 100;

const SET = ['SET', KEY, VALUE];
const HSET = ['HSET', 'hash', FIELD, VALUE];

const setPolicy = (server, ...words) => server.client.call('POLICY', 'SET', ...words);

/** Database 0 has the policies. Database 1 has none, and gets the same commands with explicit lifetimes. */
export async function policySpeed({ servers: [server], scratch, scaled, rounds }) {
  await setPolicy(server, 'keys', 'key:*', 'ttl', '1d');
  await setPolicy(server, 'fields', 'hash', 'element-ttl', '1d');
  for (let index = 2; index < POLICY_COUNT; index++) {
    await setPolicy(
      server,
      `other${index}`,
      index % 2 === 0 ? `tenant${index}:*` : `*:cache${index}`,
      'ttl',
      `${index}m`,
    );
  }
  const pairs = [
    [SET, [...SET, ...LONG_LIFETIME]],
    [HSET, ['HSETEX', 'hash', ...LONG_LIFETIME, 'FIELDS', 1, FIELD, VALUE]],
  ];
  const rows = [];
  for (const pair of pairs) {
    const [governed, explicit] = await mediansOfRounds(rounds, async (share) => {
      const size = { pipeline: 16, requests: scaled(share * COUNT), keyCount: scaled(COUNT / 10) };
      const rates = [];
      for (const [database, words] of pair.entries()) {
        rates.push(await rateOf(server, scratch, { words, database, ...size }));
        await server.settle();
      }
      return rates;
    });
    const what = `${pair[0][0]} under one of ${POLICY_COUNT} policies, over the same with an explicit lifetime`;
    rows.push(row(what, [governed / explicit], times, atLeast(0.85)));
  }
  const { db0 } = await server.info('keyspace');
  const [, keyCount, timedCount] = db0.match(/^keys=(\d+),expires=(\d+).*subexpiry=1$/) ?? [];
  server.expect('the count of keys that a policy gave a lifetime', Number(timedCount), keyCount - 1);
  return rows;
}

/** A peer has the same hash, and for each field an empty-looking companion key with a TTL. */
export async function policyMemory({ servers, scaled }) {
  const count = scaled(COUNT);
  const [ebbdb] = servers;
  const used = async (server) => [(await server.info('memory')).used_memory, usageOf(server.pid).residentBytes];
  const growths = await inTurn(servers, async (server) => {
    const before = await used(server);
    if (server === ebbdb) await setPolicy(server, 'fields', 'hash', 'element-ttl', '1d');
    else await load(server, count, { words: ['SET', `hash:${FIELD}`, '1', ...LONG_LIFETIME], reply: '+OK\r\n' });
    await load(server, count, { words: HSET, reply: ':1\r\n' });
    await server.settle();
    return (await used(server)).map((sizeBytes, index) => sizeBytes - before[index]);
  });
  const what = `${whole(count)} fields with \`element-ttl\`, beside companion keys`;
  return [
    rowBeside(
      servers,
      `${what}: growth of \`used_memory\``,
      growths.map(([usedBytes]) => usedBytes),
      megabytes,
      atMostTimesPeer(0.4),
    ),
    rowBeside(
      servers,
      `${what}: growth of resident memory`,
      growths.map(([, residentBytes]) => residentBytes),
      megabytes,
      atMostTimesPeer(0.4),
    ),
  ];
}

export async function newPolicy({ servers: [server], scaled }) {
  const count = scaled(COUNT);
  await load(server, count, { words: SET, reply: '+OK\r\n' });
  await server.settle();
  const { result: elapsedMs, roundTripsMs } = await whileProbing(server, { steps: OTHER_CLIENT }, async () => {
    const startedMs = performance.now();
    await setPolicy(server, 'keys', 'key:*', 'ttl', '1d');
    return performance.now() - startedMs;
  });
  await server.expectKeys(count + 1, count);
  const what = `a new policy over ${whole(count)} keys`;
  return [
    row(`${what}: done in`, [elapsedMs], milliseconds, atMost(3000)),
    row(`${what}: another client's p99`, [quantile(roundTripsMs, 0.99)], milliseconds, atMost(10)),
  ];
}
