import { type SettingName, type SettingValues, settingNames } from '../../settings/setting-table.ts';

// The settings that a server with shards cannot have.

const WHY_NO_BROKER =
  'a broker connection reaches queues and topics of any slot, and its protocol cannot redirect a client';
const WHY_NO_SENTINEL = "clients find a shard's owner by the Redis Cluster protocol";

/** The settings that must have their default with several shards, each with the reason. */
const UNSHARDED: Partial<Record<SettingName, string>> = {
  ...Object.fromEntries(
    ['amqp', 'mqtt', 'mqtt-ws'].flatMap((name) =>
      [`${name}-port`, `tls-${name}-port`].map((port) => [port, WHY_NO_BROKER]),
    ),
  ),
  'sentinel-port': WHY_NO_SENTINEL,
  'tls-sentinel-port': WHY_NO_SENTINEL,
  unixsocket: 'a client is redirected to a TCP port',
  clock: 'the shards would each have their own time',
};

const PORTS = settingNames.filter((name) => /^(tls-)?(http-)?port$/.test(name));

/** Throws if a server with these settings cannot have this many shards. */
export function checkSettings(values: SettingValues, count: number): void {
  const faults = [...faultsOfSettings(values, count)];
  if (faults.length > 0) throw new Error(faults.join('; '));
}

/** Every reason why a server with these settings cannot have this many shards. */
export function* faultsOfSettings(values: SettingValues, count: number): Generator<string> {
  for (const [name, why] of Object.entries(UNSHARDED))
    if (values[name as SettingName]) yield `${name} cannot be set with ${count} shards: ${why}`;
  if (values.port === 0 && values['tls-port'] === 0) yield 'shards need port or tls-port, where clients are sent';
  for (const name of ['port', 'tls-port'] as const) {
    if (values[name] === 'auto' && values.journal !== undefined)
      yield `${name} cannot be auto in a cluster with shards, since a node is known by its address`;
    const first = Number(values[name]) || Number.NaN;
    const last = first + count - 1;
    if (last > 65_535) yield `${name} is too high for ${count} shards`;
    for (const other of PORTS)
      if (other !== name && Number(values[other]) >= first && Number(values[other]) <= last)
        yield `${other} is among the shards' ports, which are ${first} to ${last}`;
  }
}
