import { machineName } from '../host/machine.ts';
import type { SettingValues } from '../settings/setting-table.ts';

/** The host and port at which clients are told to reach a cluster's node. A bound address that is not loopback is preferred. */
export function announced(values: SettingValues): [host: string, port: number] {
  const bound = values.bind.map(({ host }) => (host === '0.0.0.0' || host === '::' ? machineName() : host));
  const reachable = bound.find((host) => !/^(127\.|::1$|localhost$)/.test(host)) ?? bound[0];
  return [values['announce-host'] || reachable, Number(values['announce-port'] || values.port || values['tls-port'])];
}
