import { Slice } from '../../memory/slice.ts';
import type { Args } from '../../requests/args.ts';
import { CommandError, errors } from '../../requests/errors.ts';
import type { AnyValue } from '../../requests/reply-values.ts';
import { OutdatedError } from '../errors.ts';
import { findAllowedCommand, type NetworkCommand } from '../network/commands.ts';
import type { SharedConnection } from '../network/connections.ts';
import type { Identity } from '../network/identity.ts';
import { RemoteConnection } from '../network/remote-connection.ts';
import type { Key } from '../request.ts';
import type { Connection, Decoder } from '../transport.ts';
import { type Ask, Courier } from './courier.ts';
import { slotOfRequest } from './first-key.ts';
import { isGathered } from './gathering.ts';
import type { Layout } from './layout.ts';
import type { ServerTransport } from './server-transport.ts';

// Each of these connections has a part for each shard that it uses, and chooses the part for each call. The parts pipeline,
// reconnect and repeat calls. Without shards there is nothing to choose, and calls go straight to the only part.

/** Without a key, these commands are passed on to the other shards by the shard that gets them. */
const SERVER_WIDE = /^((acl|config|function|job|machine|policy)\||erase$)/;

abstract class ShardedConnection extends RemoteConnection implements Connection {
  abstract readonly isShared: boolean;
  abstract readonly isBusy: boolean;
  abstract readonly isSelecting: boolean;
  abstract readonly databaseIndex: number;
  protected abstract readonly origin: ShardedShared;

  constructor(readonly transport: ServerTransport) {
    super();
  }

  protected get stopReason(): Error | undefined {
    return this.transport.stopReason;
  }

  async callSeparately(request: Args, wantsBuffers: boolean, databaseIndex: number): Promise<AnyValue> {
    const { origin } = this;
    const ask: Ask = (shard, own) => this.loginOn(shard).callSeparately(own, wantsBuffers, databaseIndex);
    return await origin.persist(() =>
      origin.layout.isSharded
        ? new Courier(origin, ask).deliver(findAllowedCommand(request), request)
        : ask(0, request),
    );
  }

  fork(purpose?: 'watch'): Connection {
    return purpose === 'watch'
      ? new ShardedWatch(this.origin, this.loginOn(0))
      : new ShardedLoop(this.origin, this.loginOn(0));
  }

  /** A connection to the shard that has this connection's user and database. */
  protected loginOn(shard: number): Connection {
    return this.origin.parts[shard];
  }

  /** Throws for a transaction that needs several shards, which the server would run on one or answer with MOVED. */
  protected shardOfTransaction(requests: readonly Args[], watchedSlot?: number): number {
    const { layout } = this.origin;
    if (!layout.isSharded) return 0;
    let slot = watchedSlot;
    for (const request of requests) {
      const { name } = findAllowedCommand(request);
      if (isGathered(name) && name !== 'ping')
        throw new CommandError(`CROSSSLOT '${name}' concerns every shard, so it cannot be in a transaction`);
      slot = sameSlot(slot, slotOfRequest(name, request));
    }
    return layout.shardOfSlot(slot ?? 0);
  }
}

function sameSlot(one: number | undefined, other: number | undefined): number | undefined {
  if (one !== undefined && other !== undefined && one !== other) throw errors.crossSlot();
  return one ?? other;
}

/** Gives `keep` a function that calls `start` and settles the returned promise with its outcome. */
function deferred<Result>(start: () => Promise<Result>, keep: (begin: () => void) => void): Promise<Result> {
  return new Promise((resolve, reject) =>
    keep(() => {
      try {
        resolve(start());
      } catch (error) {
        reject(error);
      }
    }),
  );
}

/** The connection of a `Database`. */
export class ShardedShared extends ShardedConnection {
  readonly isShared = true;
  /** After a split, this stays behind the transport's layout until the outdated parts have settled their calls. */
  layout: Layout;
  parts: readonly SharedConnection[];
  protected readonly origin = this;
  private isRenewing = false;
  private isAwaitingServerWide = false;
  /** The calls that wait while `isHolding`. */
  private held = new Set<() => void>();
  /** The calls that outdated parts have rejected. Rejections can overtake each other, so each has its call's number. */
  private refused: { readonly number: number; readonly begin: () => void }[] = [];
  private callCount = 0;

  constructor(transport: ServerTransport, identity: Identity) {
    super(transport);
    this.layout = transport.layout;
    this.parts = this.layout.parts.map((part) => part.openShared(identity));
  }

  get databaseIndex(): number {
    return this.parts[0].databaseIndex;
  }

  get isSelecting(): boolean {
    return !this.layout.isSharded && this.parts[0].isSelecting;
  }

  get isHolding(): boolean {
    return this.isRenewing || this.isAwaitingServerWide;
  }

  get isBusy(): boolean {
    return this.isHolding || this.parts.some(({ isBusy }) => isBusy);
  }

  partFor(key: Key): Connection {
    return this.parts[this.layout.isSharded ? this.layout.shardOf(Slice.of(Buffer.from(key))) : 0];
  }

