import { type JetStreamClient, type JetStreamManager, jetstreamManager } from '@nats-io/jetstream';
import type { NatsConnection } from '@nats-io/transport-node';
import type { JournalAddress } from '../../settings/journal-address.ts';
import { UnavailableError } from '../failures.ts';
import type { Link } from '../link.ts';
import { logIn, REQUEST_MS } from './log-in.ts';
import { SilenceWatch } from './silence-watch.ts';

/** After requests through one server have failed for this long, the connection moves to another server. */
const STAY_MS = 3000;

interface Connected {
  readonly nats: NatsConnection;
  readonly streams: JetStreamManager['streams'];
  readonly client: JetStreamClient;
}

/** One node's connection to JetStream, which reconnects automatically. */
export class Connection {
  /** While this is set, nothing is published to a stream, and the text says why. */
  writeBan: string | undefined = undefined;
  private connected: Connected | undefined = undefined;
  private silence: SilenceWatch | undefined = undefined;
  private readonly failing = { sinceMs: 0, lastMs: -Infinity };

  constructor(
    private readonly link: Link,
    private readonly address: JournalAddress,
  ) {
    link.onTrouble = () => this.considerMoving();
  }

  get nats(): NatsConnection {
    if (this.connected === undefined) throw new UnavailableError('not connected');
    return this.connected.nats;
  }

  async open(): Promise<void> {
    if (this.connected !== undefined) return;
    const { address } = this;
    const { values } = this.link;
    const nats = await logIn(address, values, { ...address, credentialsFile: values['journal-credentials-file'] });
    const manager = await jetstreamManager(nats, { checkAPI: false, timeout: REQUEST_MS });
    this.connected = { nats, streams: manager.streams, client: manager.jetstream() };
    this.silence = new SilenceWatch(this.link.host.loop, nats);
  }

  /** Notes that the server is alive. */
  heard(): void {
    this.silence?.heard();
  }

  /** Makes a request, and turns any failure into an `UnavailableError`. */
  async ask<Result>(request: (connected: Connected) => Promise<Result>): Promise<Result> {
    if (this.connected === undefined) throw new UnavailableError('not connected');
    try {
      const result = await request(this.connected);
      this.heard();
      return result;
    } catch (cause) {
      // The NATS client says "not enabled" for any request that has no responder, such as to a stream without a leader.
      const reason = (cause as Error).message.replace('jetstream is not enabled', 'no JetStream leader answers');
      throw new UnavailableError(reason, { cause });
    }
  }

  async close(): Promise<void> {
    await this.connected?.nats.close();
  }

  /**
   * A server that is cut off from its peers still answers pings, so the NATS client would never leave it unprompted.
   */
  private considerMoving(): void {
    const { failing } = this;
    const nowMs = this.link.host.loop.elapsedMs();
    if (nowMs > failing.lastMs + STAY_MS) failing.sinceMs = nowMs;
    failing.lastMs = nowMs;
    if (nowMs < failing.sinceMs + STAY_MS || (this.connected?.nats.info?.cluster ?? '') === '') return;
    failing.sinceMs = nowMs;
    this.nats.reconnect().catch(() => {});
  }
}
