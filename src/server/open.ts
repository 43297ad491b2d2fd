import { refuseRedisDirectory } from '../admin/rdb/redis-directory.ts';
import type { MachineMap, UntypedMachines } from '../client/machines.ts';
import { checkOptions, isRecord } from '../client/options.ts';
import { refuseNodeDirectory } from '../cluster/node-directory.ts';
import type { ShardPlace } from '../cluster/shards/supervision.ts';
import { defaultTuning } from '../engine/tuning.ts';
import { type Clock, systemClock } from '../host/clock.ts';
import { checkLog, defaultLog, type Log } from '../host/host.ts';
import { systemLoop } from '../host/loop.ts';
import { ManualClock } from '../host/manual-clock.ts';
import { systemRandom } from '../host/random.ts';
import { openSystemDisk, refuseFolderOfShard } from '../host/system-disk.ts';
import type { MachineSource } from '../machines/definition.ts';
import { loadDefinitions } from '../machines/load-definitions.ts';
import { isSettingName, type SettingName } from '../settings/setting-table.ts';
import { Settings } from '../settings/settings.ts';
import { Instance } from './instance.ts';
import { LocalDatabase } from './local-database.ts';
import { LocalTransport } from './local-transport.ts';
import { noteTime } from './note-time.ts';

/** Settings that `open` refuses. Each is either an option of `open` or `listen`, or has meaning only for the server. */
const NOT_FOR_THE_LIBRARY = [
  'dir',
  'in-memory',
  'clock',
  'bind',
  'port',
  'http-port',
  'amqp-port',
  'mqtt-port',
  'mqtt-ws-port',
  'tls-port',
  'tls-http-port',
  'tls-amqp-port',
  'tls-mqtt-port',
  'tls-mqtt-ws-port',
  'sentinel-port',
  'tls-sentinel-port',
  'machines',
  'journal',
  'shards',
  'shard-copies',
  'unixsocket',
  'loglevel',
] as const;

export interface OpenOptions<Given extends MachineMap = MachineMap> {
  /** The data directory. Either this or `inMemory` is required. */
  readonly dir?: string;
  /** Stores nothing. */
  readonly inMemory?: boolean;
  /** The default is the system clock. */
  readonly clock?: ManualClock;
  /** XState machines by name, each alone or as a list of its versions with the newest last. */
  readonly machines?: Given;
  /** The server's settings, by their names and in their notation, as in `{ appendfsync: 'everysec' }`. */
  readonly settings?: {
    readonly [Name in Exclude<SettingName, (typeof NOT_FOR_THE_LIBRARY)[number]>]?: string | number;
  };
  /** Without a log, warnings go to `process.emitWarning` and nothing else is logged. */
  readonly log?: Log;
}

/** Opens a database in this process. It resolves once everything that was stored has been recovered. */
export async function open<const Given extends MachineMap = UntypedMachines>(
  options: OpenOptions<Given>,
): Promise<LocalDatabase<Given>> {
  checkOptions('open', options, {
    dir: ['string'],
    inMemory: ['boolean'],
    clock: [ManualClock],
    machines: ['object'],
    settings: ['object'],
    log: ['object'],
  });
  const { dir, inMemory = false, clock, settings: given = {}, log = defaultLog } = options;
  if ((dir === undefined) !== inMemory) throw new TypeError('open() needs either { dir } or { inMemory: true }');
  checkLog('open', log);
  if (!isRecord(given)) throw new TypeError("open()'s settings must be an object, as in { appendfsync: 'everysec' }");
  const settings = new Settings();
  for (const [name, value] of Object.entries(given)) {
    if (!isSettingName(name) || NOT_FOR_THE_LIBRARY.some((other) => other === name)) {
      throw new TypeError(`open() has no setting '${name}'`);
    }
    if (typeof value === 'string' || typeof value === 'number') settings.set([[name, String(value)]]);
    else if (value !== undefined) throw new TypeError(`open()'s setting ${name} must be a string or a number`);
  }
  settings.set([dir === undefined ? ['in-memory', 'yes'] : ['dir', dir], ['clock', clock ? 'manual' : 'system']]);
  const definitions = await loadDefinitions(options.machines);
  const instance = await startInstance(settings, clock ?? systemClock, log, { definitions });
  return new LocalDatabase(new LocalTransport(instance));
}

/** Starts an instance with the real disk, event loop and source of randomness. */
export async function startInstance(
  settings: Settings,
  clock: Clock,
  log: Log,
  machines?: MachineSource,
  shard?: ShardPlace,
): Promise<Instance> {
  if (!settings.values['in-memory']) await refuseRedisDirectory(settings.values.dir);
  if (!settings.values['in-memory'] && shard === undefined) refuseFolderOfShard(settings.values.dir);
  // The first shard's files stay beside the map from the first split until the next start.
  const disk = settings.values['in-memory']
    ? undefined
    : await openSystemDisk(settings.values.dir, shard !== undefined);
  if (disk !== undefined) await refuseNodeDirectory(disk);
  const host = { clock, log, loop: systemLoop, random: systemRandom };
  const instance = await Instance.start({ host, disk, settings, tuning: defaultTuning, machines, shard });
  if (disk !== undefined) noteTime(instance, settings.values.dir);
  return instance;
}
