import { toArgs } from '../../../src/client/request.ts';
import { MARK_NAME } from '../../../src/cluster/node-directory.ts';
import { Fleet } from '../../../src/cluster/shards/nodes/fleet.ts';
import { shardsToRestore } from '../../../src/cluster/shards/shard-map.ts';
import { Supervisor } from '../../../src/cluster/shards/supervisor/supervisor.ts';
import { loadDefinitions } from '../../../src/machines/load-definitions.ts';
import { Slice } from '../../../src/memory/slice.ts';
import { evenRanges, slotOf } from '../../../src/requests/slots.ts';
import { ClusterNode } from '../../../src/server/cluster-node.ts';
import { Instance } from '../../../src/server/instance.ts';
import { LocalDatabase } from '../../../src/server/local-database.ts';
import { LocalTransport } from '../../../src/server/local-transport.ts';
import { Settings } from '../../../src/settings/settings.ts';
import { Process, Time } from '../../cluster/simulation/machine.ts';
import { SimulatedBackend, Store } from '../../cluster/simulation/store.ts';
import { seededRandom } from '../../support/seeded-random.ts';
import { SimulatedDisk } from '../../support/simulated-disk.ts';
import { tinyTuning, words } from '../../support/world.ts';

// Whole servers with shards, in simulated time: the real supervisor, fleet and shards, with simulated threads, disks and store.

const tuning = { ...tinyTuning, pageBytes: 64 * 1024, minCheckpointBytes: 64 * 1024, blockBytes: 600 };
const FIRST_PORT = 7000;

/** One copy of a shard, as `ThreadCopy` runs it. */
class SimulatedCopy {
  instance = undefined;
  isStopping = false;

  constructor(server, task, carry) {
    Object.assign(this, { server, task });
    const { index, isUnborn, map } = task;
    const openFolder = async (other) => server.folder(other);
    this.ended = this.run({ index, isUnborn, map, carry, openFolder }).catch((error) => error);
  }

  request(bytes) {
    const { process } = this.server;
    const turn = () => new Promise((resolve) => process.loop.soon(resolve));
    return turn().then(() => this.instance?.agent.receive(bytes) ?? Promise.reject(new Error('the shard is loading')));
  }

  stop() {
    this.isStopping = true;
    this.node?.interrupt();
    this.instance?.shutDown();
  }

  async run(place) {
    const { server, task } = this;
    const { host, world } = server;
    const settings = server.settings.copy();
    settings.set([['shards', String(task.map.ranges.length)], ...(task.settings ?? [])]);
    const parts = { host, tuning: { ...tuning, ...world.tuning }, machines: world.machines };
    const disk = server.folder(task.index);
    if (!world.isCluster) return this.adopt(await Instance.start({ ...parts, settings, disk, shard: place })).closed;
    const backend = server.connect(world.storeOf(task.map.journals?.[task.index] ?? ''));
    this.node = new ClusterNode({ ...parts, backend, place, openDisk: async () => disk }, settings, undefined);
    try {
      while (!this.isStopping) {
        const life = await this.node.load();
        this.adopt(life.instance);
        life.takePart(server.name, FIRST_PORT + task.index);
        const end = await life.ended;
        if (end !== 'reload') return end;
      }
    } catch (error) {
      if (!this.isStopping) throw error;
    } finally {
      await this.node.close();
    }
  }

  adopt(instance) {
    this.instance = instance;
    void instance.closed.then(() => (this.instance = undefined));
    void instance.agent.listensAt({ host: this.server.name, port: FIRST_PORT + this.task.index, tlsPort: 0 }, 0);
    if (this.isStopping) instance.shutDown();
    return instance;
  }
}

/** One machine, and the `Launcher` of the process that runs on it. */
class SimulatedServer {
  disks = new Map();
  savedMap = undefined;
  copies = new Map();
  /** What ended its process, unless that was a kill. */
  exit = undefined;
  logged = [];
  warnings = [];
  anchor = undefined;
  roomBytes = 2 ** 30;
  /** For the disks that are made from now on. */
  capacityBytes = Infinity;

  constructor(world, name) {
    const { random } = world;
    Object.assign(this, { world, name });
    this.clocks = { rate: 0.98 + random.below(41) / 1000, offsetMs: random.below(200) - 100 };
  }

  get folders() {
    return new Set(this.disks.keys());
  }

  get isRunning() {
    return this.process?.state === 'running';
  }

  folder(index) {
    const { capacityBytes, process, world } = this;
    if (!this.disks.has(index))
      this.disks.set(index, Object.assign(new SimulatedDisk(world.random), { capacityBytes }));
    return process.mount(this.disks.get(index), world.random);
  }

  connect(store) {
    const backend = new SimulatedBackend(store, this.process, this.host, this.settings.values);
    const run = this.run;
    Object.defineProperty(backend, 'isCut', { get: () => run.isCut });
    run.backends.push(backend);
    return Object.assign(backend, { pieceBytes: 2000 });
  }

