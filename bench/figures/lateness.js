// In `lateness`, the server holds 1,000,000 keys that live for a day, and has settled. Another 1,000 keys get deadlines
// spread evenly over 3 s. These are the process's first expiries.
//
// A key's lateness is the time at which a subscriber receives the key's `expired` event, minus the key's deadline. So
// lateness includes ebbdb's sync of the expiry, and the delivery of the event. An event that arrives before its
// deadline is _early_. An event that has not arrived 10 s after the last deadline is _missing_, and the percentiles
// count it as later than all others ("beyond the wait").
//
// `loaded-lateness` measures lateness in the same way, among 10,000,000 keys and under a write load. The benchmark
// first finds the top write load: the rate of `SET` with `EX` on those keys at pipeline 16, measured as in
// `throughput`. Another thread then overwrites random keys at half of that rate. It sends requests every millisecond,
// whether or not the earlier replies have arrived. Checkpoints start whenever the server decides.
//
// The reported p99 is the median of the rounds' p99s. One extra round comes first and contains the process's first
// expiries. That round has its own row.

import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from '../client.js';
import { NUMBER, numbered, SET_LONG_LIVED, VALUE } from '../dataset.js';
import { load } from '../loader.js';
import { whileWriting } from '../paced-writer.js';
import { rateOf } from '../rates.js';
import { atMost, milliseconds, perSecond, row, rowBeside, whole, zero } from '../report.js';
import { inTurn } from '../servers.js';
import { median, quantile } from '../statistics.js';

const LONG_LIVED_COUNT = 1_000_000;
const DUE_COUNT = 1000;
const SPREAD_MS = 3000;

/** Time to write the due keys in. */
const LEAD_MS = 1000;

/** An event that has not come this long after the last deadline is missing. */
const MAX_WAIT_MS = 10_000;
const POLL_MS = 100;

/** Unix time with fractions of a millisecond, found by waiting for the wall clock to tick. */
export function fineClock() {
  const tickMs = Date.now() + 1;
  while (Date.now() < tickMs);
  const originMs = Date.now() - performance.now();
  // A pause between those two readings sets it back, but never by so much that an event seems early.
  return () => Math.max(originMs + performance.now(), Date.now());
}

/** Gives each key a deadline, by the command that `expire` returns, and measures how late its event comes. */
export async function latenessesOf(server, scratch, keys, expire) {
  await server.client.config('SET', 'notify-keyspace-events', 'Ex');
  const subscriber = await connect(server.port);
  scratch.defer(() => subscriber.disconnect());
  await subscriber.subscribe('__keyevent@0__:expired');
  const nowMs = fineClock();
  const events = [];
  subscriber.on('message', (_, key) => events.push([key, nowMs()]));

  const firstMs = Date.now() + LEAD_MS;
  const due = keys.map((key, index) => ({
    key,
    deadlineMs: firstMs + Math.floor((index * SPREAD_MS) / keys.length),
  }));
  await Promise.all(due.map(({ key, deadlineMs }) => server.client.call(...expire(key, deadlineMs))));
  if (Date.now() >= firstMs) throw new Error(`${server.name} was still loading at the first deadline`);
  while (events.length < keys.length && Date.now() < firstMs + SPREAD_MS + MAX_WAIT_MS) await sleep(POLL_MS);
  subscriber.disconnect();

  const receivedMs = new Map(events);
  const latenessesMs = due.map(({ key, deadlineMs }) => (receivedMs.get(key) ?? Infinity) - deadlineMs);
  server.expect('the count of events', events.length, latenessesMs.filter(Number.isFinite).length);
  return latenessesMs;
}

async function measure(server, scratch, longLivedCount) {
  await load(server, longLivedCount, SET_LONG_LIVED);
  await server.settle();
  await server.expectKeys(longLivedCount, longLivedCount);
  const keys = Array.from({ length: DUE_COUNT }, (_, index) => numbered(`due:${NUMBER}`, index));
  return latenessesOf(server, scratch, keys, (key, deadlineMs) => ['SET', key, VALUE, 'PXAT', deadlineMs]);
}

export async function lateness({ servers, scratch, scaled }) {
  const count = scaled(LONG_LIVED_COUNT);
  const results = await inTurn(servers, (server) => measure(server, scratch, count));
  const counts = (isCounted) => results.map((values) => values.filter(isCounted).length);
  const [early, missing] = [counts((ms) => ms < 0), counts((ms) => ms === Infinity)];
  const p99s = results.map((values) => quantile(values, 0.99));
  const what = `\`expired\` events, ${whole(DUE_COUNT)} due among ${whole(count)}`;
  return [
    rowBeside(servers, `${what}: early`, early, whole, zero),
    rowBeside(servers, `${what}: missing after ${MAX_WAIT_MS / 1000} s`, missing, whole, zero),
    rowBeside(servers, `${what}: median lateness`, results.map(median), milliseconds),
    rowBeside(servers, `${what}: p99 lateness`, p99s, milliseconds, atMost(3)),
  ];
}

const LOADED_COUNT = 10_000_000;
const WRITE = { words: SET_LONG_LIVED.words, pipeline: 16, requests: 1_000_000 };

/** Only ebbdb is measured, since the peers miss nearly all of these events with no load at all. */
export async function loadedLateness({ servers: [server], scratch, scaled, rounds }) {
  const keyCount = scaled(LOADED_COUNT);
  await load(server, keyCount, SET_LONG_LIVED);
  await server.settle();
  const topRate = await rateOf(server, scratch, { ...WRITE, requests: scaled(WRITE.requests), keyCount });
  await server.settle();
  const keys = Array.from({ length: DUE_COUNT }, (_, index) => numbered(`due:${NUMBER}`, index));
  const { result: all, rate } = await whileWriting(server, { perSecond: topRate / 2, keyCount }, async () => {
    const all = [];
    while (all.length <= rounds)
      all.push(await latenessesOf(server, scratch, keys, (key, deadlineMs) => ['SET', key, VALUE, 'PXAT', deadlineMs]));
    return all;
  });
  const [firstMs, ...laterMs] = all.map((latenessesMs) => quantile(latenessesMs, 0.99));
  if (rate < topRate * 0.48)
    throw new Error(`the load was only ${whole(rate)} of ${whole(topRate / 2)} writes a second`);
  await server.expectKeys(keyCount, keyCount);
  const what = `\`expired\` events among ${whole(keyCount)}, under half of the top write load`;
  return [
    row(`${what}: that load`, [rate], perSecond),
    row(`${what}: early`, [all.flat().filter((ms) => ms < 0).length], whole, zero),
    row(`${what}: p99 lateness`, [median(laterMs)], milliseconds, atMost(5)),
    row(`${what}: p99 of the process's first expiries`, [firstMs], milliseconds, atMost(5)),
  ];
}
