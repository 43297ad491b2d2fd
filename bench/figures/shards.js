// What shards cost: on one machine, and on three NATS servers. All processes share this machine's cores and disk.
//
// **One machine.** A server with four shards is compared with a server with one. Both are empty and have run for 30 s
// when their idle cost is measured for 10 s. Each server is then loaded with 1,000,000 keys. Four redis-benchmarks
// with 50 connections each overwrite those keys, each within its own quarter of the slots. redis-benchmark's cluster
// mode is not used, because Redis 8's picks a new hash tag for each request, so the shards would be adding keys while
// the single server overwrote them.
//
// **Held writes.** Two clients each send one SET after another, to a key in the lower and in the upper half of the
// slots. They follow MOVED. After any other failure they wait 10 ms and ask the first node's shards in turn, as a
// cluster client would. The figure is the longest gap between two acknowledged writes of either client.
//
// A _split_ divides the only shard of a server with 1,000,000 keys, and lasts until both halves have shed the other's
// keys. On NATS that server is the cluster's only node. For the _move_, both shards are then filled up to 1,000,000
// keys and a second node joins. The move lasts until that node has copied both and owns one.
//
// **Traffic with NATS.** Two empty nodes each have a copy of four shards, and own two. NATS counts the messages in both
// directions on the nodes' connections, with their headers and payloads but without their subjects. Traffic among the
// NATS servers is left out, and their CPU time is the sum of all three. An idle shard's figures are a quarter of both
// nodes' totals over 10 s, so they cover two copies and a share of the heartbeats. A copy's memory is a third of what a
// node takes beyond a single server. Under load, 50 connections send pipelines of 16 SETs to one shard, so the figures
// include the copy of each batch that goes to the follower, and any checkpoint that is uploaded. A batch is one message
// in the shard's journal.

import { setTimeout as sleep } from 'node:timers/promises';
import { connect, REPLY_TIMEOUT_MS } from '../client.js';
import { NUMBER, VALUE } from '../dataset.js';
import { load } from '../loader.js';
import { startNats } from '../nats.js';
import { usageOf } from '../process-usage.js';
import { mediansOfRounds, redisBenchmark } from '../rates.js';
import { atMost, atMostTimesPeer, megabytes, milliseconds, row, whole } from '../report.js';
import { inTurn, startEbbdb } from '../servers.js';
import { balanced, callAt, startNode, until } from '../shard-nodes.js';

const SHARD_COUNT = 4;
const KEY_COUNT = 1_000_000;
const IDLE_MS = 10_000;

/** V8 collects the garbage of the start in the first 20 s. */
const CALM_MS = 30_000;

/** A hash tag in each quarter of the slots. */
const QUARTERS = ['{b}', '{c}', '{d}', '{a}'];

/** A hash tag in the lower half of the slots, and one in the upper half. */
const HALVES = ['{b}', '{a}'];
const RECONNECT_MS = 10;
const LOADED_SET_COUNT = 400_000;

const setsOf = (prefix) => ({ words: ['SET', `${prefix}${NUMBER}`, VALUE], reply: '+OK\r\n' });
const sum = (values) => values.reduce((total, value) => total + value, 0);
const digits = (value) => (value < 100 ? value.toPrecision(3) : whole(value));
const percentage = (value) => `${value.toFixed(2)}%`;
const microseconds = (value) => `${value < 100 ? value.toFixed(2) : whole(value)} µs`;

/** A client of each shard. `server.client` reaches only the first. */
async function shardsOf(server, scratch) {
  const ranges = await server.client.call('CLUSTER', 'SLOTS');
  const clients = await Promise.all(ranges.map(([, , [, port]]) => connect(port)));
  for (const client of clients) scratch.defer(() => client.disconnect());
  return clients;
}

/** Both servers are empty, and have had no request that would load more of their code. */
async function idleRows([sharded, single]) {
  await sleep(CALM_MS);
  const before = usageOf(sharded.pid);
  await sleep(IDLE_MS);
  const after = usageOf(sharded.pid);
  const percent = (100 * (after.cpuMs - before.cpuMs)) / IDLE_MS / SHARD_COUNT;
  const addedBytes = (after.residentBytes - usageOf(single.pid).residentBytes) / (SHARD_COUNT - 1);
  return [
    row('an idle shard: resident memory', [addedBytes], megabytes, atMost(60e6)),
    row('an idle shard: share of a core', [percent], percentage, atMost(0.1)),
  ];
}

async function setCount(clients) {
  const stats = await Promise.all(clients.map((client) => client.info('commandstats')));
  return sum(stats.map((text) => Number(text.match(/^cmdstat_set:calls=(\d+)/m)?.[1] ?? 0)));
}