  /** A new process. */
  launch() {
    const { world } = this;
    const process = new Process(world.time, this.clocks);
    const note = (message) => this.logged.push(message);
    const log = { info: note, warn: (message) => this.warnings.push(message) && note(message) };
    const host = { clock: process.clock, loop: process.loop, random: world.random, log };
    const settings = new Settings();
    settings.set(Object.entries(world.settings));
    Object.assign(this, {
      process,
      host,
      settings,
      exit: undefined,
      supervisor: undefined,
      copies: new Map(),
      run: { isCut: false, backends: [] },
    });
    return process;
  }

  start() {
    const process = this.launch();
    this.serve().then(
      (failure) => this.noteExit(process, failure ?? 'stopped'),
      (error) => this.noteExit(process, error),
    );
    return this;
  }

  /** A killed process goes on for a few promises, and must touch nothing meanwhile. */
  async serve() {
    const { host, process, settings, world } = this;
    const unlessDead = (work) => (process.state === 'dead' ? new Promise(() => {}) : work());
    const server = this;
    const launcher = {
      get folders() {
        return server.folders;
      },
      get roomBytes() {
        return server.roomBytes;
      },
      launch: (task, carry) => {
        if (process.state === 'dead') return { ended: new Promise(() => {}), stop() {} };
        return this.copies.set(task.index, new SimulatedCopy(this, task, carry)).get(task.index);
      },
      removeFolder: async (index) => unlessDead(() => void this.disks.delete(index)),
      saveMap: (map) =>
        new Promise((resolve) => process.loop.after(world.random.below(5), resolve)).then(() => (this.savedMap = map)),
    };
    const { shards } = settings.values;
    const first = { id: 'simulated', ranges: evenRanges(shards), ...(shards > 1 && { isNew: true }) };
    const fleet = world.isCluster ? new Fleet(this.fleetBackend(), `${this.name}:${FIRST_PORT}`, launcher) : undefined;
    for (const index of this.folders)
      if (fleet && index >= (this.savedMap?.ranges.length ?? 1)) this.disks.delete(index);
    if (shards > 1 || this.savedMap !== undefined) await fleet?.open(first);
    this.supervisor = new Supervisor({ host, values: settings.values, launcher, fleet }, this.savedMap ?? first);
    this.supervisor.start();
    return this.supervisor.ended;
  }

  /** As `ebbdb cluster restore` does. */
  async restore() {
    this.launch();
    const { disks, host, settings, world } = this;
    // A directory has no map until a first split has begun to make its new shard.
    if (this.savedMap?.ranges.length === 1 && this.savedMap.split?.attempt === undefined) this.savedMap = undefined;
    const map = this.savedMap;
    const hasJoined = (index) => disks.get(index)?.names.has(MARK_NAME);
    for (const index of map ? shardsToRestore(map, this.folders, hasJoined) : [0]) {
      const backend = this.connect(world.storeOf(map ? (map.journals[index] ?? map.split.attempt) : ''));
      const parts = { host, tuning, machines: world.machines, backend, openDisk: async () => this.folder(index) };
      await world.time.settle(new ClusterNode(parts, settings, undefined).restore());
    }
    const fleet = new Fleet(this.fleetBackend(), '', { saveMap: async () => {} });
    if (map) await world.time.settle(fleet.find(async () => undefined).then(() => fleet.restore(map)));
    this.kill();
  }

  fleetBackend() {
    const { world } = this;
    const backend = this.connect(world.store);
    return Object.assign(backend, {
      maps: backend.log('maps'),
      hasFirstJournal: async () => world.storeOf('').journal.messages.length > 0,
      removeJournal: (suffix) => backend.request((reply) => reply(world.stores.delete(suffix))),
    });
  }

  noteExit(process, exit) {
    if (process.state === 'dead') return;
    this.kill();
    this.exit = exit;
  }

  /** `how` is `killProcess` or `losePower`. */
  kill(how = 'killProcess') {
    this.process.state = 'dead';
    for (const backend of this.run.backends) backend.close();
    this.copies = new Map();
    for (const [index, disk] of this.disks) this.disks.set(index, disk[how]());
  }

  stop() {
    void this.supervisor.stop();
    return this.world.time.until(() => this.exit !== undefined);
  }
}

export class SimulatedServers {
  time = new Time();
  stores = new Map();

  /** With a `nodeCount` of 0 there is one machine, with its journals on its own disk. */
  static async start({ seed = 1, nodeCount = 0, settings = {}, machines = {}, source, tuning = {} } = {}) {
    const world = new SimulatedServers();
    const random = seededRandom(seed);
    Object.assign(world, { random, settings, tuning, isCluster: nodeCount > 0, store: new Store(world.time, random) });
    world.machines = source ?? { definitions: await loadDefinitions(machines) };
    world.servers = Array.from({ length: nodeCount || 1 }, (_, index) => new SimulatedServer(world, `n${index}`));
    for (const server of world.servers) server.start();
    await world.balanced();
    return world;
  }

  add() {
    this.servers.push(new SimulatedServer(this, `n${this.servers.length}`));
    return this.servers.at(-1).start();
  }

