import type { Args } from '../../requests/args.ts';
import type { AnyValue } from '../../requests/reply-values.ts';
import { OutdatedError } from '../errors.ts';
import { toArgs } from '../request.ts';
import type { Connection, Decoder, Transport } from '../transport.ts';
import { findWait, limitQueueWait } from './blocking.ts';
import { Call } from './call.ts';
import { findAllowedCommand } from './commands.ts';
import type { Identity } from './identity.ts';
import type { Pipeline } from './pipeline.ts';
import { RemoteConnection } from './remote-connection.ts';
import type { Router } from './router.ts';

// The typed API's connections are not sockets. Each kind borrows or shares the router's pipelines in its own way.

const UNWATCH = toArgs(['UNWATCH']);

/** The commands that may leave state on a socket, which its next user must not inherit. */
const LEAVES_STATE = /^(client\||backup\||unknown$)/;

abstract class NetworkConnection extends RemoteConnection implements Connection {
  abstract readonly isShared: boolean;
  abstract readonly isBusy: boolean;
  protected abstract readonly identity: Identity;

  constructor(
    readonly transport: Transport,
    protected readonly router: Router,
  ) {
    super();
  }

  get databaseIndex(): number {
    return this.identity.databaseIndex;
  }

  get isSelecting(): boolean {
    return false;
  }

  /** A transport that is closing still hands over the calls that it has held, so the router's end is what counts. */
  protected get stopReason(): Error | undefined {
    return this.router.endReason;
  }

  async callSeparately(request: Args, wantsBuffers: boolean, databaseIndex: number): Promise<AnyValue> {
    return await this.router.run(this.identity.inDatabase(databaseIndex), request, wantsBuffers);
  }

  fork(purpose?: 'watch'): Connection {
    const { transport, router, identity } = this;
    if (purpose === 'watch') return new WatchConnection(transport, router, identity);
    return new LoopConnection(transport, router, identity, this.settled());
  }

  /** Resolves when the calls so far have run. `undefined` if a fork need not wait for them. */
  protected settled(): Promise<unknown> | undefined {
    return undefined;
  }
}

/** The connection of a `Database`. It has a pipeline of its own. */
export class SharedConnection extends NetworkConnection {
  readonly isShared = true;

  constructor(
    transport: Transport,
    router: Router,
    private readonly pipeline: Pipeline,
  ) {
    super(transport, router);
  }

  get isBusy(): boolean {
    return this.pipeline.isBusy;
  }

  override get isSelecting(): boolean {
    return this.pipeline.isChangingIdentity;
  }

  get identity(): Identity {
    return this.pipeline.identity;
  }

  override settled(): Promise<unknown> | undefined {
    return this.isBusy ? this.pipeline.settled() : undefined;
  }

  /** With `onOutdated`, its outcome takes the place of an `OutdatedError`. That saves each call the promise of a `catch`. */
  send<Result>(
    decode: Decoder<Result>,
    request: Args,
    wantsBuffers: boolean,
    isSlow: boolean,
    onOutdated?: () => Promise<Result>,
  ): Promise<Result> {
    const command = findAllowedCommand(request);
    if (!isSlow && findWait(request, command) === undefined)
      return this.pipeline.submit(new Call(request, command, wantsBuffers, decode, onOutdated));
    // The call goes over another socket, where it could overtake the earlier calls unless it waits for their replies.
    return this.pipeline
      .settled()
      .then((identity) =>
        isSlow
          ? this.router.runAlone(identity, Call.of(request, wantsBuffers))
          : this.router.run(identity, request, wantsBuffers),
      )
      .then(decode, (error) => (error instanceof OutdatedError && onOutdated ? onOutdated() : Promise.reject(error)));
  }

  protected sendTransaction(requests: readonly Args[]): Promise<AnyValue> {
    return this.pipeline.submit(Call.transaction(requests));
  }

  protected release(reason: Error): void {
    this.pipeline.end(reason);
  }
}

