import type { Host } from '../../host/host.ts';
import type { Cancel } from '../../host/loop.ts';
import { randomHex } from '../../host/random.ts';
import type { Args } from '../../requests/args.ts';
import { StoppedError } from '../../requests/errors.ts';
import type { ConnectOptions } from '../connect-options.ts';
import { remoteConsumerNames } from '../consumer-names.ts';
import { ConnectionError, OutdatedError } from '../errors.ts';
import { findCommand } from '../network/commands.ts';
import { type Address, type Configuration, configure } from '../network/configuration.ts';
import type { Shard } from '../network/greeting.ts';
import { OwnerFinder } from '../network/owner-finder.ts';
import { Part } from '../network/part.ts';
import { pause } from '../pause.ts';
import type {
  CommandInfo,
  Connection,
  ConsumerNames,
  Subscriber,
  SubscriberListener,
  Transport,
} from '../transport.ts';
import { Layout } from './layout.ts';
import { ShardedShared } from './sharded-connections.ts';
import { ShardedSubscriber } from './sharded-subscriber.ts';

/** The server's default for `client-output-buffer-limit`, which a restricted user could not read. */
const MAX_UNREAD_BYTES = 32 * 1024 * 1024;

const REACH_ADVICE = 'Every shard must be reachable. If ports are mapped, set announce-host and announce-port';

/**
 * Carries the typed API's calls to a server or a cluster, with a `Part` for each shard. It outlasts any outage and any
 * split, so only `close` stops it.
 */
export class ServerTransport implements Transport {
  readonly host: Host;
  readonly consumerNames: ConsumerNames;
  readonly maxUnreadBytes = MAX_UNREAD_BYTES;
  readonly failure = undefined;
  readonly closed: Promise<undefined>;
  stopReason: Error | undefined = undefined;
  layout: Layout;
  /** Also the outdated parts, whose calls may still await their replies. */
  private readonly allParts: Part[] = [];
  private readonly connections: ShardedShared[] = [];
  private readonly subscribers = new Set<ShardedSubscriber>();
  private readonly stopListeners = new Set<() => void>();
  private hasStarted = false;
  private resolveClosed!: (failure: undefined) => void;

  private constructor(readonly configuration: Configuration) {
    this.host = configuration.host;
    this.consumerNames = remoteConsumerNames(randomHex(this.host.random, 12));
    this.closed = new Promise((resolve) => {
      this.resolveClosed = resolve;
    });
    // The first greeting of a server with shards replaces this layout, as a split would.
    this.layout = new Layout([this.newPart([], undefined)]);
  }

  /** Resolves once it has logged in to the owner of every shard. */
  static async start(urls: string | readonly string[], options: ConnectOptions): Promise<ServerTransport> {
    const transport = new ServerTransport(await configure(urls, options));
    try {
      await transport.openParts();
    } catch (error) {
      await transport.close();
      const needsAdvice = error instanceof ConnectionError && transport.layout.isSharded;
      throw needsAdvice ? new ConnectionError(`${error.message}. ${REACH_ADVICE}`) : error;
    }
    transport.hasStarted = true;
    return transport;
  }

  /** The database that the URL or the options name. */
  get databaseIndex(): number {
    return this.configuration.identity.databaseIndex;
  }

  findCommand(request: Args): CommandInfo {
    return findCommand(request);
  }

  openShared(databaseIndex: number): Connection {
    const connection = new ShardedShared(this, this.configuration.identity.inDatabase(databaseIndex));
    this.connections.push(connection);
    return connection;
  }

  subscribe(request: Args, listener: SubscriberListener): Subscriber {
    const subscriber = new ShardedSubscriber(this.layout, request, listener, () => this.subscribers.delete(subscriber));
    this.subscribers.add(subscriber);
    return subscriber;
  }

  onStop(listener: () => void): Cancel {
    this.stopListeners.add(listener);
    return () => this.stopListeners.delete(listener);
  }

  /** Closes the connections. The server goes on running. */
  async close(): Promise<void> {
    if (this.stopReason === undefined) {
      const reason = new StoppedError('the database is closed');
      this.stopReason = reason;
      for (const listener of this.stopListeners) listener();
      // A part lets only those calls finish that it has been handed.
      if (this.connections.some(({ isHolding }) => isHolding)) await this.handOver();
      for (let count = 0; count < this.allParts.length; ) {
        const open = this.allParts.slice(count);
        count += open.length;
        await Promise.all(open.map((part) => part.close(reason)));
        // These parts may have learnt of a split meanwhile, and left their last calls to new parts.
        if (count < this.allParts.length) await this.handOver();
      }
      this.resolveClosed(undefined);
    }
    await this.closed;
  }

  private async handOver(): Promise<void> {
    const waiting = new AbortController();
    await Promise.race([
      Promise.all(this.connections.map((connection) => connection.inTurn(async () => {}))),
      pause(this.host.loop, this.configuration.timeoutMs, waiting.signal),
    ]);
    waiting.abort();
  }

  private async openParts(): Promise<void> {
    for (let count = 0; count < this.allParts.length; ) {
      const unopened = this.allParts.slice(count);
      count += unopened.length;
      for (const outcome of await Promise.allSettled(unopened.map((part) => part.open())))
        if (outcome.status === 'rejected' && !(outcome.reason instanceof OutdatedError)) throw outcome.reason;
    }
  }

  private newPart(shards: readonly Shard[], shard: Shard | undefined): Part {
    const onSplit = (newer: readonly Shard[]): void => this.divide(newer);
    const neighbours = (): Address[] =>
      this.layout.parts.flatMap((other) => (other !== part && other.finder.owner) || []);
    const quest = { shard, shards, isKnownToRun: this.hasStarted, neighbours, onSplit };
    const part: Part = new Part(this, new OwnerFinder(this.configuration, quest));
    this.allParts.push(part);
    return part;
  }

  /** Replaces the parts whose slots have changed. A shard keeps its index and its first slot, and new shards come last. */
  private divide(shards: readonly Shard[]): void {
    const before = this.layout.parts;
    const parts = shards.map((shard, index) =>
      before.at(index)?.slots[1] === shard.slots[1] ? before[index] : this.newPart(shards, shard),
    );
    this.layout = new Layout(parts);
    for (const connection of this.connections) void connection.renew();
    for (const subscriber of this.subscribers) subscriber.renew(this.layout);
    for (const part of before) if (!parts.includes(part)) part.finder.outdate();
  }
}
