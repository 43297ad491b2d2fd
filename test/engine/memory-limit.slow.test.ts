import { describe, expect, test } from 'vitest';
import { storedState } from '../support/stored-state.ts';
import { nextTurn, World } from '../support/world.ts';

const LIMIT_BYTES = 300_000;
const tuning = { segmentBytes: 100_000, blockBytes: 4096, blockCacheBytes: 20_000, inlineStringBytes: 5000 };
const range = (count) => [...Array(count).keys()];
const textOf = (index, length = 1000) => `${index}.`.padEnd(length, String(index * 7919));

function limitedWorld(settings = {}, options = {}) {
  return World.start({ tuning, settings: { maxmemory: String(LIMIT_BYTES), ...settings }, ...options });
}

async function fill(world, count, prefix = 'k', ...options) {
  const replies = await Promise.all(
    range(count).map((index) => world.call('SET', prefix + index, textOf(index), ...options)),
  );
  await world.idle();
  return replies;
}

const isSpilled = async (world, key) => (await world.call(`MEMORY USAGE ${key}`)) <= 72;

/** A world in which the keys that `requests` make have gone cold and been spilled. */
async function spilledWorld(...requests) {
  const world = await limitedWorld();
  for (const request of requests) await world.call(...request);
  await world.clock.advance('10s');
  await fill(world, 1500);
  for (const [name, key] of requests) if (name !== 'POLICY') expect(await isSpilled(world, key), key).toBe(true);
  return world;
}

