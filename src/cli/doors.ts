import type { TlsOptions } from 'node:tls';
import type { SettingValues } from '../features/settings/setting-table.ts';
import type { Port } from '../features/settings/setting-types.ts';
import type { Instance } from '../library/instance.ts';
import type { ProtocolName } from '../library/protocols.ts';

/** As Node's `listen` takes it, or `undefined` for a closed door. */
export const toNodePort = (port: Port): number | undefined => (port === 'auto' ? 0 : port || undefined);

export function wantsTls(values: SettingValues): boolean {
  return (['tls-port', 'tls-http-port', 'tls-amqp-port', 'tls-mqtt-port'] as const).some((name) => values[name] !== 0);
}

/** Opens the doors that the settings ask for, and returns each as the ready line names it. */
export async function openDoors(instance: Instance, tls: TlsOptions | undefined): Promise<string[]> {
  const { values } = instance.services.settings;
  const { bind: addresses, port, unixsocket } = values;
  const doors: string[] = [];
  const open = async (name: string, protocol: ProtocolName, at: Port, options?: TlsOptions): Promise<void> => {
    if (at === 0) return;
    const endpoints = { addresses, port: toNodePort(at), unixPath: undefined, tls: options };
    doors.push(`${name}=${(await instance.listen(endpoints, protocol)).server.locations[0]}`);
  };
  if (port !== 0 || unixsocket !== '') {
    const { server } = await instance.listen({ addresses, port: toNodePort(port), unixPath: unixsocket || undefined });
    if (server.port !== 0) doors.push(`resp=${server.locations[0]}`);
    if (unixsocket !== '') doors.push(`unix=${unixsocket}`);
  }
  await open('tls', 'resp', values['tls-port'], tls);
  for (const protocol of ['amqp', 'mqtt'] as const) {
    await open(protocol, protocol, values[`${protocol}-port`]);
    await open(`tls-${protocol}`, protocol, values[`tls-${protocol}-port`], tls);
  }
  if (doors.length === 0) throw new Error('there is nothing to listen on: set port and bind, or unixsocket');
  return doors;
}
