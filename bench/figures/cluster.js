import { setTimeout as sleep } from 'node:timers/promises';
import { natsServers, nodeEnvironment } from '../../deploy/nats/local.js';
import { connect } from '../client.js';
import { KEY, VALUE } from '../dataset.js';
import { load } from '../loader.js';
import { whileWriting } from '../paced-writer.js';
import { mediansOfRounds, rateOf } from '../rates.js';
import { atLeastTimesPeer, atMost, milliseconds, perSecond, row, whole } from '../report.js';
import { freePort, inTurn, startEbbdb } from '../servers.js';
import { maximum, median, quantile } from '../statistics.js';

const SET = ['SET', KEY, VALUE];
const KEY_COUNT = 1_000_000;
const REQUEST_COUNT = 1_000_000;
const WRITES_PER_SECOND = 20_000;
const LAG_SAMPLE_COUNT = 2000;
const FAILOVER_COUNT = 10;
const POLL_MS = 5;
const MAX_WAIT_MS = 60_000;

async function until(what, attempt) {
  for (const endMs = performance.now() + MAX_WAIT_MS; performance.now() < endMs; await sleep(POLL_MS)) {
    const result = await attempt();
    if (result) return result;
  }
  throw new Error(`${what} never came`);
}

/** Returns how to start a node on them. */
async function startNats(scratch) {
  const free = new Set();
  while (free.size < 6) free.add(await freePort());
  const [ports, routePorts, password] = [[...free].slice(0, 3), [...free].slice(3), 'bench'];
  for (const { args, env } of natsServers({ dir: scratch.directory(), ports, routePorts, password }))
    scratch.launch('env', [...Object.entries(env).map((pair) => pair.join('=')), 'nats-server', ...args]);
  const settings = nodeEnvironment({ ports, password, name: 'bench' });
  const flags = [
    '--journal',
    settings.EBBDB_JOURNAL,
    '--journal-allow-unsynced',
    settings.EBBDB_JOURNAL_ALLOW_UNSYNCED,
  ];
  return () => startEbbdb(scratch, ...flags);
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

export async function cluster({ servers: [single], scratch, scaled, rounds }) {
  const keyCount = scaled(KEY_COUNT);
  const startNode = await startNats(scratch);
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
  const set = `SET, pipeline 16, ${whole(keyCount)} keys`;
  const lag = `a write's sending to its read on a follower, beside ${whole(rate)} SETs a second`;
  const resume = `SIGKILL of the owner to the next acknowledged write, ${failovers.length} times`;
  return [
    row(`${set}: a cluster, beside a single ebbdb`, [clusterRate, singleRate], perSecond, atLeastTimesPeer(0.3)),
    row(`${lag}: median`, [median(lags)], milliseconds),
    row(`${lag}: p99`, [quantile(lags, 0.99)], milliseconds, atMost(50)),
    row(`${resume}: median`, [median(failovers)], milliseconds),
    row(`${resume}: longest`, [maximum(failovers)], milliseconds, atMost(3000)),
  ];
}