describe('spilling', () => {
  test('keeps five times the limit readable, also after a checkpoint and a crash', async () => {
    const world = await limitedWorld();
    expect(new Set(await fill(world, 1500))).toEqual(new Set(['OK']));
    for (const step of ['live', 'SAVE', 'restart']) {
      if (step === 'SAVE') await world.call('SAVE');
      if (step === 'restart') await world.restart();
      for (const index of range(1500)) expect(await world.call(`GET k${index}`)).toBe(textOf(index));
      await world.idle();
      expect(world.engine.arena.liveBytes).toBeLessThan(LIMIT_BYTES);
      world.check();
    }
    expect(world.disk.calls.filter((call) => call.startsWith('readNow'))).toEqual([]);
  });

  test('takes the cold values first, and a value comes back when it is used again', async () => {
    const world = await limitedWorld();
    await fill(world, 200);
    await world.clock.advance('10s');
    await world.call('TOUCH', ...range(50).map((index) => `k${index}`));
    await fill(world, 100, 'new');
    const spilled = await Promise.all(range(200).map((index) => isSpilled(world, `k${index}`)));
    // Values are chosen from a sample, so a warm value goes now and then.
    const [warm, cold] = [spilled.slice(0, 50), spilled.slice(50)].map((flags) => flags.filter(Boolean).length);
    expect(cold / 150).toBeGreaterThan((3 * warm) / 50);
    const key = `k${spilled.indexOf(true)}`;
    const { readCount } = world.engine.blocks;
    for (const name of ['EXISTS', 'TYPE', 'TTL', 'PERSIST', 'WATCH']) await world.call(name, key);
    expect([await isSpilled(world, key), world.engine.blocks.readCount]).toEqual([true, readCount]);
    await world.call('STRLEN', key);
    expect(await isSpilled(world, key)).toBe(true);
    await world.call('STRLEN', key);
    expect(await isSpilled(world, key)).toBe(false);
  });

  test('changes to spilled values of every form are replayed onto the checkpoint', async () => {
    const world = await spilledWorld(
      ['SET', 'large', textOf(1, 9000)],
      ['SET', 'small', textOf(2)],
      ['SET', 'moved', textOf(3), 'EX', 100],
      ['HSET', 'hash', 'a', textOf(4), 'b', 'v'],
    );
    await world.call('SAVE');
    await world.db.transaction([
      ['SETRANGE', 'large', 5, 'x'],
      ['APPEND', 'small', 'x'],
      ['HDEL', 'hash', 'b'],
    ]);
    for (const request of ['RENAME moved there', 'COPY k1 copy', 'SET k2 new', 'DEL k3', 'EXPIRE k4 100'])
      await world.call(request);
    const state = storedState(world.engine);
    expect(state[0].get('large').value).toBe(`${textOf(1, 5)}x${textOf(1, 9000).slice(6)}`);
    expect(state[0].get('there').value).toBe(textOf(3));
    await world.restart();
    expect(storedState(world.engine)).toEqual(state);
    world.check();
  });

  test('recovery spills too, so a journal may hold more than memory does', async () => {
    const world = await limitedWorld();
    for (const index of range(1500)) await world.call('SET', `k${index}`, textOf(index));
    await world.restart();
    expect(world.engine.arena.liveBytes).toBeLessThan(LIMIT_BYTES);
    expect(await world.call('MGET k0 k1499')).toEqual([textOf(0), textOf(1499)]);
  });

  test('a value that changes while its copy is being written keeps the change', async () => {
    const world = await limitedWorld();
    let release;
    const released = new Promise((resolve) => (release = resolve));
    let isHeld = false;
    world.disk.onCall = (operation, name) => {
      if (operation !== 'write' || !name.startsWith('segment')) return undefined;
      isHeld = true;
      return released;
    };
    let count = 0;
    for (; !isHeld; count++) await world.call('SET', `k${count}`, textOf(count));
    await Promise.all(range(count).map((index) => world.call(`SETRANGE k${index} 0 !`)));
    release();
    await world.idle();
    for (const index of range(count)) expect(await world.call(`GET k${index}`)).toBe(`!${textOf(index).slice(1)}`);
  });

  test('a spilled key, and a field of one, expire on time and with their values in the feed', async () => {
    const world = await spilledWorld(
      ['POLICY', 'SET', 'p', 'cold:*', 'feed', 'ended'],
      ['SET', 'cold:string', textOf(1), 'EX', 20],
      ['HSETEX', 'cold:hash', 'EX', 30, 'FIELDS', 1, 'f', textOf(2)],
    );
    await world.call('SAVE');
    await world.restart();
    await world.clock.advance(9999);
    expect(await world.call('XLEN ended')).toBe(0);
    await world.clock.advance('1m');
    expect((await world.call('XRANGE ended - +')).map(([, fields]) => fields.at(-1))).toEqual([textOf(1), textOf(2)]);
    expect(world.engine.stats.lateness).toMatchObject({ count: 2, maxMs: 0 });
  });

  test('a policy reaches the elements of spilled values', async () => {
    const world = await spilledWorld(['HSET', 'hash', 'f', textOf(1)]);
    await world.call('POLICY SET p hash element-ttl 1h');
    expect(await world.call('HTTL hash FIELDS 1 f')).toEqual([3600]);
  });

  test('a read from the disk holds up no other client', async () => {
    const world = await spilledWorld(['SET', 'cold', textOf(1)]);
    let release;
    world.disk.onCall = (operation) =>
      operation === 'read' ? new Promise((resolve) => (release = resolve)) : undefined;
    const reading = world.call('GET cold');
    expect(await world.connect().call('SET other v')).toBe('OK');
    while (release === undefined) await nextTurn();
    release();
    expect(await reading).toBe(textOf(1));
  });

  test('a damaged block fails the reads that need it, and its keys still expire', async () => {
    const world = await spilledWorld(
      ['POLICY', 'SET', 'p', 'cold', 'feed', 'ended'],
      ['SET', 'cold', textOf(1), 'EX', 20],
      ['HSETEX', 'hash', 'EX', 20, 'FIELDS', 1, 'f', textOf(2)],
    );
    await world.call('SAVE');
    await world.crash();
    for (const name of world.disk.names.keys())
      if (name.startsWith('segment')) world.disk.put(name, world.disk.get(name).fill(1, 28));
    await world.boot();
    expect(String(await world.call('MGET nothing cold'))).toMatch(/ERR .*segment-\d+\.ebb is damaged/);
    await world.clock.advance('1m');
    expect((await world.call('XRANGE ended - +'))[0][1].slice(-2)).toEqual(['truncated', '1']);
    expect([await world.call('DEL hash'), await world.call('SET k1 v'), await world.call('GET k1')]).toEqual([
      1,
      'OK',
      'v',
    ]);
  });

  test('the disk comes back when most spilled values are gone', async () => {
    const world = await limitedWorld();
    await fill(world, 2000);
    const { liveBytes } = world.engine.spills;
    await world.call('DEL', ...range(2000).flatMap((index) => (index % 5 === 0 ? [] : `k${index}`)));
    await world.idle();
    expect(world.engine.spills.deadBytes).toBeLessThan(liveBytes / 5);
    expect(await world.call('GET k5')).toBe(textOf(5));
    await world.call('FLUSHALL');
    await world.idle();
    await world.call('SAVE');
    await world.idle();
    expect([world.engine.spills, world.engine.segments.all.size]).toMatchObject([
      { count: 0, liveBytes: 0, deadBytes: 0 },
      0,
    ]);
  });
});

