import { expect } from 'vitest';
import { assign, createMachine } from 'xstate';
import { fromQueue } from '../../../src/index.ts';

export const machines = {
  order: createMachine({
    context: ({ input }) => ({ input, results: [] }),
    initial: 'charging',
    states: {
      charging: {
        invoke: {
          src: fromQueue('charges'),
          input: ({ context }) => context.input,
          onDone: {
            target: 'paid',
            actions: assign({ results: ({ context, event }) => [...context.results, event.output] }),
          },
        },
      },
      paid: {},
    },
  }),
};

const COUNTERS = Array.from({ length: 12 }, (_, index) => `count${index}`);
const TAGS = Array.from({ length: 8 }, (_, index) => `{t${index}}`);

/** Clients of every kind of consequence, which check each answer as it comes and everything at the end. */
export class Workload {
  faults = [];
  /** The highest count that any client has been told, by key. */
  highest = new Map(COUNTERS.map((key) => [key, 0]));
  /** Each answer of INCR, with its key. */
  counted = new Set();
  acknowledgedCount = 0;
  /** What was sent, and of that what was acknowledged, by the number in its name. */
  sent = { keys: new Map(), letters: new Map(), orders: new Map() };
  /** For each answered write: the server that took it, and what that server's clock showed before and after. */
  spans = new Map();
  /** The tags that have a request on its way. One at a time gives each tag's endings an order. */
  busy = new Set();
  number = 0;
  isStopped = false;

  constructor(world) {
    this.world = world;
  }

  static async start(world) {
    for (const request of [
      'POLICY SET keys {t*}key* feed feed',
      'POLICY SET queues {t*}work dead-letter dead message-ttl 300ms',
      ['JOB', 'SET', 'tick', 'kind', 'push', 'schedule', '* * * * * *', 'queue', 'ticks', 'enabled', 'yes'],
    ])
      expect(await world.call(...[request].flat())).toBe('OK');
    const workload = Object.assign(new Workload(world), { startMs: world.time.nowMs });
    workload.tick();
    return workload;
  }

  tick() {
    const { owners, random, time } = this.world;
    if (this.isStopped) return;
    this.checkOwners(owners.filter(({ instance }) => instance.cluster?.isLinked !== false));
    const key = random.pick(COUNTERS);
    // Also an owner that has been replaced, and does not know.
    for (const copy of owners) void this.count(copy, random.pick(['INCR', 'INCR', 'GET']), key);
    void this[random.pick(['expire', 'expire', 'push', 'order', 'work'])](++this.number, random.pick(TAGS));
    time.after(random.below(120), () => this.tick());
  }

  checkOwners(owners) {
    const ranges = owners
      .map(({ index, instance }) => instance.sharding?.ranges[index] ?? [0, 16_383])
      .sort(([a], [b]) => a - b);
    if (ranges.some(([first], index) => index > 0 && first <= ranges[index - 1][1]))
      this.faults.push(`two owners have a slot: ${ranges.join(' ')}`);
  }

  async count(copy, name, key) {
    const before = this.highest.get(key);
    const reply = await this.world.sendTo(copy, [name, key]);
    if (reply instanceof Error) return;
    // A new shard may answer a later INCR before its parent has answered the last ones from before the cut.
    const isRight = name === 'GET' ? Number(reply) >= before : reply > before && !this.counted.has(`${key} ${reply}`);
    if (name === 'INCR') this.counted.add(`${key} ${reply}`);
    if (!isRight) this.faults.push(`${name} ${key} gave ${reply} after ${before}, at ${this.world.time.nowMs} ms`);
    this.highest.set(key, Math.max(this.highest.get(key), Number(reply)));
    this.acknowledgedCount++;
  }

  async write(sent, name, tag, ...request) {
    if (this.busy.has(tag)) return;
    this.busy.add(tag);
    sent.set(name, false);
    // A killed server never answers.
    const giveUp = this.world.time.after(30_000, () => this.busy.delete(tag));
    let span;
    const clockOf = ({ clocks }) => this.world.time.nowMs + clocks.offsetMs;
    const reply = await this.world.route(request, ({ server }) => (span = { server, fromMs: clockOf(server) }));
    sent.set(name, !(reply instanceof Error));
    if (span !== undefined) this.spans.set(name, { ...span, toMs: clockOf(span.server) });
    giveUp();
    // Two deadlines in the same millisecond have no order.
    this.world.time.after(3, () => this.busy.delete(tag));
  }

