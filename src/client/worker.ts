import { type Duration, toMilliseconds } from '../host/duration.ts';
import type { Host } from '../host/host.ts';
import type { Cancel } from '../host/loop.ts';
import { SERVICE_HEADER } from '../requests/queue-service.ts';
import type { AnyValue } from '../requests/reply-values.ts';
import { DEFAULT_VISIBILITY, Leases } from './leases.ts';
import { checkOptions } from './options.ts';
import { DURATION } from './queue-arguments.ts';
import { type Delivery, type QueueMessage, type QueueTarget, toMessage } from './queue-message.ts';
import { type QueueWaiter, QueueWatcher } from './queue-watcher.ts';
import type { Argument } from './request.ts';
import { FailureStreak, isRefusal, PATIENCE_MS, pauseMs } from './retries.ts';
import { sendTo } from './target.ts';
import { describeError, Outcomes } from './worker-outcomes.ts';

export interface WorkOptions {
  /** The most handlers that run at a time. 1 if not given. */
  readonly concurrency?: number;
  /** How long a message stays hidden after its worker has died. 30 seconds if not given. */
  readonly visibility?: Duration;
}

export interface WorkContext {
  /** Aborts when the worker has lost the message, which another worker may then get, or the database has closed. */
  readonly signal: AbortSignal;
}

/**
 * Resolving acknowledges the message, and gives the result to a state machine that awaits it. Throwing returns the
 * message to its queue, to be tried again later.
 */
export type Handler<Body = string> = (message: QueueMessage<Body>, context: WorkContext) => unknown;

/** One call of a handler. The signal is made on first use, since that costs more than the rest of a quick job. */
class Run implements WorkContext {
  #controller: AbortController | undefined;

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }

  abort(reason: Error): void {
    this.#controller ??= new AbortController();
    this.#controller.abort(reason);
  }
}

interface IdleCall {
  readonly sinceMs: number;
  resolve(): void;
  reject(error: unknown): void;
}

/**
 * Runs a handler for each message of a queue. A worker pops only as many messages as it can start at once, so it never
 * keeps a message from another worker, and has none to give back when it closes.
 */
export class Worker<Body = string> implements AsyncDisposable {
  private readonly host: Host;
  private readonly databaseIndex: number;
  private readonly concurrency: number;
  private readonly visibilityMs: number;
  private readonly leases: Leases;
  private readonly outcomes: Outcomes;
  private readonly waiter: QueueWaiter;
  private watcher: QueueWatcher;
  private readonly runs = new Set<Run>();
  /** The number of messages that unanswered pops have asked for. */
  private askedCount = 0;
  /** The messages whose handler is running, or whose outcome is on its way to the server. */
  private unsettledCount = 0;
  /** The last pop found nothing, and the watcher has not reported a message since. */
  private isEmpty = false;
  private readonly failures: FailureStreak;
  /** Set during the pause that follows a failure. */
  private cancelPause: Cancel | undefined = undefined;
  private isStepScheduled = false;
  private idleCalls: IdleCall[] = [];
  private isClosing = false;
  private readonly closed: Promise<void>;
  /** An open worker keeps the process alive. */
  private readonly cancelHold: Cancel;
  private finishClosing = (): void => {};

  /** @internal */
  constructor(
    private readonly target: QueueTarget,
    private readonly handler: Handler<Body>,
    options: WorkOptions,
  ) {
    if (typeof handler !== 'function') throw new TypeError('work() takes a function, as in work(async (message) => …)');
    checkOptions('work', options, { concurrency: ['number'], visibility: DURATION });
    const { concurrency = 1, visibility = DEFAULT_VISIBILITY } = options;
    if (!Number.isSafeInteger(concurrency) || concurrency < 1)
      throw new RangeError(`concurrency must be a whole number above zero, not ${concurrency}`);
    this.concurrency = concurrency;
    this.visibilityMs = toMilliseconds(visibility);
    if (this.visibilityMs === 0) throw new RangeError('visibility must be more than zero');
    const { connection, key } = target;
    if (typeof key !== 'string' && !(key instanceof Uint8Array))
      throw new TypeError(`a queue's key must be a string or a Buffer, not ${typeof key}`);
    const { transport } = connection;
    if (transport.stopReason !== undefined) throw transport.stopReason;

    this.host = transport.host;
    this.failures = new FailureStreak(this.host.loop);
    this.databaseIndex = connection.databaseIndex;
    this.leases = new Leases(this.host, this.visibilityMs, (...rest) => this.send(['QEXTEND', key, ...rest]));
    this.outcomes = new Outcomes(target, this.databaseIndex, this.visibilityMs, {
      isClosing: () => this.isClosing,
      warn: (text) => this.warn(text),
      settled: (receipts) => this.onSettled(receipts),
    });
    this.waiter = { key, wake: (error) => this.onWake(error) };
    this.watcher = QueueWatcher.join(connection, this.waiter);
    const cancelOnStop = transport.onStop(() => this.onStop());
    this.cancelHold = this.host.loop.hold();
    this.closed = new Promise<void>((resolve) => {
      this.finishClosing = resolve;
    }).then(() => {
      cancelOnStop();
      this.cancelHold();
      this.leases.close();
      for (const call of this.idleCalls.splice(0)) call.resolve();
    });
    this.schedule();
  }

  /**
   * Resolves once this worker's handlers have finished, their outcomes are stored, and the queue has no ready message.
   * Rejects if the worker cannot pop from the queue.
   */
  idle(): Promise<void> {
    if (this.isClosing) return this.closed;
    this.schedule();
    return new Promise((resolve, reject) =>
      this.idleCalls.push({ sinceMs: this.host.loop.elapsedMs(), resolve, reject }),
    );
  }

