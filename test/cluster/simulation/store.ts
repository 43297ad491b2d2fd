import { UnavailableError } from '../../../src/cluster/failures.ts';
import { Link } from '../../../src/cluster/link.ts';
import { Bucket } from '../../../src/cluster/nats/bucket.ts';

// The store behind a cluster, with every fault that src/cluster/backend.ts allows.

const REQUEST_MS = 2000;

/** Each is a probability. */
export const CALM = { lost: 0, late: 0, repeated: 0, stale: 0, dropped: 0 };

/** Keeps every message with the versions at which it came and went, so that a read can see an earlier state. */
class StoredLog {
  messages = [];
  version = 0;
  proposal = undefined;
  /** A test's own faults: whether this message's proposal is dropped, and whether its reply is lost. */
  drops = () => false;
  losesReplyTo = () => false;

  constructor(store, name) {
    Object.assign(this, { store, name });
  }

  /** While a message is proposed its place is refused to others, though the message may never be committed. */
  propose(index, message, reply) {
    const { random, time, faults } = this.store;
    const answer = (isStored) => this.losesReplyTo(message) || reply(isStored);
    if (this.proposal !== undefined || index !== this.messages.length + 1) return answer(false);
    const isDropped = this.drops(message) || random.chance(faults.dropped);
    this.proposal = message;
    time.after(isDropped ? 2500 + random.below(2000) : 1, () => {
      this.proposal = undefined;
      if (isDropped) return;
      this.commit(message);
      answer(true);
    });
  }

  commit({ topic, bytes, replacesTopic }) {
    this.version++;
    if (replacesTopic || this.name === 'lease' || this.name === 'maps') this.remove(topic);
    const index = this.messages.push({ topic, bytes, from: this.version, to: Infinity });
    if (this.name === 'journal') this.store.broadcast('commit', index, bytes);
  }

  remove(topic) {
    for (const each of this.messages) if (each.topic === topic && each.to === Infinity) each.to = this.version;
  }

  /** As a server does that has crashed before the latest removal reached its disk. */
  bringBack() {
    const removedAt = Math.max(0, ...this.messages.map(({ to }) => to).filter(Number.isFinite));
    for (const each of this.messages) if (each.to === removedAt) each.to = Infinity;
  }

  /** The log as of a version. */
  view(version = this.version) {
    const isThere = (each) => each?.from <= version && version < each.to;
    const read = (index) => (isThere(this.messages[index - 1]) ? { ...this.messages[index - 1], index } : undefined);
    return {
      read,
      readLast: (topic) => read(this.messages.findLastIndex((each) => each.topic === topic && isThere(each)) + 1),
      topics: () => [...new Set(this.messages.filter(isThere).map(({ topic }) => topic))],
      extent: () => {
        const lastIndex = this.messages.findLastIndex(({ from }) => from <= version) + 1;
        const firstIndex = this.messages.findIndex(isThere) + 1 || lastIndex + 1;
        const count = this.messages.filter(isThere).length;
        const hasHoles = count <= lastIndex - firstIndex;
        return { firstIndex, lastIndex, hasHoles, lastStamp: String(lastIndex), isCertain: version === this.version };
      },
    };
  }
}

export class Store {
  faults = CALM;
  isDown = false;
  listeners = new Set();

  constructor(time, random) {
    Object.assign(this, { time, random });
    this.loseEverything();
  }

  loseEverything() {
    for (const name of ['journal', 'lease', 'chunks', 'maps']) this[name] = new StoredLog(this, name);
  }

  /** Carries one packet between a node and the store. */
  carry(backend, arrive) {
    const { random, faults } = this;
    const copyCount = random.chance(faults.lost) ? 0 : random.chance(faults.repeated) ? 2 : 1;
    for (let count = 0; count < copyCount; count++) {
      const delayMs = random.chance(faults.late) || count > 0 ? random.below(4000) : 1 + random.below(3);
      this.time.after(delayMs, () => this.isDown || backend.isCut || arrive());
    }
  }

  broadcast(kind, ...args) {
    for (const each of this.listeners) {
      const hear = () => this.listeners.has(each) && each.listener(...args);
      if (each.kind === kind) this.carry(each.backend, () => each.backend.process.deliver(hear));
    }
  }
}

/** One process's view of the store. */
export class SimulatedBackend {
  isCut = false;
  /** So small that batches and checkpoints come in pieces. */
  pieceBytes = 400;

  constructor(store, process, host, values) {
    Object.assign(this, { store, process });
    this.link = new Link(host, values, 'simulated', 'the store');
    this.journal = this.log('journal');
    this.lease = this.log('lease');
    this.objects = new Bucket(this, 'simulated', this.log('chunks'));
  }

  get clockErrorMs() {
    return this.process.offsetMs;
  }

  open() {
    return this.request((reply) => reply());
  }

  onCommit(listener) {
    return this.listen('commit', listener);
  }

  onBroadcast(channel, listener) {
    return this.listen(channel, listener);
  }

  post(channel, bytes) {
    if (!this.isCut) this.store.broadcast(channel, bytes);
  }

  broadcast(channel, bytes) {
    this.post(channel, bytes);
    return new Promise((resolve) => this.process.loop.after(4, resolve));
  }

  async close() {
    for (const each of this.store.listeners) if (each.backend === this) this.store.listeners.delete(each);
  }

  listen(kind, listener) {
    const entry = { backend: this, kind, listener };
    this.store.listeners.add(entry);
    return () => this.store.listeners.delete(entry);
  }

  log(name) {
    const { store } = this;
    const reading = (method) => (argument) =>
      this.request((reply) => {
        const lag = store.random.chance(store.faults.stale) ? store.random.below(6) : 0;
        reply(store[name].view(Math.max(store[name].version - lag, 0))[method](argument));
      });
    return {
      name,
      ...Object.fromEntries(['read', 'readLast', 'extent', 'topics'].map((method) => [method, reading(method)])),
      tryAppend: (index, message) => {
        const copy = { ...message, bytes: Buffer.from(message.bytes) };
        return this.request((reply) => store[name].propose(index, copy, reply));
      },
      removeTopic: (topic) =>
        this.request((reply) => {
          store[name].version++;
          reply(store[name].remove(topic));
        }),
    };
  }

  request(serve) {
    const { store, process } = this;
    return new Promise((resolve, reject) => {
      const cancel = process.loop.after(REQUEST_MS, () => reject(new UnavailableError('timeout')));
      const hear = (result) => {
        cancel();
        resolve(result);
      };
      store.carry(this, () => serve((result) => store.carry(this, () => process.deliver(() => hear(result)))));
    });
  }
}
