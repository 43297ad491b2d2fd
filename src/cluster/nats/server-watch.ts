import type { NatsConnection } from '@nats-io/transport-node';
import { z } from 'zod';
import type { JournalAddress } from '../../settings/journal-address.ts';
import { UnavailableError } from '../failures.ts';
import type { Link } from '../link.ts';
import { pause } from '../waits.ts';
import type { Connection } from './connection.ts';
import { logIn, REQUEST_MS } from './log-in.ts';
import type { NatsStream } from './stream.ts';

/** Every server answers this subject with its JetStream settings, but only for a user of the system account. */
const REPORT_SUBJECT = '$SYS.REQ.SERVER.PING.JSZ';

/** deploy/nats/nats.conf lets its system user subscribe to these inboxes, and to nothing else. */
const INBOX_PREFIX = '_EBBDB';

/** The pause between two surveys. A server that restarts with other settings goes unnoticed for about this long. */
const SURVEY_EVERY_MS = 1000;

/** The pause for a shard's copy that writes nothing, and so has nothing to lose. Each copy makes its own surveys. */
const IDLE_SURVEY_EVERY_MS = 20_000;

/** A step of this node's clock by more than this calls for a survey. */
const STEP_MS = 100;

/** A server that does not sync is taken to have stopped once it has been silent for this long. */
const SILENT_MS = 10_000;

const REMEDY = 'see docs/cluster.md, or accept that a power cut can lose writes with journal-allow-unsynced yes';

const reportSchema = z.object({
  server: z.object({ name: z.string(), time: z.string() }),
  data: z.object({ config: z.object({ sync_always: z.boolean().optional() }).optional() }),
});

/**
 * Asks the NATS servers that hold the cluster's streams whether they sync each write, and what time it is. The survey
 * is repeated for as long as the node runs, because a server may be down at the start or restart with other settings.
 */
export class ServerWatch {
  clockErrorMs = 0;
  private system: NatsConnection | undefined = undefined;
  private isConfirmed = false;
  /** The names of the servers that hold any of the streams. */
  private holders: readonly string[] = [];
  /** For each server that does not sync, by name: when the server last said so. */
  private readonly unsynced = new Map<string, number>();
  /** How things stood at the start of the last survey. */
  private surveyed = { atMs: -Infinity, writeCount: 0, offsetMs: 0 };
  private readonly closing = new AbortController();

  /** With `countWrites`, surveys are rare for as long as that count stays the same and nothing is amiss. */
  constructor(
    private readonly link: Link,
    private readonly address: JournalAddress,
    private readonly connection: Connection,
    private readonly streams: readonly NatsStream[],
    private readonly countWrites: (() => number) | undefined,
  ) {}

  /** Throws unless most of the servers say that they sync each write, and none says otherwise. */
  async confirm(): Promise<void> {
    const { connection } = this;
    if (connection.writeBan !== undefined) throw new UnavailableError(connection.writeBan);
    if (this.isConfirmed) return;
    const version = connection.nats.info?.version ?? '';
    if (/^([01]|2\.\d)\./.test(version)) throw new Error(`NATS ${version} cannot sync each write: ${REMEDY}`);
    this.holders = await this.findHolders();
    const answered = await this.survey().catch((cause: Error) => {
      if (cause instanceof UnavailableError) throw cause;
      const finding = `cannot confirm that NATS syncs each write (${cause.message})`;
      throw new Error(`${finding}. ${this.needOfSystemLogin}: ${REMEDY}`, { cause });
    });
    const fault = this.fault;
    if (fault !== undefined) throw new Error(`${fault}: ${REMEDY}`);
    if (2 * this.holders.filter((name) => answered.has(name)).length <= this.holders.length)
      throw new UnavailableError('too few servers have said whether they sync each write');
    this.isConfirmed = true;
    this.keepWatching().catch(() => {});
  }

  async close(): Promise<void> {
    this.closing.abort();
    await this.system?.close();
  }

  private async keepWatching(): Promise<void> {
    const { log, loop } = this.link.host;
    for (;;) {
      await pause(loop, SURVEY_EVERY_MS, this.closing.signal);
      if (!this.needsSurvey) continue;
      try {
        await this.survey();
        // The operator may have moved a stream to a server that did not hold it before.
        if (this.unsynced.size > 0) this.holders = await this.findHolders().catch(() => this.holders);
        const { fault } = this;
        if (fault !== undefined && this.connection.writeBan === undefined) log.warn(`writes wait while ${fault}`);
        this.connection.writeBan = fault;
      } catch {
        // The last finding stands until a server answers again.
      }
    }
  }

