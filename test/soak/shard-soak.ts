import assert from 'node:assert/strict';
import { harms, splitUpTo } from '../shards/simulation/harms.ts';
import { SimulatedServers } from '../shards/simulation/servers.ts';
import { fullCheck } from '../support/full-check.ts';
import { seededRandom } from '../support/seeded-random.ts';
import { spillAll } from '../support/spill.ts';
import { dump } from './dump.ts';
import { freeSteps } from './free-workload.ts';
import { sourceFor } from './machines.ts';

const ROUND_COUNT = 5;
const STEPS_PER_ROUND = 120;
const MAX_SHARDS = 8;

/** The flag of an instance whose own process is running a service. */
const HAS_SERVICES = 4;

/** The names of the free workload's keys. Each step gives all of its keys one hash tag. */
const KEY_NAME = /^[a-z]\d$/;
const TAGS = ['{a}', '{b}', '{c}', '{d}'];

/** Longer than any command of the workload blocks, and than a shard waits before it sends a message again. */
const QUIET_MS = 1500;

/** No node's clock is further ahead, so holding all clocks at such a time sets none back. */
const CLOCK_ERROR_MS = 1000;

/**
 * One seed's run of the free workload on shards, through splits and faults. In every other round, the split and the fault
 * come while the clients rest and the wall clocks stand still, and must then leave all data exactly as it was.
 */
export class ShardSoak {
  counts = { shardFaults: 0, shardMessages: 0, shardKeysKept: 0, splits: 0 };

  constructor(seed) {
    this.seed = seed;
    this.random = seededRandom(seed);
  }

  async run() {
    const { random, seed } = this;
    this.world = await SimulatedServers.start({
      seed,
      source: await sourceFor(random),
      nodeCount: random.pick([0, 0, 2]),
      settings: { shards: random.pick(['1', '2']) },
      tuning: random.pick([{}, { feedEntryBytes: 40, feedEntryItems: 3 }]),
    });
    const firstCount = this.world.map.ranges.length;
    for (let round = 0; round < ROUND_COUNT; round++) await this.round(round % 2 === 1);
    this.counts.splits = this.world.map.ranges.length - firstCount;
    for (const server of this.world.running) server.kill();
  }

  async round(isStill) {
    const { random, world } = this;
    const disturbAt = isStill ? undefined : random.below(STEPS_PER_ROUND);
    for (const [at, step] of freeSteps(random, STEPS_PER_ROUND).entries()) {
      this.take(step);
      if (at === disturbAt) await this.disturb();
      await world.time.pass(step.advanceMs ?? step.jumpMs ?? random.pick([0, 0, 3]));
    }
    world.time.heldMs = world.time.nowMs + CLOCK_ERROR_MS;
    const before = await this.rest();
    if (isStill) {
      await this.disturb();
      const after = await this.rest();
      // A restart runs a machine's unfinished service again, which may then finish.
      const isBusy = (key) => before.get(key)?.type === 'machine' && (before.get(key).value.flags & HAS_SERVICES) !== 0;
      for (const key of new Set([...before.keys(), ...after.keys()].filter((key) => !isBusy(key))))
        assert.deepEqual({ [key]: after.get(key) }, { [key]: before.get(key) });
      this.counts.shardKeysKept += after.size;
    }
    world.time.heldMs = undefined;
  }

  /** May begin a split, and then harms a server. */
  async disturb() {
    const { counts, random, world } = this;
    for (const { instance } of world.owners) counts.shardMessages += instance.sharding?.traffic.receivedCount ?? 0;
    if (random.chance(0.7)) splitUpTo(world, world.isCluster ? MAX_SHARDS / 2 : MAX_SHARDS);
    await world.time.pass(random.below(random.pick([60, 400])));
    const harm = world.isCluster ? random.pick([harms.kill, harms.pause, harms.cut]) : harms.kill;
    const mend = harm(random.pick(world.running), world);
    await world.time.pass(random.pick([10, 3000]));
    await mend();
    await world.time.until(() => world.owners.length > 0);
    counts.shardFaults++;
  }

  /** Nobody waits for the reply, since a server that is killed gives none. */
  take({ background, command, spills, transaction }) {
    const { random, world } = this;
    const isSharded = world.owners.some(({ instance }) => instance.sharding !== undefined);
    // Keys without a tag meet the machines' queues, and CROSSSLOT. Ties between such keys would forbid the first split.
    const tag = random.pick(isSharded ? ['', ...TAGS] : TAGS);
    const commands = transaction ?? [command ?? background ?? []];
    const name = commands.flat().find((word) => typeof word === 'string' && KEY_NAME.test(word));
    const copy = name === undefined && tag === '' ? world.owners.at(0) : world.ownerOf(`${name}${tag}`);
    if (copy === undefined) return;
    if (spills) return void spillAll(copy.engine);
    const view = {
      get keys() {
        const tagged = [...dump(copy.engine)[0]].filter(([key]) => key.endsWith(tag));
        return new Map(tagged.map(([key, entry]) => [key.replace(tag, ''), entry]));
      },
      nowMs: copy.engine.nowMs,
      payloads: { queue: [], machine: [] },
    };
    const fill = (word) => (typeof word === 'function' ? fill(word(view)) : KEY_NAME.test(word) ? word + tag : word);
    const mayRun = (words) =>
      words.length > 0 && (isSharded || !words.some((word) => /^(owner|SWAPDB|MOVE|DB)$/.test(word)));
    const requests = commands.filter(mayRun).map((words) => words.map(fill));
    void world.sendTo(copy, ...(transaction ? [['MULTI'], ...requests, ['EXEC']] : requests));
  }

  /** Waits until nothing changes any more, checks every copy, and returns the keys of all shards. */
  async rest() {
    const { world } = this;
    const sequences = () => world.copies.map(({ engine }) => engine.gate.sequence).join();
    for (let before, count = 0; before !== sequences(); count++) {
      assert.ok(count < 40, 'the shards never come to rest');
      await world.balanced();
      before = sequences();
      await world.time.pass(QUIET_MS);
    }
    const all = new Map();
    for (const { engine, index, instance } of world.copies) {
      const owner = world.owners.find((each) => each.index === index);
      const [keys] = dump(engine);
      fullCheck(engine);
      assert.deepEqual(keys, dump(owner.engine)[0], `a follower of shard ${index} differs from its owner`);
      assert.ok(!instance.sharding?.outboxes.some(({ length }) => length > 0), `messages wait in shard ${index}`);
      for (const [key, entry] of keys) {
        assert.equal(world.ownerOf(Buffer.from(key, 'latin1')).index, index, `the shard of ${key}`);
        // The first split adds the instance's slot to each link.
        for (const message of entry.value.messages ?? []) message.link &&= message.link.replace(/^(\d+)@\d+/, '$1');
        all.set(key, entry);
      }
    }
    return all;
  }
}
