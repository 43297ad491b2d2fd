import { describe, expect, test } from 'vitest';
import { assign, createMachine, fromPromise, raise, sendParent, sendTo } from 'xstate';
import { START_MS } from '../support/world.ts';
import { DAY_MS, interruptions, MachineWorld, manualService } from './machine-world.ts';

const MONTH_MS = 30 * DAY_MS;
const timed = { after: { [MONTH_MS]: 'late' }, on: { LEAVE: 'left' } };
const withEnds = (first, more) =>
  createMachine({ initial: 'first', states: { first, timed, late: {}, left: {}, ...more } });
const child = createMachine({
  initial: 'idle',
  states: { idle: { on: { GO: 'timed' } }, timed, late: { entry: sendParent({ type: 'LATE' }) }, left: {} },
});

const entries = {
  'at the start': [withEnds({ always: 'timed' }), () => {}],
  'by an event': [withEnds({ on: { GO: 'timed' } }), (world) => world.send('k', 'GO')],
  "by a service's result": [withEnds({ invoke: { src: fromPromise(async () => {}), onDone: 'timed' } }), () => {}],
  'by another timer': [withEnds({ after: { 5: 'timed' } }), (world) => world.clock.advance(5)],
  'by a message to a child': [
    withEnds({
      invoke: { id: 'child', src: child },
      on: { GO: { actions: sendTo('child', { type: 'GO' }) }, LATE: 'late' },
    }),
    (world) => world.send('k', 'GO'),
  ],
};

describe.each(Object.entries(interruptions))('%s', (_, interrupt) => {
  test.each(Object.entries(entries))('a timer armed %s fires once, at its deadline', async (_, [m, enter]) => {
    const world = await MachineWorld.with({ m });
    await world.start('k');
    await enter(world);
    await interrupt(world);
    const deadline = world.clock.now() + MONTH_MS;
    const armed = await world.get('k');
    expect(armed.timers).toEqual([{ id: expect.stringContaining('xstate.after.'), deadline }]);
    await world.clock.advance(MONTH_MS - 1);
    expect(await world.get('k')).toEqual(armed);
    await world.clock.advance(1);
    await interrupt(world);
    await world.clock.advance(2 * MONTH_MS);
    expect(await world.get('k')).toMatchObject({ value: 'late', step: armed.step + 1, time: deadline, timers: [] });
    expect(await world.db.machines.at('k', { step: armed.step })).toEqual(armed);
    expect(await world.db.machines.at('k', { time: deadline - 1 })).toEqual(armed);
  });

  test('a timer does not fire after its state was left', async () => {
    const world = await MachineWorld.with({ m: withEnds({ always: 'timed' }) });
    await world.start('k');
    await world.send('k', 'LEAVE');
    await interrupt(world);
    await world.clock.advance(2 * MONTH_MS);
    expect(await world.get('k')).toMatchObject({ value: 'left', step: 1, timers: [] });
  });

  test('a timer starts a service each time that it enters its state', async () => {
    const { calls, service } = manualService();
    const calling = { invoke: { src: service }, after: { 100: { target: 'calling', reenter: true } } };
    const world = await MachineWorld.with({ m: withEnds({ after: { 100: 'calling' } }, { calling }) });
    await world.start('k');
    await interrupt(world);
    await world.clock.advance(300);
    expect(calls.map(({ signal }) => signal.aborted)).toEqual([true, true, false]);
    expect(new Set(calls.map(({ key }) => key)).size).toBe(3);
  });
});

const ticking = createMachine({
  context: { count: 0 },
  initial: 'on',
  states: {
    on: {
      after: { 100: { target: 'on', reenter: true, actions: assign({ count: ({ context }) => context.count + 1 }) } },
    },
  },
  on: { NOTE: { actions: assign({ seen: ({ context }) => context.count }) } },
});

test('after downtime a chain catches up in order, each timer counted from the deadline before', async () => {
  const world = await MachineWorld.with({ m: ticking });
  await world.start('k');
  await world.restart(30_050);
  expect(await world.db.machines.get('k')).toMatchObject({
    context: { count: 300 },
    timers: [{ deadline: START_MS + 30_100 }],
  });
  const times = (await world.db.machines.history('k')).map(({ time }) => time - START_MS);
  expect(times).toEqual(Array.from({ length: 301 }, (_, index) => index * 100));
  expect(world.engine.stats.lateness).toMatchObject({ count: 300, maxMs: 29_950 });
});

test('an event that arrives at a deadline sees the timer fired, though the sweep has yet to run', async () => {
  const world = await MachineWorld.with({ m: ticking });
  await world.start('k');
  world.clock.jump(200);
  expect((await world.send('k', 'NOTE')).context).toEqual({ count: 2, seen: 2 });
});

test("a service's result that arrives at a deadline sees the timer fired", async () => {
  const { calls, service } = manualService();
  const world = await MachineWorld.with({
    m: withEnds({ invoke: { src: service, onDone: 'left' }, after: { 100: 'late' } }),
  });
  await world.start('k');
  world.clock.jump(100);
  calls[0].resolve();
  expect(await world.get('k')).toMatchObject({ value: 'late', step: 1 });
});

test('time with nothing due, and an event that changes nothing, write nothing', async () => {
  const world = await MachineWorld.with({ m: withEnds({ always: 'timed' }, { left: { on: { OTHER: 'late' } } }) });
  await world.start('k');
  const { changeCount } = world.engine.gate;
  await world.clock.advance(MONTH_MS - 1);
  for (const type of ['OTHER', 'UNKNOWN']) expect((await world.send('k', type)).step).toBe(0);
  expect(world.engine.gate.changeCount).toBe(changeCount);
});

test('a delay is rounded up, is never negative, and may be endless', async () => {
  const m = createMachine({
    entry: [0.2, Infinity, 2 ** 40].map((delay) => raise({ type: 'T' }, { delay })),
    on: { NOW: { actions: raise({ type: 'T' }, { delay: -5, id: 'now' }) } },
  });
  const world = await MachineWorld.with({ m });
  await world.start('k');
  expect((await world.send('k', 'NOW')).timers).toEqual([
    { id: 'now', deadline: START_MS },
    { id: 'T', deadline: START_MS + 1 },
    { id: 'T', deadline: START_MS + 2 ** 40 },
  ]);
});

test('timers with no delay that go round in a circle fail the instance, and do not hold up the clock', async () => {
  const m = createMachine({ initial: 'a', states: { a: { after: { 0: { target: 'a', reenter: true } } } } });
  const world = await MachineWorld.with({ m }, { inMemory: true, msPerLook: 0.001 });
  await world.start('k');
  expect(await world.get('k')).toMatchObject({
    status: 'failed',
    error: { message: expect.stringContaining('no delay') },
  });
});
