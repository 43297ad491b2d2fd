import { expect, test } from 'vitest';
import { Snapshot } from '../../src/engine/upkeep/snapshot.ts';
import { MAX_ERROR_BYTES } from '../../src/values/queue/arguments.ts';
import { queuesOf } from '../../src/values/queue/registry.ts';
import { Broker, drain } from '../amqp/broker.ts';
import { Follower } from '../support/follower.ts';
import { meterSteps } from '../support/work-meter.ts';
import { tinyTuning, until, World } from '../support/world.ts';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

const pushNamed = (world, count, ...options) =>
  Promise.all(times(count, (index) => world.db.call('QPUSH', 'q', 'm', 'UNIQUE', `name ${index}`, ...options)));

const namesIn = async (world, key = 'q') => (await world.db.queue(key).info()).names;

async function fail(world, error) {
  const [{ receipt }] = await world.db.queue('q').pop();
  return world.db.call('QNACK', 'q', receipt, 'ERROR', error);
}

const errorsIn = async (world, key = 'q') =>
  (await world.db.queue(key).peek({ count: 10 })).map(({ headers }) => headers['x-last-error']);

test.each([0, 1, 2, 3])('a long error is cut between characters, after %i bytes of padding', async (padding) => {
  const world = await World.start();
  await world.call('QPUSH q m');
  const text = 'x'.repeat(padding) + '😀'.repeat(MAX_ERROR_BYTES);
  await fail(world, text);
  const kept = 'x'.repeat(padding) + '😀'.repeat(Math.floor((MAX_ERROR_BYTES - padding) / 4));
  expect(await errorsIn(world)).toEqual([kept]);
});

test('a full server still takes a message back, without its error', async () => {
  const world = await World.start({ inMemory: true });
  await world.call('QPUSH q m');
  await world.call('CONFIG SET maxmemory 1');
  expect(await fail(world, 'no room for this')).toBe(1);
  expect(await errorsIn(world)).toEqual([undefined]);
});

test('an AMQP consumer sees the last error', async () => {
  const broker = await Broker.start();
  await broker.call('QPUSH q m');
  await fail(broker, 'timed out');
  const [{ properties }] = await drain(await broker.channel(), 'q');
  expect(properties.headers['x-last-error']).toBe('timed out');
});

test('names and errors follow RENAME, and a COPY has its own', async () => {
  const world = await World.start({ tuning: tinyTuning });
  await pushNamed(world, 2);
  await fail(world, 'failed');
  for (const request of ['COPY q copy', 'RENAME q moved']) await world.call(request);
  expect(await world.db.call('QCANCEL', 'moved', 'name 1')).toBe(1);
  await world.restart();
  expect([await errorsIn(world, 'moved'), await errorsIn(world, 'copy')]).toEqual([['failed'], ['failed', undefined]]);
  expect([await namesIn(world, 'moved'), await namesIn(world, 'copy')]).toEqual([1, 2]);
  world.check();
});

test('a checkpoint holds the names of its moment, while they change', async () => {
  const world = await World.start({ tuning: { pageBytes: 65_536 } });
  await pushNamed(world, 2000);
  await world.call('QPOP q COUNT 3');
  await world.call('BGSAVE');
  const changes = [world.call('QPURGE q COUNT 1500'), world.db.call('QCANCEL', 'q', 'name 1999')];
  expect(await Promise.all(changes)).toEqual([1500, 1]);
  await world.idle();
  await world.restart();
  expect(await namesIn(world)).toBe(499);
  const idFor = (name) => world.db.call('QPUSH', 'q', 'm', 'UNIQUE', name);
  expect([await idFor('name 2'), await idFor('name 3'), await idFor('name 1998')]).toEqual([3, 2001, 1999]);
  world.check();
});

test('a purge and a copy in one transaction leave only the name of the message in flight', async () => {
  const world = await World.start();
  await pushNamed(world, 300);
  await world.call('QPOP q');
  await world.db.transaction([
    ['QPURGE', 'q'],
    ['COPY', 'q', 'copy'],
  ]);
  await world.restart();
  expect([await namesIn(world), await namesIn(world, 'copy')]).toEqual([1, 1]);
  world.check();
});

test('a checkpoint that is taken before the sweep has followed a purge leaks no name', async () => {
  const world = await World.start();
  await pushNamed(world, 300);
  const purged = world.call('QPURGE q');
  const parts = [];
  for await (const part of new Snapshot(world.engine).parts()) parts.push(Buffer.from(part));
  expect(await purged).toBe(300);
  const loaded = new Follower(world, parts);
  await loaded.boot();
  const [queue] = queuesOf(loaded.engine).unpacked;
  expect([queue.roster.count, queue.labels.claimCount]).toEqual([0, 300]);
  loaded.engine.takeOver();
  expect(await namesIn(loaded)).toBe(0);
  loaded.check();
});

test('a purge of many named messages, and the end of many KEEPs, go in slices', async () => {
  const world = await World.start({ inMemory: true });
  await pushNamed(world, 5000, 'KEEP', '1m');
  const mostUnits = meterSteps(world.engine);
  expect(await world.call('QPURGE q')).toBe(5000);
  await world.idle();
  expect(await namesIn(world)).toBe(5000);
  await world.clock.advance('1m');
  expect(mostUnits()).toBeLessThan(2000);
  expect([world.engine.sweeper.earliestMs, await namesIn(world)]).toEqual([Infinity, 0]);
  world.check();
});

test('names count as memory, and eviction spares a queue that remembers a name', async () => {
  const world = await World.start({ inMemory: true });
  await pushNamed(world, 1000, 'KEEP', '1m');
  for (const request of ['QPURGE q', 'QPUSH empty m', 'QPURGE empty']) await world.call(request);
  expect((await world.call('MEMORY USAGE q')) - (await world.call('MEMORY USAGE empty'))).toBeGreaterThan(50_000);
  await world.call('CONFIG SET maxmemory-policy allkeys-lru maxmemory 1');
  await world.call('SET k v');
  await world.idle();
  expect([await world.call('EXISTS q'), await world.call('EXISTS empty')]).toEqual([1, 0]);
});

test('QMPOP waits for any of its queues', async () => {
  const world = await World.start();
  const popped = world.connect().call('QMPOP 2 a b BLOCK 0');
  await until(() => world.engine.waiting.keyCount === 2);
  await world.call('QPUSH b m DELAY 1s');
  await world.clock.advance('1s');
  expect(JSON.stringify(await popped)).toMatch(/"body","m".*"queue","b"/);
  expect(await world.call('QMPOP 2 a b BLOCK 1')).toEqual([]);
});
