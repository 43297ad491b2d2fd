import { describe, expect, test } from 'vitest';
import {
  assign,
  createMachine,
  enqueueActions,
  forwardTo,
  fromPromise,
  fromTransition,
  log,
  sendTo,
  setup,
  stopChild,
} from 'xstate';
import { nextTurn, tinyTuning } from '../support/world.ts';
import { interruptions, MachineWorld, manualService } from './machine-world.ts';

async function calling(options) {
  const { calls, service } = manualService();
  const acts = [];
  const m = createMachine({
    context: ({ input }) => ({ input }),
    initial: 'idle',
    states: {
      idle: { on: { GO: 'calling' } },
      calling: {
        entry: ({ context, event, self }) => acts.push({ context, event, key: self.sessionId }),
        invoke: {
          src: service,
          input: ({ context }) => context.input,
          onDone: { target: 'idle', actions: assign({ got: ({ event }) => String(event.output) }) },
          onError: { target: 'idle', actions: assign({ got: ({ event }) => event.error }) },
        },
        on: { STOP: 'idle' },
      },
    },
  });
  const world = await MachineWorld.with({ m }, options);
  await world.start('k', 'm', 'mine');
  return { world, calls, acts };
}

test('services and actions start only once their step is on disk', async () => {
  const { world, calls, acts } = await calling();
  const { gate } = world.engine;
  const { journal } = gate;
  const sync = journal.sync.bind(journal);
  let release;
  const held = new Promise((resolve) => (release = resolve));
  journal.sync = (sequence) => held.then(() => sync(sequence));
  const sent = world.send('k', 'GO');
  for (let turn = 0; turn < 50; turn++) await nextTurn();
  const earlyCount = calls.length + acts.length;
  release();
  await sent;
  expect(earlyCount).toBe(0);
  expect(calls).toMatchObject([{ input: 'mine' }]);
  expect(acts).toMatchObject([{ context: { input: 'mine' }, event: { type: 'GO' } }]);
});

describe.each(Object.entries(interruptions).slice(1))('%s', (_, interrupt) => {
  test('a service runs again with the same key, and an action that has ended does not', async () => {
    const { world, calls, acts } = await calling();
    await world.send('k', 'GO');
    await interrupt(world);
    expect(calls).toMatchObject([{ signal: { aborted: true } }, { input: 'mine', key: calls[0].key }]);
    calls[0].resolve('old');
    calls[1].resolve('new');
    expect((await world.get('k')).context.got).toBe('new');
    expect(acts).toHaveLength(1);
  });

  test('an action that had not ended runs again with the same key, even in a finished instance', async () => {
    const acts = [];
    const entry = ({ context, self }) => new Promise((end) => acts.push({ context, key: self.sessionId, end }));
    const m = createMachine({
      context: { n: 1 },
      initial: 'end',
      states: { end: { type: 'final', entry: [entry, assign({ n: 2 })] } },
    });
    const world = await MachineWorld.with({ m });
    await world.start('k');
    await interrupt(world);
    expect(acts).toMatchObject([{ context: { n: 1 } }, { context: { n: 1 }, key: acts[0].key }]);
    expect(await world.db.machines.versions()).toMatchObject([{ unfinished: 1 }]);
    acts[1].end();
    await interrupt(world);
    expect(acts).toHaveLength(2);
    expect(await world.db.machines.versions()).toMatchObject([{ unfinished: 0 }]);
  });

  test('spawned actors, and references to actors in contexts and inputs, last', async () => {
    const worker = createMachine({
      context: ({ input }) => input,
      on: { PING: { actions: sendTo(({ context }) => context.boss, { type: 'PONG' }) } },
    });
    const counter = fromTransition((count) => count + 1, 0);
    const m = setup({ actors: { worker, counter } }).createMachine({
      context: ({ spawn, self }) => ({ workers: [spawn('worker', { input: { boss: self } })], pongs: 0 }),
      invoke: { src: 'counter', id: 'counter', systemId: 'tally' },
      on: {
        PING: { actions: sendTo(({ context }) => context.workers[0], { type: 'PING' }) },
        PONG: {
          actions: [
            assign({ pongs: ({ context }) => context.pongs + 1 }),
            sendTo(({ system }) => system.get('tally'), { type: 'UP' }),
          ],
        },
        FIRE: { actions: stopChild(({ context }) => context.workers[0]) },
      },
    });
    const world = await MachineWorld.with({ m });
    await world.start('k');
    for (const type of ['PING', 'PING', 'FIRE', 'PING', 'FIRE']) {
      await interrupt(world);
      await world.send('k', type);
    }
    expect(await world.get('k')).toMatchObject({ context: { pongs: 2 }, children: [{ id: 'counter', context: 2 }] });
  });
});

test('no two runs have the same key, in one instance or in one that was started anew', async () => {
  const { world, calls, acts } = await calling();
  for (const type of ['GO', 'STOP', 'GO']) await world.send('k', type);
  await world.call('DEL k');
  await world.start('k');
  await world.send('k', 'GO');
  expect(new Set([...calls, ...acts].map(({ key }) => key)).size).toBe(6);
});

