import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import net, { type AddressInfo, type Socket } from 'node:net';
import type { TlsOptions } from 'node:tls';
import type { Services } from '../features/services.ts';
import type { Address } from '../features/settings/setting-types.ts';
import type { Cancel } from '../host/loop.ts';
import { prepareSocketPath, setSocketMode } from '../host/socket-file.ts';
import { formatAddress } from './address.ts';
import { Handshakes } from './handshakes.ts';

const INSPECT_EVERY_MS = 1000;

/** How long clients have, when the server closes, to take the replies to what has run. */
const CLOSE_GRACE_MS = 1000;

/** What `listen` says of an address that this machine does not have. */
const ABSENT_ADDRESS = new Set(['EADDRNOTAVAIL', 'EAFNOSUPPORT', 'EPROTONOSUPPORT']);

export interface Endpoints {
  readonly addresses: readonly Address[];
  /** 0 picks a free one, and `undefined` opens none. */
  readonly port: number | undefined;
  readonly unixPath: string | undefined;
  /** From `loadCertificates`. It is for the TCP port only. */
  readonly tls?: TlsOptions;
}

/** Why a connection is turned away: `maxclients`, or protected mode. */
export type Refusal = 'full' | 'protected';

export interface OpenConnection {
  /** Takes no more requests, and closes once its output so far has left. */
  close(): void;
  /** Called each second, with the loop's time, for the limits that are times. */
  inspect(nowMs: number): void;
}

/** What is spoken at one door. */
export interface Protocol {
  /** Takes a plain socket that was accepted paused, and returns the one to use in its place. */
  adopt(socket: Socket): Socket;
  /** All that a connection which is turned away is told. */
  refusal(reason: Refusal): Buffer;
  accept(socket: Socket, unixPath: string | undefined): OpenConnection;
}

/** Listens for one protocol on TCP addresses and a Unix socket. */
export class Listener {
  /** 0 if it has none. */
  port = 0;
  /** Each as `host:port`, or a path. */
  readonly locations: string[] = [];
  private readonly servers: net.Server[] = [];
  private readonly connections = new Map<Socket, OpenConnection | undefined>();
  private cancelInspection: Cancel | undefined = undefined;
  private readonly handshakes: Handshakes | undefined;

  private constructor(
    private readonly services: Services,
    private readonly protocol: Protocol,
    tls: TlsOptions | undefined,
  ) {
    this.handshakes = tls && new Handshakes(services, tls, (socket) => this.accept(socket, undefined));
  }

  /** Opens every endpoint, or fails with none open. */
  static async listen(
    services: Services,
    protocol: Protocol,
    { addresses, port, unixPath, tls }: Endpoints,
  ): Promise<Listener> {
    const server = new Listener(services, protocol, tls);
    try {
      if (port !== undefined) {
        const allowed = await Promise.all(addresses.map((address) => server.resolve(address, port)));
        for (const address of allowed) await server.listenTcp(address, server.port || port);
      }
      if (unixPath !== undefined) await server.listenUnix(unixPath);
      if (server.servers.length === 0)
        throw new Error('there is nothing to listen on: set port and bind, or unixsocket');
    } catch (error) {
      await server.close();
      throw error;
    }
    return server;
  }

  async close(): Promise<void> {
    const closed = this.servers.splice(0).map((server) => new Promise((resolve) => server.close(resolve)));
    const destroyAll = (): void => {
      for (const socket of this.connections.keys()) socket.destroy();
    };
    const cancelGrace = this.services.engine.host.loop.after(CLOSE_GRACE_MS, destroyAll);
    this.handshakes?.close();
    for (const connection of this.connections.values()) connection?.close();
    await Promise.all(closed);
    cancelGrace();
    this.cancelInspection?.();
  }

  /** As in Redis, a name such as `localhost` means its IPv4 address. */
  private async resolve({ host, isOptional }: Address, port: number): Promise<Address> {
    try {
      const { address } = await lookup(host, { order: 'ipv4first' });
      if (!this.services.access.isProtectedFrom(address)) return { host: address, isOptional };
      throw new Error(
        'anyone who can reach it could use the data; set requirepass, turn the default user off, or set protected-mode no',
      );
    } catch (error) {
      throw cannotListen(formatAddress(host, port), error);
    }
  }

  private async listenTcp({ host, isOptional }: Address, port: number): Promise<void> {
    try {
      const server = await this.open({ host, port, ipv6Only: net.isIPv6(host) }, undefined);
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
      await this.open({ path }, path);
      await setSocketMode(path, this.services.settings.values.unixsocketperm);
      this.locations.push(path);
    } catch (error) {
      throw cannotListen(path, error);
    }
  }

  private async open(options: net.ListenOptions, unixPath: string | undefined): Promise<net.Server> {
    const server = net.createServer({ pauseOnConnect: true, noDelay: true }, (socket) => {
      if (this.handshakes !== undefined && unixPath === undefined) this.handshakes.begin(socket);
      else this.accept(this.protocol.adopt(socket), unixPath);
    });
    await once(server.listen({ ...options, backlog: this.services.settings.values['tcp-backlog'] }), 'listening');
    server.on('error', (error) => this.services.engine.host.log.warn(`cannot accept a connection: ${error.message}`));
    this.servers.push(server);
    return server;
  }

  private accept(socket: Socket, unixPath: string | undefined): void {
    const { clients, engine, settings } = this.services;
    // A broken connection is the client's affair, and 'close' follows.
    socket.on('error', () => {});
    socket.on('close', () => this.connections.delete(socket));
    const refusal = this.refusalOf(unixPath === undefined ? socket.remoteAddress : undefined);
    if (refusal !== undefined) {
      clients.traffic.rejectedConnections++;
      this.connections.set(socket, undefined);
      socket.end(this.protocol.refusal(refusal)).resume();
      engine.host.loop.after(CLOSE_GRACE_MS, () => socket.destroy());
      return;
    }
    const keepAliveMs = settings.values['tcp-keepalive'] * 1000;
    socket.setKeepAlive(keepAliveMs > 0, keepAliveMs);
    this.connections.set(socket, this.protocol.accept(socket, unixPath));
    this.inspectLater();
  }

  private refusalOf(remoteAddress: string | undefined): Refusal | undefined {
    const { access, clients } = this.services;
    if (clients.isFull) return 'full';
    return remoteAddress !== undefined && access.isProtectedFrom(remoteAddress) ? 'protected' : undefined;
  }

  private inspectLater(): void {
    const { loop } = this.services.engine.host;
    this.cancelInspection ??= loop.after(INSPECT_EVERY_MS, () => {
      const nowMs = loop.elapsedMs();
      this.cancelInspection = undefined;
      for (const connection of this.connections.values()) connection?.inspect(nowMs);
      if (this.connections.size > 0) this.inspectLater();
    });
  }
}

function cannotListen(location: string, cause: unknown): Error {
  const { code, message } = cause as NodeJS.ErrnoException;
  return new Error(`cannot listen on ${location}: ${code === 'EADDRINUSE' ? 'it is already in use' : message}`, {
    cause,
  });
}
