// Three NATS servers share the machine with three nodes. The NATS servers use the supplied configuration, which syncs
// each write.
//
// **Throughput.** SET is measured in turn on the owner and on a single server that syncs each write.
//
// **Follower lag** runs from sending an XADD to the owner until a blocked XREAD on a follower has the entry. Meanwhile
// the owner takes 20,000 SETs a second.
//
// **Failover** runs from a SIGKILL of the owner until a follower acknowledges an INCR. A node with an empty directory
// then joins in place of the killed node.
//
// **Pauses of NATS.** Four kinds of pause are tried: the leader of the journal's stream, the leader of the lease's
// stream, two servers for 5 s, and all three servers for 16 s. Each figure runs from when both streams have their final
// leaders until a write is acknowledged, with a resolution of 100 ms.

import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from '../client.js';
import { KEY, VALUE } from '../dataset.js';
import { load } from '../loader.js';
import { startNats } from '../nats.js';
import { whileWriting } from '../paced-writer.js';
import { mediansOfRounds, rateOf } from '../rates.js';
import { atLeastTimesPeer, atMost, milliseconds, perSecond, row, whole } from '../report.js';
import { inTurn, startEbbdb } from '../servers.js';
import { maximum, median, quantile } from '../statistics.js';

const SET = ['SET', KEY, VALUE];
const KEY_COUNT = 1_000_000;
const REQUEST_COUNT = 400_000;
const WRITES_PER_SECOND = 20_000;
const LAG_SAMPLE_COUNT = 2000;
const FAILOVER_COUNT = 5;
const POLL_MS = 5;
const MAX_WAIT_MS = 60_000;
const STREAMS = ['journal', 'lease'];

/** Writes go on for one `journal-lease` after the lease's stream has stopped, so those do not count as resumed. */
const LEASE_MS = 2000;

/** How often a write and a question to NATS are sent during a pause, which is also the figure's resolution. */
const PROBE_MS = 100;

/** Whom each pause stops, given the streams' leaders and all servers. Without a duration it lasts until writes resume. */
const PAUSES = [
  { victims: ({ journal }) => [journal] },
  { victims: ({ lease }) => [lease] },
  { victims: ({ journal }, servers) => servers.filter((server) => server !== journal), durationMs: 5000 },
  // Longer than `journal-timeout`, so the owner gives up and a follower takes over.
  { victims: (_, servers) => servers, durationMs: 16_000 },
];

async function until(what, attempt) {
  for (const endMs = performance.now() + MAX_WAIT_MS; performance.now() < endMs; await sleep(POLL_MS)) {
    const result = await attempt();
    if (result) return result;
  }
  throw new Error(`${what} never came`);
}

/** The owner and then its followers, once both have applied all that it has written. */
function byRole(nodes) {
  return until('an owner with two followers', async () => {
    const roles = await Promise.all(nodes.map(({ client }) => client.role()));
    const owner = nodes[roles.findIndex(([role]) => role === 'master')];
    const isSettled = owner && roles.filter(([, , , link]) => link === 'connected').length === 2;
    return isSettled && (await owner.client.wait(2, 100)) === 2 && [owner, ...nodes.filter((node) => node !== owner)];
  });
}

/** From the sending of an XADD to the owner until a blocked XREAD on the follower has it. */
async function lagsMs(owner, follower, scratch, count) {
  const reader = await connect(follower.port);
  scratch.defer(() => reader.disconnect());
  const lags = [];
  const read = async () => {
    for (let lastId = '0'; lags.length < count; ) {
      const [[, entries]] = await reader.xread('BLOCK', 0, 'STREAMS', 'lag', lastId);
      for (const [, [, sentMs]] of entries) lags.push(performance.now() - Number(sentMs));
      lastId = entries.at(-1)[0];
    }
  };
  const write = async () => {
    const writes = [];
    for (; writes.length < count; await sleep(POLL_MS))
      writes.push(owner.client.xadd('lag', '*', 'sent', performance.now()));
    await Promise.all(writes);
  };
  await Promise.all([read(), write()]);
  return lags;
}

/** From SIGKILL until a follower has acknowledged a write. An empty node then takes the place of the killed one. */
async function failoverMs(nodes, startNode, number) {
  const [owner, ...followers] = await byRole(nodes);
  owner.expect('the count of writes', await owner.client.incr('writes'), 2 * number + 1);
  const killedMs = performance.now();
  process.kill(owner.pid, 'SIGKILL');
  const write = ({ client }) =>
    client.incr('writes').catch((error) => (error.message.startsWith('READONLY') ? 0 : Promise.reject(error)));
  const count = await until('a new owner', async () => Math.max(...(await Promise.all(followers.map(write)))));
  const resumedMs = performance.now() - killedMs;
  owner.expect('the count of writes after a failover', count, 2 * number + 2);
  nodes[nodes.indexOf(owner)] = await startNode();
  return resumedMs;
}