  /** Calls `start` once all the earlier calls have been handed to their parts. */
  inTurn<Result>(start: () => Promise<Result>): Promise<Result> {
    return this.isHolding ? deferred(start, (begin) => this.held.add(begin)) : start();
  }

  /** Calls `start` again after each split that keeps it from running. */
  persist<Result>(start: () => Promise<Result>): Promise<Result> {
    return this.orAfterSplit(start(), () => this.persist(start));
  }

  /** If a split keeps a call that has just been made from running, calls `again` with new parts, before any held call. */
  orAfterSplit<Result, Other>(called: Promise<Result>, again: () => Promise<Other>): Promise<Result | Other> {
    const number = this.callCount++;
    return called.catch((error) => {
      if (!(error instanceof OutdatedError)) throw error;
      return this.onceRenewed(number, again);
    });
  }

  /** Takes up the transport's layout. New calls wait meanwhile, or they would overtake the calls that are sent again. */
  async renew(): Promise<void> {
    if (this.isRenewing) return;
    this.isRenewing = true;
    const { layout: before, parts, transport } = this;
    let layout = before;
    while (layout !== transport.layout) {
      layout = transport.layout;
      await Promise.all(parts.map((part, shard) => before.parts[shard] !== layout.parts[shard] && part.settled()));
      // The rejections reach `refused` within this turn of the event loop.
      await new Promise<void>((resolve) => transport.host.loop.soon(resolve));
    }
    this.layout = layout;
    this.parts = layout.parts.map((part, shard) =>
      part === before.parts[shard] ? parts[shard] : part.openShared(parts[before.shardOfSlot(part.slots[0])].identity),
    );
    if (this.endReason !== undefined) this.release(this.endReason);
    const { held, refused } = this;
    [this.held, this.refused, this.isRenewing] = [new Set(), [], false];
    for (const { begin } of refused.sort((a, b) => a.number - b.number)) begin();
    for (const start of held) this.held.add(start);
    this.resume();
  }

  protected send<Result>(
    decode: Decoder<Result>,
    request: Args,
    wantsBuffers: boolean,
    isSlow: boolean,
  ): Promise<Result> {
    if (this.layout.isSharded || this.isRenewing) {
      const command = findAllowedCommand(request);
      return this.inTurn(() => this.route(command, request, wantsBuffers, isSlow)).then(decode);
    }
    const number = this.callCount++;
    return this.parts[0].send(decode, request, wantsBuffers, isSlow, () =>
      this.onceRenewed(number, () => this.send(decode, request, wantsBuffers, isSlow)),
    );
  }

  protected sendTransaction(requests: readonly Args[]): Promise<AnyValue> {
    const start = () => this.parts[this.shardOfTransaction(requests)].transaction(requests);
    if (this.layout.isSharded || this.isRenewing) return this.inTurn(() => this.persist(start));
    // Calls from before the first split take their turns again, since a server-wide call may be among them.
    return this.orAfterSplit(start(), () => this.sendTransaction(requests));
  }

  protected release(reason: Error): void {
    for (const part of this.parts) part.end(reason);
  }

  private onceRenewed<Result>(number: number, start: () => Promise<Result>): Promise<Result> {
    return deferred(start, (begin) => (this.isRenewing ? this.refused.push({ number, begin }) : begin()));
  }

  private route(command: NetworkCommand, request: Args, wantsBuffers: boolean, isSlow: boolean): Promise<AnyValue> {
    const courier = new Courier(this, (shard, own) => this.parts[shard].call(own, wantsBuffers, isSlow));
    const { name } = command;
    if (!SERVER_WIDE.test(name) || isGathered(name) || slotOfRequest(name, request) !== undefined)
      return courier.deliver(command, request);
    // The call reaches the other shards by another way than their parts, so only waiting keeps it in order. As with a
    // single server, later calls do not wait for a slow call.
    const answered = this.settled().then(() => courier.toShard(0, request));
    if (isSlow) return answered;
    this.isAwaitingServerWide = true;
    return answered.finally(() => {
      this.isAwaitingServerWide = false;
      this.resume();
    });
  }

  /** Resolves when the calls that the parts have been handed have settled, also those that are sent again. */
  private async settled(): Promise<void> {
    const { parts } = this;
    await Promise.all(parts.map((part) => part.settled()));
    if (this.isRenewing) await this.onceRenewed(this.callCount++, async () => {});
    if (parts !== this.parts) await this.settled();
  }

  private resume(): void {
    for (const start of this.held) {
      if (this.isHolding) return;
      this.held.delete(start);
      start();
    }
  }
}

/** A connection with one caller. It forks a shard's part of the shared connection when it first needs that shard. */
abstract class ShardedFork extends ShardedConnection {
  readonly isShared = false;
  readonly isSelecting = false;
  /** By the shared connection's parts. */
  private readonly forks = new Map<Connection, Connection>();
  /** Without shards, the fork is made at once, so that it has the database that is selected now. */
  private readonly only: Connection | undefined;
  private readonly cancelOnStop = this.transport.onStop(() => this.end(this.transport.stopReason as Error));
  private unfinishedCount = 0;

