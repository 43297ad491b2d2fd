import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import https from 'node:https';
import type { Socket } from 'node:net';
import type { Log } from '../../host/host.ts';
import { systemLoop } from '../../host/loop.ts';
import type { Settings } from '../../settings/settings.ts';
import { Listener } from '../sockets/listener.ts';
import { allowAddresses, type Endpoints, Ports } from '../sockets/ports.ts';
import type { ConsoleFiles } from './console.ts';
import type { HttpServices } from './http-services.ts';
import { answerProbe } from './probes.ts';
import { full, HttpError } from './problem.ts';
import { sendJson } from './respond.ts';

/** Limits on the connections that cannot become clients. Each gets one answer. */
const MAX_WAITING = 256;
const WAITING_MS = 10_000;

function refusalOf(services: HttpServices | undefined): HttpError {
  if (services?.engine.stopped !== undefined) return new HttpError(503, 'STOPPED', 'the database has stopped');
  return services?.clients.isFull ? full() : new HttpError(503, 'LOADING', 'the database is loading its data');
}

/**
 * The server's HTTP port, which outlives its databases. While no database is attached, or `maxclients` is reached, the
 * port still answers the probes and serves the console, which tells the operator why there is no data.
 */
export class HttpPort {
  private readonly ports: Ports;
  private readonly waiting = new Set<Socket>();
  private readonly probes: http.Server;
  private console: Promise<ConsoleFiles> | undefined = undefined;
  private attached: { readonly services: HttpServices; readonly listener: Listener } | undefined = undefined;

  private constructor(
    settings: Settings,
    log: Log,
    private readonly endpoints: Endpoints,
  ) {
    const answer = (request: IncomingMessage, response: ServerResponse): void => void this.answer(request, response);
    this.ports = new Ports(settings, log, (socket) => this.take(socket));
    this.probes = endpoints.tls === undefined ? http.createServer(answer) : https.createServer(endpoints.tls, answer);
  }

  static async open(settings: Settings, log: Log, endpoints: Endpoints): Promise<HttpPort> {
    const httpPort = new HttpPort(settings, log, endpoints);
    try {
      // Passwords are stored in the database, so protected mode can only be checked by `attach`.
      await httpPort.ports.open(endpoints, () => false);
    } catch (error) {
      await httpPort.close();
      throw error;
    }
    return httpPort;
  }

  /** As `host:port`. */
  get location(): string {
    return this.ports.locations[0];
  }

  /** Serves this database from now on, or no database. Connections to the previous database are closed. */
  async attach(services: HttpServices | undefined): Promise<void> {
    const before = this.attached;
    this.attached = undefined;
    await before?.listener.close();
    if (services === undefined) return;
    await allowAddresses(this.endpoints.addresses, this.ports.port, (address) =>
      services.access.isProtectedFrom(address),
    );
    const { httpProtocol } = await import('./http-protocol.ts');
    services.engine.assertRunning();
    this.attached = { services, listener: new Listener(services, httpProtocol(services), this.endpoints.tls) };
  }

  async close(): Promise<void> {
    const closed = [this.ports.close(), this.attach(undefined)];
    for (const socket of this.waiting) socket.destroy();
    await Promise.all(closed);
  }

  private take(socket: Socket): void {
    // A database that is stopping would soon close the connection, and leave a probe unanswered.
    const serving = this.attached?.services.engine.stopped === undefined ? this.attached : undefined;
    if (serving !== undefined && !serving.services.clients.isFull) {
      serving.listener.take(socket, undefined);
      return;
    }
    if (serving !== undefined) serving.services.clients.traffic.rejectedConnections++;
    const cancel = systemLoop.after(WAITING_MS, () => socket.destroy());
    socket.on('error', () => {});
    socket.on('close', () => {
      cancel();
      this.waiting.delete(socket);
    });
    // The oldest connection is closed, so that idle connections cannot keep a probe out.
    if (this.waiting.add(socket).size > MAX_WAITING) {
      const [oldest] = this.waiting;
      this.waiting.delete(oldest);
      oldest.destroy();
    }
    this.probes.emit('connection', socket);
    if (this.endpoints.tls === undefined) socket.resume();
  }

  private async answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const services = this.attached?.services;
    response.setHeader('Connection', 'close');
    if (answerProbe(services, request, response)) return;
    // Imported at the first request, so that a start does not wait for the module.
    this.console ??= import('./console.ts').then((module) => new module.ConsoleFiles());
    // If the files cannot be read, the state of the database is still the better answer.
    if (await this.console.then((files) => files.answer(request, response)).catch(() => false)) return;
    const refusal = refusalOf(services);
    sendJson(response, refusal.status, refusal.body, { 'Retry-After': '1' });
  }
}
