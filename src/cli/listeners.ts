import type { TlsOptions } from 'node:tls';
import type { Log } from '../host/host.ts';
import type { HttpPort } from '../protocols/http/http-port.ts';
import type { Instance } from '../server/instance.ts';
import type { ListenerName } from '../server/protocols.ts';
import type { SettingValues } from '../settings/setting-table.ts';
import type { Port } from '../settings/setting-types.ts';
import type { Settings } from '../settings/settings.ts';

// Opens the ports that the settings ask for, and names them for the ready line: the `ebbdb ready resp=HOST:PORT …` that
// `ebbdb serve` prints once it takes clients.

/** The port as Node's `listen` takes it, where 0 picks a free port. `undefined` if the setting turns the port off. */
const toNodePort = (port: Port): number | undefined => (port === 'auto' ? 0 : port || undefined);

/** The protocols that have the two settings `NAME-port` and `tls-NAME-port`, and open after the others. */
const LATER_PROTOCOLS = ['amqp', 'mqtt', 'mqtt-ws', 'sentinel'] as const;

export function wantsTls(values: SettingValues): boolean {
  return (
    values['tls-port'] !== 0 || (['http', ...LATER_PROTOCOLS] as const).some((name) => values[`tls-${name}-port`] !== 0)
  );
}

/** The HTTP listeners, by their names in the ready line. */
export type HttpListeners = Map<string, HttpPort>;

/**
 * Opens the HTTP ports. They open before recovery and outlive each instance, so that health probes are answered while
 * data loads. The caller closes them, also if this function throws.
 */
export async function openHttpListeners(
  listeners: HttpListeners,
  settings: Settings,
  log: Log,
  tls: TlsOptions | undefined,
): Promise<void> {
  for (const name of ['http', 'tls-http'] as const) {
    const port = toNodePort(settings.values[`${name}-port`]);
    if (port === undefined) continue;
    const { HttpPort } = await import('../protocols/http/http-port.ts');
    const endpoints = {
      addresses: settings.values.bind,
      port,
      unixPath: undefined,
      tls: name === 'http' ? undefined : tls,
    };
    listeners.set(name, await HttpPort.open(settings, log, endpoints));
  }
}

/** An instance's ports, which accept connections but answer nothing yet. */
export interface OpenPorts {
  /** `name=address` for each listener. */
  readonly listeners: readonly string[];
  /** Attaches the HTTP listeners to the instance, and then lets the other ports answer. */
  serve(): Promise<void>;
}

/**
 * Opens the other ports. No port answers before `serve`, so a client whose health check has passed on one port is not
 * refused on another.
 */
export async function openListeners(
  instance: Instance,
  tls: TlsOptions | undefined,
  http: HttpListeners,
): Promise<OpenPorts> {
  const { values } = instance.services.settings;
  const { bind: addresses, port, unixsocket } = values;
  if (instance.cluster === undefined && (values['sentinel-port'] || values['tls-sentinel-port']))
    throw new Error("sentinel-port needs a cluster, which the setting 'journal' joins");
  let startServing = (): void => {};
  const servesFrom = new Promise<void>((resolve) => (startServing = resolve));
  const listeners: string[] = [];
  const open = async (name: string, protocol: ListenerName, at: Port, options?: TlsOptions): Promise<void> => {
    if (at === 0) return;
    const endpoints = { addresses, port: toNodePort(at), unixPath: undefined, tls: options, servesFrom };
    listeners.push(`${name}=${(await instance.listen(endpoints, protocol)).server.locations[0]}`);
  };
  if (port !== 0 || unixsocket !== '') {
    const unixPath = unixsocket || undefined;
    const { server } = await instance.listen({ addresses, port: toNodePort(port), unixPath, servesFrom });
    if (server.port !== 0) listeners.push(`resp=${server.locations[0]}`);
    if (unixsocket !== '') listeners.push(`unix=${unixsocket}`);
  }
  await open('tls', 'resp', values['tls-port'], tls);
  for (const [name, listener] of http) listeners.push(`${name}=${listener.location}`);
  for (const protocol of LATER_PROTOCOLS) {
    await open(protocol, protocol, values[`${protocol}-port`]);
    await open(`tls-${protocol}`, protocol, values[`tls-${protocol}-port`], tls);
  }
  if (listeners.length === 0) throw new Error('there is nothing to listen on: set port and bind, or unixsocket');
  const serve = async (): Promise<void> => {
    for (const listener of http.values()) {
      await listener.attach(instance.services);
      instance.closers.add(() => listener.attach(undefined));
    }
    startServing();
  };
  return { listeners, serve };
}
