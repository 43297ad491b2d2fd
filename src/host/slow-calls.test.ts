import { expect, test } from 'vitest';
import { SlowCalls } from './slow-calls.ts';

test('if a quick call removes all doubt, only a run of slow calls starts a pause', () => {
  const calls = new SlowCalls({ maxDoubt: 3, relief: Infinity, penalty: 20, maxPauseMs: 500 });
  const pauseAfter = (...tookMs: number[]): number => {
    for (const each of tookMs) calls.note(1000 - each, 1000);
    return Math.max(calls.pausedUntilMs - 1000, 0);
  };
  expect(pauseAfter(5, 5, 5, 0.1, 5, 5, 5)).toBe(0);
  expect([pauseAfter(2), pauseAfter(3), pauseAfter(100)]).toEqual([40, 60, 500]);
});
