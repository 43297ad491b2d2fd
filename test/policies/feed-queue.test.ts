import { expect, test } from 'vitest';
import { Broker, drain } from '../amqp/broker.ts';
import { spillAll } from '../support/spill.ts';
import { START_MS, tinyTuning, World } from '../support/world.ts';

const MIB = 1024 * 1024;
const deadline = START_MS + 1000;
const base64 = (...bytes) => ({ base64: Buffer.from(bytes).toString('base64') });

async function start(settings = '', options = {}) {
  const world = await World.start(options);
  expect(await world.call(`POLICY SET p * ttl 1s feed-queue ended${settings}`)).toBe('OK');
  const messages = async () =>
    (await world.db.queue('ended').peek({ count: 1000 })).map(({ body }) => JSON.parse(body));
  const expire = () => world.clock.advance('1s').then(messages);
  return { world, messages, expire };
}

/** Reads the string that a message has left in a feed. */
async function follow(world, { entry: { feed, id } }) {
  let [cursor, value] = ['0', ''];
  do {
    const [next, items] = await world.db.call('FEED', 'CONTENTS', feed, id, cursor);
    [cursor, value] = [next, value + items.filter((_, index) => index % 2 === 1).join('')];
  } while (cursor !== '0');
  return value;
}

const ODD_TEXT = 'a "quoted"\\ \n\u0000\u007f é😀\u2028';
const LONG_TEXT = `é${'😀"'.repeat(100_000)}`;
const LONG_BYTES = Buffer.alloc(500_000, Buffer.from([255, 1, 2, 3, 4]));

test.each([
  ['text', ['SET', 'k', ODD_TEXT], { type: 'string', value: ODD_TEXT }],
  ['nothing', ['SET', 'k', ''], { type: 'string', value: '' }],
  ['long text', ['SET', 'k', LONG_TEXT], { type: 'string', value: LONG_TEXT }],
  ['long bytes', ['SET', 'k', LONG_BYTES], { type: 'string', value: { base64: LONG_BYTES.toString('base64') } }],
  ['a binary key', ['SET', Buffer.of(255), 'v'], { key: base64(255), type: 'string', value: 'v' }],
  ['a hash', ['HSET', 'k', 'é', '1', 'b', Buffer.of(254)], { type: 'hash', items: { é: '1', b: base64(254) } }],
  ['a list', ['RPUSH', 'k', 'a', 'b'], { type: 'list', items: { 0: 'a', 1: 'b' } }],
  ['a sorted set', ['ZADD', 'k', 1.5, 'a'], { type: 'zset', items: { a: '1.5' } }],
  ['a stream', ['XADD', 'k', '*', 'f', 'v'], { type: 'stream' }],
  ['a binary member', ['SADD', 'k', Buffer.of(255)], { type: 'set', items: {}, binaryItems: [[base64(255), '']] }],
  [
    'some binary fields',
    ['HSET', 'k', Buffer.of(255), '1', 'a', '2', Buffer.of(254), '1'],
    { type: 'hash', items: { a: '2' }, binaryItems: expect.arrayContaining([255, 254].map((at) => [base64(at), '1'])) },
  ],
])('the message for %s', async (_, request, expected) => {
  const { world, expire } = await start();
  await world.db.call(...request);
  expect(await expire()).toEqual([{ key: 'k', deadline, ...expected }]);
});

test('an element expires into both the queue and the feed', async () => {
  const { world, expire } = await start(' feed log element-ttl 500ms');
  await world.call('HSET k f v');
  await expire();
  const [{ body }] = await world.db.queue('ended').peek();
  expect(body).toBe(`{"key":"k","type":"hash","deadline":${START_MS + 500},"element":"f","value":"v"}`);
  expect(await world.call('XLEN log')).toBe(1);
});

test("a spilled value that is too large for the feed's entry is whole in the message", async () => {
  const { world, messages } = await start(' feed log', { tuning: { ...tinyTuning, feedEntryBytes: 100 } });
  const value = 'v'.repeat(5000);
  await world.db.call('SET', 'k', value);
  await spillAll(world.engine);
  expect(world.engine.spills.count).toBe(1);
  await world.clock.advance('1s');
  await world.restart();
  expect(await messages()).toEqual([{ key: 'k', type: 'string', deadline, value }]);
  const [[id]] = await world.call('XRANGE log - +');
  expect(await follow(world, { entry: { feed: 'log', id } })).toBe(value);
});

const SMALL = { tuning: { feedEntryBytes: 100, feedMessageBytes: 1000 } };

