import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Cluster } from 'ioredis';
import { createCluster } from 'redis';
import { describe, expect, onTestFinished, test } from 'vitest';
import { diskOfDirectory, diskOfNats, foundOn } from '../cluster/markers.ts';
import { hasCurrentNats, startOneNats } from '../cluster/nats.ts';
import { expectRefusal, ownerOf } from '../cluster/nodes.ts';
import { canRun, launch, runEbbdb, scratchDir, startEbbdb } from '../support/programs.ts';
import { connect } from '../support/resp-client.ts';
import { atLast, balanced, callAt, route, ShardNode } from './real-nodes.ts';

const PYTHON = '/usr/bin/python3';
const PYTHON_CLIENT = `
import sys
from redis.cluster import RedisCluster
cluster = RedisCluster(host='127.0.0.1', port=int(sys.argv[1]), read_from_replicas=True)
print(len(cluster.get_primaries()), len(cluster.get_replicas()), *[cluster.get(key).decode() for key in sys.argv[2:] * 2])
`;

/** By the index of their shard. */
const KEYS = ['bar', 'foo'];

const foldersOf = ({ dir }) => fs.readdirSync(dir).filter((name) => name.startsWith('shard-'));

/** The names of the files that hold data, and the text of the map. */
const filesIn = (dir) =>
  fs
    .readdirSync(dir, { recursive: true })
    .filter((name) => /\.(ebb|json)$/.test(name))
    .map((name) => (name.endsWith('.json') ? fs.readFileSync(path.join(dir, name), 'utf8') : name));

async function expectUntouched(nats, options, pattern) {
  const node = await ShardNode.create(nats, options);
  const before = filesIn(node.dir);
  await expectRefusal(node.run(), pattern);
  expect(filesIn(node.dir)).toEqual(before);
}

async function expectClientsWork({ port }) {
  const ioredis = new Cluster([{ host: '127.0.0.1', port }], { scaleReads: 'slave' }).on('error', () => {});
  onTestFinished(() => ioredis.disconnect());
  expect(await Promise.all(KEYS.map((key) => ioredis.get(key)))).toEqual(KEYS);
  expect(['master', 'slave'].map((role) => ioredis.nodes(role).length)).toEqual([2, 2]);
  ioredis.disconnect();

  const nodeRedis = createCluster({ rootNodes: [{ url: `redis://127.0.0.1:${port}` }], useReplicas: true });
  await nodeRedis.on('error', () => {}).connect();
  const found = await Promise.all([...KEYS, ...KEYS].map((key) => nodeRedis.get(key))).catch((error) => error);
  const counts = [nodeRedis.masters.length, nodeRedis.replicas.length];
  nodeRedis.destroy();
  expect([...counts, found]).toEqual([2, 2, [...KEYS, ...KEYS]]);

  const python = await launch(PYTHON, ['-c', PYTHON_CLIENT, port, ...KEYS]).exited;
  expect(python.stdout + python.stderr).toBe('2 2 bar foo bar foo\n');
  for (const key of KEYS)
    expect((await launch('redis-cli', ['-c', '-p', port, 'GET', key]).exited).stdout).toBe(`${key}\n`);

  expect(
    (await callAt(port, 'CLUSTER NODES'))
      .match(/\b(master|slave)\b/g)
      .sort()
      .join(),
  ).toBe('master,master,slave,slave');
  expect((await callAt(port, 'CLUSTER SHARDS')).flat(9).filter((word) => word === 'replica')).toHaveLength(2);
}

/** `shards` has the ports of each shard's owner and follower. */
async function expectFollowersWork(shards) {
  for (const [index, [owner, follower]] of shards.entries()) {
    const key = KEYS[index];
    expect((await callAt(follower, `GET ${key}`)).message).toMatch(new RegExp(`^MOVED \\d+ 127.0.0.1:${owner}$`));
    expect(await callAt(follower, 'READONLY', `GET ${key}`)).toBe(key);
    expect((await callAt(follower, 'READONLY', `SET ${key} other`)).message).toMatch(/^MOVED/);
    expect(await callAt(follower, `POLICY SET policy${index} p${index}:* ttl 1h`)).toBe('OK');
    expect(await callAt(follower, `ACL SETUSER user${index} on >secret`)).toBe('OK');
    for (const [port] of shards) {
      expect(await callAt(port, `POLICY GET policy${index}`)).toContain(`p${index}:*`);
      expect(await callAt(port, `AUTH user${index} secret`)).toBe('OK');
    }
  }
  const subscribers = await Promise.all(shards.flat().map((port) => connect({ port })));
  for (const subscriber of subscribers) await subscriber.call('SUBSCRIBE', 'news');
  // An owner relays nothing until it has heard that its follower has subscribers.
  for (const port of shards.flat()) {
    await atLast(async () => {
      await callAt(port, `PUBLISH news ${port}`);
      for (const { pushes } of subscribers) expect(pushes).toContainEqual(['message', 'news', String(port)]);
    });
  }
}

