// The rates are of `SET` on one ebbdb server, in interleaved rounds. Each round begins with an empty database, and has
// 1,000,000 writes with a pipeline or 200,000 without. It draws from as many keys, so about two thirds of its writes
// create a key. Under the policy, each new key also gets an owner of its own, which is the most work that the policy
// can cause.
//
// The memory for a tie is the growth of `used_memory` when 200,000 keys are tagged, less each owner's name once. The
// large owner's memory counts as back when 98% of it is. Meanwhile another client alternates `SET` and `GET`.

import { setTimeout as sleep } from 'node:timers/promises';
import { KEY, NUMBER, numbered, VALUE } from '../dataset.js';
import { load } from '../loader.js';
import { OTHER_CLIENT, whileProbing } from '../probe.js';
import { mediansOfRounds, rateOf } from '../rates.js';
import { atLeast, atMost, milliseconds, row, times, whole } from '../report.js';
import { maximum, quantile } from '../statistics.js';

const COUNT = 1_000_000;
const KEYS_PER_OWNER = 10;
const OWNER = `user:${NUMBER}`;
const SET = { words: ['SET', KEY, VALUE], reply: '+OK\r\n' };
const POLL_MS = 10;
const MAX_WAIT_MS = 20_000;
/** The share of the keys' memory that may be left when the memory counts as back. */
const LEFT_SHARE = 0.02;

const bytes = (value) => `${value.toFixed(1)} bytes`;
const usedBytes = async (server) => (await server.info('memory')).used_memory;

/** Each round writes new keys to an empty database, since only a key's first write ties it. */
async function ratesOf({ servers: [server], scratch, scaled, rounds }, pipeline, requests) {
  const session = `session:${NUMBER}:1`;
  const size = (share) => ({ pipeline, requests: scaled(share * requests), keyCount: scaled(requests) });
  const rateUnder = async (prepare, share) => {
    await server.client.flushall();
    await prepare();
    await server.settle();
    return rateOf(server, scratch, { words: ['SET', session, VALUE], ...size(share) });
  };
  const policy = (...words) => server.client.call('POLICY', ...words);
  const [plain, besideTies, owned] = await mediansOfRounds(rounds, async (share) => {
    const rates = [
      await rateUnder(() => policy('DEL', 'sessions'), share),
      await rateUnder(() => server.client.multi().set('other', 1).call('TAG', 'other', 'tag').exec(), share),
      await rateUnder(() => policy('SET', 'sessions', 'session:*:*', 'owner', 'user:$1'), share),
    ];
    server.expect('the count of owners', (await server.client.call('TIES', await server.client.randomkey())).length, 1);
    return rates;
  });
  await policy('DEL', 'sessions');
  return [
    row(
      `SET, pipeline ${pipeline}, in a database that has a tie, over SET in one that has none`,
      [besideTies / plain],
      times,
      atLeast(0.97),
    ),
    row(
      `SET, pipeline ${pipeline}, under an \`owner\` policy with an owner for each key, over SET without`,
      [owned / plain],
      times,
      atLeast(0.8),
    ),
  ];
}

async function memoryOf(server, count, keysPerOwner) {
  await server.client.flushall();
  await load(server, count, SET);
  await server.settle();
  const before = await usedBytes(server);
  const ownerCount = Math.ceil(count / keysPerOwner);
  // The loader gives each placeholder of a request the same number, so the owners' numbers come from several passes.
  for (let pass = 0; pass < keysPerOwner; pass++) {
    const pipeline = server.client.pipeline();
    for (let owner = 0; owner < ownerCount && owner * keysPerOwner + pass < count; owner++)
      pipeline.call('TAG', numbered(KEY, owner * keysPerOwner + pass), numbered(OWNER, owner));
    server.expect('the count of ties made', (await pipeline.exec()).filter(([, made]) => made !== 1).length, 0);
  }
  const tieBytes = ((await usedBytes(server)) - before - ownerCount * OWNER.length) / count;
  const what = `memory for a tie, beside the owner's name, with ${keysPerOwner} ${keysPerOwner === 1 ? 'key' : 'keys'} for each owner`;
  return row(what, [tieBytes], bytes, keysPerOwner === 1 ? undefined : atMost(40));
}

async function largeOwner(server, count) {
  await server.client.flushall();
  await server.settle();
  const emptyBytes = await usedBytes(server);
  await server.client.set('owner', 1);
  await load(server, count, SET);
  await load(server, count, { words: ['TIE', KEY, 'owner'], reply: ':1\r\n' });
  await server.settle();
  const leftBytes = emptyBytes + ((await usedBytes(server)) - emptyBytes) * LEFT_SHARE;
  const { result, roundTripsMs } = await whileProbing(server, { steps: OTHER_CLIENT }, async () => {
    const startedMs = performance.now();
    const sinceMs = () => performance.now() - startedMs;
    await server.client.del('owner');
    const answeredMs = sinceMs();
    server.expect('a tied key after the deletion', await server.client.exists(numbered(KEY, 0)), 0);
    while ((await usedBytes(server)) > leftBytes && sinceMs() < MAX_WAIT_MS) await sleep(POLL_MS);
    return { answeredMs, freedMs: sinceMs() < MAX_WAIT_MS ? sinceMs() : Infinity };
  });
  server.expect('the count of keys', await server.client.dbsize(), 1);
  const what = `DEL of an owner of ${whole(count)} keys`;
  return [
    row(`${what}: answers in`, [result.answeredMs], milliseconds, atMost(10)),
    row(`${what}: the memory is back in`, [result.freedMs], milliseconds, atMost(2000)),
    row(`${what}: another client's p99`, [quantile(roundTripsMs, 0.99)], milliseconds, atMost(10)),
    row(`${what}: its longest wait`, [maximum(roundTripsMs)], milliseconds),
  ];
}

export async function ties(run) {
  const [server] = run.servers;
  const count = run.scaled(COUNT);
  return [
    ...(await ratesOf(run, 1, COUNT / 5)),
    ...(await ratesOf(run, 16, COUNT)),
    await memoryOf(server, Math.ceil(count / 5), KEYS_PER_OWNER),
    await memoryOf(server, Math.ceil(count / 5), 1),
    ...(await largeOwner(server, count)),
  ];
}
