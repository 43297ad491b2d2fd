import { once } from 'node:events';
import net from 'node:net';
import { describe, expect, test } from 'vitest';
import { withShards } from '../../src/cli/shard-links.ts';
import { hasNats, startOneNats } from '../cluster/nats.ts';
import { Node, ownerOf } from '../cluster/nodes.ts';
import { connected, urlOf } from '../library/opened.ts';
import { runEbbdb } from '../support/programs.ts';

const POLLING = { timeout: 60_000, interval: 100 };
/** On shards 1 and 0 of two. */
const KEYS = ['a', 'b'];

/** The first of some free ports in a row. They are below the range from which the system picks ports. */
async function freePorts(count) {
  for (;;) {
    const first = 12_000 + Math.floor(Math.random() * 18_000);
    const probes = Array.from({ length: count }, (_, index) => net.createServer().listen(first + index, '127.0.0.1'));
    const outcomes = await Promise.allSettled(probes.map((probe) => once(probe, 'listening')));
    await Promise.all(probes.map((probe) => new Promise((resolve) => probe.close(resolve))));
    if (outcomes.every(({ status }) => status === 'fulfilled')) return first;
  }
}

async function startNode(nats) {
  const port = await freePorts(3);
  const node = await Node.create(nats, { flags: ['--http-port', port + 2] });
  const http = (path, options) => fetch(`http://127.0.0.1:${port + 2}${path}`, options);
  const put = (path, body) =>
    http(path, { method: 'PUT', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) });
  return Object.assign(node, { port, http, put }).start();
}

/** Counts up until the returned function is called. Neither a split nor a handover may fail or repeat a write. */
function keepCounting(db, key) {
  let isStopped = false;
  const done = (async () => {
    for (let count = 1; !isStopped; count++) expect(await db.incr(key)).toBe(count);
  })();
  return async () => {
    isStopped = true;
    await done;
    await db.del(key);
  };
}

describe.skipIf(!hasNats)('a cluster that is split', () => {
  test('serves connect, the commands, HTTP and metrics from any node, also after a failover', async () => {
    const nats = await startOneNats();
    const first = await ownerOf([await startNode(nats)]);
    // The client is told only of the node that will be killed.
    const db = await connected(urlOf(first), { log: { info() {}, warn() {} } });
    const second = await startNode(nats);
    const url = urlOf(second);
    const ebbdb = (...words) => runEbbdb([...words, '--url', url]).exited;
    for (const key of KEYS) await db.set(key, 1);
    const stops = KEYS.map((key) => keepCounting(db, `{${key}}count`));
    expect(await ebbdb('shards', 'split', '--yes')).toMatchObject({ code: 0 });

    const isBalanced = async () => {
      const { shards } = await (await second.http('/api/status')).json();
      const ownsHere = shards.map(({ owner }, index) => owner === `127.0.0.1:${second.port + index}`);
      return shards.every(({ followers, owner }) => owner && followers.length === 1) && ownsHere[0] !== ownsHere[1];
    };
    await expect.poll(() => isBalanced().catch(() => false), POLLING).toBe(true);
    await Promise.all(stops.map((stop) => stop()));
    expect(await Promise.all(KEYS.map((key) => db.incr(key)))).toEqual([2, 2]);
    expect((await ebbdb('shards')).stdout).toMatch(/followers\n0 +0-8191 .* \(lag \d+\)\n1 +8192-16383 /);

    let metrics = '';
    for (const node of [first, second]) {
      for (const key of KEYS) expect((await node.put(`/api/keys/${key}`, { value: '2' })).status).toBe(200);
      const policy = await node.put(`/api/policies/p${node.port}`, { pattern: `p${node.port}:*`, ttl: '1m' });
      expect(await policy.json()).toMatchObject({ name: `p${node.port}` });
      expect(await (await node.http('/readyz?role=owner')).json()).toMatchObject({ status: 'ready', shardsDown: [] });
      expect(await withShards(urlOf(node), (shards) => shards.inTurn((owner) => owner.dbsize()))).toEqual([1, 1]);
      metrics += await (await node.http('/metrics')).text();
    }
    expect(metrics.match(/^ebbdb_keys\{.*lifetime="none".*/gm)).toHaveLength(2);
    expect(metrics.match(/^ebbdb_disk_room_bytes/gm)).toHaveLength(4);

    await first.kill();
    // A read is sent again after a broken connection, so it finds each new owner before the writes are made.
    expect(await Promise.all(KEYS.map((key) => db.get(key)))).toEqual(['2', '2']);
    expect(await Promise.all(KEYS.map((key) => db.incr(key)))).toEqual([3, 3]);
    expect((await ebbdb('shards')).stdout).toContain('missing copies');
    expect(await ebbdb('shards', 'forget', `127.0.0.1:${first.port}`)).toMatchObject({ code: 0 });
  });
});
