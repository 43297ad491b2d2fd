import { describe, expect, test } from 'vitest';
import { hasCurrentNats, startOneNats, startThreeNats } from '../cluster/nats.ts';
import { ownerOf } from '../cluster/nodes.ts';
import { eventually } from '../server/wire.ts';
import { atLast, balanced, listShards, ShardNode, splitTo } from './real-nodes.ts';
import { Workload } from './real-workload.ts';

// For a longer search, which also has three NATS servers: CLUSTER_ROUNDS=10.
const ROUNDS = Number(process.env.CLUSTER_ROUNDS ?? 1);

describe.skipIf(!hasCurrentNats)('shards under faults', () => {
  const options = { repeats: ROUNDS - 1, timeout: 900_000 };

  test('nothing is lost, stale or ended twice through splits, kills, a pause, a cut and a stop', options, async () => {
    const nats = await (ROUNDS > 1 ? startThreeNats() : startOneNats());
    const first = await ownerOf([await ShardNode.start(nats)]);
    const second = await ShardNode.start(nats);
    const workload = await Workload.start([first, second]);
    await workload.progress();

    // The owner dies in the first split.
    const owner = await ownerOf([first, second]);
    expect(await owner.call('SHARDS SPLIT CONFIRM')).toBe('OK');
    await eventually(() => expect(owner.output.stderr).toContain('splitting shard 0'));
    await owner.kill();
    await owner.start();
    await splitTo(2, [first, second]);

    // A node is paused in the second split, until the other node has all shards.
    await atLast(async () => expect(await first.call('SHARDS SPLIT')).toBe('OK'));
    second.child.kill('SIGSTOP');
    await splitTo(4, [first]);
    await workload.progress();
    second.child.kill('SIGCONT');

    // A node that joins needs no setting but the journal.
    const third = await ShardNode.start(nats);
    const nodes = [first, second, third];
    workload.add(third);
    await balanced(nodes, 4);

    first.cut();
    await atLast(async () => {
      const { shards } = await listShards(second);
      expect(shards.map(({ ports }, index) => ports[0] - index)).not.toContain(first.port);
    });
    await workload.progress();
    first.heal();

    // The copies of a node that has stopped for good are made again.
    expect((await second.kill('SIGTERM')).code).toBe(0);
    await balanced([first, third], 4);
    await workload.finish(third);
  });
});
