import assert from 'node:assert/strict';
import { Follower } from '../support/follower.ts';
import { seededRandom } from '../support/seeded-random.ts';
import { systemError } from '../support/simulated-disk.ts';
import { spillAll } from '../support/spill.ts';
import { nextTurn, tinyTuning } from '../support/world.ts';
import { auditCommit, auditRest, mortalsIn } from './audit.ts';
import { freeSteps } from './free-workload.ts';
import { AUDITED_INDEX, HOLDERS, Ledger, SETUP } from './ledger.ts';
import { definitionsFor, SERVICE_TURNS } from './machines.ts';
import { SoakWorld } from './soak-world.ts';
import { Witness } from './witness.ts';

const ROUND_COUNT = 12;
const STEPS_PER_ROUND = 60;

/** More than a run's expiries can journal while the disk is full. */
const RESERVE_BYTES = 1024 * 1024;

const ROOMY = { ...tinyTuning, blockBytes: 600, segmentBytes: 6000, journalFileBytes: 20_000, blockCacheBytes: 2000 };
const TUNINGS = [tinyTuning, ROOMY, ROOMY, { ...ROOMY, minCheckpointBytes: 30_000, packedCount: 16, packedBytes: 900 }];

/** The disk fails or the process ends at a call that is drawn anew for each round and each start. */
const FAULTS = ['losePower', 'losePower', 'killProcess', 'failCall', 'failSync', 'noSpace', 'nearlyFull', 'stop'];

const inTransaction = (commands) => [['MULTI'], ...commands, ['EXEC']];

/** One seed's run. `counts` tells what it has met. */
export class Soak {
  counts = {};
  pending = [];
  closers = [];

  constructor(seed) {
    const random = seededRandom(seed);
    const tuning = { ...random.pick(TUNINGS), diskReserveBytes: RESERVE_BYTES };
    const settings = {
      appendfsync: random.pick(['always', 'always', 'always', 'everysec', 'no']),
      maxmemory: random.pick(['0', '0', '0', '16kb', '32kb']),
    };
    const options = {
      tuning,
      settings,
      msPerLook: random.pick([1, 1, 0.1]),
      atEnd: (close) => this.closers.push(close),
    };
    this.random = random;
    this.ledger = new Ledger(random);
    this.world = new SoakWorld({ ...options, seed: seed + 1 });
    this.witness = new Witness(this.world.clock, (...change) => auditCommit(...change, this.ledger.acknowledged));
    this.follower = new Follower(this.world, this.witness.durableBatches, { ...options, seed: seed + 2 });
  }

  async run() {
    const { follower, witness, world } = this;
    try {
      this.parts = { machines: await definitionsFor(world.random) };
      await world.bootWatched(witness, this.parts);
      for (const command of SETUP) assert.equal(await world.send(AUDITED_INDEX, [command]), 'OK');
      await world.engine.gate.synced();
      await follower.boot(this.parts);
      for (let round = 0; round < ROUND_COUNT; round++) await this.round();
      Object.assign(world.disk, { onCall() {}, capacityBytes: Infinity });
      await this.rest();
      await world.stop();
      await this.restart();
      await this.follow(Infinity);
      this.count('expiries', mortalsIn(witness.state).filter(({ hasEnded }) => hasEnded).length);
      this.count('commits', witness.commits.length);
      return witness.hash.digest('hex');
    } finally {
      for (const close of this.closers) await close();
    }
  }

  count(name, amount = 1) {
    this.counts[name] = (this.counts[name] ?? 0) + amount;
  }

  async round() {
    const { random, world } = this;
    this.arm(random.below(random.pick([40, 400])));
    for (const step of freeSteps(random, STEPS_PER_ROUND)) {
      if (world.engine.stopped === undefined) await this.take(step);
      if (world.engine.stopped === undefined && random.chance(0.25)) await this.takeAudited();
      for (let turns = random.pick([0, 0, 1, 2, 8]); turns > 0; turns--) await nextTurn();
      if (world.engine.stopped !== undefined) await this.restart();
      if (random.chance(0.1)) await this.follow(random.below(12));
    }
    if (random.chance(0.4)) await this.rest();
    if (world.engine.stopped !== undefined) await this.restart();
  }

  arm(callsLeft) {
    const { disk } = this.world;
    const fault = this.random.pick(FAULTS);
    disk.onCall = (operation) => {
      if (--callsLeft > 0 || (fault === 'failSync' && !operation.startsWith('sync'))) return;
      disk.onCall = () => {};
      this.count(fault);
      if (fault === 'nearlyFull') return this.fill(RESERVE_BYTES);
      if (fault === 'noSpace') return this.fill(this.random.below(500));
      // A clean stop does not wait for room.
      this.mayStop ||= fault !== 'stop' || disk.freeBytes() < RESERVE_BYTES;
      if (fault === 'stop') return void this.world.stop();
      if (fault.startsWith('fail')) throw systemError('EIO');
      this.cut(fault);
    };
  }

  /** Another program takes all the disk but this much, for a while. That may fail a start, and stops nothing. */
  fill(freeBytes) {
    const { disk, loop } = this.world;
    disk.capacityBytes = disk.usedBytes + freeBytes;
    loop.after(this.random.below(1500), () => (disk.capacityBytes = Infinity));
  }

