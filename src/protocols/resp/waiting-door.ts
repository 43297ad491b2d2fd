import { once } from 'node:events';
import net, { type Socket } from 'node:net';
import tls, { type TlsOptions } from 'node:tls';
import type { Address } from '../../features/settings/setting-types.ts';

/** How long a connection has to ask, and to read the answer. */
const LINGER_MS = 1000;

/** Stands on the Redis protocol's ports while a cluster's node has no database, so that clients are told why. */
export class WaitingDoor {
  private readonly servers: net.Server[] = [];
  private readonly sockets = new Set<Socket>();

  /** Clients take `LOADING` as a reason to try again, or to ask the next Sentinel. */
  constructor(private readonly reason: () => string) {}

  /** An address that cannot be had is left for the real door to report. */
  async open(addresses: readonly Address[], port: number, options?: TlsOptions): Promise<void> {
    for (const { host } of addresses) {
      const answer = (socket: Socket): void => this.answer(socket);
      const server = options === undefined ? net.createServer(answer) : tls.createServer(options, answer);
      server.on('connection', (socket: Socket) => {
        this.sockets.add(socket);
        socket.on('close', () => this.sockets.delete(socket)).setTimeout(LINGER_MS, () => socket.destroy());
      });
      server.on('error', () => {});
      this.servers.push(server);
      await once(server.listen({ host, port, ipv6Only: net.isIPv6(host) }), 'listening').catch(() => {});
    }
  }

  async close(): Promise<void> {
    const closed = this.servers.splice(0).map((server) => new Promise((resolve) => server.close(resolve)));
    for (const socket of this.sockets) socket.destroy();
    await Promise.all(closed);
  }

  private answer(socket: Socket): void {
    socket.on('error', () => {});
    socket.once('data', () => socket.end(`-LOADING ${this.reason()}\r\n`));
  }
}
