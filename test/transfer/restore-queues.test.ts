import { expect, test } from 'vitest';
import { dumpValue } from '../../src/admin/rdb/payloads.ts';
import { Slice } from '../../src/memory/slice.ts';
import { offlineEngine } from '../../src/server/modules.ts';
import { findQueue } from '../../src/values/queue/queue-kind.ts';
import { Broker, publish } from '../amqp/broker.ts';
import { interruptions } from '../machines/machine-world.ts';
import { pairsOf } from '../policies/replies.ts';
import { subscribe } from '../queues/subscribe.ts';
import { spillAll } from '../support/spill.ts';
import { START_MS, tinyTuning, until } from '../support/world.ts';
import { fillQueue, start } from './payload-fixtures.ts';

const bodies = (messages) => messages.map(({ body }) => body);

test.for(Object.entries(interruptions))('a queue comes back whole, %s', async ([, interrupt]) => {
  const own = await start({ tuning: tinyTuning });
  const { call, dump, list, pop, restore, world } = own;
  const oldReceipt = await fillQueue(own, 'q');
  const before = await Promise.all(['ready', 'delayed'].map((state) => list('q', state)));
  const payload = await dump('q');
  expect(payload.includes('secret')).toBe(false);
  expect(await restore('q', payload, 'REPLACE')).toBe('OK');
  await interrupt(world);

  expect(await list('q')).toEqual([expect.objectContaining({ id: 4, body: 'flying', deliveries: 1 }), ...before[0]]);
  expect(await list('q', 'delayed')).toEqual(before[1]);
  expect(before[1]).toMatchObject([{ unique: 'named', due: START_MS + 10_000, headers: ['x-last-error', 'boom'] }]);
  expect(pairsOf(await call('QINFO q'))).toMatchObject({ inflight: 0, dropped: 1, 'last-id': 6, names: 2 });
  expect([await call('QPUSH q x UNIQUE kept'), await call('QPUSH q x UNIQUE named')]).toEqual([1, 3]);
  expect(await restore('q', payload, 'MERGE')).toBe(0);
  await world.clock.advance(60_000);
  expect(bodies(await list('q'))).toEqual(['failed', 'flying']);
  await pop('q');
  await pop('q');
  expect(await call('QACK', 'q', oldReceipt)).toBe(0);
});

test('a receipt from after the dump cannot acknowledge the message that takes its id', async () => {
  const { call, dump, pop, restore } = await start();
  await call('QPUSH q early DELAY 1h');
  const payload = await dump('q');
  await call('QPUSH q lost');
  const old = await pop('q');
  await restore('q', payload, 'REPLACE');
  await call('QPUSH q other');
  expect(await pop('q')).toMatchObject({ id: old.id, deliveries: old.deliveries });
  expect(await call('QACK', 'q', old.receipt)).toBe(0);
});

test.for(Object.entries(interruptions))('MERGE adds what is lacking, once, %s', async ([, interrupt]) => {
  const own = await start();
  const { call, dump, list, pop, restore, world } = own;
  await fillQueue(own, 'q');
  const payload = await dump('q');
  await call('FLUSHALL');
  await call('QPUSH q new UNIQUE named');
  await call('PEXPIRE q 500000');
  const { receipt } = await pop('q');
  expect(await call('RESTORE', 'q', 1, payload, 'ABSTTL', 'MERGE')).toBe(0);
  expect(await call('RESTORE', 'q', 7, payload, 'MERGE')).toBe(2);
  await interrupt(world);
  expect((await list('q')).map(({ id, body }) => `${id} ${body}`)).toEqual(['2 flying', '3 urgent']);
  expect(await call('PTTL q')).toBe(500_000);
  expect([await call('QPUSH q x UNIQUE kept'), await call('QCANCEL q kept')]).toEqual([4, 0]);
  expect([await call('QACK', 'q', receipt), await call('QPURGE q')]).toEqual([1, 2]);
  expect(await restore('q', payload, 'MERGE')).toBe(0);
  await restore('copy', await dump('q'));
  expect(await restore('copy', payload, 'MERGE')).toBe(0);
  expect(await restore('missing', payload, 'MERGE')).toBe(3);
});

test('MERGE into the dumped queue leaves out the messages that are still there, but not those of a copy', async () => {
  const { call, dump, list, restore } = await start();
  for (const line of ['QPUSH q a', 'QPUSH q b', 'COPY q copy', 'QPUSH q c', 'QPUSH copy d', 'QDEL q 1'])
    await call(line);
  expect(await restore('q', await dump('copy'), 'MERGE')).toBe(2);
  expect(bodies(await list('q'))).toEqual(['b', 'c', 'a', 'd']);
});

