import { expect, test } from 'vitest';
import { createMachine } from 'xstate';
import { toArgs } from '../../src/client/request.ts';
import { slotOfRequest } from '../../src/client/shards/first-key.ts';
import { forEachKey } from '../../src/engine/command.ts';
import { slotOf } from '../../src/requests/slots.ts';
import { collect, connected, opened, POLLING, take, urlOf } from '../library/opened.ts';
import { selfSignedCertificate } from '../support/certificate.ts';
import { World } from '../support/world.ts';
import { Shards } from './shard-world.ts';

/** On shards 2, 0 and 1 of three. */
const SPREAD = ['a', 'b', 'c'];
const KEYS = Array.from({ length: 30 }, (_, index) => `key:${index}`).sort();

async function start(options) {
  const group = await Shards.start(options);
  const ports = await group.listen();
  const url = urlOf({ port: ports[1] });
  return { group, url, db: await connected(url, { clock: group.clock }) };
}

test('the client finds a key of every command that has one', async () => {
  const { all } = (await World.start({ inMemory: true })).instance.services.commands;
  const tails = ['1 x y z', '9 1 x y', 'GROUP streams c STREAMS x 0', 'STREAMS x 0', 'x 0 y z'];
  for (const { name, keys } of all.filter(({ keys }) => keys.length > 0)) {
    const pairs = tails.flatMap((tail) => {
      const request = toArgs([...name.split('|'), ...tail.split(' ')]);
      const slots = [];
      forEachKey(keys, request, (index) => slots.push(slotOf(request.at(index))));
      return slots.length === 0 ? [] : [[slots, slotOfRequest(name, request)]];
    });
    expect(pairs, name).not.toEqual([]);
    for (const [slots, found] of pairs) expect(slots, name).toContain(found);
  }
});

test('calls stay in order, and walks and counts cover every shard', async () => {
  const { db, group } = await start({ machines: { idle: createMachine({ initial: 'on', states: { on: {} } }) } });
  const library = "#!lua name=l\nredis.register_function('read', function(keys) return redis.call('GET', keys[1]) end)";
  const replies = await Promise.all([
    ...KEYS.flatMap((key) => [db.set(key, 1), db.incr(key)]),
    db.call('FUNCTION', 'LOAD', library),
    ...SPREAD.map((key) => db.call('FCALL', 'read', 1, key)),
    ...SPREAD.map((key) => db.machines.start(key, 'idle')),
    db.machines.states(),
    db.call('DBSIZE'),
  ]);
  expect(replies.slice(-2)).toMatchObject([[{ count: 3 }, { state: 'on', count: 3 }], 33]);
  expect(await Promise.all(KEYS.map((key) => group.of(key).call('GET', key)))).toEqual(KEYS.map(() => '2'));
  expect((await collect(db.scan('key:*'))).sort()).toEqual(KEYS);
  expect((await db.call('KEYS', 'key:*')).sort()).toEqual(KEYS);
  expect((await collect(db.machines.list())).sort()).toEqual(SPREAD);
  const sha = await db.call('SCRIPT', 'LOAD', 'return KEYS[1]');
  expect(await Promise.all(SPREAD.map((key) => db.call('EVALSHA', sha, 1, key)))).toEqual(SPREAD);

  await db.call('FLUSHALL');
  expect(await db.call('RANDOMKEY')).toBe(null);
  const { events } = await db.history();
  expect(events).toMatchObject([{ id: expect.stringMatching(/^flush(\W[1-9]\d*){3}$/), count: 33 }]);

  const last = [db.call('CONFIG', 'SET', 'maxclients', 99), db.set('a', 1)];
  await db.close();
  expect(await Promise.all(last)).toEqual(['OK', true]);
});

test('what must be atomic is never split, and a write is never sent twice', async () => {
  const { db } = await start();
  const set = (key) => ['SET', key, 1];
  for (const call of [
    () => db.mset({ a: 1, b: 1 }),
    () => db.del('a', 'b'),
    () => db.transaction([set('a'), set('b')]),
    () => db.transaction([set('a'), ['FLUSHALL']]),
    () => db.watch(['a', 'b'], () => {}),
    () => db.watch(['a'], (tx) => tx.commit([set('b')])),
    () => db.watch(['a'], (tx) => tx.call('WATCH', 'b')),
  ])
    await expect(call()).rejects.toMatchObject({ code: 'CROSSSLOT' });
  expect(await db.call('DBSIZE')).toBe(0);

  const script = "redis.call('INCR', KEYS[1]) return redis.error_reply('MOVED 15495 127.0.0.1:1')";
  await expect(db.call('EVAL', script, 1, 'a')).rejects.toMatchObject({ code: 'MOVED' });
  expect(await db.transaction([['PING'], ['GET', 'a'], set('{a}2')])).toEqual(['PONG', '1', 'OK']);

  await db.set('b', 2);
  const add = async (tx) => tx.commit([['SET', 'a', Number(await tx.get('a')) + Number(await tx.get('b'))]]);
  await Promise.all(Array.from({ length: 4 }, () => db.watch(['a'], add)));
  expect(await db.get('a')).toBe('9');
});

