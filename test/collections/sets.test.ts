import { describe, expect, test } from 'vitest';
import { tinyTuning, World } from '../support/world.ts';

const names = (count) => Array.from({ length: count }, (_, index) => `m${index}`);

describe.each([4, 300])('a set of %i', (count) => {
  test('gives each member out once, and the same ones are gone after a restart', async () => {
    const world = await World.start({ tuning: tinyTuning });
    await world.call('SADD', 's', ...names(count));
    const popped = [await world.call('SPOP s'), ...(await world.call('SPOP', 's', count / 2))];
    await world.restart();
    expect([...popped, ...(await world.call('SPOP', 's', count))].sort()).toEqual(names(count).sort());
    expect(await world.call('EXISTS s')).toBe(0);
    await world.idle();
    world.check();
  });

  test('can have any member picked, and none twice by a positive count', async () => {
    const world = await World.start({ tuning: tinyTuning });
    await world.call('SADD', 's', ...names(count));
    expect(new Set(await world.call('SRANDMEMBER', 's', -30 * count))).toEqual(new Set(names(count)));
    for (const wanted of [1, count / 4, count - 1, count]) {
      expect(new Set(await world.call('SRANDMEMBER', 's', wanted)).size).toBe(wanted);
    }
  });

  test.each([
    ['SCARD s', 1],
    ['SMEMBERS s', ['stays']],
    ['SRANDMEMBER s -5', Array(5).fill('stays')],
    ['SPOP s 2', ['stays']],
    ['SSCAN s 0 COUNT 10000', ['0', ['stays']]],
    ['SMISMEMBER s m0 stays', [0, 1]],
    ['SMOVE s other m0', 0],
    ['SADD s m0', 1],
    ['SINTERCARD 2 s s', 1],
    ['SUNIONSTORE other s', 1],
    ['ZUNION 1 s', ['stays']],
  ])('shows %s no member that is due', async (request, reply) => {
    const world = await World.start({ tuning: tinyTuning });
    await world.call('SADDEX', 's', 'PX', 10, 'MEMBERS', count - 1, ...names(count - 1));
    await world.call('SADD s stays');
    world.clock.jump(10);
    expect(await world.call(request)).toEqual(reply);
  });
});

test('adding what is there changes nothing that the journal or a watcher would see', async () => {
  const world = await World.start();
  const watcher = world.connect();
  for (const request of ['SADDEX s EX 9 MEMBERS 1 a', 'ZADD z 1 a', 'POLICY SET other other ttl 1s'])
    await world.call(request);
  await world.idle();
  await watcher.call('WATCH s z');
  const { changeCount } = world.engine.gate;
  for (const request of ['SADD s a', 'ZADD z 1 a', 'ZINCRBY z 0 a']) await world.call(request);
  expect(world.engine.gate.changeCount).toBe(changeCount);
  await watcher.call('MULTI');
  expect(await watcher.call('EXEC')).toEqual([]);
});
