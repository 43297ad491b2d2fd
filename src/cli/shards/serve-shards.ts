import type { Logger } from 'pino';
import { BELONGING, SPREAD } from '../../cluster/shards/agent.ts';
import { findStrangers } from '../../cluster/shards/belonging.ts';
import { isListening } from '../../cluster/shards/copy-status.ts';
import type { Fleet, FleetProcess } from '../../cluster/shards/nodes/fleet.ts';
import { Supervisor } from '../../cluster/shards/supervisor/supervisor.ts';
import { FIRST_SHARD, type Topic } from '../../commands/clients/sharding.ts';
import { systemClock } from '../../host/clock.ts';
import type { Host } from '../../host/host.ts';
import { systemLoop } from '../../host/loop.ts';
import { systemRandom } from '../../host/random.ts';
import type { Instance } from '../../server/instance.ts';
import type { SettingValues } from '../../settings/setting-table.ts';
import { announced } from '../announced.ts';
import { convertInWorker } from '../transfer/sync/convert-in-worker.ts';
import { findFirstMap } from './first-map.ts';
import { ShardFolders } from './shard-folders.ts';
import { LISTEN, RELOAD, SERVE, type ThreadParts } from './thread-copy.ts';
import { Threads } from './threads.ts';

export interface ServerParts extends ThreadParts {
  readonly log: Logger;
  /** Announces that clients can connect, given `name=address` for each listener of the main thread. */
  ready(listeners: readonly string[]): void;
}

/** The shards of one `ebbdb serve`, of which there may be just one. */
export class ShardedServer {
  private readonly host: Host;
  private readonly folders: ShardFolders;
  private readonly threads: Threads;
  private supervisor: Supervisor | undefined = undefined;
  /** Those of the main thread's copy, once it has listened. */
  private listeners: readonly string[] | undefined = undefined;
  private isReady = false;
  private isReloadDue = false;
  /** Wakes `openTogether`. */
  private look = (): void => {};

  constructor(private readonly parts: ServerParts) {
    const { dir, 'in-memory': isInMemory } = parts.settings.values;
    this.host = { clock: systemClock, log: parts.log, loop: systemLoop, random: systemRandom };
    this.folders = new ShardFolders(dir, !isInMemory);
    this.threads = new Threads({ ...parts, opened: (...opened) => this.opened(...opened) }, this.folders);
  }

  /** Whether any data has been loaded. Until then there is nothing to commit, and the process can safely exit at any point. */
  get hasLoaded(): boolean {
    return this.threads.instance !== undefined || Number(this.supervisor?.statuses.length) > 0 || this.isReady;
  }

  /** Resolves once every shard has stopped, with the first failure. */
  async run(): Promise<Error | undefined> {
    const { folders, host, parts, threads } = this;
    const { values } = parts.settings;
    const fleet = await openFleet(host, values, threads);
    const cancelHold = systemLoop.hold();
    try {
      const map = await findFirstMap(parts, folders, fleet);
      const supervisor = new Supervisor({ host, values, launcher: threads, fleet }, map);
      this.supervisor = supervisor;
      supervisor.onChange = () => this.changed(supervisor);
      if (map.ranges.length > 1 && fleet === undefined)
        this.openTogether(supervisor).catch((error) => supervisor.fail(error));
      if (map.journals !== undefined) await fleet?.open();
      supervisor.start();
      if (supervisor.indexes.length === 0) parts.log.info('this node takes clients once the cluster gives it a shard');
      return await supervisor.ended;
    } finally {
      cancelHold();
      await fleet?.close();
      await folders.close(Number(this.supervisor?.map.ranges.length) > 1);
    }
  }

  stop(): void {
    void this.supervisor?.stop();
  }

  /** Reloads the machines. As with MACHINE RELOAD, no shard reloads unless all can. */
  async reload(): Promise<void> {
    const { supervisor } = this;
    // A signal that comes while the data is loading may follow a change that the start has missed.
    this.isReloadDue = supervisor === undefined || this.threads.instance === undefined;
    if (supervisor === undefined || this.isReloadDue) return;
    const indexes = supervisor.statuses.map(({ index }) => index);
    const reloadAll = (isDryRun: boolean) =>
      Promise.all(indexes.map((index) => supervisor.askCopy(index, RELOAD, isDryRun)));
    // The reloader logs what has happened, unless it has only made a dry run.
    try {
      if (indexes.length > 1) await reloadAll(true);
    } catch (error) {
      return this.parts.log.warn((error as Error).message);
    }
    await reloadAll(false).catch(() => {});
  }

  private opened(instance: Instance, listeners: readonly string[]): void {
    instance.services.rdbTransfers.converter = convertInWorker;
    this.listeners = listeners;
    if (this.isReloadDue) void this.reload();
    if (this.supervisor !== undefined) this.changed(this.supervisor);
  }

  private changed(supervisor: Supervisor): void {
    const { indexes, map } = supervisor;
    const count = map.ranges.length;
    this.look();
    // The HTTP port and the first ports need a copy on the main thread.
    if (this.threads.anchor === undefined) supervisor.restartOne();
    if (this.isReady || this.listeners === undefined || this.threads.waitsToListen) return;
    if (!indexes.every((index) => index >= count || isListening(supervisor.statusOf(index)) || count === 1)) return;
    this.isReady = true;
    this.parts.ready([...this.listeners, ...(count > 1 ? [`shards=${count}`] : [])]);
  }

  /**
   * On one machine, no shard hears from another until all have loaded, and are found to belong together. No shard answers a
   * client until the ports of all are open.
   */
  private async openTogether(supervisor: Supervisor): Promise<void> {
    const { threads } = this;
    const askAll: <Response>(topic: Topic<null, Response>) => Promise<Response[]> = (topic) =>
      Promise.all(supervisor.map.ranges.map((_, index) => supervisor.askCopy(index, topic, null)));
    let open = (): void => {};
    supervisor.opened = new Promise((resolve) => (open = resolve));
    threads.waitsToListen = true;
    const hasLoaded = (): boolean =>
      supervisor.map.split?.attempt === undefined &&
      supervisor.map.ranges.every((_, index) => supervisor.statusOf(index)?.role === 'owner');
    while (!hasLoaded()) await new Promise<void>((resolve) => (this.look = resolve));
    const { isNew, ranges } = supervisor.map;
    const [fault] = findStrangers(await askAll(BELONGING), ranges);
    if (fault !== undefined) throw new Error(fault);
    if (isNew) await supervisor.update((map) => ({ ...map, isNew: undefined }));
    open();
    await supervisor.askCopy(FIRST_SHARD, SPREAD, null);
    await askAll(LISTEN);
    // In order, because the first shard has the HTTP port to attach.
    for (const index of ranges.keys()) await supervisor.askCopy(index, SERVE, null);
    threads.waitsToListen = false;
    this.changed(supervisor);
  }
}

/** The code for NATS is loaded only for a node of a cluster. */
export async function openFleet(host: Host, values: SettingValues, process: FleetProcess): Promise<Fleet | undefined> {
  if (values.journal === undefined) return undefined;
  const { NatsFleetBackend } = await import('../../cluster/nats/nats-fleet-backend.ts');
  const { Fleet } = await import('../../cluster/shards/nodes/fleet.ts');
  return new Fleet(new NatsFleetBackend(host, values.journal, values), announced(values).join(':'), process);
}
