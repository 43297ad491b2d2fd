import type { Socket } from 'node:net';
import type { TlsOptions } from 'node:tls';
import type { Services } from '../../commands/services.ts';
import type { Cancel } from '../../host/loop.ts';
import { Handshakes } from './handshakes.ts';
import { type Endpoints, Ports } from './ports.ts';

const INSPECT_EVERY_MS = 1000;

/** How long clients have to read their last replies when the server closes. */
const CLOSE_GRACE_MS = 1000;

/** Why a connection is turned away: `maxclients`, or protected mode. */
export type Refusal = 'full' | 'protected';

export interface OpenConnection {
  /** Stops taking requests, and closes once the output so far has been sent. */
  close(): void;
  /** Called once a second with the loop's time, to enforce timeouts. */
  inspect(nowMs: number): void;
}

/** What a `Listener` needs to serve one protocol. */
export interface Protocol {
  /** Takes a plain socket that was accepted paused, and returns the one to use in its place. */
  adopt(socket: Socket): Socket;
  /** The bytes to send to a connection that is turned away. */
  refusal(reason: Refusal): Buffer;
  /** Serves a connection. Its socket may still be paused. */
  accept(socket: Socket, unixPath: string | undefined): OpenConnection;
}

/** Listens for one protocol on TCP addresses and a Unix socket. */
export class Listener {
  private readonly ports: Ports;
  private readonly connections = new Map<Socket, OpenConnection | undefined>();
  private cancelInspection: Cancel | undefined = undefined;
  private readonly handshakes: Handshakes | undefined;
  /** Set until `Endpoints.servesFrom` resolves: the sockets accepted so far, each with its Unix path. */
  private early: Map<Socket, string | undefined> | undefined = undefined;

  constructor(
    private readonly services: Services,
    private readonly protocol: Protocol,
    tls: TlsOptions | undefined,
  ) {
    this.ports = new Ports(services.settings, services.engine.host.log, this.take);
    this.handshakes = tls && new Handshakes(services, tls, (socket) => this.accept(socket, undefined));
  }

  /** Opens every endpoint, or fails with none open. */
  static async listen(services: Services, protocol: Protocol, endpoints: Endpoints): Promise<Listener> {
    const listener = new Listener(services, protocol, endpoints.tls);
    if (endpoints.servesFrom !== undefined) void listener.holdUntil(endpoints.servesFrom);
    try {
      await listener.ports.open(endpoints, (address) => services.access.isProtectedFrom(address));
    } catch (error) {
      await listener.close();
      throw error;
    }
    return listener;
  }

  /** The TCP port, or 0 if there is none. */
  get port(): number {
    return this.ports.port;
  }

  get locations(): readonly string[] {
    return this.ports.locations;
  }

  /**
   * Serves a socket that was accepted paused, either on the listener's own ports or on a port that outlives the
   * database.
   */
  readonly take = (socket: Socket, unixPath: string | undefined): void => {
    if (this.early !== undefined) this.early.set(socket, unixPath);
    else if (this.handshakes !== undefined && unixPath === undefined) this.handshakes.begin(socket);
    else this.accept(this.protocol.adopt(socket), unixPath);
  };

  async close(): Promise<void> {
    const ended = [...this.connections.keys()].map((socket) => new Promise((resolve) => socket.on('close', resolve)));
    const closed = [this.ports.close(), ...ended];
    const destroyAll = (): void => {
      for (const socket of this.connections.keys()) socket.destroy();
    };
    const cancelGrace = this.services.engine.host.loop.after(CLOSE_GRACE_MS, destroyAll);
    for (const socket of this.early?.keys() ?? []) socket.destroy();
    this.early?.clear();
    this.handshakes?.close();
    for (const connection of this.connections.values()) connection?.close();
    await Promise.all(closed);
    cancelGrace();
    this.cancelInspection?.();
  }

  private async holdUntil(served: Promise<void>): Promise<void> {
    const early = new Map<Socket, string | undefined>();
    this.early = early;
    await served;
    this.early = undefined;
    for (const [socket, unixPath] of early) this.take(socket, unixPath);
  }

  private accept(socket: Socket, unixPath: string | undefined): void {
    const { clients, engine, settings } = this.services;
    // A socket error needs no handling, because 'close' follows.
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
