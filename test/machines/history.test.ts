import { describe, expect, test } from 'vitest';
import { assign, createMachine } from 'xstate';
import { START_MS, tinyTuning } from '../support/world.ts';
import { interruptions, MachineWorld } from './machine-world.ts';

const up = { actions: assign({ count: ({ context }) => context.count + 1 }) };
const m = createMachine({
  context: { count: 0 },
  initial: 'idle',
  on: { UP: up },
  states: {
    idle: { on: { TICK: 'ticking' } },
    ticking: { after: { 10: { ...up, target: 'ticking', reenter: true } } },
  },
});

/** Step n is taken at 10 n ms. */
async function counted(count, options) {
  const world = await MachineWorld.with({ m }, options);
  await world.start('k');
  for (let step = 1; step <= count; step++) {
    await world.clock.advance(10);
    await world.send('k', 'UP');
  }
  return world;
}

const steps = async (world, options) => (await world.db.machines.history('k', options)).map(({ step }) => step);
const range = (first, last) => Array.from({ length: last - first + 1 }, (_, index) => first + index);

describe.each([
  ['in its record', {}],
  ['in segments', { tuning: tinyTuning }],
])('a history %s', (_, options) => {
  describe.each(Object.entries(interruptions))('%s', (_, interrupt) => {
    test('answers for each step and each time', async () => {
      const world = await counted(12, options);
      await interrupt(world);
      const all = await world.db.machines.history('k');
      expect(all).toMatchObject(
        range(0, 12).map((step) => ({ step, time: START_MS + 10 * step, context: { count: step } })),
      );
      expect(await steps(world, { count: 3 })).toEqual([10, 11, 12]);
      for (const state of all)
        for (const when of [{ step: state.step }, { time: state.time }, { time: new Date(state.time + 9) }])
          expect(await world.db.machines.at('k', when)).toEqual(state);
      for (const when of [{ step: 13 }, { time: START_MS - 1 }])
        expect(await world.db.machines.at('k', when)).toBeNull();
    });

    test('is bounded by max-length, whoever takes the steps', async () => {
      const world = await counted(12, options);
      expect(await world.db.policies.preview('p', 'k', { maxLength: 4 })).toMatchObject({ keys: 1, entries: 9 });
      await world.db.policies.set('p', 'k', { maxLength: 4 });
      await interrupt(world);
      expect(await steps(world)).toEqual(range(9, 12));
      await world.send('k', 'TICK');
      await world.clock.advance(50);
      await interrupt(world);
      expect(await steps(world)).toEqual(range(15, 18));
      for (const when of [{ step: 14 }, { time: START_MS + 139 }])
        expect(await world.db.machines.at('k', when)).toBeNull();
    });

    test('is bounded by max-age, on time, and keeps the current step', async () => {
      const world = await counted(12, options);
      await world.db.policies.set('p', 'k', { maxAge: 45 });
      await interrupt(world);
      await world.clock.advance(4);
      expect(await steps(world)).toEqual(range(8, 12));
      await world.clock.advance(1);
      expect(await steps(world)).toEqual(range(9, 12));
      await world.clock.advance(1000);
      await interrupt(world);
      expect([await steps(world), world.engine.sweeper.earliestMs]).toEqual([[12], Infinity]);
    });
  });
});

test('a long history is in segments, and a checkpoint holds only a few bytes for each step', async () => {
  const world = await MachineWorld.with({ m }, { msPerLook: 0.001 });
  await world.start('k');
  const note = 'n'.repeat(500);
  await Promise.all(range(1, 3000).map(() => world.send('k', 'UP', { note })));
  await interruptions['after a checkpoint and a crash'](world);
  const [name] = (await world.disk.list()).filter((each) => each.includes('checkpoint'));
  expect(await (await world.disk.open(name)).size()).toBeLessThan(100_000);
  expect(await world.db.machines.at('k', { step: 1500 })).toMatchObject({ context: { count: 1500 }, event: { note } });
});

test('a checkpoint is exact while instances go on stepping', async () => {
  const world = await MachineWorld.with({ m }, { tuning: tinyTuning });
  const keys = range(1, 40).map((number) => `k${number}`);
  for (const key of keys) await world.start(key);
  for (let round = 0; round < 4; round++) {
    await world.call('BGSAVE');
    for (const key of keys) await world.send(key, 'UP');
  }
  await interruptions['after a crash'](world);
  for (const key of keys)
    expect((await world.db.machines.history(key)).map(({ context }) => context.count)).toEqual(range(0, 4));
});

test('steps stay in order when the wall clock is set back', async () => {
  const world = await counted(3, { tuning: tinyTuning });
  world.clock.jump(-25);
  for (const _ of range(1, 3)) await world.send('k', 'UP');
  expect(await world.get('k')).toMatchObject({ step: 6, time: START_MS + 30 });
});
