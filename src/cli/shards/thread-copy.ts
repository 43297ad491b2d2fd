import type { TlsOptions } from 'node:tls';
import type { Carry } from '../../cluster/shards/exchange.ts';
import { journalNameOf } from '../../cluster/shards/shard-map.ts';
import type { ShardPlace } from '../../cluster/shards/supervision.ts';
import type { Copy, CopyTask } from '../../cluster/shards/supervisor/supervisor.ts';
import type { Topic } from '../../commands/clients/sharding.ts';
import { systemClock } from '../../host/clock.ts';
import type { Log } from '../../host/host.ts';
import { ManualClock } from '../../host/manual-clock.ts';
import { openSystemDisk } from '../../host/system-disk.ts';
import type { MachineSource } from '../../machines/definition.ts';
import type { Instance } from '../../server/instance.ts';
import { startInstance } from '../../server/open.ts';
import { rehearsalModule } from '../../server/rehearsal.ts';
import type { Settings } from '../../settings/settings.ts';
import { announced } from '../announced.ts';
import { type HttpListeners, openListeners } from '../listeners.ts';
import { shardPath } from './shard-directory.ts';

/** Opens the ports of a copy that waits to be told. */
export const LISTEN: Topic<null, void> = { name: 'listen' };
/** Lets the ports that `LISTEN` has opened answer. */
export const SERVE: Topic<null, void> = { name: 'serve' };
/** Reloads a copy's machines, or with `true` only checks them. */
export const RELOAD: Topic<boolean, unknown> = { name: 'reload' };

export interface ThreadTask extends CopyTask {
  /** The copy's own folder. */
  readonly folder: string;
  /** Whether the copy's ports stay closed until `LISTEN`. */
  readonly waitsToListen: boolean;
  /** Whether another shard answers on the copy's ports. That shard goes on doing so until the copy has loaded. */
  readonly arePortsLent: boolean;
}

/** What a thread gives its copy. */
export interface ThreadParts {
  /** The whole server's settings. */
  readonly settings: Settings;
  readonly log: Log;
  readonly machines: MachineSource;
  readonly tls: TlsOptions | undefined;
  readonly http: HttpListeners;
  /** Runs for each instance of the copy, once its ports are open. `listeners` has `name=address` for each. */
  readonly opened?: (instance: Instance, listeners: readonly string[]) => void;
}

/** The settings of one shard, given those of the whole server. */
export function settingsOfShard(whole: Settings, index: number, folder: string): Settings {
  const settings = whole.copy();
  const ports = (['port', 'tls-port', 'announce-port'] as const).map((name) => {
    const first = whole.values[name];
    return [name, String(first === 'auto' || first === 0 ? first : first + index)] as const;
  });
  settings.set([['dir', folder], ...ports]);
  return settings;
}

/** A copy of a shard on this thread. A server without shards is the only copy of shard 0. */
export class ThreadCopy implements Copy {
  readonly ended: Promise<Error | undefined>;
  /** `undefined` while the copy is loading. */
  instance: Instance | undefined = undefined;
  private readonly stopping = new AbortController();

  constructor(
    private readonly parts: ThreadParts,
    private readonly task: ThreadTask,
    carry: Carry,
  ) {
    const { index, isUnborn, map } = task;
    const openFolder = (other: number) => openSystemDisk(shardPath(parts.settings.values.dir, other));
    this.ended = this.run({ index, map, isUnborn, carry, openFolder }).catch((error) => error);
  }

  request(bytes: Uint8Array): Promise<Uint8Array> {
    return this.instance?.agent?.receive(bytes) ?? Promise.reject(new Error('the shard is loading its data'));
  }

  stop(): void {
    this.stopping.abort();
    this.instance?.shutDown();
  }

  private async run(place: ShardPlace): Promise<Error | undefined> {
    const { arePortsLent, folder, index, map, settings: changes = [] } = this.task;
    const { log, machines, tls } = this.parts;
    const settings = settingsOfShard(this.parts.settings, index, folder);
    settings.set([['shards', String(map.ranges.length)], ...changes]);
    const { clock, journal } = settings.values;
    if (journal !== undefined) {
      const address = { ...journal, name: journalNameOf(journal.name, map.journals?.[index]) };
      const open = (instance: Instance) => this.adopt(instance);
      const { serveNode } = await import('../serve-node.ts');
      const stopping = this.stopping.signal;
      return serveNode(settings, address, { log, tls, machines, place, arePortsLent, open, stopping });
    }
    const time = clock === undefined ? systemClock : new ManualClock(clock.startMs);
    const instance = await startInstance(settings, time, log, machines, place);
    await this.adopt(instance);
    return instance.closed;
  }

  private async adopt(instance: Instance): Promise<readonly string[]> {
    const { http, tls } = this.parts;
    const { agent, services } = instance;
    this.instance = instance;
    instance.engine.install([rehearsalModule(instance.engine)]);
    void instance.closed.then(() => (this.instance = undefined));
    agent?.exchange.answer(RELOAD, (isDryRun) => services.machines.reloader.reload(isDryRun));
    agent?.exchange.answer(LISTEN, async () => {
      const { listeners, serve } = await openListeners(instance, tls, http);
      agent.exchange.answer(SERVE, serve);
      await this.announce(instance, listeners);
    });
    if (this.stopping.signal.aborted) instance.shutDown();
    try {
      if (this.task.waitsToListen) return [];
      const { listeners, serve } = await openListeners(instance, tls, http);
      await serve();
      await this.announce(instance, listeners);
      return listeners;
    } catch (error) {
      const wasRunning = instance.engine.stopped === undefined;
      instance.shutDown();
      await instance.closed;
      if (wasRunning) throw error;
      return [];
    }
  }

  private async announce(instance: Instance, listeners: readonly string[]): Promise<void> {
    const { values } = instance.services.settings;
    const [port, tlsPort] = ['resp', 'tls'].map((name) =>
      Number(listeners.find((each) => each.startsWith(`${name}=`))?.match(/\d+$/)?.[0] ?? 0),
    );
    const host = values.journal === undefined ? values['announce-host'] : announced(values)[0];
    const told = values['announce-port'];
    await instance.agent?.listensAt({ host, port: told || port, tlsPort: told || tlsPort }, tlsPort);
    this.parts.opened?.(instance, listeners);
  }
}
