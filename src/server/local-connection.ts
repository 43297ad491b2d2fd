import { toArgs } from '../client/request.ts';
import { type Connection, type Decoder, rawReply, type Transport } from '../client/transport.ts';
import type { Client } from '../commands/clients/client.ts';
import type { ClientConnection } from '../commands/clients/client-connection.ts';
import { ValueReply } from '../commands/clients/value-reply.ts';
import type { Held } from '../engine/commit/commit-gate.ts';
import type { Cancel } from '../host/loop.ts';
import type { Machines } from '../machines/machines.ts';
import type { Args } from '../requests/args.ts';
import { checkDatabaseIndex } from '../requests/database-index.ts';
import { CommandError } from '../requests/errors.ts';
import type { AnyValue } from '../requests/reply-values.ts';
import type { Instance } from './instance.ts';

/** A call's reply and the means to deliver it. Only this much is kept while the reply waits for its commit. */
interface Outcome {
  readonly decode: Decoder<unknown>;
  resolve(result: unknown): void;
  readonly reject: (error: Error) => void;
  value: AnyValue;
}

interface Call {
  readonly args: Args;
  readonly wantsBuffers: boolean;
  readonly isSlow: boolean;
  readonly outcome: Outcome;
}

/**
 * A connection from the typed API to a database in the same process. It hands calls to the dispatcher in order, and
 * settles each call's promise when the commit gate releases the reply, that is, once the call's effects are durable.
 */
export class LocalConnection implements Connection, ClientConnection, Held {
  readonly link = undefined;
  readonly reply = new ValueReply((value, isPush) => this.onValue(value, isPush));
  readonly client: Client;
  /** The calls from index `next` on have not finished. The call at `next` may be parked. */
  private readonly calls: Call[] = [];
  private next = 0;
  private readonly machines: Machines;
  isShared = false;
  onEnd: (() => void) | undefined = undefined;
  private endReason: Error | undefined = undefined;
  /** Replies and pushed messages that the commit gate has not released yet. */
  private readonly outcomes: Outcome[] = [];
  private releasedCount = 0;
  /** Set while a parked call keeps the process alive. */
  private cancelHold: Cancel | undefined = undefined;
  private readonly onStop = (): void => this.end(this.instance.engine.stopped as Error);

  constructor(
    readonly transport: Transport,
    private readonly instance: Instance,
    private readonly onPush?: (message: AnyValue) => void,
  ) {
    this.client = instance.services.clients.connect(this);
    this.machines = instance.services.machines;
    instance.closers.add(this.onStop);
  }

  get databaseIndex(): number {
    return this.client.db.index;
  }

  get isSelecting(): boolean {
    return this.calls.some(({ args }) => args.is(0, 'select'));
  }

  get isBusy(): boolean {
    return this.calls.length > 0;
  }

  select(databaseIndex: number): void {
    checkDatabaseIndex(databaseIndex, this.instance.engine.databases.length);
    this.client.db = this.instance.engine.database(databaseIndex);
  }

  fork(): LocalConnection {
    const connection = new LocalConnection(this.transport, this.instance);
    connection.client.db = this.client.db;
    connection.client.user = this.client.user;
    return connection;
  }

  call<Result = AnyValue>(
    request: Args,
    wantsBuffers: boolean,
    isSlow = false,
    decode = rawReply as Decoder<Result>,
  ): Promise<NoInfer<Result>> {
    return new Promise((resolve, reject) => {
      this.instance.engine.assertRunning();
      if (this.endReason !== undefined) throw this.endReason;
      if (this.machines.stepper.isInUserCode)
        throw new TypeError("a machine's guard or assign cannot use the database: use a service or an action");
      this.calls.push({ args: request, wantsBuffers, isSlow, outcome: { decode, resolve, reject, value: null } });
      if (this.calls.length === 1) this.runCalls();
    });
  }

  callSeparately(request: Args, wantsBuffers: boolean, databaseIndex: number): Promise<AnyValue> {
    const connection = this.fork();
    connection.select(databaseIndex);
    return connection.call(request, wantsBuffers).finally(() => connection.end(new Error('the call has ended')));
  }

  async transaction(requests: readonly Args[]): Promise<AnyValue> {
    // All the calls are queued before the first `await`, so no other caller's request can come between them.
    const replies = [toArgs(['MULTI']), ...requests, toArgs(['EXEC'])].map((request) => this.call(request, false));
    return (await Promise.all(replies))[replies.length - 1];
  }

  end(reason: Error): void {
    this.endReason ??= reason;
    this.onEnd?.();
    this.instance.closers.delete(this.onStop);
    this.instance.services.clients.disconnect(this.client);
    this.cancelHold?.();
    for (const call of this.calls.splice(0).slice(this.next)) call.outcome.reject(reason);
    this.next = 0;
  }

  get position(): number {
    return this.releasedCount + this.outcomes.length;
  }

  release(position: number): void {
    for (const { decode, resolve, reject, value } of this.outcomes.splice(0, position - this.releasedCount)) {
      if (value instanceof CommandError) reject(value);
      else resolve(decode(value));
    }
    this.releasedCount = position;
  }

  abandon(reason: Error): void {
    for (const { reject } of this.outcomes.splice(0)) reject(reason);
  }

  pushed(): void {
    this.instance.engine.gate.hold(this);
  }

  resumed(): void {
    this.cancelHold?.();
    this.finishCall();
    if (this.calls.length > 0) this.instance.engine.host.loop.soon(() => this.runCalls());
  }

  // QUIT and changes to the ACL close a client's socket. This connection has none, and stays usable.
  close(): void {}

  destroy(): void {}

  /** Runs the waiting calls in order, until one parks. */
  private runCalls(): void {
    const { dispatcher, engine } = this.instance.services;
    while (this.calls.length > 0 && engine.stopped === undefined) {
      if (this.needsOwnConnection(this.calls[this.next])) {
        const { args, wantsBuffers, outcome } = this.takeCall();
        this.callSeparately(args, wantsBuffers, this.databaseIndex)
          .then(outcome.decode)
          .then(outcome.resolve, outcome.reject);
        continue;
      }
      this.reply.wantsBuffers = this.calls[this.next].wantsBuffers;
      dispatcher.execute(this.client, this.calls[this.next].args);
      if (this.client.parked !== undefined) {
        this.cancelHold = engine.host.loop.hold();
        return;
      }
      this.finishCall();
    }
  }

  /** Whether the call could delay other callers. Inside a transaction no command blocks. */
  private needsOwnConnection({ args, isSlow }: Call): boolean {
    if (!this.isShared || this.client.transaction !== undefined) return false;
    return isSlow || this.instance.services.commands.find(args)?.isBlocking === true;
  }

  private takeCall(): Call {
    const call = this.calls[this.next++];
    if (this.next === this.calls.length) for (; this.next > 0; this.next--) this.calls.pop();
    return call;
  }

  private finishCall(): void {
    this.outcomes.push(this.takeCall().outcome);
    this.instance.engine.gate.hold(this);
  }

  private onValue(value: AnyValue, isPush: boolean): void {
    if (!isPush) this.calls[this.next].outcome.value = value;
    else if (this.onPush !== undefined)
      this.outcomes.push({ decode: rawReply, resolve: this.onPush, reject() {}, value });
  }
}
