import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { createMachine } from 'xstate';
import { scratchDir } from '../support/programs.ts';
import { Shards } from './shard-world.ts';

const LIBRARY = "#!lua name=lib\nredis.register_function('one', function() return 1 end)";

function fileWith(text) {
  const file = path.join(scratchDir(), 'policies.yaml');
  fs.writeFileSync(file, text);
  return file;
}

const onEach = (group, work) => Promise.all(group.shards.map(work));

test('users, functions and settings are set on any shard, and all have them by the answer', async () => {
  const group = await Shards.start();
  const [, second, third] = group.shards;
  expect(await third.call('ACL SETUSER app on >secret +get ~*')).toBe('OK');
  expect(await onEach(group, (shard) => shard.connect().call('AUTH app secret'))).toEqual(['OK', 'OK', 'OK']);
  // A cluster client sends this to every shard.
  expect(await onEach(group, (shard) => shard.call('FUNCTION', 'LOAD', LIBRARY))).toEqual(['lib', 'lib', 'lib']);
  expect((await second.call('FUNCTION', 'LOAD', `${LIBRARY} `)).message).toContain('already exists');
  await second.call('CONFIG SET maxmemory 30mb');
  expect(group.shards.map(({ engine }) => engine.memory.limitBytes)).toEqual(Array(3).fill(10 * 2 ** 20));
  await group.restartAll();
  expect(await onEach(group, (shard) => shard.call('FCALL one 0'))).toEqual([1, 1, 1]);
  expect([await second.call('ACL DELUSER app'), await third.call('FUNCTION DELETE lib')]).toEqual([1, 'OK']);
  expect(await onEach(group, (shard) => shard.call('ACL USERS'))).toEqual(Array(3).fill(['default']));
  expect(await onEach(group, (shard) => shard.call('FUNCTION LIST'))).toEqual([[], [], []]);
});

test('a command that is passed on has only the rights of its user', async () => {
  const group = await Shards.start();
  await group.call('ACL SETUSER app on nopass ~* +policy|apply +policy|plan +policy|list +job|list');
  const { db, call } = group.shards[2];
  await call('AUTH app any');
  await expect(db.apply(fileWith('policies: { p: { pattern: "*", ttl: 1h } }'))).rejects.toThrow(/NOPERM.*policy\|set/);
});

test("a policy has reached every shard's keys by the answer, and its preview counts them all", async () => {
  const group = await Shards.start();
  const keys = [0, 1, 2].map((index) => group.keyOn(index));
  for (const key of keys) await group.call('SET', key, 'value');
  const { db } = group.shards[1];
  expect(await db.policies.preview('p', 'k*', { ttl: '1h' })).toMatchObject({
    keys: 3,
    firstDeadline: group.clock.now() + 3_600_000,
  });
  expect(await db.apply(fileWith('policies: { p: { pattern: k*, ttl: 1h } }'), { dryRun: true })).toMatchObject({
    changes: [{ preview: { keys: 3 } }],
  });
  await db.policies.set('p', 'k*', { ttl: '1h' });
  expect(await Promise.all(keys.map((key) => group.call('TTL', key)))).toEqual([3600, 3600, 3600]);
  await db.policies.delete('p');
  expect(await Promise.all(keys.map((key) => group.call('TTL', key)))).toEqual([-1, -1, -1]);
});

test('a change that a crash kept from a shard reaches it at the next start', async () => {
  const group = await Shards.start();
  await group.shards[2].crash();
  expect((await group.call('POLICY SET p * ttl 1h')).message).toContain('has stopped');
  await group.restartAll();
  expect(await onEach(group, async ({ db }) => (await db.policies.list()).length)).toEqual([1, 1, 1]);
});

test('a policy is refused if its feed, on whichever shard, is of another type', async () => {
  const group = await Shards.start();
  await group.call('SET foo text');
  expect((await group.call('POLICY SET p * feed foo')).message).toMatch(/^WRONGTYPE/);
  expect(await group.call('POLICY LIST')).toEqual([]);
});

test.each([
  ['cart:{*}:*', 'user:{$1}', true],
  ['{shop}:*', '{shop}:all', true],
  ['{u*}:*', 'owner:{u$1}:$2', true],
  ['cart:*:*', 'user:$1', false],
  ['*:{*}', 'user:{$2}', false],
  ['cart:{*}:*', 'user:{$2}', false],
  ['cart:{*}:*', '$2:{$1}', false],
])('the pattern %s and the owner %s share a hash tag: %s', async (pattern, owner, isShared) => {
  const reply = await (await Shards.start()).call('POLICY', 'SET', 'p', pattern, 'owner', owner);
  expect(reply.code ?? reply).toBe(isShared ? 'OK' : 'CROSSSLOT');
});

test('a push job fires once, and a prune runs on every shard', async () => {
  const group = await Shards.start();
  const { db } = group.shards[1];
  await db.jobs.set('tick', { kind: 'push', queue: 'foo', body: 'now', schedule: '* * * * *', enabled: true });
  await db.jobs.set('thin', { kind: 'prune', match: 's*', olderThan: '1s', bucket: '1h' });
  for (const index of [0, 1, 2])
    for (const id of [1, 2, 3]) await group.call('XADD', group.keyOn(index, 's'), id, 'a', 1);
  await group.clock.advance(120_000);
  await db.jobs.run('tick');
  expect((await group.of('foo').db.queue('foo').info()).ready).toBe(3);
  expect(await db.jobs.run('thin')).toMatchObject({ streams: 3, scanned: 6 });
  expect(await db.jobs.list()).toMatchObject([
    { name: 'thin', runs: 1, streams: 3 },
    { name: 'tick', runs: 3, lastResult: 'done' },
  ]);
});

test('machines are counted, reloaded and migrated on all shards', async () => {
  const version = (number) => createMachine({ version: number, initial: 'a', states: { a: {} } });
  const group = await Shards.start({ machines: { m: version('1') } });
  for (const index of [0, 1, 1])
    await group.call('MACHINE', 'START', `{${group.keyOn(index)}}${group.random.below(1e6)}`, 'm');
  const { machines } = group.shards[2].db;
  for (const shard of group.shards) shard.machines = { m: version('2') };
  // The third shard has no instance, and could have reloaded.
  await expect(machines.reload()).rejects.toThrow('would strand');
  expect(await machines.versions()).toMatchObject([{ version: '1', unfinished: 3 }]);
  for (const shard of group.shards) shard.machines = { m: [version('1'), version('2')] };
  await machines.reload();
  expect(await machines.migrate('m', '1', '2')).toEqual({ migrated: 3, refused: [], refusedCount: 0 });
  expect(await machines.states({ state: 'a' })).toMatchObject([
    { version: '2', count: 3 },
    { state: 'a', count: 3 },
  ]);
});
