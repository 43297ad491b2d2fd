// No blanket rule takes pending work, and whatever a rule does drop is counted. cases/defaults.txt has the basics.

import { describe, expect, test } from 'vitest';
import { createMachine } from 'xstate';
import { Consumers } from '../../src/values/queue/consumers.ts';
import { MachineWorld } from '../machines/machine-world.ts';
import { start, subscribe } from '../queues/subscribe.ts';
import { nextTurn, World } from '../support/world.ts';
import { callAll, pairsOf, times, transact } from './replies.ts';

const DAY = 86_400;
const renewal = (actions = []) =>
  createMachine({
    initial: 'waiting',
    states: { waiting: { after: { 2592000000: { target: 'renewed', actions } } }, renewed: { type: 'final' } },
  });

async function worldWith(...lines) {
  const world = await MachineWorld.with({ m: renewal() });
  for (const line of lines) expect(await world.call(line), line).not.toBeInstanceOf(Error);
  return world;
}

const statsOf = async (world) =>
  Object.fromEntries(
    [...(await world.call('INFO stats')).matchAll(/^dropped_(\w+):([1-9]\d*)/gm)].map(([, name, count]) => [
      name,
      Number(count),
    ]),
  );

describe('ttl', () => {
  test.each(['write', 'never'])('waits for the last consumer of an empty queue to go: refresh %s', async (refresh) => {
    const { world, queue } = await start();
    await world.call(`POLICY SET all * ttl 7d refresh ${refresh}`);
    const consumer = subscribe(queue);
    await world.clock.advance('30d');
    expect(await world.call('TTL q')).toBe(-1);
    Consumers.remove(queue, consumer);
    await world.idle();
    expect(await world.call('TTL q')).toBe(7 * DAY);
    subscribe(queue);
    expect(await world.call('TTL q')).toBe(-1);
    await world.crash('killProcess');
    await world.boot();
    expect(await world.call('TTL q')).toBe(7 * DAY);
  });

  test('waits for an instance to be done, and counts from then', async () => {
    const world = await worldWith('POLICY SET all * ttl 7d', 'MACHINE START order m');
    expect(await world.call('TTL order')).toBe(-1);
    await world.clock.advance('30d');
    expect(await world.call('TTL order')).toBe(7 * DAY);
  });

  test('waits for the last action of an instance that has reached its final state', async () => {
    let finish;
    const world = await MachineWorld.with({ m: renewal(() => new Promise((resolve) => (finish = resolve))) });
    await callAll(world, 'POLICY SET all * ttl 7d', 'MACHINE START order m');
    await world.clock.advance('40d');
    expect(await world.call('TTL order')).toBe(-1);
    finish();
    await world.settle();
    expect(await world.call('TTL order')).toBe(7 * DAY);
  });

  test.each(['write', 'access', 'never'])('follows a queue as it fills and empties, under refresh %s', async (mode) => {
    const world = await worldWith(`POLICY SET all * ttl 7d refresh ${mode}`, 'QPUSH q a TTL 10d', 'QPEEK q');
    expect(await world.call('TTL q')).toBe(-1);
    await world.clock.advance('11d');
    expect(await world.call('TTL q')).toBe(6 * DAY);
    await callAll(world, 'QPUSH q b', 'QPOP q VISIBILITY 20d');
    await world.restart(19 * DAY * 1000);
    expect(await world.call('TTL q')).toBe(-1);
    await world.clock.advance('1d');
    expect(await callAll(world, 'QPURGE q', 'TTL q')).toEqual([1, 7 * DAY]);
  });

  test('spares work that is there before the policy, or is renamed or swapped under it', async () => {
    const world = await worldWith('QPUSH a:q x', 'MACHINE START a:m m', 'QPUSH q x', 'POLICY SET all a:* ttl 1d');
    await world.call('RENAME q a:renamed');
    const other = world.connect();
    for (const line of ['SELECT 1', 'POLICY SET all * ttl 1h', 'SWAPDB 0 1']) await other.call(line);
    await world.clock.advance('2d');
    expect(await other.call('EXISTS a:q a:m a:renamed')).toBe(3);
  });
});

test.each(['allkeys-lru', 'allkeys-random', 'volatile-ttl'])('%s takes idle keys only', async (policy) => {
  const world = await worldWith('QPUSH q a', 'MACHINE START order m', 'QPUSH idle a', 'QPURGE idle');
  await callAll(world, ...['q', 'order', 'idle'].map((key) => `EXPIRE ${key} 1000`));
  await world.call('CONFIG', 'SET', 'maxmemory-policy', policy, 'maxmemory', 1);
  await world.idle();
  expect(await callAll(world, 'EXISTS q order', 'EXISTS idle')).toEqual([2, 0]);
});

