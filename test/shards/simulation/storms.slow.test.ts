import { expect, test } from 'vitest';
import { CALM } from '../../cluster/simulation/store.ts';
import { seeds } from '../../support/seeds.ts';
import { harms, splitUpTo } from './harms.ts';
import { SimulatedServers } from './servers.ts';
import { machines, Workload } from './workload.ts';

const tuning = { feedEntryBytes: 60 };

test.for(seeds(6))(
  'on one machine, a crash at any point of a split loses and repeats nothing, seed %i',
  async (seed) => {
    const world = await SimulatedServers.start({
      seed,
      machines,
      tuning,
      settings: { shards: seed % 2 === 0 ? '1' : '2' },
    });
    const { random, servers, time } = world;
    const workload = await Workload.start(world);
    let interruptedCount = 0;
    await time.pass(2000);
    for (let count = 0; count < 25 && world.map.ranges.length < 8; count++) {
      splitUpTo(world, 8);
      // Random moments alone may miss every split.
      if (count === 0) await time.until(() => world.map.split !== undefined);
      else await time.pass(random.below(random.pick([60, 150, 400])));
      if (world.map.split !== undefined) interruptedCount++;
      servers[0].kill(random.pick(['killProcess', 'losePower']));
      workload.busy.clear();
      servers[0].start();
      await time.pass(random.pick([30, 100, 100, 900]));
    }
    while (world.map.ranges.length < 8) await world.balanced().then(() => world.map.ranges.length < 8 && world.split());
    await workload.finish();
    expect([world.map.ranges.length, interruptedCount > 0]).toEqual([8, true]);
  },
);

test.for(seeds(4))(
  'in a cluster, nothing is lost, stale or ended twice in a storm of faults, seed %i',
  async (seed) => {
    const settings = { shards: seed % 2 === 0 ? '1' : '2', 'shard-copies': seed % 3 === 0 ? '1' : '2' };
    const world = await SimulatedServers.start({ seed, machines, tuning, settings, nodeCount: 3 });
    const { random, store, time } = world;
    const workload = await Workload.start(world);
    for (let count = 0; count < 8; count++) {
      const weather = Object.keys(CALM).map((name) => [name, random.pick([0, 0.002, 0.02])]);
      store.faults = random.chance(0.6) ? CALM : Object.fromEntries(weather);
      splitUpTo(world, 4);
      await time.pass(random.below(900));
      const splitting = world.owners.find(({ instance }) => instance.agent.parent.isBusy)?.server;
      const mend = random.pick(Object.values(harms))(splitting ?? random.pick(world.running), world);
      await time.pass(random.pick([100, 2000, 4000, 13_000]) * (0.5 + random.below(100) / 100));
      await mend();
      await time.pass(random.below(2000));
      expect(world.servers.filter(({ exit }) => exit !== undefined).map(({ exit }) => exit)).toEqual([]);
    }
    store.faults = CALM;
    while (world.map.ranges.length < 4) await world.balanced().then(() => world.map.ranges.length < 4 && world.split());
    await workload.finish();
    expect([...world.stores.keys()].sort()).toEqual(world.map.journals.toSorted());
  },
);