  /** Takes no more messages, and resolves once the handlers have finished and their outcomes are stored. */
  close(): Promise<void> {
    this.isClosing = true;
    this.cancelPause?.();
    this.watcher.leave(this.waiter);
    this.schedule();
    return this.closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Waiting for the end of the turn lets all the handlers that finish in that turn share one QACK and one QPOP. */
  private schedule(): void {
    if (this.isStepScheduled) return;
    this.isStepScheduled = true;
    this.host.loop.soon(() => {
      this.isStepScheduled = false;
      this.step();
    });
  }

  /** The pop does not wait for the acknowledgement's reply, so the two share a round trip and a commit. */
  private step(): void {
    this.outcomes.flush();
    const isQuiet = this.unsettledCount === 0 && this.askedCount === 0;
    if (this.isClosing) {
      if (isQuiet) this.finishClosing();
      return;
    }
    const count = this.concurrency - this.runs.size - this.askedCount;
    const isProbe = isQuiet && this.idleCalls.length > 0;
    if (count === 0 || this.cancelPause !== undefined || (this.isEmpty && !isProbe)) return;
    const { advancing } = this.host.clock;
    // A handler that started in the middle of an advance would see a time that differs from one test run to the next.
    if (advancing !== undefined) void advancing.done.then(() => this.schedule());
    else this.leases.expect(this.pop(count, isProbe ? [...this.idleCalls] : []));
  }

  /** If the pop finds nothing, that proves to `idleCalls` that the worker is idle. */
  private async pop(count: number, idleCalls: readonly IdleCall[]): Promise<void> {
    const { key, wantsBuffers, connection } = this.target;
    const request = ['QPOP', key, 'COUNT', count, 'VISIBILITY', `${this.visibilityMs}ms`];
    const sentMs = this.leases.now();
    this.askedCount += count;
    try {
      const maps = await this.send<AnyValue[][]>(request, wantsBuffers);
      // No outcome could be stored any more.
      if (connection.transport.stopReason !== undefined) return;
      this.isEmpty = maps.length === 0;
      // An empty pop ends no streak of failures, since the wait that follows may be what keeps failing.
      if (!this.isEmpty) this.failures.clear();
      else if (!this.isClosing) this.watcher = this.watcher.wait(this.waiter);
      if (this.isEmpty) for (const call of this.takeIdleCalls(idleCalls)) call.resolve();
      for (const map of maps) void this.handle(toMessage<Body>(this.target, map), sentMs);
    } catch (error) {
      const limitMs = isRefusal(error) ? Infinity : this.host.loop.elapsedMs() - PATIENCE_MS;
      for (const call of this.takeIdleCalls(idleCalls.filter(({ sinceMs }) => sinceMs <= limitMs))) call.reject(error);
      this.onFailure(error);
    } finally {
      this.askedCount -= count;
      this.schedule();
    }
  }

  private async handle({ message, receipt, bodyError }: Delivery<Body>, sinceMs: number): Promise<void> {
    const { id, deliveries } = message;
    const run = new Run();
    this.runs.add(run);
    this.unsettledCount++;
    this.leases.hold(receipt, sinceMs, (reason) => {
      if (!this.runs.has(run)) return;
      this.warn(`has lost message ${id}: ${reason}`);
      run.abort(new Error(`the worker has lost message ${id}: ${reason}`));
    });
    try {
      // The message is retried like any other that fails. Rejecting it would drop it if there is no dead-letter queue.
      if (bodyError !== undefined) throw bodyError;
      const { handler } = this;
      const isService = SERVICE_HEADER in message.headers;
      const result = await handler(message, run);
      if (isService && result !== undefined) this.outcomes.resolved(receipt, result);
      else this.outcomes.succeeded(receipt);
    } catch (error) {
      if (this.target.connection.transport.stopReason === undefined)
        this.warn(`failed at message ${id}, in delivery ${deliveries}: ${JSON.stringify(describeError(error))}`);
      this.outcomes.failed(receipt, error);
    }
    this.runs.delete(run);
    this.schedule();
  }

  private onSettled(receipts: readonly string[]): void {
    for (const receipt of receipts) this.leases.release(receipt);
    this.unsettledCount -= receipts.length;
    this.schedule();
  }

  private onWake(error: unknown): void {
    this.isEmpty = false;
    if (error === undefined) this.schedule();
    else this.onFailure(error);
  }

  private onFailure(error: unknown): void {
    if (this.isClosing || this.cancelPause !== undefined) return;
    if (this.target.connection.transport.stopReason !== undefined) return;
    const failure = describeError(error);
    if (this.failures.add(failure)) this.warn(`cannot take messages, and will try again: ${failure}`);
    this.isEmpty = false;
    this.cancelPause = this.host.loop.after(pauseMs(this.host, this.failures.count), () => {
      this.cancelPause = undefined;
      this.schedule();
    });
  }

  private onStop(): void {
    const { stopReason, failure } = this.target.connection.transport;
    if (failure !== undefined) for (const call of this.idleCalls.splice(0)) call.reject(stopReason);
    void this.close();
    this.leases.close();
    this.cancelHold();
    for (const run of this.runs) run.abort(stopReason as Error);
  }

  private takeIdleCalls(calls: readonly IdleCall[]): readonly IdleCall[] {
    if (calls.length > 0) this.idleCalls = this.idleCalls.filter((call) => !calls.includes(call));
    return calls;
  }

  private send<Reply>(request: readonly Argument[], wantsBuffers = false): Promise<Reply> {
    return sendTo(this.target.connection, this.databaseIndex, request, wantsBuffers);
  }

  private warn(text: string): void {
    this.host.log.warn(`the worker of the queue ${JSON.stringify(Buffer.from(this.target.key).toString())} ${text}`);
  }
}