  constructor(
    protected readonly origin: ShardedShared,
    login: Connection,
    private readonly purpose?: 'watch',
  ) {
    super(origin.transport);
    this.only = origin.layout.isSharded ? undefined : login.fork(purpose);
    if (this.only !== undefined) this.forks.set(origin.parts[0], this.only);
  }

  get databaseIndex(): number {
    return this.loginOn(0).databaseIndex;
  }

  get isBusy(): boolean {
    return this.unfinishedCount > 0;
  }

  protected override loginOn(shard: number): Connection {
    return this.origin.layout.isSharded ? super.loginOn(shard) : (this.only as Connection);
  }

  protected onFork(shard: number, call: (fork: Connection) => Promise<AnyValue>): Promise<AnyValue> {
    if (this.endReason !== undefined) return Promise.reject(this.endReason);
    const part = this.origin.parts[shard];
    const fork = this.forks.get(part) ?? part.fork(this.purpose);
    this.forks.set(part, fork);
    return call(fork);
  }

  /** Runs `start` behind the calls that the shared connection holds, and again after a split. */
  protected async run(start: () => Promise<AnyValue>): Promise<AnyValue> {
    const { origin } = this;
    this.unfinishedCount++;
    try {
      return await origin.inTurn(() => origin.persist(start));
    } finally {
      this.unfinishedCount--;
    }
  }

  protected release(reason: Error): void {
    this.cancelOnStop();
    for (const fork of this.forks.values()) fork.end(reason);
  }
}

/** The connection of a loop. Each call is routed once the call before it has settled. */
class ShardedLoop extends ShardedFork {
  private last: Promise<unknown> | undefined = undefined;

  protected send<Result>(decode: Decoder<Result>, request: Args, wantsBuffers: boolean): Promise<Result> {
    const { origin } = this;
    const ask: Ask = (shard, own) => this.onFork(shard, (fork) => fork.call(own, wantsBuffers));
    return this.runNext(() =>
      origin.layout.isSharded
        ? new Courier(origin, ask).deliver(findAllowedCommand(request), request)
        : ask(0, request),
    ).then(decode);
  }

  protected sendTransaction(requests: readonly Args[]): Promise<AnyValue> {
    return this.runNext(() => this.onFork(this.shardOfTransaction(requests), (fork) => fork.transaction(requests)));
  }

  private runNext(start: () => Promise<AnyValue>): Promise<AnyValue> {
    const answered = this.last?.then(() => this.run(start)) ?? this.run(start);
    const leave = (): void => {
      if (this.last === last) this.last = undefined;
    };
    const last = answered.then(leave, leave);
    this.last = last;
    return answered;
  }
}

/** The connection of one run of a `watch` function. Only the shard of the watched keys knows whether they have changed. */
class ShardedWatch extends ShardedFork {
  private watchedSlot: number | undefined = undefined;
  /** The fork on which the first WATCH has succeeded. */
  private watching: Connection | undefined = undefined;

  constructor(origin: ShardedShared, login: Connection) {
    super(origin, login, 'watch');
  }

  protected send<Result>(decode: Decoder<Result>, request: Args, wantsBuffers: boolean): Promise<Result> {
    const command = findAllowedCommand(request);
    const ask: Ask = (shard, own) =>
      this.onFork(shard, async (fork) => {
        const reply = await fork.call(own, wantsBuffers);
        if (command.name === 'watch') this.watching ??= fork;
        return reply;
      });
    return this.run(() =>
      this.origin.layout.isSharded ? this.route(command, request, wantsBuffers, ask) : ask(0, request),
    ).then(decode);
  }

  /** After a split, the watched keys may have changed unseen, so the transaction fails as if they had. */
  protected sendTransaction(requests: readonly Args[]): Promise<AnyValue> {
    return this.run(() =>
      this.onFork(this.shardOfTransaction(requests, this.watchedSlot), async (fork) =>
        fork === (this.watching ?? fork) ? fork.transaction(requests) : null,
      ),
    );
  }

  private route(command: NetworkCommand, request: Args, wantsBuffers: boolean, askFork: Ask): Promise<AnyValue> {
    const { origin } = this;
    const { name } = command;
    if (name === 'auth') throw new TypeError('with shards, AUTH cannot be used in watch()');
    const slot = slotOfRequest(name, request);
    if (name === 'watch') this.watchedSlot = sameSlot(this.watchedSlot, slot);
    const homeSlot = this.watchedSlot ?? 0;
    const mayBorrow = this.watchedSlot !== undefined || (slot === undefined && !isGathered(name));
    // Functions that each held one shard's connection and waited for another's could block each other.
    const ask: Ask = (shard, own) =>
      mayBorrow && shard === origin.layout.shardOfSlot(homeSlot)
        ? askFork(shard, own)
        : origin.parts[shard].callSeparately(own, wantsBuffers, this.databaseIndex);
    return new Courier(origin, ask).deliver(command, request, homeSlot);
  }
}