/** The connection of a loop or a worker. Each call is routed once the call before it has settled. */
class LoopConnection extends NetworkConnection {
  readonly isShared = false;
  private readonly ending = new AbortController();
  private readonly cancelOnStop = this.transport.onStop(() => this.end(this.transport.stopReason as Error));
  /** Only for QWAIT, with which all the workers of a database wait together. */
  private waitPipeline: Pipeline | undefined = undefined;
  /** Rejects each unfinished call. */
  private readonly unfinished = new Set<(reason: Error) => void>();

  constructor(
    transport: Transport,
    router: Router,
    protected identity: Identity,
    /** Resolves when the next call may start. */
    private turn: Promise<unknown> = Promise.resolve(),
  ) {
    super(transport, router);
  }

  get isBusy(): boolean {
    return this.unfinished.size > 0;
  }

  protected send<Result>(decode: Decoder<Result>, request: Args, wantsBuffers: boolean): Promise<Result> {
    return this.inTurn(async (signal) => {
      if (request.is(0, 'qwait')) return decode(await this.waitForQueues(request, wantsBuffers));
      const reply = await this.router.run(this.identity, request, wantsBuffers, signal);
      this.identity = this.identity.after(request);
      return decode(reply);
    });
  }

  protected sendTransaction(requests: readonly Args[]): Promise<AnyValue> {
    const call = Call.transaction(requests);
    return this.inTurn((signal) => this.router.runInBackground(this.identity, call, signal));
  }

  protected release(reason: Error): void {
    this.cancelOnStop();
    this.ending.abort(reason);
    this.waitPipeline?.end(reason);
    for (const reject of this.unfinished) reject(reason);
  }

  private waitForQueues(request: Args, wantsBuffers: boolean): Promise<AnyValue> {
    const { longestBlockMs } = this.router;
    const call = Call.of(limitQueueWait(request, longestBlockMs), wantsBuffers);
    call.blockMs = longestBlockMs;
    this.waitPipeline ??= this.router.openPrivate(this.identity);
    return this.waitPipeline.submit(call);
  }

  private inTurn<Result>(run: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.unfinished.add(reject);
      this.turn = this.turn
        .then(() => {
          this.ending.signal.throwIfAborted();
          return run(this.ending.signal);
        })
        .then(resolve, reject)
        .then(() => this.unfinished.delete(reject));
    });
  }
}

/** The connection of one run of a `watch` function. It borrows a pipeline until it ends. */
class WatchConnection extends NetworkConnection {
  readonly isShared = false;
  private readonly borrowed: Promise<Pipeline>;
  private pipeline: Pipeline | undefined = undefined;
  private isReusable = true;

  constructor(
    transport: Transport,
    router: Router,
    private readonly firstIdentity: Identity,
  ) {
    super(transport, router);
    this.borrowed = router.exclusive.take(firstIdentity);
    // The calls report a failure to borrow.
    this.borrowed.then(
      (pipeline) => {
        this.pipeline = pipeline;
      },
      () => {},
    );
  }

  get isBusy(): boolean {
    return this.pipeline?.isBusy ?? true;
  }

  protected get identity(): Identity {
    return this.pipeline?.identity ?? this.firstIdentity;
  }

  protected send<Result>(decode: Decoder<Result>, request: Args, wantsBuffers: boolean): Promise<Result> {
    const command = findAllowedCommand(request);
    const call = new Call(request, command, wantsBuffers, decode);
    if (findWait(request, command) !== undefined) call.blockMs = Infinity;
    if (LEAVES_STATE.test(command.name)) this.isReusable = false;
    return this.submit(call);
  }

  protected sendTransaction(requests: readonly Args[]): Promise<AnyValue> {
    const call = Call.transaction(requests);
    if (call.command.isSlow) this.isReusable = false;
    return this.submit(call);
  }

  protected release(reason: Error): void {
    this.borrowed.then((pipeline) => this.giveBack(pipeline, reason)).catch(() => {});
  }

  private submit<Result>(call: Call<Result>): Promise<Result> {
    return this.borrowed.then((pipeline) => pipeline.submit(call));
  }

  private async giveBack(pipeline: Pipeline, reason: Error): Promise<void> {
    if (pipeline.isBusy || !this.isReusable) pipeline.end(reason);
    else if (pipeline.isWatching) await pipeline.submit(Call.of(UNWATCH)).catch(() => pipeline.end(reason));
    this.router.exclusive.giveBack(pipeline);
  }
}
