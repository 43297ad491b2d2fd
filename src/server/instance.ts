import { ShardAgent } from '../cluster/shards/agent.ts';
import type { ShardMember } from '../cluster/shards/shard-member.ts';
import type { ShardPlace } from '../cluster/shards/supervision.ts';
import type { Membership } from '../commands/clients/membership.ts';
import type { Server } from '../commands/clients/server.ts';
import { connectionObserver } from '../commands/index.ts';
import { Engine } from '../engine/engine.ts';
import { Following } from '../engine/keyspace/following.ts';
import type { Tuning } from '../engine/tuning.ts';
import type { Disk } from '../host/disk.ts';
import type { Host } from '../host/host.ts';
import { MemoryDisk } from '../host/memory-disk.ts';
import { randomHex } from '../host/random.ts';
import type { MachineSource } from '../machines/definition.ts';
import { Listener } from '../protocols/sockets/listener.ts';
import type { Endpoints } from '../protocols/sockets/ports.ts';
import type { Settings } from '../settings/settings.ts';
import { shareOf } from '../settings/shares.ts';
import { windowsOf } from '../settings/windows.ts';
import { FileJournal } from '../storage/file-journal.ts';
import type { Journal } from '../storage/journal.ts';
import type { ServerParts } from './modules.ts';
import { installModules } from './modules.ts';
import { type ListenerName, loadListenerProtocol } from './protocols.ts';

export interface Parts {
  readonly host: Host;
  /** With `undefined`, nothing is stored. The instance closes the disk. */
  readonly disk: Disk | undefined;
  readonly settings: Settings;
  readonly tuning: Tuning;
  readonly machines?: MachineSource;
  /** Replaces the journal in the directory. The instance then starts as a follower. The instance closes the journal. */
  readonly journal?: Journal;
  readonly cluster?: Membership;
  /** Makes the instance one of several shards, or lets a split make it one. */
  readonly shard?: ShardPlace;
}

/** One running ebbdb: its parts wired together, and the order in which they start and stop. */
export class Instance implements Server {
  readonly engine: Engine;
  readonly services: ServerParts;
  readonly runId: string;
  readonly startedAtMs: number;
  readonly startTimeMs: number;
  readonly cluster: Membership | undefined;
  readonly agent: ShardAgent | undefined;
  /** Resolves when the instance has closed, for whatever reason. After a failure, it resolves with the error. */
  readonly closed: Promise<Error | undefined>;
  /** Callbacks that run once the engine has stopped. Each open listener and local connection adds one. */
  readonly closers = new Set<() => unknown>();
  /** The listeners for the Redis protocol without TLS. */
  private readonly servers = new Set<Listener>();
  private readonly journal: Journal | undefined;
  private beginClosing: () => void = () => {};

  private constructor({ host, disk, settings, tuning, journal, cluster, machines, shard }: Parts) {
    this.cluster = cluster;
    this.engine = new Engine(host, tuning, disk ?? new MemoryDisk());
    if (journal !== undefined || shard?.isUnborn) this.engine.following = new Following(this.engine);
    this.runId = randomHex(host.random, 40);
    this.startedAtMs = host.loop.elapsedMs();
    this.startTimeMs = this.engine.nowMs;
    this.agent = shard && new ShardAgent(this.engine, shard);
    this.services = installModules(this.engine, settings, this, machines);
    settings.follow((values) => {
      const maySpill = values.spill && !values['in-memory'];
      this.engine.gate.syncPolicy = values.appendfsync;
      this.engine.memory.configure(shareOf(values, 'maxmemory') || Infinity, values['maxmemory-policy'], maySpill);
    });
    this.journal = journal ?? (disk && new FileJournal(this.engine.patientDisk, host, tuning.journalFileBytes));
    this.agent?.begin(this.journal);
    this.closed = new Promise<void>((resolve) => {
      this.beginClosing = resolve;
    }).then(() => this.release());
  }

  static async start(parts: Parts): Promise<Instance> {
    const instance = new Instance(parts);
    const { engine, services, journal } = instance;
    try {
      parts.settings.follow((values) => {
        engine.windows = windowsOf(values);
        engine.startUpkeep();
      });
      await engine.recover(journal);
      engine.start(services.importState.watchWith(connectionObserver(services)), instance.shutDown);
    } catch (error) {
      engine.fail(error);
      instance.shutDown();
      await instance.closed;
      throw error;
    }
    // In a cluster, a new shard must claim its journal first, so its `Participant` does this.
    if (parts.cluster === undefined)
      instance.agent
        ?.beforeTakeOver()
        ?.then(() => engine.stopped ?? engine.takeOver())
        .catch((error) => engine.fail(error));
    return instance;
  }

  async listen(
    endpoints: Endpoints,
    protocol: ListenerName = 'resp',
  ): Promise<{ server: Listener; close: () => Promise<void> }> {
    this.engine.assertRunning();
    const server = await Listener.listen(this.services, await loadListenerProtocol[protocol](this.services), endpoints);
    const close = (): Promise<void> => {
      this.closers.delete(close);
      this.servers.delete(server);
      return server.close();
    };
    this.closers.add(close);
    if (protocol === 'resp' && endpoints.tls === undefined) this.servers.add(server);
    if (this.engine.stopped !== undefined) await close();
    this.engine.assertRunning();
    return { server, close };
  }

  get sharding(): ShardMember | undefined {
    return this.agent?.member;
  }

  get isSplitting(): boolean {
    return this.agent?.isSplitting === true;
  }

  get role(): Server['role'] {
    return this.engine.isFollower ? 'follower' : this.cluster === undefined ? 'single' : 'owner';
  }

  port(): number {
    return [...this.servers].find((server) => server.port !== 0)?.port ?? 0;
  }

  /** Takes no more commands from now on. `closed` tells when the rest is done. */
  readonly shutDown = (): void => {
    this.engine.halt();
    this.beginClosing();
  };

  private async release(): Promise<Error | undefined> {
    const { engine, journal } = this;
    const cancelHold = engine.host.loop.hold();
    await engine.drain();
    const listenersClosed = Promise.allSettled([...this.closers].map((close) => close()));
    await journal?.close().catch((error) => engine.fail(error));
    await engine.segments.close();
    await engine.disk.close().catch((error) => engine.fail(error));
    await listenersClosed;
    engine.closeModules();
    cancelHold();
    return engine.failure;
  }
}