test('a queue remembers its last 64 payloads', async () => {
  const { call, dump, restore } = await start({ inMemory: true });
  const payloads = [];
  for (let count = 0; count < 65; count++) {
    await call('QPUSH source m');
    payloads.push(await dump('source'));
    await call('DEL source');
    expect(await restore('q', payloads.at(-1), 'MERGE')).toBe(1);
  }
  expect([await restore('q', payloads[1], 'MERGE'), await restore('q', payloads[0], 'MERGE')]).toEqual([0, 1]);
});

test.for(['drop-head', 'reject-publish'])('under %s, a MERGE that does not fit changes nothing', async (overflow) => {
  const { call, dump, list, restore } = await start();
  for (const line of ['QPUSH old a', 'QPUSH old b', 'QPUSH q new']) await call(line);
  await call(`POLICY SET p q max-length 2 overflow ${overflow}`);
  expect((await restore('q', await dump('old'), 'MERGE')).message).toMatch(/^QUEUEFULL/);
  await call('POLICY SET p q max-length 3');
  expect(await restore('q', await dump('old'), 'MERGE')).toBe(2);
  expect(bodies(await list('q'))).toEqual(['new', 'a', 'b']);
});

test('policies govern a restored queue', async () => {
  const { call, dump, list, restore, world } = await start();
  for (const line of ['QPUSH q a', 'QPUSH q b']) await call(line);
  await call('POLICY SET a short max-length 1 dead-letter dead max-ttl 1m');
  await call('POLICY SET b idle ttl 1s refresh never');
  for (const key of ['short', 'idle']) await restore(key, await dump('q'));
  expect([bodies(await list('short')), bodies(await list('dead'))]).toEqual([['b'], ['a']]);
  expect([await call('PTTL short'), await call('PTTL idle')]).toEqual([60_000, -1]);
  await world.settle();
});

test('messages keep their deadlines under the same message-ttl, and start anew under another', async () => {
  const { call, dump, restore, world } = await start();
  await call('POLICY SET a same:* message-ttl 10s');
  await call('POLICY SET b other:* message-ttl 5s');
  await call('QPUSH same:0 m');
  await world.clock.advance(7000);
  for (const key of ['same:2', 'other:2']) await call('QPUSH', key, 'late', 'DELAY', '1h');
  const deadlines = [];
  for (const key of ['same:1', 'same:2', 'other:1', 'other:2']) {
    await restore(key, await dump('same:0'), 'MERGE');
    deadlines.push(pairsOf(await call('QINFO', key))['next-deadline'] - START_MS);
  }
  expect(deadlines).toEqual([10_000, 10_000, 12_000, 12_000]);
});

test('blocked clients and consumers get the restored messages', async () => {
  const { call, dump, restore, world } = await start({ msPerLook: 0.001 });
  await call('QPUSH source m');
  const payload = await dump('source');
  const [popped, waited] = ['QPOP a BLOCK 0', 'QWAIT name 0 b'].map((line) => world.connect().call(line));
  await call('QPUSH c late DELAY 1h');
  const db = world.engine.database(0);
  const consumer = subscribe(findQueue(db, Slice.of('c')));
  for (const key of ['a', 'b', 'c']) await restore(key, payload, 'MERGE');
  expect([pairsOf((await popped)[0]).body, await waited]).toEqual(['m', ['b']]);
  await until(() => consumer.got.length === 1);
  await restore('c', payload, 'REPLACE');
  expect(consumer.isCancelled).toBe(true);
});

test("AMQP's properties and arguments come back, and the queue is no longer exclusive", async () => {
  const broker = await Broker.start();
  const [owner, other] = [await broker.channel(), await broker.channel()];
  const declared = { durable: false, arguments: { 'x-max-priority': 5, 'x-dead-letter-exchange': 'dlx' } };
  await owner.assertQueue('q', { ...declared, exclusive: true });
  await publish(owner, '', 'q', 'm', { priority: 3, messageId: 'id', expiration: '60000', headers: { n: [1, true] } });
  const held = await owner.get('q');
  expect(await broker.call('RESTORE', 'r', 0, await broker.db.callBuffer('DUMP', 'q'))).toBe('OK');
  await other.assertQueue('r', declared);
  expect(await other.get('r')).toMatchObject({ properties: held.properties, fields: { redelivered: true } });
});

test('options that do not fit the payload, and a full heap, are refused before any change', async () => {
  const { call, dump, restore, world } = await start();
  await call('SET text v');
  await call('QPUSH q m');
  const [text, queue] = [await dump('text'), await dump('q')];
  const { gate } = world.engine;
  const { changeCount } = gate;
  const replies = [await restore('q', text, 'MERGE'), await restore('text', queue, 'MERGE')];
  replies.push(await restore('q', queue, 'APPEND'), await restore('q', queue, 'MERGE', 'REPLACE'));
  world.engine.heap.wouldOverrun = (addedBytes) => addedBytes > 0;
  replies.push(await restore('q', queue, 'REPLACE'), await restore('q', queue, 'MERGE'));
  expect(replies.map(({ message }) => message.split(' ', 2).join(' '))).toEqual([
    'ERR MERGE',
    'WRONGTYPE Operation',
    'ERR APPEND',
    'ERR syntax',
    expect.stringMatching(/^OOM/),
    expect.stringMatching(/^OOM/),
  ]);
  expect(gate.changeCount).toBe(changeCount);
});

