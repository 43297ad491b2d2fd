import { deserialize, serialize } from 'node:v8';
import { onTestFinished } from 'vitest';
import { LOCAL_COPY, REPORT, SUPERVISOR } from '../../src/cluster/shards/supervision.ts';
import { Slice } from '../../src/memory/slice.ts';
import { evenRanges, slotOf } from '../../src/requests/slots.ts';
import { seededRandom } from '../support/seeded-random.ts';
import { nextTurn, World } from '../support/world.ts';

/** One shard, on a disk of its own and on the clock of its group. */
class Shard extends World {
  constructor(group, index, options) {
    super({ ...options, seed: (options.seed ?? 1) * 100 + index });
    Object.assign(this, { group, index, clock: group.shards[0]?.clock ?? this.clock });
    // A retry comes after some turns, so that no test waits for real time.
    const { after } = this.loop;
    this.loop.after = (delayMs, task) => after(delayMs === 250 ? 1 : delayMs, task);
  }

  async boot() {
    const { group, index } = this;
    const carry = async (to, bytes) => {
      if (to !== SUPERVISOR) return group.carry(to <= LOCAL_COPY ? LOCAL_COPY - to : to, bytes);
      return serialize(deserialize(bytes)[0] === REPORT.name ? group.report() : undefined);
    };
    await super.boot({ shard: { map: group.map, index, carry } });
    this.showAddresses(group.shards.map((_, each) => ({ port: 7000 + each, tlsPort: 0 })));
  }

  /** Does what a supervisor would. */
  showAddresses(addresses) {
    const { agent } = this.instance;
    const shards = addresses.map((address) => ({
      owner: { host: '', node: '', ...address },
      isUp: true,
      followers: [],
    }));
    Object.assign(agent, { view: { ...agent.view, shards }, tlsPort: addresses[this.index].tlsPort });
  }
}

/**
 * Several shards in this process. Unlike threads they crash one at a time, and with `lossShare` the links between them
 * lose, delay and repeat requests, as a network would.
 */
export class Shards {
  shards = [];
  lossShare = 0;
  inFlightCount = 0;

  static async start({ count = 3, ...options } = {}) {
    const group = Object.assign(new Shards(), {
      map: { id: 'test', ranges: evenRanges(count), isNew: true },
      random: seededRandom(options.seed ?? 1),
    });
    for (let index = 0; index < count; index++)
      group.shards.push(
        new Shard(group, index, {
          atEnd: onTestFinished,
          ...options,
          settings: { ...options.settings, shards: String(count) },
        }),
      );
    await group.bootAll();
    return group;
  }

  get clock() {
    return this.shards[0].clock;
  }

  /** Answers as a supervisor would. */
  report() {
    const statuses = this.shards.flatMap(({ instance }) => instance?.agent.status ?? []);
    return {
      map: this.map,
      copyCount: 2,
      copies: statuses.map((status) => ({ ...status, node: '', port: 7000 + status.index })),
    };
  }

  async bootAll() {
    for (const shard of this.shards) await shard.boot();
    await this.shards[0].instance.sharding.spreadShared();
  }

  /** Gives each shard a port, or the port that it had before. `options` are those of `listen`. */
  async listen(options = {}) {
    const listeners = await Promise.all(
      this.shards.map(({ db }, index) => db.listen({ port: this.ports?.[index] ?? 0, ...options })),
    );
    this.ports = listeners.map(({ port }) => port);
    const addresses = this.ports.map((port) => (options.tls ? { port: 0, tlsPort: port } : { port, tlsPort: 0 }));
    for (const shard of this.shards) shard.showAddresses(addresses);
    return this.ports;
  }

  async restartAll() {
    await Promise.all(this.shards.map((shard) => shard.crash()));
    await this.bootAll();
  }

  async carry(to, bytes) {
    const { random } = this;
    const send = async (mostTurns) => {
      for (let turns = 1 + random.below(mostTurns); turns > 0; turns--) await nextTurn();
      return this.shards[to].instance.agent.receive(bytes);
    };
    this.inFlightCount++;
    try {
      if (random.chance(this.lossShare)) throw new Error('the request is lost');
      if (random.chance(this.lossShare)) send(200).catch(() => {});
      const response = await send(4);
      if (random.chance(this.lossShare)) throw new Error('the response is lost');
      return response;
    } finally {
      this.inFlightCount--;
    }
  }

  of(key) {
    const slot = slotOf(Slice.of(key));
    return this.shards[this.map.ranges.findIndex(([first, last]) => slot >= first && slot <= last)];
  }

  /** The first of `prefix0`, `prefix1`… that this shard has. */
  keyOn(index, prefix = 'k') {
    for (let number = 0; ; number++) if (this.of(prefix + number).index === index) return prefix + number;
  }

  /** Sends a command to the first shard, and follows a redirection as a client would. */
  async call(...request) {
    const reply = await this.shards[0].call(...request);
    const port = /^MOVED \d+ \S+:(\d+)$/.exec(reply?.message)?.[1];
    return port === undefined ? reply : this.shards[port - 7000].call(...request);
  }

  /** Waits until every message between the shards has arrived, and nothing else is left to do. */
  async settle() {
    const isQuiet = ({ engine, instance }) =>
      engine.scheduler.isIdle && instance.sharding.outboxes.every(({ length }) => length === 0);
    do {
      for (const shard of this.shards) await shard.idle();
      await this.clock.advance(0);
    } while (this.inFlightCount > 0 || !this.shards.every(isQuiet));
    for (const shard of this.shards) shard.check();
  }
}
