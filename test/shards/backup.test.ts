import { expect, test } from 'vitest';
import { finishBackup, writeFile } from '../../src/admin/backup/write-files.ts';
import { checkShards } from '../../src/cli/check-directory.ts';
import { toArgs } from '../../src/client/request.ts';
import { evenRanges } from '../../src/requests/slots.ts';
import { seededRandom } from '../support/seeded-random.ts';
import { SimulatedDisk } from '../support/simulated-disk.ts';
import { nextTurn, until } from '../support/world.ts';
import { Shards } from './shard-world.ts';

// Of three shards, the first has `bar`, and the last has `foo`.

async function copy({ connection }, files) {
  const disk = new SimulatedDisk(seededRandom(1));
  for (const [index, [name]] of files.entries()) {
    async function* pieces() {
      for (let offset = 0; ; ) {
        const piece = await connection.call(toArgs(['BACKUP', 'READ', index, offset]), true);
        if (piece.length === 0) return;
        yield piece;
        offset += piece.length;
      }
    }
    await writeFile(disk, name, pieces());
  }
  await finishBackup(disk);
  return disk;
}

async function backUp(group) {
  const clients = group.shards.map((shard) => shard.connect());
  const listings = await Promise.all(clients.map(({ call }) => call('BACKUP START token')));
  return Promise.all(clients.map((client, index) => copy(client, listings[index])));
}

async function pass(turns) {
  for (; turns > 0; turns--) await nextTurn();
}

test.each([1, 3])('a backup that feed entries cross has each entry once (seed %i)', async (seed) => {
  const group = await Shards.start({ seed });
  await group.call('POLICY SET up {bar}* feed foo');
  await group.call('POLICY SET down {foo}* feed bar');
  let [isRunning, count] = [true, 0];
  const traffic = (async () => {
    for (; isRunning; count++) {
      await Promise.all(['bar', 'foo'].map((tag) => group.of(tag).call('SET', `{${tag}}${count}`, 'v', 'PX', 1)));
      await group.clock.advance(1);
    }
  })();
  await until(() => count > 5);
  // One shard takes its snapshot long after the others.
  const { gate } = group.shards[seed - 1].engine;
  const capture = gate.captureAtBoundary.bind(gate);
  gate.captureAtBoundary = async (take) => {
    const before = count;
    await until(() => count > before + 10);
    return capture(take);
  };
  const disks = await backUp(group);
  isRunning = false;
  await traffic;
  expect((await checkShards(disks, evenRanges(3))).damage).toEqual([]);

  for (const shard of group.shards) await shard.stop();
  for (const [index, disk] of disks.entries()) group.shards[index].disk = disk;
  await group.bootAll();
  await group.settle();
  for (const [tag, feed] of [
    ['bar', 'foo'],
    ['foo', 'bar'],
  ]) {
    const keys = (await group.call('XRANGE', feed, '-', '+')).map(([, fields]) => fields[fields.indexOf('key') + 1]);
    expect(keys.length).toBeGreaterThan(5);
    expect(keys).toEqual(keys.map((_, number) => `{${tag}}${number}`));
  }
});

test('the check finds shards of different moments', async () => {
  const group = await Shards.start();
  await group.call('POLICY SET up {bar}* feed foo');
  const early = await backUp(group);
  await group.call('SET {bar}k v PX 1');
  await group.clock.advance(1);
  await group.settle();
  const late = await backUp(group);
  expect((await checkShards([early[0], late[1], late[2]], evenRanges(3))).damage).toEqual([
    expect.stringContaining('has not sent'),
  ]);
  expect((await checkShards([late[0], late[1], early[2]], evenRanges(3))).damage).toEqual([
    expect.stringContaining('lacks messages'),
  ]);
});

test.each(['the client leaves', 'the time is up'])(
  'messages flow again, and no backup is left, when %s',
  async (end) => {
    const group = await Shards.start();
    await group.call('POLICY SET up {bar}* feed foo');
    const [first, second] = group.shards;
    const { after } = first.loop;
    let ring;
    first.loop.after = (delayMs, task) => (delayMs === 5000 && (ring = task) ? () => {} : after(delayMs, task));
    const { gate } = second.engine;
    const capture = gate.captureAtBoundary.bind(gate);
    let goOn;
    gate.captureAtBoundary = (take) => new Promise((resolve) => (goOn = resolve)).then(() => capture(take));
    const clients = group.shards.map((shard) => shard.connect());
    const replies = clients.map(({ call }) => call('BACKUP START token'));
    await until(() => goOn !== undefined);
    await group.call('SET {bar}k v PX 1');
    await group.clock.advance(1);
    await pass(100);
    expect(await group.call('XLEN foo')).toBe(0);
    expect(await first.call('INFO cluster')).toContain('shard_outbox_messages:1');
    if (end === 'the time is up') ring();
    else first.instance.services.clients.disconnect(clients[0].connection.client);
    await until(() => first.instance.sharding.outboxes[2].length === 0);
    expect(await group.call('XLEN foo')).toBe(1);
    gate.captureAtBoundary = capture;
    goOn();
    for (const index of [1, 2]) {
      expect((await replies[index]).message).toMatch(/^ERR the shards have no common moment/);
      expect((await clients[index].call('BACKUP READ 0 0')).message).toContain('no backup');
    }
    expect((await group.call('BACKUP START')).message).toContain('same token');
  },
);
