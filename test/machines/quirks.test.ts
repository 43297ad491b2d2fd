import { describe, expect, test } from 'vitest';
import { assign, cancel, createActor, createMachine, raise, SimulatedClock } from 'xstate';
import { interruptions, MachineWorld, manualService } from './machine-world.ts';

const count = assign({ count: ({ context }) => context.count + 1 });
const reminding = createMachine({
  context: { count: 0 },
  after: { 1000: { actions: assign({ isLate: true }) } },
  on: {
    SET: { actions: ['delay'] },
    CANCEL: { actions: cancel(({ event }) => event.id) },
    REMIND: { actions: count },
  },
});
const remindingWith = (id) =>
  reminding.provide({ actions: { delay: raise({ type: 'REMIND' }, { id, delay: ({ event }) => event.delayMs }) } });
const set = (delayMs) => ({ type: 'SET', delayMs });

/** BACK goes to the deep history of `outer`, which XState answers by entering `inner` a second time. */
const returning = (inner) =>
  createMachine({
    context: { count: 0 },
    initial: 'outer',
    states: {
      outer: {
        initial: 'inner',
        on: { LEAVE: 'away' },
        states: {
          inner: { ...inner, initial: 'a', states: { a: { on: { NEXT: 'b' } }, b: { on: { BACK: '#past' } } } },
          past: { id: 'past', type: 'history', history: 'deep', target: 'inner.a' },
        },
      },
      away: { on: { ENTER: 'outer' } },
    },
  });

describe.each(Object.entries(interruptions))('%s', (_, interrupt) => {
  /** A move is an event, or milliseconds that pass. */
  async function play(world, moves) {
    for (const move of moves) {
      if (typeof move === 'number') await world.clock.advance(move);
      else await world.db.machines.send('k', typeof move === 'string' ? { type: move } : move);
      await interrupt(world);
    }
    return world.get('k');
  }

  async function started(m) {
    const world = await MachineWorld.with({ m });
    await world.start('k');
    return world;
  }

  test.each([
    ['the last of two timers with its id', 't', [set(10), set(20), { type: 'CANCEL', id: 't' }], 1],
    ['none once a timer with its id has fired', 't', [set(10), set(20), 10, { type: 'CANCEL', id: 't' }], 2],
    ['none if its id is undefined', 't', [set(10), { type: 'CANCEL' }], 1],
    ['none if its id is null', 't', [set(10), { type: 'CANCEL', id: null }], 1],
    ['none that has no id', undefined, [set(10), { type: 'CANCEL', id: '' }], 1],
    ['a timer whose id is a number', 7, [set(10), { type: 'CANCEL', id: '7' }], 0],
    ['a timer by a number', '7', [set(10), { type: 'CANCEL', id: 7 }], 0],
  ])('as in XState, cancel ends %s', async (_, id, moves, count) => {
    const clock = new SimulatedClock();
    const actor = createActor(remindingWith(id), { clock }).start();
    for (const move of [...moves, 1000]) typeof move === 'number' ? clock.increment(move) : actor.send(move);
    expect(actor.getSnapshot().context).toEqual({ count, isLate: true });
    const { context } = await play(await started(remindingWith(id)), [...moves, 1000]);
    expect(context).toEqual({ count, isLate: true });
  });

  test('a history state remembers states whose ids have dots', async () => {
    const m = createMachine({
      id: 'shop.order',
      initial: 'open',
      states: {
        open: {
          initial: 'a',
          on: { PAUSE: 'paused' },
          states: { a: { on: { NEXT: 'b' } }, b: {}, past: { type: 'history' } },
        },
        paused: { on: { RESUME: 'open.past' } },
      },
    });
    expect((await play(await started(m), ['NEXT', 'PAUSE', 'RESUME'])).value).toEqual({ open: 'b' });
  });

  test('a state that is entered again without being left keeps its one timer', async () => {
    const world = await started(returning({ after: { 100: { actions: count } } }));
    const { timers } = await world.get('k');
    expect((await play(world, ['NEXT', 10, 'BACK'])).timers).toEqual(timers);
    expect((await play(world, ['LEAVE'])).timers).toEqual([]);
  });

  test('a state that is entered again without being left leaves no service behind', async () => {
    const { calls, service } = manualService();
    const world = await started(returning({ invoke: { src: service, onDone: { actions: count } } }));
    expect((await play(world, ['NEXT', 'BACK'])).children).toHaveLength(1);
    expect((await play(world, ['LEAVE'])).children).toEqual([]);
    expect(calls.filter(({ signal }) => !signal.aborted)).toEqual([]);
  });

  test('as in XState, a state that a history state has entered beside its sibling is left with their parent', async () => {
    const left = { initial: 'a', states: { a: { on: { BACK: '#past' } }, b: {} } };
    const right = { initial: 'x', states: { x: { on: { NEXT: 'y' }, exit: count, after: { 100: {} } }, y: {} } };
    const both = { type: 'parallel', states: { left, right } };
    const past = { id: 'past', type: 'history', target: 'both.left.b' };
    const outer = { initial: 'both', on: { LEAVE: 'away' }, states: { both, past } };
    const m = createMachine({ context: { count: 0 }, initial: 'outer', states: { outer, away: {} } });
    const moves = ['NEXT', 'BACK', 'LEAVE'];
    const actor = createActor(m, { clock: new SimulatedClock() }).start();
    for (const type of moves) actor.send({ type });
    expect(actor.getSnapshot().context).toEqual({ count: 2 });
    expect(await play(await started(m), moves)).toMatchObject({ context: { count: 2 }, timers: [] });
  });
});
