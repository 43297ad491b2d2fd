import { expect, test } from 'vitest';
import { World } from '../support/world.ts';

async function start() {
  const world = await World.start({ inMemory: true, msPerLook: 0 });
  return (script, ...args) => world.call('EVAL', script, 0, ...args);
}

test('the globals are these and no more', async () => {
  const run = await start();
  const names = await run('local names = {} for name in pairs(_G) do names[#names + 1] = name end return names');
  expect(names.sort().join(' ')).toBe(
    'ARGV KEYS _G _VERSION assert bit cjson cmsgpack collectgarbage coroutine error gcinfo getfenv getmetatable ' +
      'ipairs load loadstring math next os pairs pcall rawequal rawget rawset redis select server setfenv ' +
      'setmetatable string struct table tonumber tostring type unpack xpcall',
  );
  expect(await run('return {(next(os)), next(os, "clock") == nil}')).toEqual(['clock', 1]);
});

test('no table that a script can reach from the globals takes a change', async () => {
  const run = await start();
  const [count, ...changed] = await run(`
    local seen, result = {[KEYS] = true, [ARGV] = true}, {0}
    local function visit(value, path)
      if type(value) == 'function' then return visit(getfenv(value), path .. ' env') end
      if type(value) == 'string' then return visit(getmetatable(value), 'strings') end
      if type(value) ~= 'table' or seen[value] then return end
      seen[value], result[1] = true, result[1] + 1
      local key = next(value) or 'new'
      for _, change in ipairs({
        function() value[key] = 1 end, function() value.new = 1 end, function() rawset(value, key, 1) end,
        function() table.insert(value, 1) end, function() setmetatable(value, nil) end,
      }) do
        if pcall(change) then result[#result + 1] = path end
      end
      visit(getmetatable(value), path .. ' metatable')
      visit(select(2, pairs(value)), path .. ' state')
      for name, item in pairs(value) do visit(item, path .. '.' .. name) end
    end
    visit(_G, '_G')
    return result`);
  expect(changed).toEqual([]);
  expect(count).toBeGreaterThan(12);
});

test.for([
  ['its own globals', 'setfenv(0, {leak = 1})', "return {pcall(loadstring('return leak')) == false}"],
  ['options of cjson', 'cjson.encode_max_depth(1)', "return {cjson.encode({{}}) == '[{}]'}"],
  ['a seed', 'math.randomseed(1)', 'local n = math.random() math.randomseed(1) return {n ~= math.random()}'],
  ['a protocol', 'redis.setresp(3)', "return {redis.call('GET', 'none') == false}"],
  ['a database', "redis.call('SELECT', 1) redis.call('SET', 'k', 1)", "return {redis.call('DBSIZE') == 0}"],
  ['a stopped collector', "collectgarbage('stop')", 'for i = 1, 3e5 do local t = {} end return {gcinfo() < 2000}'],
])('a script does not leave %s to the next', async ([, first, second]) => {
  const run = await start();
  expect(await run(first)).toBe(null);
  expect(await run(second)).toEqual([1]);
});

test('compiled code is never loaded', async () => {
  const run = await start();
  const dump = 'local code = string.dump(function() return 1 end)';
  expect(await run(`${dump} return select(2, loadstring(code))`)).toMatch(/unexpected symbol/);
  const reader = 'function() local piece = code code = nil return piece end';
  expect(await run(`${dump} return select(2, load(${reader}))`)).toMatch(/unexpected symbol/);
  expect((await run('\x1bLuaQ')).message).toMatch(/Error compiling script.*unexpected symbol/);
});

test('strings keep their bytes while the memory under them grows', async () => {
  const run = await start();
  const value = 'ab"\n'.repeat(2 ** 21);
  const script = `redis.call('SET', 'k', ARGV[1])
    local back = cjson.decode(cjson.encode(cmsgpack.unpack(cmsgpack.pack(redis.call('MGET', 'k', 'k')))))
    return back[2]`;
  expect((await run(script, value)) === value).toBe(true);
});

test('memory that one script needed is given back', async () => {
  const world = await World.start({ inMemory: true, msPerLook: 0 });
  const counter = `#!lua name=counter
    local count = 0
    redis.register_function('count', function() count = count + 1 return count end)
    redis.register_function('grow', function() local s = 'x' for i = 1, 26 do s = s .. s end end)`;
  await world.call('FUNCTION', 'LOAD', counter);
  const counts = [];
  for (const name of ['count', 'count', 'grow', 'count']) counts.push(await world.call('FCALL', name, 0));
  expect(counts).toEqual([1, 2, null, 1]);
});

test('two databases share nothing', async () => {
  const [one, other] = [await World.start(), await World.start()];
  const sha = await one.call('SCRIPT', 'LOAD', 'return 1');
  expect((await other.call('EVALSHA', sha, 0)).code).toBe('NOSCRIPT');
});
