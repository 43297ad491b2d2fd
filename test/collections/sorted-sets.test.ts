import { describe, expect, test } from 'vitest';
import { nextTurn, tinyTuning, until, World } from '../support/world.ts';

describe.each([4, 300])('a sorted set of %i', (count) => {
  test.each([
    ['ZCARD z', 1],
    ['ZRANK z stays', 0],
    ['ZCOUNT z -inf +inf', 1],
    ['ZLEXCOUNT z - +', 1],
    ['ZRANGE z 0 0', ['stays']],
    ['ZRANDMEMBER z -5', Array(5).fill('stays')],
    ['ZMSCORE z m0 stays', [null, '1']],
    ['ZINCRBY z 2 m0', '2'],
    ['BZPOPMIN z 0', ['z', 'stays', '1']],
    ['ZREMRANGEBYSCORE z 0 9', 1],
    ['ZRANGESTORE other z 0 -1', 1],
    ['GEOSEARCH z FROMMEMBER stays BYRADIUS 1 km', ['stays']],
  ])('shows %s no member that is due', async (request, reply) => {
    const world = await World.start({ tuning: tinyTuning });
    const names = Array.from({ length: count - 1 }, (_, index) => `m${index}`);
    await world.call('ZADD', 'z', ...[...names, 'stays'].flatMap((name) => [1, name]));
    await world.call('ZPEXPIRE', 'z', 10, 'MEMBERS', names.length, ...names);
    world.clock.jump(10);
    expect(await world.call(request)).toEqual(reply);
  });
});

describe('blocked clients', () => {
  /** Sends each request from a client of its own, in order. Returns their replies, which fill in as they come. */
  async function block(world, ...requests) {
    const replies = requests.map(() => 'waits');
    for (const [index, request] of requests.entries()) {
      void world
        .connect()
        .call(request)
        .then((reply) => (replies[index] = reply));
      await nextTurn();
    }
    return replies;
  }

  test('are served in the order in which they came, and before any later request', async () => {
    const world = await World.start();
    const replies = await block(
      world,
      'BZPOPMAX other z 0',
      'BZMPOP 0 1 z MIN COUNT 2',
      'BZPOPMIN z 0',
      'BZPOPMIN z 0',
    );
    const [, late] = await Promise.all([world.call('ZADD z 1 a 2 b 3 c'), world.call('ZPOPMIN z')]);
    await world.call('ZADD z 4 d');
    await world.idle();
    expect(late).toEqual([]);
    expect(replies).toEqual([
      ['z', 'c', '3'],
      [
        'z',
        [
          ['a', '1'],
          ['b', '2'],
        ],
      ],
      ['z', 'd', '4'],
      'waits',
    ]);
    await world.restart();
    expect(await world.call('EXISTS z')).toBe(0);
  });

  test('keep their places through a key of another type, and one that comes and goes in a transaction', async () => {
    const world = await World.start();
    const replies = await block(world, 'BZPOPMIN z 0', 'BZPOPMIN z 0');
    const { call } = world.connect();
    for (const request of ['SADD z a', 'DEL z', 'MULTI', 'ZADD z 1 a', 'DEL z', 'EXEC']) await call(request);
    await world.idle();
    expect(replies).toEqual(['waits', 'waits']);
    await world.call('ZADD z 2 b');
    await world.idle();
    expect(replies).toEqual([['z', 'b', '2'], 'waits']);
  });

  test.each(['RENAME from z', 'COPY from z', 'ZUNIONSTORE z 1 from', 'ZRANGESTORE z from 0 -1'])(
    'wake for %s',
    async (request) => {
      const world = await World.start();
      await world.call('ZADD from 1 a');
      const replies = await block(world, 'BZPOPMIN z 0');
      await world.call(request);
      await until(() => replies[0] !== 'waits');
      expect(replies).toEqual([['z', 'a', '1']]);
    },
  );

  test('give up when their time is up', async () => {
    const world = await World.start();
    expect(await world.call('BZPOPMIN z 0.01')).toBe(null);
    expect(await world.call('BZMPOP 0.01 1 z MAX')).toBe(null);
  });
});

test('a large sorted set keeps its order when compaction moves its records', async () => {
  const world = await World.start({ tuning: tinyTuning, inMemory: true });
  const members = Array.from({ length: 6000 }, (_, index) => [index % 7, `m${String(index).padStart(4, '0')}`]);
  await world.call('ZADD', 'z', ...members.flat());
  const { touchedBytes } = world.engine.arena;
  await world.call('ZREM', 'z', ...members.filter((_, index) => index % 10 > 0).map(([, name]) => name));
  await world.idle();
  expect(world.engine.arena.touchedBytes).toBeLessThan(touchedBytes / 3);
  world.check();
  const kept = members.filter((_, index) => index % 10 === 0).sort((a, b) => a[0] - b[0]);
  expect(await world.call('ZRANGE z 0 -1')).toEqual(kept.map(([, name]) => name));
});