/** The server as seen by the clients of one quarter of the slots. */
const quarterOf = (server, clients, at) => ({
  name: server.name,
  port: clients[at % clients.length].options.port,
  expectNoErrors: () => server.expectNoErrors(),
});

async function cpuForOneSet(server, clients, scratch, size, keyCount) {
  const [count, { cpuMs }] = [await setCount(clients), usageOf(server.pid)];
  await Promise.all(
    QUARTERS.map((tag, at) =>
      redisBenchmark(quarterOf(server, clients, at), scratch, size, ['-r', keyCount, ...setsOf(tag).words]),
    ),
  );
  const cpuUs = (1000 * (usageOf(server.pid).cpuMs - cpuMs)) / ((await setCount(clients)) - count);
  const storedCount = sum(await Promise.all(clients.map((client) => client.dbsize())));
  server.expect('the count of keys', storedCount, keyCount * SHARD_COUNT);
  return cpuUs;
}

async function oneMachineRows({ servers: [single], scratch, scaled, rounds }) {
  const sharded = await startEbbdb(scratch, '--shards', SHARD_COUNT);
  const rows = await idleRows([sharded, single]);
  const clientsOf = new Map([
    [sharded, await shardsOf(sharded, scratch)],
    [single, [single.client]],
  ]);
  const keyCount = scaled(KEY_COUNT / SHARD_COUNT);
  for (const [server, clients] of clientsOf)
    for (const [at, tag] of QUARTERS.entries()) await load(quarterOf(server, clients, at), keyCount, setsOf(tag));
  for (const [pipeline, requests] of [
    [16, 4_000_000],
    [1, 300_000],
  ]) {
    const times = await mediansOfRounds(rounds, (share) => {
      const size = { pipeline, requests: scaled((share * requests) / SHARD_COUNT) };
      return inTurn([sharded, single], (server) =>
        cpuForOneSet(server, clientsOf.get(server), scratch, size, keyCount),
      );
    });
    const what = `CPU time for a SET, pipeline ${pipeline}: ${SHARD_COUNT} shards, beside one`;
    rows.push(row(what, times, microseconds, atMostTimesPeer(1.15)));
  }
  return rows;
}

/** Writes to one key until `isOver`, and once more after that. Gives the longest gap between two acknowledgements. */
async function longestGapMs(firstPort, key, isOver) {
  let [port, client, lastMs, longestMs] = [firstPort, undefined, performance.now(), 0];
  for (let isLast = false, failureCount = 0; !isLast; ) {
    try {
      const wasOver = isOver();
      client ??= await connect(port);
      await client.set(key, VALUE);
      longestMs = Math.max(longestMs, performance.now() - lastMs);
      [lastMs, isLast] = [performance.now(), wasOver];
    } catch (error) {
      if (performance.now() > lastMs + REPLY_TIMEOUT_MS) throw error;
      const [, movedTo] = /^MOVED .*:(\d+)$/.exec(error.message) ?? [];
      client?.disconnect();
      client = undefined;
      if (movedTo === undefined) await sleep(RECONNECT_MS);
      port = Number(movedTo ?? firstPort + (++failureCount % HALVES.length));
    }
  }
  client.disconnect();
  return longestMs;
}

async function heldRow(what, { port }, work) {
  let isOver = false;
  const gaps = HALVES.map((tag) => longestGapMs(port, `${tag}probe`, () => isOver));
  const [, ...gapsMs] = await Promise.all([work().finally(() => (isOver = true)), ...gaps]);
  return row(`${what}: the longest that writes are held`, [Math.max(...gapsMs)], milliseconds, atMost(1000));
}

/** Checks that the shards have this many keys, besides those of `heldRow`. */
async function expectKeys(owners, keyCount) {
  const found = sum(await Promise.all(owners.map(({ port }) => callAt(port, 'DBSIZE')))) - HALVES.length;
  if (found !== keyCount) throw new Error(`the shards have ${found} keys, not ${keyCount}`);
}

async function splitRow(where, node, keyCount) {
  await until('an owner', () => callAt(node.port, 'SET', `${HALVES[0]}probe`, VALUE));
  await load(node, keyCount, setsOf('key:'));
  const held = await heldRow(`a split of a shard with ${whole(keyCount)} keys, ${where}`, node, async () => {
    await callAt(node.port, 'SHARDS', 'SPLIT', 'CONFIRM');
    await until("the split's end", async () => {
      const [, shardList, , split] = await callAt(node.port, 'SHARDS', 'LIST');
      return shardList.length === 2 && split === null;
    });
  });
  await expectKeys(await balanced([node], 2), keyCount);
  return held;
}