/** The errors that these nodes' first ports answer, until the first shard answers on one of them. */
async function refusalsUntilFirstShard(nodes) {
  for (const errors = []; ; await sleep(10)) {
    const replies = await Promise.all(nodes.map(({ port }) => callAt(port, 'HELLO').catch(() => [])));
    errors.push(...replies.filter((reply) => reply instanceof Error).map(({ message }) => message));
    if (replies.some((reply) => Array.isArray(reply) && reply[reply.indexOf('shard') + 1] === 0)) return errors;
  }
}

const canRunAll = hasCurrentNats && canRun(PYTHON, '-c', 'import redis') && canRun('redis-cli', '--version');

describe.skipIf(!canRunAll)('shards on a real NATS', { timeout: 900_000 }, () => {
  test("a single server's shards become a cluster, which grows, erases, shrinks and is restored", async () => {
    const [nats, single] = await Promise.all([startOneNats(), startEbbdb({ flags: ['--shards', 2] })]);
    for (const key of KEYS)
      for (const request of [`SET ${key} ${key}`, `SET {${key}}x <secret>`]) await route(single, request);
    await single.kill('SIGTERM');
    const copy = scratchDir();
    fs.cpSync(single.dir, copy, { recursive: true });

    const first = await ShardNode.start(nats, { dir: single.dir });
    const others = await Promise.all([0, 1, 2].map(() => ShardNode.start(nats, { flags: ['--shards', 2] })));
    const nodes = [first, ...others];
    await expectUntouched(nats, { dir: copy }, /holds the data of another server/);
    // Two of the four nodes have no copy of the first shard, and must answer on their first ports all the same.
    await atLast(async () => expectFollowersWork(await balanced(nodes, 2)));
    await atLast(() => expect(nodes.map((node) => foldersOf(node).length)).toEqual([1, 1, 1, 1]));
    await atLast(() => expectClientsWork(nodes.find((node) => foldersOf(node)[0] === 'shard-1')));

    // ERASE does not wait for the node that has given a copy up.
    const disksOf = ({ dir }) => foldersOf({ dir }).map((name) => diskOfDirectory(path.join(dir, name)));
    const holdingSecret = async () => {
      const disks = [await diskOfNats(nats), ...nodes.flatMap(disksOf)];
      return (await Promise.all(disks.map((disk) => foundOn(disk, ['<secret>'])))).flat().length;
    };
    for (const key of KEYS) await route(first, `DEL {${key}}x`);
    expect(await holdingSecret()).toBe(5);
    await route(first, 'ERASE');
    expect(await holdingSecret()).toBe(0);

    // A node that is forgotten is replaced, and ERASE does not wait for it either.
    const lostAt = nodes.findIndex((node) => node !== first && foldersOf(node)[0] === 'shard-0');
    const [lost] = nodes.splice(lostAt, 1);
    expect((await first.call(`SHARDS FORGET ${lost.name}`)).message).toContain('is running');
    await lost.kill();
    const refusals = refusalsUntilFirstShard(nodes.filter((node) => foldersOf(node)[0] === 'shard-1'));
    await route(first, `SHARDS FORGET ${lost.name}`);
    expect(await refusals, 'the first port serves while its new copy loads').toEqual([]);
    await balanced(nodes, 2);
    await route(first, 'ERASE');

    for (const key of KEYS) await route(first, `APPEND ${key} !`);
    await Promise.all(nodes.map((node) => node.kill('SIGTERM')));
    await nats.server.kill();
    fs.rmSync(nats.store, { recursive: true });
    await nats.server.start();
    await expectRefusal(first.run(), /ebbdb cluster restore/);
    for (const { dir, env, port } of nodes) {
      const restored = await runEbbdb(['cluster', 'restore', '--dir', dir, '--port', port], { env }).exited;
      expect(restored).toMatchObject({ code: 0, stdout: expect.stringMatching(/restored/) });
    }
    await Promise.all(nodes.map((node) => node.start()));
    for (const key of KEYS) expect(await route(first, `GET ${key}`)).toBe(`${key}!`);
  });

  test('a cluster without shards refuses the setting shards, and a directory with shards', async () => {
    const [nats, single] = await Promise.all([startOneNats(), startEbbdb({ flags: ['--shards', 2] })]);
    const node = await ownerOf([await ShardNode.start(nats)]);
    await route(node, 'SET key value');
    await Promise.all([single, node].map((each) => each.kill('SIGTERM')));
    await Promise.all([
      expectUntouched(nats, { flags: ['--shards', 4] }, /has the data of one shard/),
      expectUntouched(nats, { flags: ['--shards', 4], dir: node.dir }, /holds the data of one shard/),
      expectUntouched(nats, { dir: single.dir }, /has its own data/),
    ]);
    expect(await (await node.start()).call('GET key')).toBe('value');
  });
});