const endings = {
  'its state was left and entered again': (world) => world.send('k', 'STOP'),
  DEL: (world) => world.call('DEL k'),
  expiry: (world) => world.call('PEXPIRE k 5').then(() => world.clock.advance(5)),
  FLUSHDB: (world) => world.call('FLUSHDB'),
  'SET and DEL': (world) =>
    world.db.transaction([
      ['SET', 'k', 'text'],
      ['DEL', 'k'],
    ]),
  'a rename onto it': (world) => world.start('other').then(() => world.call('RENAME other k')),
  'a script': (world) => world.call('EVAL', "redis.call('DEL', 'k'); redis.call('MACHINE', 'START', 'k', 'm')", 0),
};

test.each(Object.entries(endings))('after %s a service is cancelled, and its result is ignored', async (_, end) => {
  const { world, calls } = await calling();
  await world.send('k', 'GO');
  await end(world);
  if ((await world.get('k')) === null) await world.start('k');
  await world.send('k', 'GO');
  calls[0].resolve('stale');
  expect(await world.get('k')).toMatchObject({ value: 'calling' });
  expect(calls.map(({ signal }) => signal.aborted)).toEqual([true, false]);
  expect(await world.db.machines.versions()).toMatchObject([{ unfinished: 1 }]);
});

const moves = [
  ['RENAME k new', 0, 'new'],
  ['MOVE k 3', 3, 'k'],
  ['SWAPDB 0 3', 3, 'k'],
];

describe.each([{}, { tuning: tinyTuning }])('with %j', (options) => {
  test.each(moves)('after %s a result finds its instance, live and after a crash', async (command, index, key) => {
    const { world, calls } = await calling(options);
    for (const type of ['GO', 'STOP', 'GO']) await world.send('k', type);
    await world.call(command);
    await world.start('k');
    await world.settle();
    expect(calls[1].signal.aborted).toBe(false);
    calls[1].resolve('first');
    await world.call('SELECT', index);
    expect((await world.get(key)).context.got).toBe('first');

    await world.send(key, 'GO');
    await world.call('RENAME', key, 'last');
    await interruptions['after a crash'](world);
    calls.at(-1).resolve('second');
    await world.call('SELECT', index);
    expect((await world.get('last')).context.got).toBe('second');
    expect(await world.db.machines.versions()).toMatchObject([{ unfinished: 2 }]);
  });
});

test("in one commit with its instance's deletion, an action runs and a service does not start", async () => {
  const { world, calls, acts } = await calling();
  await world.db.transaction([
    ['MACHINE', 'SEND', 'k', '{"type":"GO"}'],
    ['DEL', 'k'],
  ]);
  await world.settle();
  expect([calls.length, acts.length]).toEqual([0, 1]);
});

test('closing cancels services, and a result that comes later changes nothing', async () => {
  const { world, calls } = await calling();
  await world.send('k', 'GO');
  await world.db.close();
  expect(calls[0].signal.aborted).toBe(true);
  calls[0].reject(new Error('aborted'));
  await world.restart();
  expect(await world.get('k')).toMatchObject({ value: 'calling', status: 'active' });
});

test("a service's error keeps its name, message and data, and its output need not be JSON", async () => {
  const { world, calls } = await calling();
  await world.send('k', 'GO');
  calls[0].reject(Object.assign(new RangeError('too much'), { code: 402, socket: new Map() }));
  const error = { name: 'RangeError', message: 'too much', code: 402 };
  const { context, event } = await world.get('k');
  expect([context.got, event.error]).toEqual([error, error]);
  await world.send('k', 'GO');
  calls[1].resolve(new URL('http://localhost/'));
  expect((await world.get('k')).context.got).toBe('http://localhost/');
});

test('named actions that enqueueActions picks run with their params, and log goes to the log', async () => {
  const heard = [];
  const m = setup({ actions: { say: (_, params) => heard.push(params) } }).createMachine({
    entry: [enqueueActions(({ enqueue }) => enqueue({ type: 'say', params: { to: 'ada' } })), log('two\nlines')],
  });
  const world = await MachineWorld.with({ m });
  world.engine.host.log.info = (line) => heard.push(line);
  await world.start('k');
  expect(heard).toEqual(['the machine "k" in database 0 logs: two lines', { to: 'ada' }]);
});

test.each([
  ['is not JSON', new Map([['n', 1]]), 'event.output is of the class Map'],
  ['is larger than a step may be', { size: 1, text: 'x'.repeat(2 ** 21) }, undefined],
])(
  "a service's output that %s reaches assign, and harms only an action that cannot have it",
  async (_, output, message) => {
    const acts = [];
    const actions = [
      assign({ size: ({ event }) => event.output.size }),
      () => acts.push('blind'),
      ({ event }) => event.output,
    ];
    const m = createMachine({ context: {}, invoke: { src: fromPromise(async () => output), onDone: { actions } } });
    const world = await MachineWorld.with({ m });
    await world.start('k');
    const { context, error } = await world.get('k');
    expect([context, acts, error?.message]).toEqual([
      { size: 1 },
      ['blind'],
      message && expect.stringContaining(message),
    ]);
  },
);

test('a child may have any id, and its snapshots reach its parent once each', async () => {
  const heard = [];
  const lamp = createMachine({ initial: 'off', states: { off: { on: { FLIP: 'on' } }, on: {} } });
  const onSnapshot = { actions: ({ event }) => heard.push(event.snapshot.value) };
  const m = createMachine({
    invoke: { id: '__proto__', src: lamp, onSnapshot },
    on: { FLIP: { actions: forwardTo('__proto__') } },
  });
  const world = await MachineWorld.with({ m });
  await world.start('k');
  await interruptions['after a crash'](world);
  await world.send('k', 'FLIP');
  expect(heard).toEqual(['off', 'on']);
});
