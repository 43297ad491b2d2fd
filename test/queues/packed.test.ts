import { expect, test } from 'vitest';
import { Slice } from '../../src/memory/slice.ts';
import { addUpQueues } from '../../src/protocols/http/metrics/queue-totals.ts';
import { configureQueue, findQueue } from '../../src/values/queue/queue-kind.ts';
import { callAll, pairsOf, times } from '../policies/replies.ts';
import { World } from '../support/world.ts';
import { subscribe } from './subscribe.ts';

const start = (tuning) => World.start({ tuning: { unpackedQueues: 0, ...tuning } });
const find = (world, key) => findQueue(world.engine.database(0), Slice.of(key));
const info = async (world, key) => pairsOf(await world.call(`QINFO ${key}`));
const bodies = async (world, key) => (await world.call(`QPEEK ${key} COUNT 99`)).map((each) => pairsOf(each).body);

async function unpackedKeys(world) {
  await world.idle();
  world.check();
  return [...world.instance.services.queues.unpacked].map(({ key }) => String(key)).sort();
}

test('only a queue that is large, has labels or is in a connection’s hands stays unpacked', async () => {
  const world = await start();
  await callAll(world, 'QPUSH small a', 'QPUSH popped a', 'QPOP popped', 'QPUSH named a UNIQUE n', 'QPUSH consumed a');
  await callAll(world, `QPUSH long ${'x'.repeat(3000)}`, ...times(33, () => 'QPUSH many a'));
  subscribe(find(world, 'consumed'));
  expect(await unpackedKeys(world)).toEqual(['consumed', 'long', 'many', 'named']);
  await callAll(world, 'QPURGE long', 'QDEL many 2', 'QCANCEL named n');
  expect(await unpackedKeys(world)).toEqual(['consumed']);
  expect(await info(world, 'many')).toMatchObject({ ready: 32, 'last-id': 33 });
});

test.each(['no restart', 'the journal', 'a checkpoint'])('packed deadlines are kept to, after %s', async (source) => {
  const world = await start();
  await world.call('POLICY SET p aged message-ttl 4s dead-letter dead');
  await callAll(world, 'QPUSH delayed a DELAY 1s', 'QPUSH popped a', 'QPUSH brief a TTL 3s', 'QPUSH aged old');
  await world.call('QPOP popped VISIBILITY 2s');
  expect(await unpackedKeys(world)).toEqual([]);
  if (source === 'a checkpoint') await world.call('SAVE');
  if (source !== 'no restart') await world.restart();
  const { lateness } = world.engine.stats;
  for (const [index, key] of ['delayed', 'popped', 'brief', 'aged'].entries()) {
    expect(await unpackedKeys(world)).toEqual([]);
    await world.clock.advance(999);
    expect(lateness.count).toBe(index);
    await world.clock.advance(1);
    expect(lateness.count).toBe(index + 1);
    expect((await info(world, key)).ready).toBe(index < 2 ? 1 : 0);
  }
  expect(await bodies(world, 'dead')).toEqual(['old']);
});

test('the totals of packed queues follow their keys', async () => {
  const world = await start();
  const totals = async () => {
    const all = new Map();
    await unpackedKeys(world);
    Array.from(addUpQueues(world.instance.services, all));
    return [...all].map(([db, each]) => [db.index, each.queues, each.longestQueue, each.deadLetters, each.messages]);
  };
  await callAll(world, 'POLICY SET p x dead-letter c', 'QPUSH a 1', 'QPUSH a 2', 'QPUSH a 3 DELAY 1h', 'QPUSH b 1');
  await callAll(world, 'QPOP b', 'COPY a c', 'QPUSH n 1 UNIQUE n');
  expect(await totals()).toEqual([[0, 4, 2, 3, { ready: 5, delayed: 2, inflight: 1 }]]);
  await callAll(world, 'RENAME b a', 'MOVE c 1', 'SET n text', 'SWAPDB 1 2');
  expect(await totals()).toEqual([
    [0, 1, 0, 0, { ready: 0, delayed: 0, inflight: 1 }],
    [2, 1, 2, 0, { ready: 2, delayed: 1, inflight: 0 }],
  ]);
  await world.call('FLUSHALL');
  expect(await totals()).toEqual([]);
});

test.each(['idleMs', 'a policy’s ttl'])(
  '%s restarts for a queue that was packed without its consumer',
  async (rule) => {
    const world = await start();
    await callAll(world, 'QPUSH q a', 'QPURGE q');
    // With this many keys the queue is found in the background.
    await world.call('MSET', ...times(1100, (index) => [`key${index}`, 'v']).flat());
    if (rule === 'idleMs') configureQueue(find(world, 'q'), { idleMs: 5000 });
    else await world.call('POLICY SET p q ttl 5s');
    await world.idle();
    subscribe(find(world, 'q'));
    expect(await world.call('PTTL q')).toBe(-1);
    await world.restart();
    await world.idle();
    expect(await world.call('PTTL q')).toBe(5000);
  },
);

test('more queues fit than the heap could hold unpacked, and they load again', async () => {
  const world = await World.start({ tuning: { heapBudgetBytes: 50_000 } });
  for (let index = 0; index < 100; index++) await callAll(world, `QPUSH q${index} m${index}`, `QINFO q${index}`);
  await world.restart();
  for (let index = 0; index < 100; index++) expect(await bodies(world, `q${index}`)).toEqual([`m${index}`]);
});

test('queues that are used in turn come to stay unpacked, until others are used', async () => {
  const world = await start({ unpackedQueues: 2 });
  const use = async (key) => {
    await callAll(world, `QPUSH ${key} a`, `QPURGE ${key}`);
    await world.idle();
  };
  for (let round = 0; round < 3; round++) for (let index = 0; index < 10; index++) await use(`turn${index}`);
  expect(await unpackedKeys(world)).toHaveLength(10);
  for (let index = 0; index < 10; index++) await use(`once${index}`);
  expect(await unpackedKeys(world)).toEqual(['once8', 'once9']);
});

test('a script that would unpack more queues than the heap holds is refused', async () => {
  const world = await World.start({ tuning: { heapBudgetBytes: 50_000 } });
  const each = (command) => world.call('EVAL', `for i = 1, 1100 do redis.call(${command}) end return 1`, '0');
  expect(await each("'QPUSH', 'q' .. i, 'm'")).toBe(1);
  expect(String(await each("'QINFO', 'q' .. i"))).toContain('OOM');
  expect(await unpackedKeys(world)).toEqual([]);
  expect(await bodies(world, 'q1100')).toEqual(['m']);
});
