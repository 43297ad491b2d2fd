import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import net from 'node:net';
import { expect, onTestFailed, vi } from 'vitest';
import { Node } from '../cluster/nodes.ts';
import { startProxy } from '../cluster/proxy.ts';
import { connect } from '../support/resp-client.ts';

// Real processes with shards, and how to ask them without a cluster client.

export const MAX_SHARDS = 4;

/** As `eventually`, for what takes several failovers or moves. It asks rarely, to leave the machine to the nodes. */
export const atLast = (assertion) => vi.waitFor(assertion, { timeout: 180_000, interval: 100 });

const takenPorts = new Set();

/** The first of `MAX_SHARDS` free ports. They are below the range from which the system picks, so they stay free. */
export async function freePorts() {
  const first = 30_000 + MAX_SHARDS * randomInt(600);
  const probes = Array.from({ length: MAX_SHARDS }, (_, at) => net.createServer().listen(first + at, '127.0.0.1'));
  const outcomes = await Promise.allSettled(probes.map((probe) => once(probe, 'listening')));
  await Promise.all(probes.map((probe) => new Promise((resolve) => probe.close(resolve))));
  if (takenPorts.has(first) || outcomes.some(({ status }) => status === 'rejected')) return freePorts();
  takenPorts.add(first);
  return first;
}

/** Sends requests on a connection of their own, and returns the last reply. An error is returned too. */
export async function callAt(port, ...requests) {
  const client = await connect({ port });
  try {
    const replies = requests.map((request) => client.call(...(Array.isArray(request) ? request : request.split(' '))));
    return (await Promise.all(replies)).at(-1);
  } finally {
    client.socket.destroy();
  }
}

export const portOf = (address) => Number(address?.split(':').at(-1));

/** As `callAt`, but follows redirections, tries again while a shard has no owner, and throws an error. */
export function route({ port }, request) {
  return atLast(async () => {
    let reply = await callAt(port, request);
    if (reply?.message?.startsWith('MOVED')) reply = await callAt(portOf(reply.message), request);
    if (reply instanceof Error) throw reply;
    return reply;
  });
}

const toObject = (pairs) => Object.fromEntries(pairs.flatMap((name, at) => (at % 2 ? [] : [[name, pairs[at + 1]]])));

/** SHARDS LIST. Each shard has `ports`, of which the first is the owner's. */
export async function listShards({ port }) {
  const { shards, split } = toObject(await callAt(port, 'SHARDS LIST'));
  const describe = ({ owner, followers, missing }) => ({
    missing,
    ports: [owner, ...followers.map((each) => toObject(each).address)].map(portOf),
  });
  return { shards: shards.map(toObject).map(describe), split: split && toObject(split) };
}

/** Splits until there are this many shards. A split that a fault has stopped is asked for again. */
export function splitTo(count, servers) {
  return atLast(async () => {
    const states = [];
    for (const server of servers) {
      const { shards, split } = await listShards(server);
      if (shards.length < count && split?.state !== 'running') await callAt(server.port, 'SHARDS SPLIT CONFIRM');
      states.push([shards.length, split]);
    }
    expect(states).toEqual(servers.map(() => [count, null]));
  });
}

/** A node with shards is known by its first port, which therefore cannot be `auto`. */
export class ShardNode extends Node {
  static async create(nats, options) {
    const node = new ShardNode(nats, await Promise.all(nats.ports.map(startProxy)), options);
    node.port = await freePorts();
    onTestFailed(() => console.log(`node ${node.port}\n${node.outputs.map(({ stderr }) => stderr).join('---\n')}`));
    return node;
  }

  static async start(nats, options) {
    return (await ShardNode.create(nats, options)).start();
  }

  async start() {
    await this.run().printed(/^ebbdb ready /m);
    return this;
  }

  get name() {
    return `127.0.0.1:${this.port}`;
  }
}

/** Waits until every node finds two copies of each shard, with copies and owners spread evenly over exactly these nodes. */
export function balanced(nodes, count) {
  const expectEven = (firstPorts) => {
    const counts = nodes.map(({ port }) => firstPorts.filter((each) => each === port).length);
    expect(counts.reduce((sum, each) => sum + each)).toBe(firstPorts.length);
    expect(Math.max(...counts) - Math.min(...counts), `the spread of ${counts}`).toBeLessThanOrEqual(1);
  };
  return atLast(async () => {
    const [{ shards, split }, ...others] = await Promise.all(nodes.map(listShards));
    for (const other of others) expect(other.shards).toEqual(shards);
    expect([split, ...shards.map(({ missing, ports }) => [missing, ports.length])]).toEqual([
      null,
      ...Array(count).fill([[], Math.min(nodes.length, 2)]),
    ]);
    const holders = shards.map(({ ports }, index) => ports.map((port) => port - index));
    expectEven(holders.flat());
    expectEven(holders.map(([owner]) => owner));
    // CLUSTER SLOTS lists a follower once that follower could take over.
    const ranges = await nodes[0].call('CLUSTER SLOTS');
    expect(ranges.flatMap((range) => range.slice(2))).toHaveLength(holders.flat().length);
    return shards.map(({ ports }) => ports);
  });
}
