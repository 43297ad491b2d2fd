import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished } from 'vitest';
import { eventually } from '../server/wire.ts';
import { connect } from '../support/resp-client.ts';

export const MACHINES = ['--machines', path.join(import.meta.dirname, 'alarm-machine.js')];

/** So that the clients leave most of the machine to the nodes. */
const REST_MS = 10;
const REFUSED_REST_MS = 50;
const SAVE_EVERY_MS = 700;

const field = (map, name) => map[map.indexOf(name) + 1];
const feedEntries = (entries) => entries.map(([id, fields]) => [field(fields, 'key'), id]);

function jobState([job, queue, [seconds, microseconds]]) {
  return {
    runCount: field(job, 'runs'),
    lastMs: field(job, 'last-run'),
    nextMs: field(job, 'next-run'),
    messageCount: queue === null ? 0 : field(queue, 'ready'),
    nowMs: seconds * 1000 + microseconds / 1000,
  };
}

const JOB_STATE = [['JOB', 'GET', 'tick'], ['QINFO', 'ticks'], ['TIME']];

async function call(client, ...request) {
  const reply = await client.call(...request);
  if (reply instanceof Error) throw reply;
  return reply;
}

/** The replies, from one moment at which the node said that it was the owner. */
async function askOwner(client, requests) {
  const replies = await Promise.all([['MULTI'], ['ROLE'], ...requests, ['EXEC']].map((each) => call(client, ...each)));
  const [[role], ...rest] = replies.at(-1);
  if (role !== 'master') throw new Error('READONLY');
  return rest;
}

function outcomeOf({ message }) {
  if (/^(READONLY|LOADING)/.test(message)) return 'refused';
  return /^(CLUSTERDOWN|the connection closed|(EXECABORT.*)?TRYAGAIN)/.test(message) ? 'unknown' : 'wrong';
}

/** Clients that each stay with one node, whatever it has become, and record all that they see. */
export class Workload {
  history = [];
  isStopped = false;
  lastId = 0;

  static async start(owner, nodes) {
    const workload = new Workload();
    const job = 'JOB SET tick kind push queue ticks enabled yes schedule'.split(' ');
    await eventually(async () => expect(await owner.call('POLICY SET ends expiring:* feed ended')).toBe('OK'));
    await eventually(async () => expect(await owner.call(...job, '* * * * * *')).toBe('OK'));
    const parts = [workload.write, workload.read, workload.watch, workload.consume, workload.save];
    workload.clients = nodes.flatMap((node) => parts.map((part) => workload.keepDoing(node, part.bind(workload))));
    onTestFinished(() => void (workload.isStopped = true));
    return workload;
  }

  async keepDoing(node, part) {
    for (let client; !this.isStopped; ) {
      if (client?.socket.destroyed !== false)
        client = node.hasPort ? await connect(node).catch(() => undefined) : undefined;
      await sleep(client !== undefined && (await part(client)) ? REST_MS : REFUSED_REST_MS);
    }
  }

  /** Returns the operation if it was acknowledged. */
  async record(client, kind, id, perform) {
    const operation = { kind, id, port: client.socket.remotePort, startMs: performance.now() };
    try {
      Object.assign(operation, await perform(), { outcome: 'ok' });
    } catch (error) {
      Object.assign(operation, { outcome: outcomeOf(error), error: error.message });
    }
    this.history.push(Object.assign(operation, { endMs: performance.now() }));
    return operation.outcome === 'ok' ? operation : undefined;
  }

  async write(client) {
    const number = ++this.lastId;
    const store = (kind, request) => {
      const id = `${kind}:${number}`;
      return this.record(client, kind, id, async () => void (await call(client, ...request(id))));
    };
    const [incremented] = await Promise.all([
      this.record(client, 'increment', undefined, async () => ({ value: await call(client, 'INCR', 'counter') })),
      store('append', (id) => ['RPUSH', 'list', id]),
      store('expiring', (id) => ['SET', id, 'value', 'PX', 1 + ((number * 37) % 900)]),
      store('push', (id) => ['QPUSH', 'work', id, 'DELAY', `${number % 200}ms`]),
      store('machine', (id) => ['MACHINE', 'START', id, 'alarm']),
    ]);
    return incremented;
  }

