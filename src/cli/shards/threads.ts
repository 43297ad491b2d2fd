import type { Logger } from 'pino';
import type { Carry } from '../../cluster/shards/exchange.ts';
import type { ShardMap } from '../../cluster/shards/shard-map.ts';
import type { Copy, CopyTask, Launcher } from '../../cluster/shards/supervisor/supervisor.ts';
import { FIRST_SHARD } from '../../commands/clients/sharding.ts';
import { freeMemoryBytes } from '../../host/machine.ts';
import type { Instance } from '../../server/instance.ts';
import { fitMaxclients } from '../fit-maxclients.ts';
import { FirstPorts } from './first-ports.ts';
import type { ShardFolders } from './shard-folders.ts';
import { ThreadCopy, type ThreadParts } from './thread-copy.ts';
import { startWorker } from './worker-copy.ts';

/**
 * Runs one copy on the main thread, and each other copy on a thread of its own. The copy on the main thread, the _anchor_,
 * also serves the HTTP port.
 */
export class Threads implements Launcher {
  anchor: number | undefined = undefined;
  /** Whether new copies keep their ports closed until they are told. */
  waitsToListen = false;
  private main: ThreadCopy | undefined = undefined;
  private readonly firstPorts: FirstPorts;
  /** Whether a copy of the first shard has the first ports. */
  private hasFirstShard = false;
  private runningCount = 0;

  constructor(
    private readonly parts: ThreadParts & { readonly log: Logger },
    private readonly directory: ShardFolders,
  ) {
    this.firstPorts = new FirstPorts(parts);
  }

  get folders(): ReadonlySet<number> {
    return this.directory.indexes;
  }

  get roomBytes(): number {
    return freeMemoryBytes();
  }

  /** The instance on the main thread, unless it is loading. */
  get instance(): Instance | undefined {
    return this.main?.instance;
  }

  launch(task: CopyTask, carry: Carry): Copy {
    const { directory, parts } = this;
    const { index, map } = task;
    const isSharded = map.ranges.length > 1;
    const settings = parts.settings.copy();
    settings.set([['shards', String(map.ranges.length)]]);
    fitMaxclients(settings, this.runningCount++ === 0 ? parts.log : undefined);
    const isMain = this.anchor === undefined && !task.isUnborn;
    const waitsToListen = this.waitsToListen && !task.isUnborn;
    const arePortsLent = index === FIRST_SHARD && !isMain && this.firstPorts.isLent;
    const own = { ...task, folder: directory.use(index), waitsToListen, arePortsLent };
    const opened = (instance: Instance, listeners: readonly string[]): void => {
      parts.opened?.(instance, listeners);
      this.lendFirstPorts();
    };
    const start = (): Copy => {
      if (!isMain) return startWorker(settings, own, carry);
      const log = isSharded ? parts.log.child({ shard: index }) : parts.log;
      this.main = new ThreadCopy({ ...parts, settings, log, opened }, own, carry);
      return this.main;
    };
    if (isMain) this.anchor = index;
    this.hasFirstShard ||= index === FIRST_SHARD && !arePortsLent;
    const copy = start();
    void copy.ended.then(() => {
      if (isMain) this.anchor = this.main = undefined;
      if (index === FIRST_SHARD) this.hasFirstShard = false;
      this.lendFirstPorts();
    });
    return copy;
  }

  freeFirstPorts(): Promise<void> {
    this.hasFirstShard = true;
    return this.firstPorts.takeBack();
  }

  removeFolder(index: number): Promise<void> {
    return this.directory.remove(index);
  }

  saveMap(map: ShardMap): Promise<void> {
    return this.directory.saveMap(map);
  }

  private lendFirstPorts(): void {
    const { instance } = this;
    if (!this.hasFirstShard && instance?.cluster !== undefined) this.firstPorts.lend(instance);
  }
}
