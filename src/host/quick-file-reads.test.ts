import { expect, test } from 'vitest';
import { QuickFileReads } from './quick-file-reads.ts';

function start() {
  let nowMs = 0;
  const tasks: (() => void)[] = [];
  const reads = new QuickFileReads({ elapsedMs: () => nowMs, soon: (task) => void tasks.push(task) });
  /** Whether a read that takes this long is done. */
  const read = (tookMs: number, length = 4000): boolean =>
    reads.attempt(length, () => {
      nowMs += tookMs;
      return Buffer.alloc(0);
    }) !== undefined;
  const endTurn = (waitMs = 0): void => {
    nowMs += waitMs;
    for (const task of tasks.splice(0)) task();
  };
  return { read, endTurn };
}

test('quick reads are done for a millisecond in each turn, unless they are large', () => {
  const { read, endTurn } = start();
  expect(read(0, 1_000_000)).toBe(false);
  for (let turn = 0; turn < 2; turn++, endTurn())
    expect(Array.from({ length: 100 }, () => read(1 / 64)).filter(Boolean)).toHaveLength(64);
});

test('a slow read now and then changes nothing', () => {
  const { read, endTurn } = start();
  for (let index = 0; index < 200; index++, endTurn()) expect(read(index % 20 === 0 ? 3 : 0.01)).toBe(true);
});

test('a slow disk blocks the main thread for a small share of the time, and is tried again', () => {
  const { read, endTurn } = start();
  let count = 0;
  for (let turn = 0; turn < 10_000; turn++, endTurn(1)) if (read(5)) count++;
  expect(count * 5).toBeLessThan(300);
  endTurn(1000);
  expect([read(0.01), read(0.01)]).toEqual([true, true]);
});
