// The same deadline is given to 1,000,000 keys, to 1,000,000 fields of one hash, or to the only field of each of
// 1,000,000 hashes. The run fails unless the server is loaded and has settled before that deadline.
//
// "Gone in" is the time from the deadline until INFO has counted all of them. INFO is polled every 10 ms, for at most
// 20 s. DBSIZE and HLEN cannot be used for this, because in ebbdb they wait until the backlog of expiries is done.
// Afterwards, the benchmark checks that none of the keys or fields is left.
//
// Meanwhile another client, in its own thread, alternates SET and GET on another key, one command at a time. Its p99
// covers the round trips between the deadline and "gone", and includes the syncs that those commands wait for. A stall
// delays only one command of such a client and so hardly affects the p99, which is why the table also gives the longest
// wait.

import { setTimeout as sleep } from 'node:timers/promises';
import { FIELD, KEY, numbered, VALUE } from '../dataset.js';
import { load } from '../loader.js';
import { OTHER_CLIENT, whileProbing } from '../probe.js';
import { atMost, milliseconds, rowBeside, whole } from '../report.js';
import { inTurn } from '../servers.js';
import { maximum, quantile } from '../statistics.js';

const COUNT = 1_000_000;
const POLL_MS = 10;
const MAX_WAIT_MS = 20_000;

// Giving the deadlines takes about as long as writing the data did, and a checkpoint may follow it.
const LEAD_FACTOR = 2;
const MIN_LEAD_MS = 2000;

/** The other client starts this long before the deadline, to be warm by then. */
const WARM_UP_MS = 700;

async function untilGoneMs(server, counters, count, deadlineMs) {
  const expiredCount = async () => {
    const stats = await server.info('stats');
    return stats[counters.find((name) => name in stats)];
  };
  server.expect('the count of expiries before the deadline', await expiredCount(), 0);
  if (Date.now() >= deadlineMs) throw new Error(`${server.name} was not loaded and settled before the deadline`);
  await sleep(deadlineMs - Date.now());
  while ((await expiredCount()) < count) {
    if (Date.now() > deadlineMs + MAX_WAIT_MS) return Infinity;
    await sleep(POLL_MS);
  }
  return Date.now() - deadlineMs;
}

async function measure(server, count, { write, expire, counters }) {
  const startedMs = Date.now();
  await load(server, count, write);
  const deadlineMs = Date.now() + LEAD_FACTOR * (Date.now() - startedMs) + MIN_LEAD_MS;
  await load(server, count, expire(deadlineMs));
  await server.settle();
  await sleep(Math.max(deadlineMs - WARM_UP_MS - Date.now(), 0));
  const { result: goneMs, roundTripsMs } = await whileProbing(server, { steps: OTHER_CLIENT, fromMs: deadlineMs }, () =>
    untilGoneMs(server, counters, count, deadlineMs),
  );
  if (Number.isFinite(goneMs)) await server.expectKeys(1, 0);
  // What is left would go on expiring while the other server is measured.
  else await server.client.flushall();
  return { goneMs, p99Ms: quantile(roundTripsMs, 0.99), longestMs: maximum(roundTripsMs) };
}

function family(subject, shape) {
  return async ({ servers, scaled }) => {
    const results = await inTurn(servers, (server) => measure(server, scaled(COUNT), shape));
    const of = (name) => results.map((result) => result[name]);
    const what = `${whole(scaled(COUNT))} ${subject} due at once`;
    return [
      rowBeside(servers, `${what}: gone in`, of('goneMs'), milliseconds, atMost(shape.withinMs)),
      rowBeside(servers, `${what}: another client's p99`, of('p99Ms'), milliseconds, atMost(10)),
      rowBeside(servers, `${what}: its longest wait`, of('longestMs'), milliseconds, shape.longestWait),
    ];
  };
}

const fieldsOf = (key) => ({
  write: { words: ['HSET', key, FIELD, VALUE], reply: ':1\r\n' },
  expire: (deadlineMs) => ({ words: ['HPEXPIREAT', key, deadlineMs, 'FIELDS', 1, FIELD], reply: '*1\r\n:1\r\n' }),
  // Valkey has the second name.
  counters: ['expired_subkeys', 'expired_fields'],
  withinMs: 2000,
});

export const massKeys = family('keys', {
  write: { words: ['SET', KEY, VALUE], reply: '+OK\r\n' },
  expire: (deadlineMs) => ({ words: ['PEXPIREAT', KEY, deadlineMs], reply: ':1\r\n' }),
  counters: ['expired_keys'],
  withinMs: 1000,
  longestWait: atMost(10),
});
export const massFields = family('fields of one hash', fieldsOf(numbered(KEY, 0)));
export const massHashes = family('hashes with one field', fieldsOf(KEY));