test.each([
  ['too large', 'v'.repeat(1001), '', 'ended:oversized'],
  ['too large once it is JSON', '\n'.repeat(600), '', 'ended:oversized'],
  ['too large, under a policy with a feed', 'v'.repeat(1001), ' feed log', 'log'],
])('a value that is %s is in the feed entry that its message names', async (_, value, settings, feed) => {
  const { world, messages } = await start(settings, SMALL);
  await world.db.call('SET', 'k', value);
  await world.clock.advance('1s');
  await world.restart(86_400_000);
  const all = await messages();
  expect(all).toEqual([{ key: 'k', type: 'string', deadline, entry: { feed, id: `${deadline}-0` } }]);
  expect([await follow(world, all[0]), await world.call(`XLEN ${feed}`)]).toEqual([value, 1]);
  expect(world.logged).toEqual([expect.stringContaining('no message can hold')]);
  world.check();
});

test('a key whose name no message can hold is only in the feed entry', async () => {
  const { world, expire } = await start('', SMALL);
  await world.db.call('SET', 'k'.repeat(2000), 'v');
  expect(await expire()).toEqual([{ type: 'string', deadline, entry: expect.anything() }]);
  expect((await world.call('XRANGE ended:oversized - +'))[0][1]).toContain('k'.repeat(2000));
});

test('a value that cannot be read is kept until it can', async () => {
  const { world, expire } = await start('', { tuning: { blockCacheBytes: 0 } });
  const value = 'v'.repeat(5000);
  await world.db.call('SET', 'k', value);
  await spillAll(world.engine);
  const { blocks } = world.engine;
  blocks.requirePartNow = () => {
    throw new Error('damaged');
  };
  const [message] = await expire();
  delete blocks.requirePartNow;
  expect(await follow(world, message)).toBe(value);
});

test('a value for whose message the disk has no room is not written twice', async () => {
  const { world, expire } = await start();
  const value = 'v'.repeat(3 * MIB);
  await world.db.call('SET', 'k', value);
  await world.idle();
  world.engine.space.rewriteRoom = () => 2 * MIB;
  const [message] = await expire();
  expect(await follow(world, message)).toBe(value);
});

test('on a disk without room, an expiry waits and is not lost', async () => {
  const { world, messages } = await start();
  await world.call('SET k v');
  await world.idle();
  world.engine.space.rewriteRoom = () => -1;
  await world.clock.advance('1s');
  expect([await world.call('EXISTS k'), await world.call('EXISTS ended')]).toEqual([0, 0]);
  await world.restart();
  await world.idle();
  expect(await messages()).toMatchObject([{ key: 'k', value: 'v' }]);
});

test('the queue keeps its type, outlives ttl and max-ttl, and takes expiries past reject-publish', async () => {
  const { world, expire } = await start(' max-ttl 1h max-length 1 overflow reject-publish');
  await world.call('MSET a 1 b 2');
  expect(await expire()).toHaveLength(2);
  expect(await world.call('QPUSH ended m')).toMatchObject({ code: 'QUEUEFULL' });
  await world.call('QPURGE ended');
  expect(await world.call('PTTL ended')).toBe(-1);
  await world.call('DEL ended');
  expect((await world.call('SET ended v')).message).toMatch(/its feed-queue can only be a queue/);
  expect((await world.call('SET ended:oversized v')).message).toMatch(/oversized feed can only be a stream/);
  await world.call('SET taken v');
  expect((await world.call('POLICY SET q x feed-queue taken')).message).toMatch(/its feed-queue can only be a queue/);
  expect(await world.call('POLICY SET q x feed ended')).toMatchObject({ code: 'WRONGTYPE' });
});

test('a queue that a client lets expire starts again with its own expiry, once', async () => {
  const { world, expire } = await start();
  for (const request of ['QPUSH ended old', 'PEXPIRE ended 1000']) await world.call(request);
  await expire();
  expect(await expire()).toEqual([{ key: 'ended', type: 'queue', deadline }]);
});

test('EXPLAIN and PREVIEW know the setting', async () => {
  const { world } = await start();
  await world.call('SET k v');
  expect(JSON.stringify(await world.call('POLICY EXPLAIN k'))).toMatch(/feed-queue.*ended/);
  expect(await world.db.policies.preview('p', '*', { ttl: '1s', feedQueue: 'other' })).toMatchObject({
    reconfigured: 1,
  });
  expect(await world.db.policies.get('p')).toMatchObject({ feedQueue: 'ended' });
});

test('an AMQP client takes the expiries', async () => {
  const broker = await Broker.start();
  await broker.call('POLICY SET p k ttl 1s feed-queue ended');
  const channel = await broker.channel();
  await channel.assertQueue('ended');
  await broker.call('SET k v');
  await broker.clock.advance('1s');
  expect((await drain(channel, 'ended')).map(({ content }) => JSON.parse(content))).toMatchObject([{ value: 'v' }]);
});