describe('writes are refused with OOM, and nothing is lost,', () => {
  test.each([
    ['with spill no', { spill: 'no' }, {}, 1000],
    ['in memory', {}, { inMemory: true }, 1000],
    ['when values are too small to spill', {}, {}, 1],
    ['when no key is volatile', { spill: 'no', 'maxmemory-policy': 'volatile-lru' }, {}, 1000],
  ])('%s', async (_, settings, options, length) => {
    const world = await limitedWorld(settings, options);
    const replies = await Promise.all(
      range(8000).map((index) => world.call('SET', `k${index}`, textOf(index, length))),
    );
    const count = replies.findIndex((reply) => reply !== 'OK');
    expect(replies[count].message).toBe("OOM command not allowed when used memory > 'maxmemory'.");
    expect([await world.call('DBSIZE'), await world.call('GET k0')]).toEqual([count, textOf(0, length)]);
    await world.call('DEL', ...range(count >> 1).map((index) => `k${index}`));
    expect(await world.call('SET k v')).toBe('OK');
  });
});

describe('eviction', () => {
  const survivors = (world, prefix, count) => world.call('EXISTS', ...range(count).map((index) => prefix + index));

  test.each(['allkeys-lru', 'allkeys-lfu'])('%s keeps what is used', async (policy) => {
    const world = await limitedWorld({ 'maxmemory-policy': policy });
    const heard = await world.listen('Ee');
    await fill(world, 30, 'hot');
    for (let round = 0; round < 10; round++) {
      await world.clock.advance('2s');
      for (const index of range(300)) await world.call(`GET hot${index % 30}`);
      await fill(world, 60, `round${round}:`);
    }
    expect(await survivors(world, 'hot', 30)).toBe(30);
    expect(heard()).toHaveLength(630 - (await world.call('DBSIZE')));
    expect(world.engine.arena.liveBytes).toBeGreaterThan(LIMIT_BYTES * 0.98);
    expect(world.engine.arena.liveBytes).toBeLessThanOrEqual(LIMIT_BYTES);
    const size = await world.call('DBSIZE');
    await world.restart();
    expect(await world.call('DBSIZE')).toBe(size);
  });

  test.each(['volatile-lru', 'volatile-lfu', 'volatile-random', 'volatile-ttl'])(
    '%s spares keys without a deadline',
    async (policy) => {
      const world = await limitedWorld({ 'maxmemory-policy': policy });
      await fill(world, 100, 'kept');
      await fill(world, 50, 'late', 'EX', 9000);
      expect(new Set(await fill(world, 500, 'soon', 'EX', 100))).toEqual(new Set(['OK']));
      expect(await survivors(world, 'kept', 100)).toBe(100);
      if (policy === 'volatile-ttl') expect(await survivors(world, 'late', 50)).toBeGreaterThan(45);
      expect(world.engine.stats.evictedKeys).toBeGreaterThan(300);
    },
  );

  test('allkeys-random spares a feed, and puts nothing into it', async () => {
    const world = await limitedWorld({ 'maxmemory-policy': 'allkeys-random' });
    await world.call('POLICY SET p * feed ended');
    await world.call('XADD ended * a b');
    await fill(world, 3000);
    expect(await world.call('XLEN ended')).toBe(1);
  });

  test('one large value that is being freed is not paid for twice', async () => {
    const world = await limitedWorld({ 'maxmemory-policy': 'allkeys-lru' });
    await world.call('SET', 'large', textOf(1, 250_000));
    await world.clock.advance('10s');
    await fill(world, 50);
    expect([await world.call('EXISTS large'), await world.call('DBSIZE')]).toEqual([0, 50]);
  });
});
