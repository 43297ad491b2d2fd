import { type JetStreamClient, type JetStreamManager, jetstreamManager } from '@nats-io/jetstream';
import { connect, credsAuthenticator, errors, type NatsConnection } from '@nats-io/transport-node';
import type { JournalAddress } from '../features/settings/journal-address.ts';
import type { SettingValues } from '../features/settings/setting-table.ts';
import type { Host } from '../host/host.ts';
import { readTextFile } from '../host/text-file.ts';
import { UnavailableError } from './failures.ts';
import { pause, RETRY_MS, tolerate } from './waits.ts';

/** A request to a server that has just died is never answered, and only this ends the wait. */
const REQUEST_MS = 2000;

/** A server that is paused or cut off is left after two of these go unanswered. */
const PING_MS = 700;

/** Under NATS's default limit of 1 MiB on a message, also as the Base64 in which a read returns it. */
const PIECE_BYTES = 512 * 1024;
const HEADROOM_BYTES = 512;

/** How long a server has to get JetStream's answers, before the next is tried. */
const STAY_MS = 3000;

const WARN_EVERY_MS = 10_000;

interface Connected {
  readonly connection: NatsConnection;
  readonly streams: JetStreamManager['streams'];
  readonly client: JetStreamClient;
}

/** One node's connection to NATS, which comes back by itself. */
export class NatsLink {
  /** Why NATS was last found unavailable. */
  trouble: string | undefined = undefined;
  private connected: Connected | undefined = undefined;
  private warnedAtMs = -Infinity;
  private readonly failing = { sinceMs: 0, lastMs: -Infinity };

  constructor(
    readonly host: Pick<Host, 'log' | 'loop' | 'random'>,
    readonly address: JournalAddress,
    readonly values: SettingValues,
  ) {}

  get connection(): NatsConnection {
    if (this.connected === undefined) throw new UnavailableError('not connected');
    return this.connected.connection;
  }

  /** The most that one message carries. */
  get pieceBytes(): number {
    return Math.min(PIECE_BYTES, (this.connection.info?.max_payload ?? Infinity) - HEADROOM_BYTES);
  }

  /** Wrong credentials or certificates are thrown as they are, since waiting would not mend them. */
  async connect(): Promise<void> {
    if (this.connected !== undefined) return;
    const { address, values } = this;
    const { user, password } = address;
    const [credentials, ca, cert, key] = await Promise.all(
      (['credentials', 'tls-ca-cert', 'tls-cert', 'tls-key'] as const).map((name) => {
        const path = values[`journal-${name}-file`];
        return path === '' ? undefined : readTextFile(path);
      }),
    );
    const connection = await connect({
      servers: [...address.servers],
      name: `ebbdb ${address.name}`,
      ...(password === undefined ? { token: user } : { user, pass: password }),
      ...(credentials !== undefined && { authenticator: credsAuthenticator(Buffer.from(credentials)) }),
      ...((address.requiresTls || (ca ?? cert ?? key) !== undefined) && { tls: { ca, cert, key } }),
      timeout: REQUEST_MS,
      pingInterval: PING_MS,
      maxReconnectAttempts: -1,
      reconnectTimeWait: 2 * RETRY_MS,
      ignoreAuthErrorAbort: true,
      noAsyncTraces: true,
    }).catch((cause: Error) => {
      const isRefusal =
        cause instanceof errors.AuthorizationError || /tls|ssl|certificate|credentials|nkey|jwt/i.test(cause.message);
      if (!isRefusal) throw new UnavailableError(cause.message, { cause });
      throw new Error(`cannot connect to NATS at ${address.servers.join()}: ${cause.message.trim()}`, { cause });
    });
    const manager = await jetstreamManager(connection, { checkAPI: false, timeout: REQUEST_MS });
    this.connected = { connection, streams: manager.streams, client: manager.jetstream() };
  }

  /** Whatever makes the request fail is thrown as an `UnavailableError`. */
  async ask<Result>(request: (connected: Connected) => Promise<Result>): Promise<Result> {
    this.checkVersion();
    try {
      return await request(this.connected as Connected);
    } catch (cause) {
      // The client reports in these words whatever nobody is there to answer, such as a stream without a leader.
      const reason = (cause as Error).message.replace('jetstream is not enabled', 'no JetStream leader answers');
      throw new UnavailableError(reason, { cause });
    }
  }

  /** Tries again for as long as NATS is unavailable, and says so now and then. */
  async persist<Result>(attempt: () => Promise<Result>, signal: AbortSignal): Promise<Result> {
    for (;;) {
      signal.throwIfAborted();
      try {
        const result = await attempt();
        this.trouble = undefined;
        return result;
      } catch (error) {
        signal.throwIfAborted();
        this.complain(tolerate(error));
      }
      await pause(this.host.loop, RETRY_MS, signal);
    }
  }

  complain({ message }: UnavailableError): void {
    const { log, loop } = this.host;
    this.trouble = message;
    this.considerMoving();
    if (loop.elapsedMs() < this.warnedAtMs + WARN_EVERY_MS) return;
    this.warnedAtMs = loop.elapsedMs();
    log.warn(`waiting for NATS at ${this.address.servers.join()}: ${message}`);
  }

  async close(): Promise<void> {
    await this.connected?.connection.close();
  }

  /** A server that is cut off from the others still answers pings, so the client alone would stay with it. */
  private considerMoving(): void {
    const { failing } = this;
    const nowMs = this.host.loop.elapsedMs();
    if (nowMs > failing.lastMs + STAY_MS) failing.sinceMs = nowMs;
    failing.lastMs = nowMs;
    if (nowMs < failing.sinceMs + STAY_MS || (this.connected?.connection.info?.cluster ?? '') === '') return;
    failing.sinceMs = nowMs;
    this.connection.reconnect().catch(() => {});
  }

  /** With each request, since a reconnection may have reached another server. */
  private checkVersion(): void {
    const version = this.connection.info?.version;
    if (this.values['journal-allow-unsynced'] || !/^([01]|2\.\d)\./.test(version ?? '')) return;
    throw new Error(
      `NATS ${version} cannot sync each write, so a power cut could lose acknowledged writes: use 2.10 or later with sync_interval: always, or set journal-allow-unsynced yes`,
    );
  }
}