  /** Some values are too large for an entry. */
  expire(number, tag) {
    const key = `${tag}key${number}`;
    return this.write(this.sent.keys, key, tag, 'SET', key, 'v'.repeat(number % 7 === 0 ? 90 : 1), 'PX', 700);
  }

  push(number, tag) {
    return this.write(this.sent.letters, `${tag}${number}`, tag, 'QPUSH', `${tag}work`, `${tag}${number}`);
  }

  order(number) {
    return this.write(
      this.sent.orders,
      `order${number}`,
      number,
      'MACHINE',
      'START',
      `order${number}`,
      'order',
      number,
    );
  }

  async work() {
    const { world } = this;
    if (world.ownerOf('charges') === undefined) return 0;
    const queue = world.databaseOf('charges').queue('charges');
    const messages = await queue.pop({ count: 5, visibility: '1s' }).catch(() => []);
    for (const message of messages) await message.resolve(message.body).catch(() => {});
    return messages.length;
  }

  /** Call this once the faults are over. */
  async finish() {
    const { sent, world } = this;
    const { time } = world;
    const { acknowledgedCount } = this;
    await time.until(() => this.acknowledgedCount > acknowledgedCount + 30, 120_000);
    this.isStopped = true;
    await world.balanced();
    do await time.pass(2000);
    while (
      (await time.settle(this.work())) > 0 ||
      world.owners.some(({ instance }) => instance.sharding?.outboxes.some(({ length }) => length > 0))
    );
    await world.balanced();
    expect(this.faults).toEqual([]);
    for (const [key, highest] of this.highest)
      expect(Number(await world.call('GET', key))).toBeGreaterThanOrEqual(highest);
    const bodiesIn = async (key) => {
      const queue = world.databaseOf(key).queue(key);
      return (await time.settle(queue.peek({ count: 10_000 }))).map(({ body }) => body);
    };
    expectOnce(
      sent.keys,
      (await world.call('XRANGE feed - +')).map(([, fields]) => fields[1]),
      this.spans,
    );
    expectOnce(sent.letters, await bodiesIn('dead'), this.spans);
    for (const [key, isAcknowledged] of sent.orders) {
      const state = JSON.parse(await world.call('MACHINE', 'GET', key));
      if (isAcknowledged || state !== null) expect(state.context.results).toEqual([key.slice('order'.length)]);
    }
    const tickCount = (await bodiesIn('ticks')).length;
    expect(tickCount).toBeGreaterThan(0);
    expect(tickCount).toBeLessThanOrEqual((time.nowMs - this.startMs) / 1000 + 2);
    for (const copy of world.owners) {
      const keys = await time.settle(world.sendTo(copy, 'KEYS *'));
      expect(keys.filter((key) => world.ownerOf(key).instance !== copy.instance)).toEqual([]);
    }
  }
}

/** Whatever was acknowledged has arrived, nothing has arrived twice, and what each tag has acknowledged is in order. */
function expectOnce(sent, arrived, spans) {
  expect(arrived.filter((name, index) => arrived.indexOf(name) !== index || !sent.has(name))).toEqual([]);
  const acknowledged = [...sent].flatMap(([name, isAcknowledged]) => (isAcknowledged ? name : []));
  expect(acknowledged.length).toBeGreaterThan(0);
  for (const tag of TAGS) {
    const isOfTag = (name) => name.startsWith(tag) && sent.get(name);
    const [order, written] = [arrived.filter(isOfTag), acknowledged.filter(isOfTag)];
    expect(order.toSorted()).toEqual(written.toSorted());
    const overtaken = order.flatMap((name, index) =>
      written
        .slice(0, written.indexOf(name))
        .filter((earlier) => order.includes(earlier, index) && !mayEndLater(spans.get(earlier), spans.get(name)))
        .map((earlier) => `${name} came before ${earlier}`),
    );
    expect(overtaken).toEqual([]);
  }
}

/** A new owner whose clock is behind its predecessor's gives a later write an earlier deadline. */
const mayEndLater = (earlier, later) => earlier.server !== later.server && earlier.toMs >= Math.floor(later.fromMs);
