import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { ReadSlots } from './read-slots.ts';

function start() {
  let nowMs = 0;
  const slots = new ReadSlots({ elapsedMs: () => nowMs });
  const running: { readonly isSmall: boolean; readonly release: () => void }[] = [];
  const ask = (count: number, isSmall: boolean): void => {
    for (let index = 0; index < count; index++)
      void slots.take(isSmall).then((release) => running.push({ isSmall, release }));
  };
  /** Ends the running reads after `tookMs`, `count` times over, and gives how many are running then. */
  const pass = async (count: number, tookMs: number): Promise<number> => {
    await nextTurn();
    for (let round = 0; round < count; round++) {
      nowMs += tookMs;
      for (const { release } of running.splice(0)) release();
      await nextTurn();
    }
    return running.length;
  };
  return { ask, pass, running };
}

test('many small reads run together only while they come back quickly', async () => {
  const { ask, pass } = start();
  ask(500, true);
  expect([await pass(3, 10), await pass(6, 1), await pass(2, 10)]).toEqual([2, 32, 2]);
});

test('large reads run two at a time, and later small reads do not starve them', async () => {
  const { ask, pass, running } = start();
  ask(30, true);
  ask(6, false);
  ask(500, true);
  expect(await pass(5, 1)).toBe(2);
  expect(running.map(({ isSmall }) => isSmall)).toEqual([false, false]);
});