async function heldRows({ scratch, scaled }) {
  const keyCount = 2 * scaled(KEY_COUNT / 2);
  const rows = [await splitRow('on one machine', await startNode(scratch), keyCount)];
  await scratch.clear();
  const flags = ['--journal', (await startNats(scratch)).journal];
  const nodes = [await startNode(scratch, ...flags)];
  rows.push(await splitRow('on NATS', nodes[0], keyCount));
  for (const [at, owner] of (await balanced(nodes, 2)).entries()) await load(owner, keyCount / 2, setsOf(HALVES[at]));
  const move = async () => {
    nodes.push(await startNode(scratch, ...flags, '--shards', 2));
    await balanced(nodes, 2);
  };
  rows.push(await heldRow(`a move of a shard with ${whole(keyCount)} keys`, nodes[0], move));
  await expectKeys(await balanced(nodes, 2), 2 * keyCount);
  return rows;
}

/** What NATS and the nodes count while `work` runs. */
async function costOf({ servers }, nodes, work) {
  const read = async () => {
    const connections = (await Promise.all(servers.map((server) => server.nodeConnections()))).flat();
    const journal = await until('the journal', () => servers[0].streams.info('ebbdb_bench_journal'));
    return {
      messages: sum(connections.map((each) => each.in_msgs + each.out_msgs)),
      bytes: sum(connections.map((each) => each.in_bytes + each.out_bytes)),
      natsCpuMs: sum(servers.map(({ pid }) => usageOf(pid).cpuMs)),
      nodeCpuMs: sum(nodes.map(({ pid }) => usageOf(pid).cpuMs)),
      batches: journal.state.last_seq,
      elapsedMs: performance.now(),
    };
  };
  const before = await read();
  await work();
  return Object.fromEntries(Object.entries(await read()).map(([name, value]) => [name, value - before[name]]));
}

async function trafficRows({ scratch, scaled }) {
  const [nats, single] = [await startNats(scratch), await startNode(scratch)];
  const flags = ['--journal', nats.journal, '--shards', SHARD_COUNT];
  const nodes = [await startNode(scratch, ...flags), await startNode(scratch, ...flags)];
  await balanced(nodes, SHARD_COUNT);
  await sleep(scaled(CALM_MS));
  const beats = [];
  const callback = (_, { data }) => beats.push(data.length);
  const subscription = nats.servers[0].connection.subscribe('ebbdb.bench.nodes', { callback });
  const idle = await costOf(nats, nodes, () => sleep(IDLE_MS));
  subscription.unsubscribe();
  const addedBytes = (usageOf(nodes[0].pid).residentBytes - usageOf(single.pid).residentBytes) / (SHARD_COUNT - 1);
  const [first] = await balanced(nodes, SHARD_COUNT);
  const count = scaled(LOADED_SET_COUNT);
  const sets = { ...setsOf(HALVES[0]), pipelineLength: 16, connectionCount: 50 };
  const loaded = await costOf(nats, nodes, () => load(first, count, sets));
  const [shardMs, idleShard] = [idle.elapsedMs * SHARD_COUNT, 'an idle shard with two copies'];
  const loadedRows = (what, unitCount) => [
    row(`${what} under load: messages with NATS`, [loaded.messages / unitCount], digits),
    row(`${what} under load: bytes with NATS`, [loaded.bytes / unitCount], digits),
    row(`${what} under load: NATS's CPU time`, [(1000 * loaded.natsCpuMs) / unitCount], microseconds),
    row(
      `${what} under load: CPU time of the owner and its follower`,
      [(1000 * loaded.nodeCpuMs) / unitCount],
      microseconds,
    ),
  ];
  return [
    row(`${idleShard}: messages a second with NATS`, [(1000 * idle.messages) / shardMs], digits),
    row(`${idleShard}: bytes a second with NATS`, [(1000 * idle.bytes) / shardMs], digits),
    row(`${idleShard}: share of a core`, [(100 * idle.nodeCpuMs) / shardMs], percentage),
    row(`${idleShard}: NATS's share of a core`, [(100 * idle.natsCpuMs) / shardMs], percentage),
    row(`${idleShard}: resident memory of each copy`, [addedBytes], megabytes),
    row(`a node with ${SHARD_COUNT} copies: bytes in a heartbeat`, [sum(beats) / beats.length], digits),
    row(
      `a node with ${SHARD_COUNT} copies: heartbeats a second`,
      [(1000 * beats.length) / nodes.length / idle.elapsedMs],
      digits,
    ),
    ...loadedRows('a SET', count),
    ...loadedRows('a batch', loaded.batches),
  ];
}

/** Each part's servers are gone before the next part begins. */
export async function shards(run) {
  const rows = [];
  for (const part of [oneMachineRows, heldRows, trafficRows]) {
    rows.push(...(await part(run)));
    await run.scratch.clear();
  }
  return rows;
}