/** The server that leads each stream, once every replica is up to date. */
function settledLeaders({ servers }) {
  return until('a NATS with every replica current', async () => {
    const found = await Promise.all(STREAMS.map(servers[0].replicasOf));
    if (!found.every((each) => each?.replicas.every(({ current }) => current))) return undefined;
    return Object.fromEntries(
      found.map(({ leader }, at) => [STREAMS[at], servers.find(({ name }) => name === leader)]),
    );
  });
}

/** On a connection of its own, since a node that gives up as the owner closes its connections. */
async function tryWrite({ port }) {
  const client = await connect(port);
  await client.incr('paused').finally(() => client.disconnect());
}

/** Pauses NATS servers. Returns the time from when both streams had their final leaders until a write was acknowledged. */
async function pauseMs(nats, nodes, scratch, { victims, durationMs }) {
  await byRole(nodes);
  const paused = victims(await settledLeaders(nats), nats.servers);
  const signal = (name) => paused.map(({ pid }) => process.kill(pid, name));
  const witness = nats.servers.find((server) => !paused.includes(server)) ?? paused[0];
  signal('SIGSTOP');
  await sleep(durationMs ?? LEASE_MS);
  if (durationMs !== undefined) signal('SIGCONT');
  let [leaders, ledSinceMs, resumedMs] = [undefined, Infinity, undefined];
  const askLeaders = async () => {
    const found = await Promise.all(STREAMS.map(witness.replicasOf));
    const names = found.map((each) => each?.leader).join();
    if (!found.includes(undefined) && names !== leaders) [leaders, ledSinceMs] = [names, performance.now()];
  };
  await until('a write after a pause', async () => {
    void askLeaders();
    for (const node of nodes)
      tryWrite(node).then(
        () => (resumedMs ??= performance.now()),
        () => {},
      );
    await sleep(PROBE_MS);
    return resumedMs;
  });
  const tookMs = Math.max(resumedMs - ledSinceMs, 0);
  signal('SIGCONT');
  for (const node of nodes) {
    const client = await until('a node after a pause', () => connect(node.port).catch(() => undefined));
    scratch.defer(() => client.disconnect());
    node.client = client;
  }
  return tookMs;
}

export async function cluster({ servers: [single], scratch, scaled, rounds }) {
  const keyCount = scaled(KEY_COUNT);
  const nats = await startNats(scratch);
  const startNode = () => startEbbdb(scratch, '--journal', nats.journal);
  const nodes = [await startNode(), await startNode(), await startNode()];
  const [owner, follower] = await byRole(nodes);
  await inTurn([owner, single], (server) => load(server, keyCount, { words: SET, reply: '+OK\r\n' }));
  const [clusterRate, singleRate] = await mediansOfRounds(rounds, (share) =>
    inTurn([owner, single], async (server) => {
      const rate = await rateOf(server, scratch, {
        words: SET,
        pipeline: 16,
        requests: scaled(REQUEST_COUNT * share),
        keyCount,
      });
      await byRole(nodes);
      for (const node of nodes) await node.settle();
      return rate;
    }),
  );
  for (const node of nodes) node.expect('the count of keys', await node.client.dbsize(), keyCount);
  const { result: lags, rate } = await whileWriting(owner, { perSecond: WRITES_PER_SECOND, keyCount }, () =>
    lagsMs(owner, follower, scratch, scaled(LAG_SAMPLE_COUNT)),
  );
  const failovers = [];
  while (failovers.length < scaled(FAILOVER_COUNT))
    failovers.push(await failoverMs(nodes, startNode, failovers.length));
  const pauses = [];
  for (const pause of PAUSES) pauses.push(await pauseMs(nats, nodes, scratch, pause));
  const afterPause = `NATS having leaders again to the next acknowledged write, ${pauses.length} kinds of pause`;
  const set = `SET, pipeline 16, ${whole(keyCount)} keys`;
  const lag = `a write's sending to its read on a follower, beside ${whole(rate)} SETs a second`;
  const resume = `SIGKILL of the owner to the next acknowledged write, ${failovers.length} times`;
  return [
    row(`${set}: a cluster, beside a single ebbdb`, [clusterRate, singleRate], perSecond, atLeastTimesPeer(0.3)),
    row(`${lag}: median`, [median(lags)], milliseconds),
    row(`${lag}: p99`, [quantile(lags, 0.99)], milliseconds, atMost(50)),
    row(`${resume}: median`, [median(failovers)], milliseconds),
    row(`${resume}: longest`, [maximum(failovers)], milliseconds, atMost(3000)),
    row(`${afterPause}: median`, [median(pauses)], milliseconds),
    row(`${afterPause}: longest`, [maximum(pauses)], milliseconds, atMost(5000)),
  ];
}
