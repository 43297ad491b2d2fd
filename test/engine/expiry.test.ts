import { describe, expect, test } from 'vitest';
import { storedState } from '../support/stored-state.ts';
import { nextTurn, START_MS, until, World } from '../support/world.ts';

const names = (count, prefix = 'f') => Array.from({ length: count }, (_, index) => `${prefix}${index}`);

function fillHash(world, key, count, ttlMs) {
  return world.call('HSETEX', key, 'PX', ttlMs, 'FIELDS', count, ...names(count).flatMap((name) => [name, 'v']));
}

describe('a key that a command meets after its deadline, before the sweep does', () => {
  test.each([
    ['GET k', null],
    ['MGET k', [null]],
    ['STRLEN k', 0],
    ['GETEX k PERSIST', null],
    ['GETDEL k', null],
    ['SET k new GET', null],
    ['SET k new XX', null],
    ['SET k new', 'OK'],
    ['MSET k new', 'OK'],
    ['SETNX k new', 1],
    ['APPEND k new', 3],
    ['INCR k', 1],
    ['HSET k f v', 1],
    ['EXPIRE k 100', 0],
    ['PERSIST k', 0],
    ['TTL k', -2],
    ['EXISTS k', 0],
    ['TYPE k', 'none'],
    ['OBJECT ENCODING k', null],
    ['DEL k', 0],
    ['MOVE k 1', 0],
    ['COPY k other', 0],
    ['RENAME live k', 'OK'],
    ['RENAMENX live k', 1],
    ['COPY live k', 1],
    ['KEYS *', ['live']],
    ['SCAN 0', ['0', ['live']]],
    ['RANDOMKEY', 'live'],
    ['DBSIZE', 1],
    ['FLUSHDB', 'OK'],
    ['FLUSHALL', 'OK'],
    ['SWAPDB 0 1', 'OK'],
  ])('is absent for %s, and is announced once', async (request, reply) => {
    const world = await World.start();
    await world.call('SET k 5 PX 100');
    await world.call('SET live v');
    const heard = await world.listen('Ex');
    await world.idle();
    world.clock.jump(100);
    expect(await world.call(request)).toEqual(reply);
    expect(heard()).toEqual(['expired k']);
    await world.clock.advance('1h');
    expect(heard()).toEqual([]);
    world.check();
  });

  test('is absent inside a transaction, in whichever database', async () => {
    const world = await World.start();
    await world.db.transaction([
      ['SELECT', 1],
      ['SET', 'k', 'v', 'PX', 100],
      ['SELECT', 0],
    ]);
    const heard = await world.listen('Ex');
    world.clock.jump(100);
    expect(
      await world.db.transaction([
        ['SELECT', 1],
        ['GET', 'k'],
      ]),
    ).toEqual(['OK', null]);
    expect(heard()).toEqual(['expired k']);
  });
});

test('nothing ends a millisecond early, and everything ends at its deadline, in order', async () => {
  const world = await World.start();
  const ttls = Array.from({ length: 300 }, (_, index) => ((index * 7919) % 300) + 1);
  await Promise.all(ttls.map((ttlMs) => world.call(`SET k${ttlMs} v PX ${ttlMs}`)));
  const heard = await world.listen('Ex');
  for (let ms = 1; ms <= 100; ms++) {
    await world.clock.advance(1);
    expect(heard()).toEqual([`expired k${ms}`]);
  }
  await world.clock.advance('1h');
  expect(heard()).toEqual(names(301, 'expired k').slice(101));
  expect(world.engine.stats.lateness.maxMs).toBe(0);
});

test('what fell due while the server was down ends after recovery, through the journal, once', async () => {
  const world = await World.start();
  await world.call('SET k v PX 100');
  await fillHash(world, 'h', 3, 100);
  await world.restart(5000);
  expect([...storedState(world.engine)[0].keys()].sort()).toEqual(['h', 'k']);
  const listening = world.connect();
  void listening.call('CONFIG SET notify-keyspace-events EA');
  void listening.call('PSUBSCRIBE __keyevent@*');
  await world.idle();
  expect(
    listening.pushes
      .slice(1)
      .map((push) => push[2].split(':')[1])
      .sort(),
  ).toEqual(['del', 'expired', 'hexpired']);
  expect(world.engine.stats).toMatchObject({ expiredKeys: 1, expiredElements: 3, lateness: { maxMs: 4900 } });
  await world.restart(-5000);
  expect(storedState(world.engine)[0].size).toBe(0);
});

test('a clock that steps back revives nothing and ends nothing early', async () => {
  const world = await World.start();
  await world.call('SET gone v PX 100');
  await world.call('SET later v PX 300');
  await world.clock.advance(200);
  world.clock.jump(-10_000);
  await world.clock.advance(10_099);
  expect(await world.call('MGET gone later')).toEqual([null, 'v']);
  await world.clock.advance(1);
  expect(world.engine.stats.expiredKeys).toBe(2);
});

test('a deadline that SET puts in the past ends without the clock moving', async () => {
  const world = await World.start();
  await world.idle();
  await world.call(`SET k v PXAT ${START_MS - 1}`);
  await world.idle();
  expect(world.engine.stats.expiredKeys).toBe(1);
});

test('with nothing due, time passes without a disk call', async () => {
  const world = await World.start();
  await world.call('SET k v EX 100000');
  await world.call('SET moved v EX 1');
  await world.call('EXPIRE moved 100000');
  const callCount = world.disk.calls.length;
  await world.clock.advance('1d');
  await world.call('GET k');
  expect(world.disk.calls.length).toBe(callCount);
});

describe('a backlog', () => {
  async function worldWithBacklog() {
    const world = await World.start();
    await fillHash(world, 'h', 10_000, 100);
    await world.call('HSET h stays v');
    await world.call('SET other v');
    await world.idle();
    world.clock.jump(100);
    return world;
  }

  test.each([
    ['HLEN h', 1],
    ['DEL other h', 2],
    ['DBSIZE', 2],
    ['FLUSHALL', 'OK'],
    ['SCAN 0 MATCH h', ['0', ['h']]],
  ])('parks %s until the sweep has ended it, while others are served', async (request, reply) => {
    const world = await worldWithBacklog();
    const parked = world.call(request);
    expect(await world.connect().call('GET other')).toBe('v');
    expect(world.engine.stats.expiredElements).toBeLessThan(5000);
    expect(await parked).toEqual(reply);
    expect(world.engine.stats.expiredElements).toBe(10_000);
  });

  test('parks a transaction before its first command', async () => {
    const world = await worldWithBacklog();
    const parked = world.db.transaction([
      ['SET', 'other', 'new'],
      ['HLEN', 'h'],
    ]);
    expect(await world.connect().call('GET other')).toBe('v');
    expect(await parked).toEqual(['OK', 1]);
  });

  test('is ended a little in each turn', async () => {
    const world = await worldWithBacklog();
    void world.clock.advance(0);
    for (let ended = 0; ended < 10_000; ended = world.engine.stats.expiredElements) {
      await nextTurn();
      expect(world.engine.stats.expiredElements - ended).toBeLessThan(1000);
    }
    await until(() => world.engine.scheduler.isIdle);
    expect(await world.call('HKEYS h')).toEqual(['stays']);
  });
});