  /** Ends the process, if nothing has yet. */
  cut(how) {
    const { world } = this;
    if (this.nextDisk !== undefined) return;
    this.hasLostPower = how === 'losePower';
    this.nextDisk = world.disk[how]();
    world.engine.fail(new Error('crashed'));
  }

  assertInjected(error) {
    if (!this.mayStop || !/simulated$|^crashed$/.test(error.message)) throw error;
  }

  /** Starts the world again after it has stopped, with faults in the start too. */
  async restart() {
    const { random, witness, world } = this;
    const failure = await world.instance.closed;
    if (failure !== undefined) this.assertInjected(failure.cause);
    await this.finishPending();
    for (let hasStarted = false; !hasStarted; ) {
      if (this.nextDisk === undefined) this.cut(random.pick(['losePower', 'killProcess']));
      // Under the weaker settings, only what the journal has synced is promised to outlive the power.
      if (this.hasLostPower && failure !== undefined && world.settings.appendfsync !== 'always')
        witness.acknowledged = 0;
      [world.disk, this.nextDisk, this.mayStop] = [this.nextDisk, undefined, false];
      world.clock.jump(random.pick([0, 0, 30, 400, 2500, -30, -1500]));
      if (random.chance(0.3)) this.arm(random.below(40));
      const error = await world.bootWatched(witness, this.parts).catch((thrown) => thrown);
      if (error !== undefined && !/ENOSPC: simulated$/.test(error.message)) this.assertInjected(error);
      hasStarted = error === undefined;
      if (hasStarted && world.disk.isOff) world.engine.fail(new Error('crashed'));
    }
    this.count('recoveries');
  }

  async take({ command, transaction, advanceMs, jumpMs, background, spills }) {
    const { random, witness, world } = this;
    if (spills) return void spillAll(world.engine);
    if (advanceMs !== undefined || jumpMs !== undefined) {
      await this.advancing;
      const factor = random.pick([1, 1, 1, 3, 30]);
      if (jumpMs !== undefined) return world.jump(jumpMs * factor * random.pick([1, 1, -1]));
      this.advancing = world.clock.advance(advanceMs * factor).catch(() => {});
      return;
    }
    const index = random.pick([0, 0, 0, 0, 1, 2]);
    const view = { keys: witness.state[index], nowMs: world.clock.now() };
    const fill = (words) =>
      words[0] === 'FLUSHALL' ? ['FLUSHDB'] : words.map((word) => (typeof word === 'function' ? word(view) : word));
    const requests = transaction === undefined ? [command ?? background] : inTransaction(transaction);
    this.track(world.send(index, requests.map(fill)));
  }

  async takeAudited() {
    const { ledger, random, witness, world } = this;
    if (random.chance(0.2)) return this.probe();
    this.track(world.send(AUDITED_INDEX, inTransaction(ledger.draw(witness.state[AUDITED_INDEX]))));
  }

  track(sent) {
    const note = (reply) => {
      if (reply instanceof Error && /^OOM|disk/.test(reply.message)) this.count(reply.message.split(' ')[0]);
    };
    this.pending.push(sent.then(note));
  }

  /** Asks for something that was alive at the last commit, often at its deadline or a millisecond before. */
  async probe() {
    const { random, witness, world } = this;
    await this.advancing;
    const mortal = random.pick(mortalsIn(witness.state).filter(({ hasEnded }) => !hasEnded));
    if (mortal === undefined) return;
    const { name, deadlineMs } = mortal;
    if (random.chance(0.7)) world.jump(deadlineMs - random.below(2) - world.clock.now());
    witness.noteTime();
    const [mayHaveEnded, isDue] = [witness.span.latestMs >= deadlineMs, world.clock.now() >= deadlineMs];
    const request = name[0] in HOLDERS ? [HOLDERS[name[0]].asking, `holder:${name[0]}`, name] : ['EXISTS', name];
    const reply = await world.send(AUDITED_INDEX, [request]);
    if (reply === undefined || reply instanceof Error || (mayHaveEnded && !isDue)) return;
    assert.equal(Boolean(reply), !isDue, `${name} is ${isDue ? 'readable when due' : 'gone before its time'}`);
    this.count('probes');
  }

  async follow(count) {
    const { follower, random, witness } = this;
    if (random.chance(0.1)) void spillAll(follower.engine);
    if (random.chance(0.03)) {
      await follower.crash(random.pick(['losePower', 'killProcess']));
      await follower.boot(this.parts);
    }
    follower.deliver(count);
    witness.compare(follower.engine, 'the follower');
  }

  async finishPending() {
    await this.advancing;
    await Promise.all(this.pending.splice(0));
  }

  /** Lets everything run its course, after which nothing may be left to do. */
  async rest() {
    const { witness, world } = this;
    const { engine } = world;
    await this.advancing;
    for (let changeCount; changeCount !== engine.gate.changeCount && engine.stopped === undefined; ) {
      changeCount = engine.gate.changeCount;
      await Promise.all([world.clock.advance(0), world.idle()]).catch(() => {});
      for (let turns = 0; turns <= SERVICE_TURNS; turns++) await nextTurn();
    }
    if (engine.stopped !== undefined) return;
    auditRest(witness.state, world.clock.now());
    world.check();
    this.count('rests');
  }
}
