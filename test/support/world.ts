import { setImmediate } from 'node:timers';
import { onTestFinished } from 'vitest';
import { toArgs } from '../../src/client/request.ts';
import { defaultTuning } from '../../src/engine/tuning.ts';
import { systemLoop } from '../../src/host/loop.ts';
import { ManualClock } from '../../src/host/manual-clock.ts';
import { loadDefinitions } from '../../src/machines/load-definitions.ts';
import { Instance } from '../../src/server/instance.ts';
import { LocalDatabase } from '../../src/server/local-database.ts';
import { LocalTransport } from '../../src/server/local-transport.ts';
import { Settings } from '../../src/settings/settings.ts';
import { fullCheck } from './full-check.ts';
import { seededRandom } from './seeded-random.ts';
import { SimulatedDisk } from './simulated-disk.ts';

export const START_MS = Date.UTC(2026, 0, 1);

/** Makes a few keys take every path: large values, new pages, compaction, new files and checkpoints. */
export const tinyTuning = {
  ...defaultTuning,
  pageBytes: 2048,
  journalFileBytes: 1024,
  minCheckpointBytes: 2048,
  inlineStringBytes: 24,
  packedCount: 4,
  packedBytes: 100,
  unpackedQueues: 0,
  segmentBytes: 600,
  blockBytes: 100,
  blockCacheBytes: 700,
  unsealedBytes: 150,
  unpackedStreams: 1,
};

export const nextTurn = () => new Promise((resolve) => setImmediate(resolve));

/** Lets turns pass until `condition` holds. */
export async function until(condition) {
  for (let turns = 0; !condition(); turns++) {
    if (turns === 1_000_000) throw new Error(`never came true: ${condition}`);
    await nextTurn();
  }
}

/** The shortest timer is a few turns instead, so that it comes at the same point of every run. */
function afterTurnsOrTime(delayMs, task) {
  if (delayMs > 1) return systemLoop.after(delayMs, task);
  let turnsLeft = 3;
  const count = () => (--turnsLeft === 0 ? task() : turnsLeft > 0 && setImmediate(count));
  setImmediate(count);
  return () => (turnsLeft = 0);
}

/** A manual clock that can also jump, as a wall clock does, with no alarm having rung. */
class JumpingClock extends ManualClock {
  #steppedMs = 0;
  #looks = new Set();

  /** That much time passes unseen, as while the process is down or busy. */
  jump(durationMs) {
    this.nowMs += durationMs;
  }

  /** Someone sets the clock, and no time passes. */
  step(durationMs) {
    this.jump(durationMs);
    this.#steppedMs += durationMs;
    for (const look of this.#looks) look();
  }

  offsetMs() {
    return this.#steppedMs;
  }

  watch(look) {
    this.#looks.add(look);
    return () => this.#looks.delete(look);
  }
}

/**
 * The whole of ebbdb in this process, on a manual clock and a simulated disk. Real time is replaced by a
 * counter, so that background work is cut after every step and the same seed gives the same run.
 */
export class World {
  clock = new JumpingClock(START_MS);
  logged = [];
  informed = [];

  constructor(options = {}) {
    const { seed = 1, tuning = {}, settings = {}, inMemory = false, msPerLook = 1, machines } = options;
    const { atEnd = onTestFinished, renamings = [] } = options;
    this.renamings = renamings.map(([from, to]) => ({ from, to, where: 'test.conf:1' }));
    let elapsedMs = 0;
    this.random = seededRandom(seed);
    this.machines = machines;
    this.loop = { ...systemLoop, after: afterTurnsOrTime, elapsedMs: () => (elapsedMs += msPerLook) };
    this.tuning = { ...defaultTuning, ...tuning };
    this.settings = inMemory ? { ...settings, 'in-memory': 'yes' } : settings;
    this.disk = inMemory ? undefined : new SimulatedDisk(this.random);
    atEnd(() => this.stop());
  }

  static async start(options) {
    const world = new World(options);
    await world.boot();
    return world;
  }

  /** `parts` replace those that the instance would be given. */
  async boot(parts = {}) {
    const { clock, loop, random, disk, tuning } = this;
    const log = { info: (message) => this.informed.push(message), warn: (message) => this.logged.push(message) };
    const settings = new Settings();
    settings.set(Object.entries(this.settings));
    settings.renamings.push(...this.renamings);
    const load = () => loadDefinitions(this.machines);
    const machines = { definitions: await load(), load };
    const host = { clock, loop, random, log };
    this.instance = await Instance.start({ host, disk, settings, tuning, machines, ...parts });
    this.engine = this.instance.engine;
    this.transport = new LocalTransport(this.instance);
    this.db = new LocalDatabase(this.transport);
  }

  /** Runs a command on the connection of `db`, even one that `db.call` refuses there, such as SELECT or MULTI. */
  callUnchecked(request) {
    try {
      return this.db.connection.call(toArgs(request), false);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** As `callUnchecked`, for a command written as one line or as its arguments. An error is returned, not thrown. */
  call = (...request) => this.callUnchecked(words(request)).catch((error) => error);

  /** Another client, with the same `call`. What it is sent unasked collects in `pushes`. */
  connect() {
    const pushes = [];
    const connection = this.transport.openConnection((push) => pushes.push(push));
    const call = (...request) => connection.call(toArgs(words(request)), false).catch((error) => error);
    return { connection, pushes, call };
  }

  /** Turns key events on. Returns a function that gives those heard since it was last called, as `event key`. */
  async listen(flags = 'EA') {
    const { call, pushes } = this.connect();
    await call(`CONFIG SET notify-keyspace-events ${flags}`);
    await call('PSUBSCRIBE __keyevent@*');
    pushes.length = 0;
    return () => pushes.splice(0).map(([, , channel, key]) => `${channel.split(':')[1]} ${key}`);
  }

  /** Waits until no background work is left and everything is committed. */
  async idle() {
    const { engine } = this;
    const isCompacting = () => engine.segmentCompactor.isRunning && engine.stopped === undefined;
    const isErasing = () => (engine.eraser?.isRunning || engine.past?.isBusy) && engine.stopped === undefined;
    do {
      await engine.gate.committed();
      await nextTurn();
      await engine.segments.settled();
    } while (!engine.scheduler.isIdle || isCompacting() || engine.checkpointer?.isRunning || isErasing());
  }

  check() {
    fullCheck(this.engine);
  }

  /** Ends the process, by `losePower` or `killProcess`, without starting another. */
  async crash(how = 'losePower') {
    const next = this.disk[how]();
    this.engine?.fail(new Error('crashed'));
    await this.instance?.closed;
    this.disk = next;
  }

  async restart(downtimeMs = 0, how = 'losePower') {
    await this.crash(how);
    this.clock.jump(downtimeMs);
    await this.boot();
  }

  async stop() {
    if (this.disk !== undefined) this.disk.onCall = () => {};
    this.instance?.shutDown();
    await this.instance?.closed;
  }
}

export const words = (request) => (request.length === 1 ? request[0].split(' ') : request);