test('subscriptions hear each message once, and the notifications of every shard', async () => {
  const { db, group } = await start({ settings: { 'notify-keyspace-events': 'E$' } });
  const subscriptions = [['?', { pattern: true }], ['a'], ['__keyevent@0__:set']].map((each) => db.subscribe(...each));
  const [all, one, events] = (await Promise.all(subscriptions)).map((each) => each[Symbol.asyncIterator]());
  const heard = async (messages, count) => (await take(messages, count)).map(({ message }) => message).sort();
  expect(await Promise.all(SPREAD.map((key) => db.call('PUBLISH', key, key)))).toEqual([2, 1, 1]);
  expect([await heard(all, 3), await heard(one, 1)]).toEqual([SPREAD, ['a']]);
  await group.settle();
  for (const key of SPREAD) await group.shards[0].call('PUBLISH', key, 'relayed');
  expect(await heard(all, 3)).toEqual(SPREAD.map(() => 'relayed'));
  for (const key of SPREAD) await db.set(key, 1);
  expect(await heard(events, 3)).toEqual(SPREAD);
});

test('workers, feeds and blocking calls work on every shard, and outlast a restart', async () => {
  const { db, group } = await start();
  const done = [];
  for (const key of KEYS) db.queue(key).work(async ({ body }) => void done.push(body));
  const pushAll = () => Promise.all(KEYS.map((key) => db.queue(key).push(key)));
  const isDone = async () => (await Promise.all(KEYS.map((key) => db.queue(key).peek()))).flat().length === 0;
  await pushAll();
  await expect.poll(isDone, POLLING).toBe(true);
  expect(done.splice(0).sort()).toEqual(KEYS);
  expect(await Promise.all([db.call('BLPOP', 'a', 0), db.call('RPUSH', 'a', 'x')])).toEqual([['a', 'x'], 1]);
  expect(await group.shards[0].call('QWAIT w 1 b a')).toMatchObject({ code: 'CROSSSLOT' });

  await db.policies.set('p', '?', { feed: 'ended' });
  const ended = take(db.feed('ended'), 3);
  for (const key of SPREAD) await db.set(key, 1, { ttl: 5 });
  await group.restartAll();
  await group.listen();
  expect(await db.call('PING')).toBe('PONG');
  await pushAll();
  await group.clock.advance(10);
  expect((await ended).map(({ key }) => key).sort()).toEqual(SPREAD);
  // A pop that the crash has cut off comes back after its visibility, and a worker pauses after an error.
  const doneLater = () => group.clock.advance(1000).then(() => new Set(done).size);
  await expect.poll(doneLater, POLLING).toBe(KEYS.length);
});

test('a user who may only GET and SET reaches every shard over TLS, and is refused other databases', async () => {
  const { cert, key } = selfSignedCertificate();
  const group = await Shards.start({
    settings: { 'tls-cert-file': cert, 'tls-key-file': key, 'tls-auth-clients': 'no' },
  });
  await group.call('ACL SETUSER ada on >secret ~* +get +set +select');
  const url = `rediss://ada:secret@localhost:${(await group.listen({ tls: true }))[2]}?cacert=${cert}`;
  const db = await connected(url);
  for (const each of SPREAD) await db.set(each, each);
  expect(await Promise.all(SPREAD.map((each) => db.get(each)))).toEqual(SPREAD);
  await expect(db.database(1).get('a')).rejects.toThrow('SELECT is not allowed');
  await expect(connected(url, { password: 'wrong' })).rejects.toMatchObject({ code: 'WRONGPASS' });
});

test('no call goes to a server that is not the expected shard', async () => {
  const { group, url } = await start();
  const db = await connected(url, { timeout: 200 });
  await group.shards[2].crash();
  await (await opened()).db.listen({ port: group.ports[2] });
  await expect(db.get('a')).rejects.toThrow('it is not a shard of this server');
  await expect(connected(url)).rejects.toThrow('is not a shard of this server');
});
