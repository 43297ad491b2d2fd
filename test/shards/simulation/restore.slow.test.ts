import { expect, test } from 'vitest';
import { SimulatedServers } from './servers.ts';

// The store loses everything in the middle of a split, and the nodes' directories give the data back.

/** Of two shards, the first has `bar` and the second `foo`. Of four, `bar` is on the third. */
const KEYS = ['foo', 'bar', 'b'];

const parentOf = (world) => world.owners.find(({ index }) => index === 0);

const MOMENTS = {
  'has only been recorded': (world) => world.map.split !== undefined,
  'has a new shard that is not cut off yet': (world) => parentOf(world).instance.agent.parent.attempt?.onCommitted,
  'is cut, and the map does not say so': (world) =>
    parentOf(world).instance.sharding?.sureRanges.length > world.map.ranges.length,
};

/** With `isOtherAway`, the node that does not own the parent misses the split, and so has an older map. */
test.for([
  [1, 'has only been recorded', false],
  [1, 'has a new shard that is not cut off yet', false],
  [1, 'is cut, and the map does not say so', false],
  [2, 'is cut, and the map does not say so', true],
])('a restore loses nothing if a split from %i %s', async ([count, moment, isOtherAway]) => {
  const world = await SimulatedServers.start({ nodeCount: 2, settings: { shards: String(count) } });
  const { servers, store, stores, time } = world;
  for (const key of KEYS) await world.call('SET', key, key);
  const { server } = parentOf(world);
  const other = servers.find((each) => each !== server);
  if (isOtherAway) {
    await other.stop();
    await time.until(() => world.owners.length === count);
  }
  void world.sendTo(parentOf(world), 'SHARDS SPLIT CONFIRM');
  await time.until(() => MOMENTS[moment](world));

  store.isDown = true;
  // The copies give the store up first, and whatever they then clean up must not be needed.
  await time.pass(16_000);
  for (const each of world.running) each.kill();
  await time.pass(100);
  stores.clear();
  store.loseEverything();
  store.isDown = false;

  for (const each of [other, server]) await each.restore();
  for (const each of servers) each.start();
  await world.balanced();
  if (world.map.ranges.length === count) await world.split();
  expect([world.map.ranges.length, world.map.split]).toEqual([2 * count, undefined]);
  for (const key of KEYS) expect(await world.call('GET', key)).toBe(key);
});

test("a node that is stopped after a cut keeps the new shard's folder, unless the store still has the map", async () => {
  const world = await SimulatedServers.start({ nodeCount: 1 });
  const [server] = world.servers;
  void world.sendTo(parentOf(world), 'SHARDS SPLIT CONFIRM');
  await world.time.until(() => MOMENTS['is cut, and the map does not say so'](world));
  world.store.isDown = true;
  // `ebbdb serve` closes the fleet as it ends, which makes the update of the map fail.
  void server.supervisor.parts.fleet.close();
  await world.time.pass(4000);
  expect([...server.folders]).toEqual([0, 1]);
});
