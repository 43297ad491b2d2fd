import { expect, test, vi } from 'vitest';
import { DELIVER } from '../../../src/cluster/shards/inbox.ts';
import { SimulatedServers } from './servers.ts';

async function start(settings = {}, nodeCount = 3) {
  const world = await SimulatedServers.start({ nodeCount, settings: { shards: '4', ...settings } });
  for (let index = 0; index < 20; index++) await world.call('SET', `k${index}`, index);
  return world;
}

async function expectAllKeys(world) {
  for (let index = 0; index < 20; index++) expect(await world.call('GET', `k${index}`)).toBe(String(index));
}

const loadsOf = (world) => world.running.map(({ disks }) => disks.size).sort();

test('a node that joins gets its share, and the copies of a lost node are made again', async () => {
  const world = await start();
  expect(loadsOf(world)).toEqual([2, 3, 3]);
  world.add();
  await world.balanced();
  expect(loadsOf(world)).toEqual([2, 2, 2, 2]);
  world.servers[0].kill();
  const takeoverMs = await world.time.until(() => world.owners.length === 4);
  expect(takeoverMs).toBeLessThan(3000);
  await world.balanced();
  expect(loadsOf(world)).toEqual([2, 3, 3]);
  await expectAllKeys(world);
});

test('a restart makes the other nodes copy nothing', async () => {
  const world = await start();
  const holders = world.map.holders.map((names) => names.toSorted());
  await world.servers[1].stop();
  await world.time.pass(4000);
  world.servers[1].start();
  await world.balanced();
  expect(world.map.holders.map((names) => names.toSorted())).toEqual(holders);
});

test('with one copy of each shard, a node that is stopped first has its shards copied', async () => {
  const world = await start({ 'shard-copies': '1' });
  await world.servers[0].stop();
  expect(new Set(world.copies.map(({ index }) => index)).size).toBe(4);
  expect(await world.time.until(() => world.owners.length === 4)).toBeLessThan(500);
  await expectAllKeys(world);
});

test('a minority of the nodes takes no more shards, until the missing nodes are forgotten', async () => {
  const world = await start();
  const [first, second, last] = world.servers;
  const count = last.disks.size;
  for (const server of [first, second]) server.kill();
  await world.time.pass(20_000);
  expect([last.disks.size, last.logged.join()]).toEqual([count, expect.stringContaining('most nodes are missing')]);
  expect((await world.call('SHARDS FORGET n2:7000')).message).toContain('is running');
  expect(await world.call('SHARDS FORGET n0:7000')).toBe('OK');
  await world.balanced();
  await world.time.pass(1000);
  const [, shards] = await world.call('SHARDS LIST');
  expect(shards.map((fields) => fields[fields.indexOf('unplaced') + 1])).toEqual([1, 1, 1, 1]);
  // A shard's port is not a node's name, and ERASE gives the name.
  expect((await world.call('SHARDS FORGET n1:7001')).message).toMatch(/The absent nodes are: n1:7000$/);
  expect((await world.call('ERASE')).message).toMatch(/node n1:7000 cannot be reached.*ebbdb shards forget/);
  await expectAllKeys(world);
});

test('a follower redirects, serves reads after READONLY, and passes on what concerns every shard', async () => {
  const world = await start({ shards: '2' });
  const owner = world.ownerOf('k1');
  const follower = world.copies.find(({ engine, index }) => index === owner.index && engine.isFollower);
  const ask = (...requests) => world.time.settle(world.sendTo(follower, ...requests));
  await world.time.pass(500);
  expect((await ask('GET k1')).message).toMatch(`${owner.server.name}:${7000 + owner.index}`);
  expect([await ask('READONLY', 'GET k1'), (await ask('READONLY', 'SET k1 2')).code]).toEqual(['1', 'MOVED']);
  expect(await ask('POLICY SET p k* ttl 1h')).toBe('OK');
  for (let index = 0; index < 20; index++) expect(await world.call('TTL', `k${index}`)).toBeGreaterThan(3500);
  expect((await ask('CLUSTER SLOTS')).map(({ length }) => length)).toEqual([4, 4]);
});

test('ERASE does not wait for a node that has given its copy up, and neither it nor a handover warns', async () => {
  const world = await start({ shards: '2' }, 2);
  world.add();
  world.add();
  await world.balanced();
  await world.time.pass(4000);
  // The erasure overtakes the upload of this checkpoint.
  await world.call('SET', 'large', 'x'.repeat(100_000));
  await world.time.settle(world.sendTo(world.ownerOf('large'), 'SAVE'));
  expect(await world.call('ERASE')).toBe('OK');
  expect(world.servers.flatMap(({ logged }) => logged).join()).toMatch('an erasure has replaced the checkpoint');
  expect(world.servers.flatMap(({ warnings }) => warnings)).toEqual([]);
});

test('a node that needs a copy for its main thread restarts one follower, however often it asks', async () => {
  const world = await SimulatedServers.start({ nodeCount: 2, settings: { shards: '4' } });
  const [{ copies, supervisor }] = world.servers;
  const before = supervisor.statuses;
  supervisor.onChange = () =>
    [...copies.values()].some((copy) => copy.isStopping) && supervisor.indexes.length === 4 && supervisor.restartOne();
  supervisor.restartOne();
  await world.time.until(() => supervisor.statuses.length < 4);
  await world.balanced();
  const restarted = before.filter(({ index, runId }) => supervisor.statusOf(index).runId !== runId);
  expect(restarted.map(({ role }) => role)).toEqual(['follower']);
});

/** Starts two shards, and has the key `b` expire into a feed on the other shard. Its delivery waits for `answer`. */
async function startDelivering() {
  const world = await start({ shards: '2' });
  const [sender, receiver] = [world.ownerOf('b'), world.ownerOf('a')];
  expect(sender.index).not.toBe(receiver.index);
  await world.call('POLICY SET p b feed a');
  const { sharding } = sender.instance;
  const ask = sharding.ask.bind(sharding);
  let answer;
  vi.spyOn(sharding, 'ask').mockImplementation((to, topic, request) =>
    topic === DELIVER ? new Promise((resolve) => (answer = resolve)) : ask(to, topic, request),
  );
  await world.call('SET b 1 PX 10');
  await world.time.until(() => answer !== undefined);
  return { world, sender, answer };
}

test("a deposed owner that is told of its successor's messages loads again, and its node goes on", async () => {
  const { world, sender, answer } = await startDelivering();
  const { server } = sender;
  server.run.isCut = true;
  const successor = () => world.owners.find((copy) => copy.index === sender.index && copy.server !== server);
  await world.time.until(successor);
  await world.time.settle(world.sendTo(successor(), 'SET b 2 PX 10'));
  await world.time.pass(1000);
  answer(2);
  await world.time.pass(100);
  server.run.isCut = false;
  await world.balanced();
  expect([server.exit, await world.call('XLEN a')]).toEqual([undefined, 2]);
});

test('an owner that is told of messages which its shard never sent stops', async () => {
  const { world, sender, answer } = await startDelivering();
  answer(2);
  await world.time.until(() => sender.server.exit !== undefined);
  expect(sender.server.exit.message).toMatch('not of one moment');
});