  read(client) {
    return this.record(client, 'read', undefined, async () => ({
      value: Number(await askOwner(client, [['GET', 'counter']])),
    }));
  }

  async watch(client) {
    await this.record(client, 'job', undefined, async () => jobState(await askOwner(client, JOB_STATE)));
    return this.record(client, 'feed', undefined, async () => ({
      entries: feedEntries((await askOwner(client, [['XREVRANGE', 'ended', '+', '-', 'COUNT', 20]]))[0]),
    }));
  }

  async consume(client) {
    const popped = await this.record(client, 'pop', undefined, async () => {
      const [message] = await call(client, 'QPOP', 'work', 'VISIBILITY', '500ms');
      return message && { id: field(message, 'body'), receipt: field(message, 'receipt') };
    });
    if (popped?.id === undefined) return false;
    return this.record(client, 'ack', popped.id, async () => ({
      count: await call(client, 'QACK', 'work', popped.receipt),
    }));
  }

  /** So that the journal is trimmed, and checkpoints are on their way, as faults come. */
  async save(client) {
    await Promise.allSettled([client.call('BGSAVE'), sleep(SAVE_EVERY_MS)]);
  }

  /** Waits until these nodes have acknowledged so many more operations of a kind that began from now on. */
  progress(nodes, count = 20, kind = 'increment') {
    const [first, nowMs] = [this.history.length, performance.now()];
    const counts = ({ outcome, startMs, port, ...rest }) =>
      rest.kind === kind && outcome === 'ok' && startMs > nowMs && nodes.some((node) => node.port === port);
    return eventually(() => expect(this.history.slice(first).filter(counts).length).toBeGreaterThanOrEqual(count));
  }

  /** No node may be paused or cut off. */
  async stop() {
    this.isStopped = true;
    await Promise.all(this.clients);
    // The longest lifetime, delay and visibility.
    await sleep(1000);
  }

  /** What the checker needs of the state at the end. */
  async finalState(owner) {
    const client = await connect(owner);
    const ids = this.history
      .filter(({ kind, outcome }) => kind === 'machine' && outcome !== 'refused')
      .map(({ id }) => id);
    const [counter, list, feed, queue, ...rest] = await askOwner(client, [
      ['GET', 'counter'],
      ['LRANGE', 'list', 0, -1],
      ['XRANGE', 'ended', '-', '+'],
      ['QPEEK', 'work', 'COUNT', 10_000],
      ...JOB_STATE,
      ...ids.map((id) => ['MACHINE', 'GET', id]),
    ]);
    return {
      counter: Number(counter),
      list,
      feed: feedEntries(feed),
      queue: queue.map((message) => field(message, 'body')),
      job: jobState(rest.splice(0, JOB_STATE.length)),
      machines: rest.map((text, index) => [ids[index], JSON.parse(text)?.context.ringCount ?? 0]),
    };
  }
}

/** Every key of a node, with its deadline and contents. */
export async function contentsOf(node) {
  const client = await connect(node);
  const reads = {
    string: (key) => ['GET', key],
    list: (key) => ['LRANGE', key, 0, -1],
    stream: (key) => ['XRANGE', key, '-', '+'],
    queue: (key) => ['QPEEK', key, 'COUNT', 10_000],
    machine: (key) => ['MACHINE', 'HISTORY', key],
  };
  const describe = async (key) => [
    key,
    await call(client, 'PEXPIRETIME', key),
    await call(client, ...reads[await call(client, 'TYPE', key)](key)),
  ];
  return JSON.stringify(await Promise.all((await call(client, 'KEYS', '*')).sort().map(describe)));
}
