import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished } from 'vitest';
import { checkCounter, checkOnce } from '../cluster/history.ts';
import { connect } from '../support/resp-client.ts';
import { atLast, MAX_SHARDS, route } from './real-nodes.ts';

/** One in each quarter of the slots. */
const TAGS = ['{b}', '{c}', '{d}', '{a}'];

/** So that the clients leave most of the machine to the nodes. */
const REST_MS = 50;
const REFUSED_REST_MS = 200;

function outcomeOf({ message }) {
  if (/^(MOVED|READONLY|LOADING|EXECABORT|CLUSTERDOWN shard \d+ has no owner)/.test(message)) return 'refused';
  return /^(CLUSTERDOWN|TRYAGAIN|the connection closed)/.test(message) ? 'unknown' : 'wrong';
}

async function call(client, ...request) {
  const reply = await client.call(...request);
  if (reply instanceof Error) throw reply;
  return reply;
}

/**
 * A client for every port of every server, which tries the keys of every shard there and follows no redirection. So a
 * replaced owner goes on being asked, and two owners of a slot would give a counter the same value twice.
 */
export class Workload {
  history = [];
  clients = [];
  lastId = 0;
  isStopped = false;

  /** All keys end into one feed, so most entries go from one shard to another. */
  static async start(servers) {
    const workload = new Workload();
    await route(servers[0], 'POLICY SET ends *}expiring:* feed ended');
    for (const server of servers) workload.add(server);
    onTestFinished(() => void (workload.isStopped = true));
    return workload;
  }

  add({ port }) {
    for (let index = 0; index < MAX_SHARDS; index++) this.clients.push(this.keepAsking(port + index));
  }

  async keepAsking(port) {
    for (let client; !this.isStopped; ) {
      if (client?.socket.destroyed !== false) client = await connect({ port }).catch(() => undefined);
      const served = client === undefined ? [] : await Promise.all(TAGS.map((tag) => this.ask(client, tag)));
      await sleep(served.includes(true) ? REST_MS : REFUSED_REST_MS);
    }
  }

  async ask(client, tag) {
    const id = `${tag}expiring:${++this.lastId}`;
    await this.record(tag, 'read', undefined, async () => {
      // Without shards, a follower answers reads too.
      const requests = [['MULTI'], ['ROLE'], ['GET', `${tag}counter`], ['EXEC']];
      const [[role], value] = (await Promise.all(requests.map((request) => call(client, ...request)))).at(-1);
      if (role !== 'master') throw new Error('READONLY');
      return Number(value);
    });
    const [isServed] = await Promise.all([
      this.record(tag, 'increment', undefined, () => call(client, 'INCR', `${tag}counter`)),
      this.record(tag, 'expiring', id, () => call(client, 'SET', id, 'value', 'PX', 1 + ((this.lastId * 37) % 900))),
    ]);
    return isServed;
  }

  async record(tag, kind, id, perform) {
    const operation = { tag, kind, id, startMs: performance.now() };
    try {
      Object.assign(operation, { value: await perform(), outcome: 'ok' });
    } catch (error) {
      Object.assign(operation, { outcome: outcomeOf(error), error: error.message });
    }
    this.history.push(Object.assign(operation, { endMs: performance.now() }));
    return operation.outcome === 'ok';
  }

  /** Waits until every quarter of the slots has acknowledged writes that began from now on. */
  progress() {
    const [first, nowMs] = [this.history.length, performance.now()];
    const isNewWrite = ({ kind, outcome, startMs }) => kind === 'increment' && outcome === 'ok' && startMs > nowMs;
    return atLast(() => {
      const writes = this.history.slice(first).filter(isNewWrite);
      expect(TAGS.filter((tag) => writes.filter((each) => each.tag === tag).length < 3)).toEqual([]);
    });
  }

  /** Stops the clients, and checks all that they have seen. No server may be paused or cut off. */
  async finish(server) {
    const { history } = this;
    await this.progress();
    this.isStopped = true;
    await Promise.all(this.clients);
    expect(history.filter(({ outcome }) => outcome === 'wrong')).toEqual([]);
    for (const tag of TAGS) {
      const counter = Number(await route(server, `GET ${tag}counter`));
      const own = history.filter((each) => each.tag === tag);
      expect([...checkCounter(own, { counter })]).toEqual([]);
    }
    await atLast(async () => {
      const ended = (await route(server, 'XRANGE ended - +')).map(([, fields]) => fields[fields.indexOf('key') + 1]);
      expect([...checkOnce(history, 'expiring', ended, 'expiry never', 'expiry twice')]).toEqual([]);
    });
  }
}
