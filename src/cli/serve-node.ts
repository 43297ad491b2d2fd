import path from 'node:path';
import type { TlsOptions } from 'node:tls';
import { refuseRedisDirectory } from '../admin/rdb/redis-directory.ts';
import { Exchange } from '../cluster/shards/exchange.ts';
import { FREE_FIRST_PORTS, type ShardPlace, SUPERVISOR } from '../cluster/shards/supervision.ts';
import type { OpenTo } from '../commands/access/access.ts';
import { defaultTuning } from '../engine/tuning.ts';
import { systemClock } from '../host/clock.ts';
import type { Disk } from '../host/disk.ts';
import type { Log } from '../host/host.ts';
import { systemLoop } from '../host/loop.ts';
import { systemRandom } from '../host/random.ts';
import { openSystemDisk } from '../host/system-disk.ts';
import { LoadingListener } from '../protocols/resp/loading-listener.ts';
import { ClusterNode, type Life, type NodeParts } from '../server/cluster-node.ts';
import type { Instance } from '../server/instance.ts';
import { noteTime } from '../server/note-time.ts';
import type { JournalAddress } from '../settings/journal-address.ts';
import { isSettingName } from '../settings/setting-table.ts';
import type { Settings } from '../settings/settings.ts';
import { announced } from './announced.ts';
import { Redirector } from './redirector.ts';

/** What a copy of a shard provides to its node. */
export interface Server extends Pick<NodeParts, 'machines'> {
  readonly log: Log;
  readonly tls: TlsOptions | undefined;
  readonly place: ShardPlace;
  /** Whether another shard of this node answers on the ports until they are asked for. */
  readonly arePortsLent: boolean;
  /** Opens an instance's listeners. Returns `name=address` for each listener. */
  open(instance: Instance): Promise<readonly string[]>;
  readonly stopping: AbortSignal;
}

/** A node with the real disk, event loop and NATS. */
export function systemNode(
  settings: Settings,
  address: JournalAddress,
  { log, machines, place }: Pick<Server, 'log' | 'machines'> & Partial<Server>,
): ClusterNode {
  const host = { clock: systemClock, log, loop: systemLoop, random: systemRandom };
  const openDisk = (folder = ''): Promise<Disk> => openSystemDisk(path.join(settings.values.dir, folder), true);
  return new ClusterNode({ host, tuning: defaultTuning, machines, openDisk, place }, settings, address);
}

/**
 * Runs a cluster's node, or with shards one shard's part of the node. Whenever the node must load its data again, as after
 * being deposed, a new instance replaces the old. Resolves as the last instance's `closed` does.
 */
export async function serveNode(
  settings: Settings,
  address: JournalAddress,
  server: Server,
): Promise<Error | undefined> {
  const { open, stopping } = server;
  const { dir, port, 'tls-port': tlsPort } = settings.values;
  if (port === 0 && tlsPort === 0) throw new Error("a cluster's node needs port or tls-port, where clients are sent");
  await refuseRedisDirectory(dir);
  const node = systemNode(settings, address, server);
  const cancelHold = systemLoop.hold();
  stopping.addEventListener('abort', () => node.interrupt());
  try {
    let failure: Error | undefined;
    let openTo: OpenTo = 'nobody';
    for (let { arePortsLent } = server; !stopping.aborted; arePortsLent = false) {
      const loading: Promise<Life> = arePortsLent
        ? loadAndClaimPorts(node, server)
        : loadWhileListening(node, server, openTo);
      const life = await loading.catch((error) => {
        if (!stopping.aborted) throw error;
      });
      if (life === undefined) return undefined;
      noteTime(life.instance, dir);
      keepPorts(node.settings, await open(life.instance));
      life.takePart(...announced(node.settings.values));
      const end = await life.ended;
      if (end !== 'reload') return end;
      failure = life.instance.engine.failure;
      openTo = life.instance.services.access.openTo;
    }
    return failure;
  } finally {
    cancelHold();
    await node.close();
  }
}

/** Loads the node's data. Meanwhile the RESP ports tell clients why the node cannot serve them yet, or which node can. */
async function loadWhileListening(node: ClusterNode, { place, tls }: Server, openTo: OpenTo): Promise<Life> {
  const { port, 'tls-port': tlsPort } = node.settings.values;
  const reason = (): string =>
    node.link.trouble === undefined ? 'this node is loading its data' : 'this node cannot reach its journal on NATS';
  const redirector = new Redirector(place, openTo);
  const listener = new LoadingListener(node.settings, node.link.host.log, reason, (...given) =>
    redirector.serve(...given),
  );
  try {
    if (port !== 'auto' && port !== 0) await listener.open(port);
    if (tlsPort !== 'auto' && tlsPort !== 0) await listener.open(tlsPort, tls);
    return await node.load();
  } finally {
    await listener.close();
  }
}

/** Loads the node's data, while the shard that has borrowed the ports goes on telling clients where the shards are. */
async function loadAndClaimPorts(node: ClusterNode, { place }: Server): Promise<Life> {
  const life = await node.load();
  await new Exchange(place.carry).ask(SUPERVISOR, FREE_FIRST_PORTS, null);
  return life;
}

/** Pins each port that `auto` picked, so that the next instance listens where clients have been told to connect. */
function keepPorts(settings: Settings, listeners: readonly string[]): void {
  for (const listener of listeners) {
    const [, name, port] = /^([\w-]+)=.*:(\d+)$/.exec(listener) ?? [];
    const setting = name === 'resp' ? 'port' : `${name}-port`;
    if (isSettingName(setting)) settings.set([[setting, port]]);
  }
}
