import { expect, test } from 'vitest';
import { check } from './history.ts';

const job = (runCount, lastMs, nextMs, nowMs) => ({ runCount, messageCount: runCount, lastMs, nextMs, nowMs });

/** One after the other, and all acknowledged unless they say otherwise. */
const inTurn = (operations) =>
  operations.map((each, index) => ({ startMs: 2 * index, endMs: 2 * index + 1, outcome: 'ok', ...each }));

const history = [
  { kind: 'increment', value: 1 },
  { kind: 'increment', outcome: 'unknown' },
  { kind: 'read', value: 1 },
  { kind: 'append', id: 'a' },
  { kind: 'append', id: 'b', outcome: 'unknown' },
  { kind: 'append', id: 'c', outcome: 'refused' },
  { kind: 'expiring', id: 'e' },
  { kind: 'feed', entries: [['e', '5-0']] },
  { kind: 'machine', id: 'm' },
  { kind: 'job', ...job(1, 1000, 2000, 1500) },
  ...['p', 'q', 'r'].map((id) => ({ kind: 'push', id })),
  { kind: 'ack', id: 'p', count: 1 },
  { kind: 'ack', id: 'q', outcome: 'unknown' },
];

const final = {
  counter: 2,
  list: ['a'],
  feed: [['e', '5-0']],
  machines: [['m', 1]],
  job: job(2, 2000, 3000, 2500),
  queue: ['r'],
};

test('the checker passes a history in which only unanswered writes are in doubt', () => {
  expect(check(inTurn(history), final)).toEqual({});
});

test.each([
  ['stale read', [{ kind: 'read', value: 0 }], {}],
  ['lost write', [{ kind: 'increment', value: 1 }], {}],
  ['lost write', [], { counter: 0 }],
  ['lost write', [], { list: [] }],
  ['lost write', [], { queue: [] }],
  ['lost write', [{ kind: 'pop', id: 'p' }], {}],
  ['written twice', [], { counter: 3 }],
  ['written twice', [], { list: ['a', 'b', 'b'] }],
  ['refused write stored', [], { list: ['a', 'c'] }],
  ['consumed twice', [], { queue: ['p', 'r'] }],
  ['expiry twice', [], { feed: [['e', '6-0']] }],
  ['expiry never', [], { feed: [] }],
  ['timer twice', [], { machines: [['m', 2]] }],
  ['timer never', [], { machines: [['m', 0]] }],
  ['firing twice', [{ kind: 'job', ...job(2, 2001, 3000, 2100) }], {}],
  ['firing twice', [], { job: job(2, 1900, 3000, 2500) }],
  ['firing never', [], { job: job(1, 1000, 3000, 2500) }],
  ['wrong answer', [{ kind: 'read', outcome: 'wrong', error: 'ERR' }], {}],
])('the checker finds a %s (%#)', (finding, more, changes) => {
  expect(Object.keys(check(inTurn([...history, ...more]), { ...final, ...changes }))).toEqual([finding]);
});