describe('max-ttl', () => {
  test.each([
    ['SET k v'],
    ['SET k v EX 999999999'],
    ['SETEX k 999999999 v'],
    ['SET k v', 'EXPIREAT k 9999999999'],
    ['SET k v', 'GETEX k EX 999999999'],
    ['SET k v', 'GETEX k PERSIST'],
    ['SET k v EX 999999999', 'PERSIST k'],
    ['SET other v', 'PERSIST other', 'RENAME other k'],
    ['SET other v EX 999999999', 'COPY other k'],
    ['QPUSH other a', 'RENAME other k'],
    ['MACHINE START k m'],
    ['XADD k * a b'],
  ])('bounds %s, %s', async (...lines) => {
    const world = await worldWith('POLICY SET cap k max-ttl 9d', ...lines);
    expect(await world.call('TTL k')).toBe(9 * DAY);
    await world.restart(9 * DAY * 1000);
    expect(await world.call('EXISTS k')).toBe(0);
  });

  test('bounds RESTORE, and a read under refresh access', async () => {
    const world = await worldWith('POLICY SET cap k* ttl 9d max-ttl 9d refresh access', 'SET k v');
    await world.call('RESTORE', 'k2', 10 ** 12, await world.db.callBuffer('DUMP', 'k'));
    expect(await world.call('TTL k2')).toBe(9 * DAY);
    await world.clock.advance('1d');
    expect(await callAll(world, 'GET k', 'TTL k')).toEqual(['v', 9 * DAY]);
  });

  test('leaves a shorter lifetime alone, and PERSIST answers 0', async () => {
    const world = await worldWith('POLICY SET cap * ttl 1d max-ttl 9d', 'SET own v EX 5', 'SET ruled v');
    expect(await callAll(world, 'PERSIST own', 'TTL own', 'TTL ruled')).toEqual([0, 5, DAY]);
  });

  test('reaches existing keys, and takes back only the lifetimes that it gave', async () => {
    const world = await worldWith(
      'SET long v EX 999999999',
      'SET pinned v',
      'PERSIST pinned',
      'SET plain v',
      'QPUSH q a',
    );
    const ttls = () => callAll(world, 'TTL long', 'TTL pinned', 'TTL plain', 'TTL q');
    await world.call('POLICY SET cap * max-ttl 9d');
    expect(await ttls()).toEqual(times(4, () => 9 * DAY));
    await world.call('POLICY DEL cap');
    expect(await ttls()).toEqual([9 * DAY, -1, -1, -1]);
  });

  test('with refresh never, counts from when a queue was last empty', async () => {
    const world = await worldWith('POLICY SET cap * ttl 1d max-ttl 9d refresh never', 'QPUSH q a');
    await world.clock.advance('2d');
    expect(await callAll(world, 'QPUSH q b', 'TTL q', 'QPURGE q', 'TTL q')).toEqual([2, 7 * DAY, 2, DAY]);
  });

  test('spares feeds and dead-letter queues, and counts the work that it ends', async () => {
    const world = await worldWith('POLICY SET cap * max-ttl 1d', 'POLICY SET p q feed ended dead-letter dead');
    await callAll(world, 'QPUSH q a TTL 1s', 'QPUSH q b', 'QPUSH q c', 'MACHINE START order m');
    await world.clock.advance('9d');
    expect((await world.call('KEYS *')).sort()).toEqual(['dead', 'ended']);
    expect(await statsOf(world)).toEqual({ messages: 2, messages_queue_expired: 2, machines: 1 });
  });
});

describe('a dead-letter queue', () => {
  test('is under no limit of the policy that names it, but under those of other policies', async () => {
    const world = await worldWith(
      'POLICY SET j j:* max-length 1 max-bytes 1 delivery-limit 1 ttl 1s dead-letter j:dead',
    );
    await callAll(world, ...times(4, () => 'QPUSH j:q a'), 'QPOP j:dead VISIBILITY 1s');
    await world.clock.advance('1d');
    expect(pairsOf(await world.call('QINFO j:dead'))).toMatchObject({ ready: 3, 'last-id': 3, dropped: 0 });
    await world.call('POLICY SET old j:dead message-ttl 30d');
    await world.clock.advance('30d');
    expect(pairsOf(await world.call('QINFO j:dead'))).toMatchObject({ ready: 0, dropped: 3 });
  });
});

test('drops are counted by reason, and those of a queue outlive a checkpoint and a copy', async () => {
  const world = await worldWith('POLICY SET q q max-length 2 delivery-limit 1', 'POLICY SET kept k dead-letter dead');
  await callAll(world, ...times(5, () => 'QPUSH q a'), 'QPUSH k a TTL 1s');
  const [first] = await world.call('QPOP q COUNT 2 VISIBILITY 1s');
  await callAll(world, `QNACK q ${pairsOf(first).receipt} REJECT`, 'QPUSH q a TTL 1s');
  await world.clock.advance('1s');
  await callAll(world, 'QPUSH q purged', 'QPURGE q');
  const byReason = { messages_maxlen: 3, messages_rejected: 1, messages_delivery_limit: 1, messages_expired: 1 };
  expect(await statsOf(world)).toEqual({ messages: 6, ...byReason });
  await callAll(world, 'COPY q copy', 'SAVE');
  await world.restart();
  const infos = await Promise.all(['q', 'copy', 'k'].map((key) => world.db.queue(key).info()));
  expect(infos.map(({ dropped }) => dropped)).toEqual([6, 6, 0]);
});

