import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import net, { type AddressInfo, type Socket } from 'node:net';
import type { TlsOptions } from 'node:tls';
import type { Log } from '../../host/host.ts';
import { prepareSocketPath, setSocketMode } from '../../host/socket-file.ts';
import type { Address } from '../../settings/setting-types.ts';
import type { Settings } from '../../settings/settings.ts';
import { formatAddress } from './address.ts';

/** The errors of `listen` for an address that this machine does not have. */
const ABSENT_ADDRESS = new Set(['EADDRNOTAVAIL', 'EAFNOSUPPORT', 'EPROTONOSUPPORT']);

export interface Endpoints {
  readonly addresses: readonly Address[];
  /** 0 picks a free port, and `undefined` opens none. */
  readonly port: number | undefined;
  readonly unixPath: string | undefined;
  /** From `loadCertificates`. It is for the TCP port only. */
  readonly tls?: TlsOptions;
  /** A `Listener` accepts connections at once, but reads nothing from them until this has resolved. */
  readonly servesFrom?: Promise<void>;
}

/** The listening sockets of one protocol. */
export class Ports {
  /** The TCP port, or 0 if there is none. */
  port = 0;
  /** Each as `host:port`, or a path. */
  readonly locations: string[] = [];
  private readonly servers: net.Server[] = [];

  constructor(
    private readonly settings: Settings,
    private readonly log: Log,
    private readonly take: (socket: Socket, unixPath: string | undefined) => void,
  ) {}

  /** Opens every endpoint. After a failure, call `close` to release the endpoints that did open. */
  async open({ addresses, port, unixPath }: Endpoints, isProtected: (address: string) => boolean): Promise<void> {
    if (port !== undefined) {
      for (const address of await allowAddresses(addresses, port, isProtected))
        await this.listenTcp(address, this.port || port);
    }
    if (unixPath !== undefined) await this.listenUnix(unixPath);
    if (this.servers.length === 0) throw new Error('there is nothing to listen on: set port and bind, or unixsocket');
  }

  /** Resolves once the accepted sockets have closed too. */
  async close(): Promise<void> {
    await Promise.all(this.servers.splice(0).map((server) => new Promise((resolve) => server.close(resolve))));
  }

  private async listenTcp({ host, isOptional }: Address, port: number): Promise<void> {
    try {
      const server = await this.listen({ host, port, ipv6Only: net.isIPv6(host) }, undefined);
      this.port = (server.address() as AddressInfo).port;
      this.locations.push(formatAddress(host, this.port));
    } catch (error) {
      if (isOptional && ABSENT_ADDRESS.has((error as NodeJS.ErrnoException).code ?? '')) return;
      throw cannotListen(formatAddress(host, port), error);
    }
  }

  private async listenUnix(path: string): Promise<void> {
    try {
      await prepareSocketPath(path);
      await this.listen({ path }, path);
      await setSocketMode(path, this.settings.values.unixsocketperm);
      this.locations.push(path);
    } catch (error) {
      throw cannotListen(path, error);
    }
  }

  private async listen(options: net.ListenOptions, unixPath: string | undefined): Promise<net.Server> {
    const server = net.createServer({ pauseOnConnect: true, noDelay: true }, (socket) => this.take(socket, unixPath));
    await once(server.listen({ ...options, backlog: this.settings.values['tcp-backlog'] }), 'listening');
    server.on('error', (error) => this.log.warn(`cannot accept a connection: ${error.message}`));
    this.servers.push(server);
    return server;
  }
}

/**
 * Resolves the addresses, and throws if protected mode forbids any. As in Redis, a name such as `localhost` means its
 * IPv4 address.
 */
export function allowAddresses(
  addresses: readonly Address[],
  port: number,
  isProtected: (address: string) => boolean,
): Promise<Address[]> {
  const resolve = async ({ host, isOptional }: Address): Promise<Address> => {
    try {
      const { address } = await lookup(host, { order: 'ipv4first' });
      if (!isProtected(address)) return { host: address, isOptional };
      throw new Error(
        'anyone who can reach it could use the data; set requirepass, turn the default user off, or set protected-mode no',
      );
    } catch (error) {
      throw cannotListen(formatAddress(host, port), error);
    }
  };
  return Promise.all(addresses.map(resolve));
}

function cannotListen(location: string, cause: unknown): Error {
  const { code, message } = cause as NodeJS.ErrnoException;
  return new Error(`cannot listen on ${location}: ${code === 'EADDRINUSE' ? 'it is already in use' : message}`, {
    cause,
  });
}
