import { expect, test } from 'vitest';
import { SimulatedCluster } from './cluster.ts';

test('a block that is written during a checkpoint is in the next upload, although its segment was uploaded before', async () => {
  const cluster = new SimulatedCluster(1);
  const { nodes, time } = cluster;
  const owner = nodes[0].start();
  await cluster.owner();
  const { memory, segments, spills } = owner.instance.engine;
  const textOf = (key) => key.repeat(60);
  const spill = async (key) => {
    const { count } = spills;
    await owner.call(`SET ${key} ${textOf(key)}`);
    memory.configure(1, 'noeviction', true);
    await time.until(() => spills.count > count);
    memory.configure(Infinity, 'noeviction', true);
  };
  await spill('early');

  let resume;
  owner.disk.onCall = (_, name) =>
    name?.startsWith('checkpoint') && resume === undefined && new Promise((resolve) => (resume = resolve));
  const saved = owner.send('SAVE');
  await time.until(() => resume !== undefined);
  await spill('late');
  expect(segments.all.size).toBe(1);
  resume();
  await time.settle(saved);

  await cluster.storeCheckpoints(3);
  const joined = nodes[1].start();
  await cluster.agree();
  expect(await joined.call('MGET early late')).toEqual(['early', 'late'].map(textOf));
});