  /** The streams of one shard. They share the weather of the whole store. */
  storeOf(suffix) {
    if (!this.stores.has(suffix)) {
      const store = Object.assign(Object.create(this.store), { listeners: new Set() });
      store.loseEverything();
      this.stores.set(suffix, store);
    }
    return this.stores.get(suffix);
  }

  get running() {
    return this.servers.filter(({ isRunning }) => isRunning);
  }

  /** The newest map that a running server has. */
  get map() {
    const maps = this.running.flatMap(({ supervisor }) => supervisor?.map ?? []);
    return maps.sort((a, b) => b.ranges.length - a.ranges.length)[0];
  }

  /** Every instance that is running, each with its server and its shard's index. */
  get copies() {
    return this.running.flatMap((server) =>
      [...server.copies].flatMap(([index, { instance }]) =>
        instance && !instance.engine.stopped ? { server, index, instance, engine: instance.engine } : [],
      ),
    );
  }

  /** The instances that take themselves for owners. */
  get owners() {
    return this.copies.filter(({ engine }) => !engine.isFollower);
  }

  /** Waits until every shard has its owner and its copies, evenly spread, and no split is running. */
  balanced(limitMs = 60_000) {
    const spread = (copies) => {
      const counts = this.running.map((server) => copies.filter((copy) => copy.server === server).length);
      return Math.max(...counts) - Math.min(...counts);
    };
    return this.time
      .until(() => {
        for (const { exit } of this.servers) if (exit instanceof Error) throw exit;
        const { copies, map, owners, running } = this;
        const count = map?.ranges.length;
        const copyCount =
          count === 1 ? running.length : Math.min(Number(this.settings['shard-copies'] ?? 2), running.length);
        const isKnown = ({ agent, cluster, engine }) =>
          cluster?.isLinked !== false &&
          (!engine.isFollower || cluster.mayTakeOver) &&
          !agent.isSplitting &&
          (engine.isFollower || !agent.yields) &&
          (count === 1 || agent.view.shards.filter(({ isUp }) => isUp).length === count);
        return (
          owners.length === count &&
          copies.length === count * copyCount &&
          copies.every(({ instance }) => isKnown(instance)) &&
          running.every(({ disks, supervisor }) => disks.size === supervisor?.indexes.length) &&
          (count === 1 || (spread(copies) <= 1 && spread(owners) <= 1))
        );
      }, limitMs)
      .catch((cause) => {
        throw new Error(`the shards are not balanced:\n${this.describe()}`, { cause: cause.message.slice(0, 200) });
      });
  }

  describe() {
    const lines = this.running.map(({ disks, logged, name, supervisor }) => {
      const copies = supervisor?.statuses.map(
        ({ index, isReady, role }) => `${role} of ${index}${isReady ? '' : ' (not ready)'}`,
      );
      return `${name}: ${copies}; folders ${[...disks.keys()]}; ${JSON.stringify(supervisor?.map)}\n  ${logged.slice(-5).join('\n  ')}`;
    });
    return lines.join('\n');
  }

  /** Sends requests over one new connection, and resolves with the last reply. An error is returned. */
  async sendTo({ instance }, ...requests) {
    let connection;
    try {
      connection = new LocalTransport(instance).openConnection(() => {});
      return (await Promise.all(requests.map((request) => connection.call(toArgs(words([request].flat())), false)))).at(
        -1,
      );
    } catch (error) {
      return error;
    } finally {
      connection?.close();
    }
  }

  /** Sends a request to any copy, and follows redirections as a cluster's client would. */
  send(...request) {
    return this.route(request, () => {});
  }

  /** As `send`, and tells `onTry` of each copy that gets the request. */
  async route(request, onTry) {
    let copy = this.random.pick(this.copies.length > 0 ? this.copies : [undefined]);
    for (let count = 0; copy !== undefined && count < 5; count++) {
      onTry(copy);
      const reply = await this.sendTo(copy, request);
      const [, name, port] = /^MOVED \d+ (\S+):(\d+)$/.exec(reply?.message) ?? [];
      if (reply?.code === 'READONLY') copy = this.owners.at(0);
      else if (name === undefined) return reply;
      else copy = this.copies.find(({ index, server }) => server.name === name && index === port - FIRST_PORT);
    }
    return new Error('UNREACHED no shard has taken the request');
  }

  /** As `send`, and lets the time pass that the answer takes. A read goes to the owner even without shards. */
  call(...request) {
    return this.time.settle(
      this.map.ranges.length === 1 ? this.sendTo(this.owners[0], request) : this.send(...request),
    );
  }

  ownerOf(key) {
    const slot = slotOf(Slice.of(key));
    return this.owners.find(({ instance }) => instance.sharding?.owns(slot) ?? true);
  }

  databaseOf(key) {
    return new LocalDatabase(new LocalTransport(this.ownerOf(key).instance));
  }

  async split() {
    const reply = await this.call('SHARDS SPLIT CONFIRM');
    if (reply !== 'OK') throw reply;
    await this.balanced();
  }
}
