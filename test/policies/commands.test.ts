import { expect, test } from 'vitest';
import { World } from '../support/world.ts';
import { callAll, pairsOf, times, transact } from './replies.ts';

test.each([
  ['k* ttl 60', /ttl: .*bare number/],
  ['k* ttl 0s', /ttl: .*more than zero/],
  ['k* element-ttl -1s', /element-ttl: .*negative/],
  ['k* max-age 1M', /max-age: .*minutes or months/],
  ['k* ttl 36501d', /ttl: .*at most 36500d/],
  ['k* ttl 1s refresh often', /refresh: .*write, access or never/],
  ['k* ttl 1s max-length 0', /max-length: .*more than zero/],
  ['k* ttl 1s max-length 1.5', /max-length: .*whole number/],
  ['k* ttl 1s max-bytes 1tb', /max-bytes: .*invalid size/],
  ['k* ttl 1s priority none', /priority: .*whole number/],
  ['k* ttl 1s feed ', /value of feed must be from 1/],
  ['k* ttl 1s feed k', /^WRONGTYPE.*feed/],
  ['k* ttl 1s TTL 2s', /ttl is given twice/],
  ['k* ttl 1s feed', /feed has no value/],
  ['k* ttl 1s tll 1s', /unknown policy setting 'tll'/],
  ['k* priority 1', /needs a setting/],
  ...['k[', 'k[]', 'k[^]', 'k\\', 'k[a\\]', 'k[_-]*', `${'[^a]'.repeat(250)}[`].map((pattern) => [
    `${pattern} ttl 1s`,
    /invalid pattern/,
  ]),
  [`${'k'.repeat(1025)} ttl 1s`, /pattern must be from 1 to 1024/],
])('a refusal gives its reason and changes nothing: %# %.30s', async (rest, reason) => {
  const world = await World.start();
  await callAll(world, 'SET k v', 'POLICY SET p k* ttl 1h');
  const [{ changeCount }, policies] = [world.engine.gate, await world.call('POLICY LIST')];
  for (const verb of ['SET', 'PREVIEW']) expect((await world.call(`POLICY ${verb} p ${rest}`)).message).toMatch(reason);
  expect([world.engine.gate.changeCount, await world.call('POLICY LIST')]).toEqual([changeCount, policies]);
});

test.each([
  ['[_\\-]*', '-x'],
  ['[-_]*', '-x'],
  ['[a-c][^a-c]', 'bd'],
  ['[\\]]', ']'],
  ['[^^]', 'a'],
  ['\\[]', '[]'],
])('the pattern %s is accepted, and matches %s', async (pattern, key) => {
  const world = await World.start();
  expect(await callAll(world, `POLICY SET p ${pattern} ttl 1s`, `SET ${key} v`, `TTL ${key}`)).toEqual(['OK', 'OK', 1]);
});

test('names, patterns and feeds are bytes', async () => {
  const world = await World.start();
  const [a, b] = [Buffer.of(0xfe), Buffer.of(0xff)];
  await world.call('POLICY', 'SET', a, a, 'ttl', '1s', 'feed', b);
  await world.call('POLICY', 'SET', b, 'é*', 'ttl', '2s');
  await world.call('POLICY SET é x ttl 3s');
  await world.restart();
  await world.call('MSET', a, 'v', 'é', 'v');
  await world.call('CLOCK ADVANCE 1s');
  expect([await world.call('XLEN', b), await world.call('TTL é')]).toEqual([1, 1]);
  expect(await world.call('POLICY EXPLAIN x')).toEqual(['ttl', [3000, 'é']]);
  expect(await world.call('POLICY', 'DEL', a)).toBe(1);
  expect((await world.call('POLICY LIST')).map((policy) => pairsOf(policy).pattern)).toEqual(['x', 'é*']);
});

test('policies are no keys, and outlive FLUSHALL and a checkpoint', async () => {
  const world = await World.start();
  const heard = await world.listen('EAnm');
  await callAll(world, 'POLICY SET p * ttl 1h', 'POLICY SET q * ttl 2h', 'POLICY DEL q');
  expect(await callAll(world, 'DBSIZE', 'SCAN 0', 'KEYS *', 'RANDOMKEY')).toEqual([0, ['0', []], [], null]);
  expect(await world.call('INFO keyspace')).not.toMatch(/db\d/);
  expect(heard()).toEqual([]);
  await callAll(world, 'FLUSHALL', 'SAVE');
  await world.restart();
  expect(await callAll(world, 'SET k v', 'TTL k')).toEqual(['OK', 3600]);
});

test.each(['GET k', 'HGET h f'])('%s refreshes without dirtying WATCH, and is journalled once in 1%%', async (read) => {
  const world = await World.start();
  const watcher = world.connect();
  await callAll(world, 'POLICY SET p k ttl 100s refresh access', 'POLICY SET q h element-ttl 100s refresh access');
  await callAll(world, read === 'GET k' ? 'SET k v' : 'HSET h f v');
  await watcher.call('WATCH k h');
  const [{ changeCount }, heard] = [world.engine.gate, await world.listen()];
  const lifetimes = times(100, () => {
    world.clock.jump(100);
    void world.call(read);
    return world.call(read === 'GET k' ? 'PTTL k' : 'HPTTL h FIELDS 1 f');
  });
  for (const leftMs of (await Promise.all(lifetimes)).flat())
    expect(Math.abs(leftMs - 100_500)).toBeLessThanOrEqual(500);
  expect(world.engine.gate.changeCount - changeCount).toBe(10);
  expect(await transact(watcher, 'PING')).toEqual(['PONG']);
  expect(heard()).toEqual([]);
});
