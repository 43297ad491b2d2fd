import type { Socket } from 'node:net';
import tls, { type TlsOptions } from 'node:tls';
import type { Log } from '../../host/host.ts';
import type { Settings } from '../../settings/settings.ts';
import { Ports } from '../sockets/ports.ts';

/** How long a connection has to send a request and read the answer. */
const LINGER_MS = 1000;

/** Takes a connection over. `refusal` gives the `LOADING` reply. */
export type Serve = (socket: Socket, isTls: boolean, refusal: () => string) => unknown;

const refuse: Serve = (socket, _, refusal) => socket.once('data', () => socket.end(refusal())).resume();

/**
 * Answers `LOADING` on the Redis protocol's ports while a cluster node has no database, so that clients learn the
 * reason.
 */
export class LoadingListener {
  private readonly opened: Ports[] = [];
  private readonly sockets = new Set<Socket>();

  /** Clients take `LOADING` as a reason to try again, or to ask the next Sentinel. */
  constructor(
    private readonly settings: Settings,
    private readonly log: Log,
    private readonly reason: () => string,
    private readonly serve = refuse,
  ) {}

  /** Opens a port. `LOADING` reveals nothing, so logins and protected mode matter only to `serve`. */
  async open(port: number, options?: TlsOptions): Promise<void> {
    const secure = options && tls.createServer(options, (socket) => this.answer(socket));
    const ports = new Ports(this.settings, this.log, (socket) => {
      this.sockets.add(socket);
      socket.on('close', () => this.sockets.delete(socket)).setTimeout(LINGER_MS, () => socket.destroy());
      if (secure === undefined) this.answer(socket);
      else secure.emit('connection', socket);
    });
    this.opened.push(ports);
    await ports.open({ addresses: this.settings.values.bind, port, unixPath: undefined }, () => false);
  }

  async close(): Promise<void> {
    const closed = this.opened.splice(0).map((ports) => ports.close());
    for (const socket of this.sockets) socket.destroy();
    await Promise.all(closed);
  }

  private answer(socket: Socket): void {
    socket.on('error', () => {});
    this.serve(socket, socket instanceof tls.TLSSocket, () => `-LOADING ${this.reason()}\r\n`);
  }
}