test.for([
  ['~* +@all', true],
  ['~* +@write +@admin +multi +exec +eval', true],
  ['~* +@all -shutdown', true],
  ['~* +@all -@admin', false],
  ['~* +@all -@dangerous +restore', false],
  ['~* +@write +multi +exec +eval', false],
  ['~k +@all', false],
  ['%W~* %R~k +@all', false],
  ['~k +@all (~* +@admin)', false],
])('whether a user with %s may restore queues and instances: %s', async ([rules, isAllowed]) => {
  const { call, dump, world } = await start({ inMemory: true });
  for (const line of ['SET text v', 'QPUSH q m', 'MACHINE START i order', `ACL SETUSER u on >p ${rules}`])
    await call(line);
  const user = world.connect();
  await user.call('AUTH u p');
  expect(await user.call('RESTORE', 'k', 0, await dump('text'))).toBe('OK');
  for (const payload of [await dump('q'), await dump('i')]) {
    const request = ['RESTORE', 'k', 0, payload, 'REPLACE'];
    const script = "return redis.call('RESTORE', KEYS[1], 0, ARGV[1], 'REPLACE')";
    const replies = [await user.call(...request), await user.call('EVAL', script, 1, 'k', payload)];
    await user.call('MULTI');
    replies.push(await user.call(...request));
    await user.call('EXEC');
    for (const reply of replies) expect(String(reply)).toMatch(isAllowed ? /^(OK|QUEUED)$/ : /NOPERM|ACL failure/);
  }
  expect(await call('TYPE k')).toBe(isAllowed ? 'machine' : 'string');
});

test('an engine that is never started, and has no definitions, dumps every kind from its segments', async () => {
  const own = await start({ tuning: tinyTuning });
  const { call, dump, world } = own;
  await fillQueue(own, 'queue');
  await world.start('instance', 'order');
  for (let count = 0; count < 30; count++) {
    await call('QPUSH', 'queue', `message ${count}`.repeat(3));
    await call('XADD', 'stream', '*', 'f', count);
    await world.send('instance', 'NOTE');
  }
  await call('SET', 'string', 'x'.repeat(200));
  await call('HSET', 'hash', 'f', 'x'.repeat(60));
  const keys = await call('KEYS *');
  const expected = await Promise.all(keys.map(dump));
  await spillAll(world.engine);
  await call('SAVE');
  await world.idle();
  await world.crash('killProcess');
  world.clock.jump(86_400_000);
  const engine = offlineEngine(world.disk, world.engine.host, world.tuning);
  await engine.recover(undefined);
  const db = engine.database(0);
  expect(engine.spills.count).toBe(2);
  expect(keys.map((key) => dumpValue(db, db.stored(Slice.of(key))).view())).toEqual(expected);
  expect(engine.blocks.readCount).toBeGreaterThan(10);
});

test("a stream's groups, consumers and pending entries come back, also for entries that are gone", async () => {
  const { call, dump, restore, world } = await start();
  for (const line of ['XADD s 1-1 f a', 'XADD s 2-1 f b', 'XADD s 3-1 f c', 'XGROUP CREATE s g 0']) await call(line);
  for (const line of ['XREADGROUP GROUP g ada COUNT 2 STREAMS s >', 'XGROUP CREATECONSUMER s g bob']) await call(line);
  await world.clock.advance(500);
  await call('XCLAIM s g eve 0 2-1');
  const groupsOf = (key) => Promise.all([call(`XINFO GROUPS ${key}`), call(`XPENDING ${key} g - + 10`)]);
  for (const line of ['XDEL s 1-1', 'XTRIM s MAXLEN 0']) {
    await call(line);
    expect(await restore('copy', await dump('s'), 'REPLACE')).toBe('OK');
    expect(await groupsOf('copy')).toEqual(await groupsOf('s'));
    expect((await groupsOf('copy'))[1]).toHaveLength(2);
  }
});

test('a payload that the disk has no room for is refused, and the old value stays', async () => {
  const { call, dump, list, restore, world } = await start();
  await call('QPUSH q old');
  await Promise.all(Array.from({ length: 2000 }, () => call('QPUSH many m')));
  const payload = await dump('many');
  await world.idle();
  // There is room for the request itself, but not for its effects.
  world.engine.space.room = () => payload.length + 1000;
  await call('SET commit 1');
  for (const option of ['REPLACE', 'MERGE']) expect((await restore('q', payload, option)).message).toMatch(/^MISCONF/);
  expect(bodies(await list('q'))).toEqual(['old']);
});
