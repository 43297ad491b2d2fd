import assert from 'node:assert/strict';
import { Slice } from '../../src/memory/slice.ts';
import { Flag } from '../../src/values/machine/packed.ts';
import { decodeState } from '../../src/values/machine/state.ts';
import { isDoomed, State } from '../../src/values/queue/page.ts';
import { pairsOf } from '../policies/replies.ts';
import { AUDITED_INDEX, ttlOf } from './ledger.ts';
import { TICK_COUNT, TICK_MS } from './machines.ts';

const FIRING_MS = 1000;

const valueIn = (state, key) => state[AUDITED_INDEX].get(key)?.value;
const hiddenIn = (state, key) => state.at(-1).get(key);

/** Every key and element of the ledger that is alive or in the feed, as `{ name, deadlineMs, hasEnded }`. */
export function mortalsIn(state) {
  const alive = [...state[AUDITED_INDEX]].flatMap(([key, stored]) =>
    key.startsWith('key:') ? [[key, stored]] : key.startsWith('holder:') ? [...stored.value] : [],
  );
  const ended = (valueIn(state, 'feed')?.entries ?? []).map(({ fields }) => pairsOf(fields));
  return [
    ...alive.map(([name, { lifetime }]) => ({ name, deadlineMs: Math.abs(lifetime), hasEnded: false })),
    ...ended.map(({ key, element = key, deadline }) => ({ name: element, deadlineMs: +deadline, hasEnded: true })),
  ];
}

function auditMortals(before, after, { earliestMs, latestMs }) {
  const known = new Map(mortalsIn(before).map((mortal) => [mortal.name, mortal]));
  const mortals = mortalsIn(after);
  assert.deepEqual(mortals.map(({ name }) => name).sort(), (valueIn(after, 'ledger:mortals') ?? []).toSorted());
  for (const { name, deadlineMs, hasEnded } of mortals) {
    const was = known.get(name);
    const bornMs = deadlineMs - ttlOf(name);
    if (was === undefined) assert.ok(bornMs >= earliestMs && bornMs <= latestMs, `${name} has the wrong deadline`);
    else assert.equal(deadlineMs, was.deadlineMs, `the deadline of ${name} has moved`);
    if (hasEnded && !was?.hasEnded) assert.ok(deadlineMs <= latestMs, `${name} has ended early`);
  }
}

function auditMessages(before, after, { latestMs }, acknowledged) {
  const messagesIn = (state, key) => valueIn(state, key)?.messages ?? [];
  const bodies = ['work', 'dead'].flatMap((key) => messagesIn(after, key).map(({ body }) => body));
  const pushed = valueIn(after, 'ledger:messages') ?? [];
  assert.deepEqual(bodies.toSorted(), pushed.filter((body) => !acknowledged.has(body) || bodies.includes(body)).sort());
  for (const { id, state, dueMs } of messagesIn(before, 'work')) {
    const now = messagesIn(after, 'work').find((message) => message.id === id);
    // One that an overflow has dropped may stay, as a dead letter for which the disk has no room yet.
    if (state === State.delayed && dueMs > latestMs && now !== undefined && !isDoomed(now))
      assert.equal(now.state, State.delayed, `the delay of message ${id} has ended early`);
  }
}

/** Each firing moves the timer on by exactly one period, so one too many or too few shows in the difference. */
function auditTickers(before, after, { earliestMs, latestMs }) {
  const read = ({ steps }) => {
    const { context, timers } = decodeState(Slice.of(steps.at(-1).body));
    assert.equal(steps.at(-1).number, context.ticks + context.pokes, 'a ticker has a step for each tick and poke');
    assert.equal(timers.length, context.ticks === TICK_COUNT ? 0 : 1, 'a ticker has a timer until it is done');
    const lastTickMs = timers.length === 0 ? steps.at(-1).timeMs : timers[0].deadlineMs - TICK_MS;
    return { ticks: context.ticks, lastTickMs, startMs: lastTickMs - context.ticks * TICK_MS };
  };
  for (const key of new Set([...before[AUDITED_INDEX].keys(), ...after[AUDITED_INDEX].keys()])) {
    if (!key.startsWith('ticker:')) continue;
    const [was, now] = [valueIn(before, key) && read(valueIn(before, key)), read(valueIn(after, key))];
    if (was === undefined) assert.ok(now.startMs >= earliestMs, `${key} has started in the past`);
    else assert.equal(now.startMs, was.startMs, `a timer of ${key} has not fired exactly once`);
    if (now.ticks !== was?.ticks) assert.ok(now.lastTickMs <= latestMs, `a timer of ${key} has fired early`);
  }
}

function auditPushJob(before, after, { latestMs }) {
  const read = (state) => ({
    runCount: JSON.parse(hiddenIn(state, `job:${AUDITED_INDEX}:push`).value).runCount,
    nextMs: hiddenIn(state, `job-firing:${AUDITED_INDEX}:push`).lifetime,
  });
  if (hiddenIn(before, `job:${AUDITED_INDEX}:push`) === undefined) return;
  const [was, now] = [read(before), read(after)];
  const firingCount = now.runCount - was.runCount;
  assert.equal(valueIn(after, 'pushed')?.messages.length ?? 0, now.runCount, 'a message for each firing');
  assert.ok(firingCount <= (now.nextMs - was.nextMs) / FIRING_MS, 'the job has fired twice for one time');
  if (firingCount === 0) assert.equal(now.nextMs, was.nextMs, 'the job has missed a firing');
  else assert.ok(now.nextMs - FIRING_MS <= latestMs, 'the job has fired early, or skips a firing');
}

/** What one commit may do to the audited database, while the clock has shown the times of `span`. */
export function auditCommit(before, after, span, acknowledged) {
  for (const audit of [auditMortals, auditMessages, auditTickers, auditPushJob])
    audit(before, after, span, acknowledged);
}

/** Read from the data, since the deadline index is what is being judged. */
function deadlinesIn({ type, value }) {
  if (value instanceof Map) return [...value.values()].map(({ lifetime }) => Math.abs(lifetime));
  if (type === 'stream') return value.entries.map(({ id }) => Math.floor(id / 1000) + value.maxAgeMs);
  if (type === 'queue') {
    const { messageTtlMs, ttlSinceMs } = value.limits;
    return value.messages.flatMap(({ state, dueMs, expiresMs, readyMs }) =>
      state > State.delayed ? [dueMs] : [dueMs, expiresMs, Math.max(readyMs, ttlSinceMs) + messageTtlMs],
    );
  }
  if (type !== 'machine') return [];
  const { timers } = decodeState(Slice.of(value.steps.at(-1).body));
  const oldestMs = value.steps.length > 1 ? value.steps[0].timeMs : Infinity;
  return [oldestMs + value.maxAgeMs, ...(value.flags & Flag.failed ? [] : timers.map(({ deadlineMs }) => deadlineMs))];
}

/** For a database that has been left alone until it had nothing more to do. */
export function auditRest(state, nowMs) {
  for (const [index, keys] of state.entries()) {
    for (const [key, stored] of keys) {
      const earliestMs = Math.min(Math.abs(stored.lifetime), ...deadlinesIn(stored));
      assert.ok(earliestMs > nowMs, `something in ${key} in keyspace ${index} is ${nowMs - earliestMs} ms overdue`);
      if (stored.type === 'machine' && !(stored.value.flags & Flag.failed))
        assert.ok(!(stored.value.flags & Flag.busy), `nothing runs the service or action of ${key} in ${index}`);
    }
  }
}
