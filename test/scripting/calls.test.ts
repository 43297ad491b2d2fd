import { expect, test } from 'vitest';
import { World } from '../support/world.ts';

const start = (msPerLook = 0) => World.start({ inMemory: true, msPerLook });

test('arguments of every length, and numbers of every size, reach a command unchanged', async () => {
  const world = await start();
  const texts = [0, 1, 3, 4, 5, 255, 256, 257, 16_384, 16_385].map((length) => 'abcdefg'.repeat(3000).slice(0, length));
  const numbers = ['0', '9', '10', '-10', '0.5', '999999999999999', '9007199254740989', '9007199254740992'];
  const script = `redis.call('RPUSH', 'l', unpack(ARGV)) redis.call('RPUSH', 'l', ${numbers}, -0)`;
  await world.call('EVAL', script, 0, ...texts);
  expect(await world.call('LRANGE l 0 -1')).toEqual([...texts, ...numbers, '0']);
});

test('a call whose reply is ignored still writes, and still raises its error', async () => {
  const world = await start();
  const script = "redis.call('SET', 'k', 'a') redis.pcall('INCR', 'k') redis.call('LPOP', 'k') return 1";
  expect((await world.call('EVAL', script, 0)).code).toBe('WRONGTYPE');
  expect(await world.call('EVAL', "local value = redis.call('GET', 'k') return value", 0)).toBe('a');
});

test('a reply stays whole when the collector runs in the middle of it', async () => {
  const world = await start();
  const items = Array.from({ length: 8000 }, (_, index) => `item ${index}`);
  await world.call('RPUSH', 'l', ...items);
  const script = `collectgarbage('setpause', 0) collectgarbage()
    local items = redis.call('LRANGE', 'l', 0, -1)
    for i = 1, 8000 do if items[i] ~= 'item ' .. i - 1 then return i end end
    return 0`;
  expect(await world.call('EVAL', script, 0)).toBe(0);
});

test('small values that outlive their script keep their content, also when there are more than the nursery holds', async () => {
  const world = await start();
  const library = `#!lua name=keeper
    local kept = {}
    redis.register_function('keep', function()
      for i = #kept + 1, #kept + 4000 do
        local garbage, item = {i, ('x'):rep(i % 600)}, {i}
        if i % 2 == 0 then item[2] = 'value ' .. i end
        kept[i] = item
      end
      for i, item in ipairs(kept) do
        if item[1] ~= i or item[2] ~= (i % 2 == 0 and 'value ' .. i or nil) then return -i end
      end
      local count = #kept
      if count == 12000 then kept = {} collectgarbage() end
      return count
    end)`;
  await world.call('FUNCTION', 'LOAD', library);
  for (const count of [4000, 8000, 12_000, 4000]) expect(await world.call('FCALL keep 0')).toBe(count);
});

test("a script's commands are all counted, and the timed ones stand for the others", async () => {
  const world = await start(0.001);
  await world.call('EVAL', "for i = 1, 5000 do redis.call('GET', 'k') end", 0);
  const [, calls, totalUs] = (await world.call('INFO commandstats')).match(/cmdstat_get:calls=(\d+),usec=(\d+)/);
  expect(Number(calls)).toBe(5000);
  // Each reading of this clock moves it by a microsecond.
  expect(Math.abs(totalUs - 5000)).toBeLessThan(20);
});

test('a script that has been found by its SHA-1 is gone after a flush', async () => {
  const world = await start();
  const sha = await world.call('SCRIPT', 'LOAD', 'return 1');
  expect([await world.call('EVALSHA', sha, 0), await world.call('EVALSHA', sha.toUpperCase(), 0)]).toEqual([1, 1]);
  expect((await world.call('EVALSHA', `${sha.slice(0, -1)}x`, 0)).code).toBe('NOSCRIPT');
  await world.call('EVALSHA', sha, 0);
  await world.call('SCRIPT FLUSH');
  expect((await world.call('EVALSHA', sha, 0)).code).toBe('NOSCRIPT');
});