test('entries that retention drops before every group has read them are counted', async () => {
  const world = await worldWith('POLICY SET s s* max-length 4 max-age 1h', 'XADD solitary * a b');
  await callAll(world, 'XGROUP CREATE s fast 0 MKSTREAM', 'XGROUP CREATE s slow 0', ...times(4, () => 'XADD s * a b'));
  await callAll(world, 'XREADGROUP GROUP fast c STREAMS s >', 'XREADGROUP GROUP slow c COUNT 2 STREAMS s >');
  await callAll(world, ...times(3, () => 'XADD s * a b'));
  expect(await statsOf(world)).toEqual({ entries: 1 });
  await world.call('XTRIM s MAXLEN 3');
  await world.clock.advance('1h');
  expect(await statsOf(world)).toEqual({ entries: 4 });
});

test.each(['POLICY SET all * ttl 1s', 'CONFIG SET maxmemory-policy allkeys-lru maxmemory 1'])(
  'the unread and pending entries of a stream that ends whole are counted: %s',
  async (rule) => {
    const world = await World.start({ inMemory: true });
    await callAll(world, 'XADD ungrouped * a b', 'XGROUP CREATE s g 0 MKSTREAM', ...times(4, () => 'XADD s * a b'));
    const [[, [[firstId]]]] = await world.call('XREADGROUP GROUP g c COUNT 2 STREAMS s >');
    await callAll(world, `XACK s g ${firstId}`, rule);
    await world.clock.advance('1s');
    await world.idle();
    expect([await world.call('DBSIZE'), await statsOf(world)]).toEqual([0, { entries: 3 }]);
  },
);

test('each flush and each change of a policy or a job is logged with its user', async () => {
  const world = await World.start();
  const client = world.connect();
  await callAll(client, 'ACL SETUSER ada on >pw ~* +@all', 'AUTH ada pw', 'SELECT 2');
  const lines = [
    'POLICY SET p\n x ttl 1s',
    'POLICY SET p\n x ttl 1s',
    'POLICY DEL p\n',
    'POLICY DEL none',
    'JOB DEL none',
  ];
  for (const line of [...lines, 'JOB SET j kind prune match x older-than 1d', 'JOB DEL j', 'SWAPDB 0 1'])
    await client.call(line);
  await transact(client, 'FLUSHDB');
  await client.call('EVAL', "return redis.call('FLUSHALL')", 0);
  await nextTurn();
  const prefix = 'user "ada" at this process ran in database 2: ';
  expect(world.informed.map((line) => line.replace(prefix, '').replaceAll('"', ''))).toEqual([
    'POLICY SET p\\n x ttl 1s',
    'POLICY DEL p\\n',
    'JOB SET j kind prune match x older-than 1d',
    'JOB DEL j',
    'SWAPDB 0 1',
    'FLUSHDB',
    'FLUSHALL',
  ]);
});

test('EXPLAIN gives only the settings that do something to the key', async () => {
  const world = await worldWith('POLICY SET p * ttl 1d element-ttl 1d max-age 1d max-bytes 1mb message-ttl 1d');
  await callAll(world, 'SET string v', 'SADD set a', 'XADD stream * a b', 'QPUSH queue a', 'MACHINE START machine m');
  const explained = {};
  for (const key of ['string', 'set', 'stream', 'queue', 'machine', 'missing'])
    explained[key] = Object.keys(pairsOf(await world.call('POLICY', 'EXPLAIN', key))).join(' ');
  expect(explained).toEqual({
    string: 'ttl',
    set: 'ttl element-ttl',
    stream: 'ttl max-age max-bytes',
    queue: 'ttl max-bytes message-ttl',
    machine: 'ttl max-age',
    missing: 'ttl element-ttl max-age max-bytes message-ttl',
  });
});

test('deleting a max-ttl takes away the deadlines that it gave to persisted keys', async () => {
  const world = await worldWith(
    'SET u:s a',
    'PERSIST u:s',
    'QPUSH u:q a',
    'PERSIST u:q',
    'SET moved a',
    'PERSIST moved',
  );
  await callAll(world, 'POLICY SET u u:* max-ttl 1d', 'RENAME moved u:m');
  const ttls = () => callAll(world, 'TTL u:s', 'TTL u:q', 'TTL u:m');
  expect(await ttls()).toEqual([DAY, DAY, DAY]);
  await world.call('POLICY DEL u');
  expect(await ttls()).toEqual([-1, -1, -1]);
});

test("a dead letter that another policy's message-ttl ends goes on to that policy's dead-letter queue", async () => {
  const world = await worldWith(
    'POLICY SET a jobs:* message-ttl 1d dead-letter jobs:dead',
    'POLICY SET b jobs:mail:* dead-letter jobs:mail:dead',
    'QPUSH jobs:mail:out letter',
  );
  await world.clock.advance('30d');
  expect((await world.call('QPEEK jobs:dead')).map((message) => pairsOf(message).body)).toEqual(['letter']);
  expect(await statsOf(world)).toEqual({});
});
