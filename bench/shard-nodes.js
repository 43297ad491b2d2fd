import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import net from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, HOST } from './client.js';
import { EBBDB } from './servers.js';

const PORT_COUNT = 4;
const POLL_MS = 100;
const MAX_WAIT_MS = 300_000;

/** The first of several free ports. They are below the range from which the system picks, so they stay free. */
async function freePorts() {
  const first = 20_000 + PORT_COUNT * randomInt(2000);
  const probes = Array.from({ length: PORT_COUNT }, (_, at) => net.createServer().listen(first + at, HOST));
  const outcomes = await Promise.allSettled(probes.map((probe) => once(probe, 'listening')));
  await Promise.all(probes.map((probe) => new Promise((resolve) => probe.close(resolve))));
  return outcomes.every(({ status }) => status === 'fulfilled') ? first : freePorts();
}

/** A server with ports for four shards. */
export async function startNode(scratch, ...flags) {
  const port = await freePorts();
  const own = ['--bind', HOST, '--port', port, '--http-port', 0, '--dir', scratch.directory()];
  const { pid, printed } = scratch.launch(process.execPath, [EBBDB, 'serve', ...own, ...flags]);
  await printed(/^ebbdb ready/m);
  return { name: 'ebbdb', pid, port };
}

/** On a connection of its own, since a handover closes connections. */
export async function callAt(port, ...request) {
  const client = await connect(port);
  return client.call(...request).finally(() => client.disconnect());
}

/** Repeats `attempt` until it gives something. */
export async function until(what, attempt) {
  for (const endMs = performance.now() + MAX_WAIT_MS; performance.now() < endMs; await sleep(POLL_MS)) {
    const result = await attempt().catch(() => undefined);
    if (result) return result;
  }
  throw new Error(`${what} never came`);
}

/** Waits until each node has a copy of every shard and an equal share of the owners. Gives the owners in the order of their slots. */
export function balanced(nodes, shardCount) {
  return until('an even spread of the shards', async () => {
    const ranges = await callAt(nodes[0].port, 'CLUSTER', 'SLOTS');
    const owners = ranges.map(([, , [, port]]) => ({ name: 'ebbdb', port }));
    const ownsItsShare = (node) =>
      owners.filter(({ port }) => port >= node.port && port < node.port + PORT_COUNT).length * nodes.length ===
      shardCount;
    return ranges.every((range) => range.slice(2).length === nodes.length) && nodes.every(ownsItsShare) && owners;
  });
}