  private get needsSurvey(): boolean {
    const { clock, loop } = this.link.host;
    const { atMs, offsetMs, writeCount } = this.surveyed;
    return (
      this.countWrites?.() !== writeCount ||
      this.connection.writeBan !== undefined ||
      Math.abs(this.clockErrorMs) > this.link.values['journal-clock-tolerance'] ||
      Math.abs(clock.offsetMs() - offsetMs) > STEP_MS ||
      loop.elapsedMs() >= atMs + IDLE_SURVEY_EVERY_MS
    );
  }

  private get fault(): string | undefined {
    const sinceMs = this.link.host.loop.elapsedMs() - SILENT_MS;
    const unsynced = this.holders.find((name) => (this.unsynced.get(name) ?? -Infinity) > sinceMs);
    return unsynced && `the NATS server ${unsynced} does not sync each write, since it lacks sync_interval: always`;
  }

  private async findHolders(): Promise<string[]> {
    const infos = await Promise.all(this.streams.map((stream) => stream.info()));
    const { cluster: clusterName, server_name: soleServer = '' } = this.connection.nats.info ?? {};
    if (!clusterName) return [soleServer];
    const names = infos.flatMap((info) => {
      if (!info?.cluster?.leader) throw new UnavailableError('a stream has no leader');
      return [info.cluster.leader, ...(info.cluster.replicas ?? []).map(({ name }) => name)];
    });
    return [...new Set(names)];
  }

  /** Returns the names of the servers that have answered. */
  private async survey(): Promise<Set<string>> {
    const { clock, loop } = this.link.host;
    this.system ??= await this.logInToSystem();
    const errorsMs = new Map<string, number>();
    const askedAtMs = clock.now();
    const start = { atMs: loop.elapsedMs(), writeCount: this.countWrites?.() ?? 0, offsetMs: clock.offsetMs() };
    for await (const message of await this.system.requestMany(REPORT_SUBJECT, '', { maxWait: REQUEST_MS })) {
      const { server, data } = reportSchema.parse(message.json());
      if (data.config?.sync_always) this.unsynced.delete(server.name);
      else this.unsynced.set(server.name, loop.elapsedMs());
      // The server read its clock between the question and the answer, so only a time outside that span is an error.
      const serverMs = Date.parse(server.time);
      errorsMs.set(server.name, Math.max(askedAtMs - serverMs, 0) + Math.min(clock.now() - serverMs, 0));
      if (this.holders.every((name) => errorsMs.has(name))) break;
    }
    // While a server is missing, the surveys stay frequent, since that server may come back with other settings.
    this.surveyed = this.holders.every((name) => errorsMs.has(name)) ? start : { ...start, atMs: -Infinity };
    // Not even the server that this connection goes to has answered.
    if (errorsMs.size === 0) this.system.reconnect().catch(() => {});
    // A silent server counts as agreeing with this node, so the median shows an error only if a majority has seen it.
    const sorted = this.holders.map((name) => errorsMs.get(name) ?? 0).sort((a, b) => a - b);
    if (2 * errorsMs.size > sorted.length) this.clockErrorMs = sorted[Math.floor(sorted.length / 2)];
    return new Set(errorsMs.keys());
  }

  /**
   * The system account's user, who shares the password in `journal`. `undefined` if there is a credentials file for the
   * system account, or no password.
   */
  private get systemUser(): string | undefined {
    const { user, password } = this.address;
    const hasFile = this.link.values['journal-system-credentials-file'] !== '';
    return hasFile || password === undefined ? undefined : `${user}-system`;
  }

  /**
   * Explains the second login. NATS's error does not say which of the node's two logins failed, and operators do not
   * expect the login to the system account.
   */
  private get needOfSystemLogin(): string {
    return this.systemUser === undefined
      ? "The node asks as a user of NATS's system account, from journal-system-credentials-file"
      : 'The node asks as a second user, whose name is that in journal with -system added, as in deploy/nats/nats.conf';
  }

  private logInToSystem(): Promise<NatsConnection> {
    const { address, systemUser: user } = this;
    const { values } = this.link;
    const credentialsFile = values['journal-system-credentials-file'];
    if (credentialsFile === '' && user === undefined) throw new Error('journal-system-credentials-file is not set');
    const password = user === undefined ? undefined : address.password;
    return logIn(address, values, { user, password, credentialsFile, inboxPrefix: INBOX_PREFIX });
  }
}
