import type { Args } from '../../requests/args.ts';
import type { AnyValue } from '../../requests/reply-values.ts';
import { pause } from '../pause.ts';
import { findWait, type Wait } from './blocking.ts';
import { Call } from './call.ts';
import { findAllowedCommand } from './commands.ts';
import type { Identity } from './identity.ts';
import type { OwnerFinder } from './owner-finder.ts';
import { Pipeline, type PipelineHooks } from './pipeline.ts';
import { Pool } from './pool.ts';

/**
 * A blocking read waits on the server for at most this long at a time, and is then made again. Silence beyond that
 * shows a broken connection, which a wait without a limit would hide.
 */
const LONGEST_BLOCK_MS = 5000;
/** How often a blocking read asks while the connections for blocking reads are all in use. */
const POLL_MS = 100;

const isEmpty = (reply: AnyValue): boolean => reply === null || (Array.isArray(reply) && reply.length === 0);

/** Holds the pipelines of one client, and chooses one for each call that is outside the order of a `Database`. */
export class Router {
  /** For `watch` and for slow commands. */
  readonly exclusive: Pool;
  /** Set by `close`. */
  endReason: Error | undefined = undefined;
  private readonly blocking: Pool;
  /** For the quick calls of all loops, such as acknowledgements, by the id of their identity. */
  private readonly background = new Map<string, Pipeline>();
  private readonly shared: Pipeline[] = [];
  /** What broke one link has probably broken the idle links too, and a write on such a link would have no known outcome. */
  private readonly hooks: PipelineHooks = {
    onLoss: () => {
      this.exclusive.dropIdle();
      this.blocking.dropIdle();
    },
  };

  constructor(private readonly finder: OwnerFinder) {
    this.exclusive = new Pool(finder, this.hooks);
    this.blocking = new Pool(finder, this.hooks);
  }

  /** A new pipeline for many callers, which `close` lets finish. */
  openShared(identity: Identity): Pipeline {
    const pipeline = this.openPrivate(identity);
    if (this.endReason === undefined) this.shared.push(pipeline);
    else pipeline.end(this.endReason);
    return pipeline;
  }

  /** The longest that one blocking read waits on the server. */
  get longestBlockMs(): number {
    return Math.min(LONGEST_BLOCK_MS, this.finder.configuration.timeoutMs);
  }

  /** A pipeline outside the pools, which the caller must end. */
  openPrivate(identity: Identity): Pipeline {
    return new Pipeline(this.finder, identity, this.hooks);
  }

  /** Runs a request where it delays no other call. `signal` cancels a call that is blocked or has not been sent. */
  run(identity: Identity, request: Args, wantsBuffers: boolean, signal?: AbortSignal): Promise<AnyValue> {
    const command = findAllowedCommand(request);
    const wait = findWait(request, command);
    if (wait?.limitedTo !== undefined) return this.runInTurns(identity, wait as Required<Wait>, wantsBuffers, signal);
    const call = Call.of(request, wantsBuffers);
    if (wait !== undefined || command.isSlow || command.changesIdentity) return this.runAlone(identity, call, signal);
    return this.runInBackground(identity, call, signal);
  }

  /** For a call that is quick, and leaves its connection as it was. */
  runInBackground(identity: Identity, call: Call, signal?: AbortSignal): Promise<AnyValue> {
    if (this.endReason !== undefined) return Promise.reject(this.endReason);
    const pipeline = this.background.get(identity.id) ?? this.openShared(identity);
    this.background.set(identity.id, pipeline);
    call.signal = signal;
    return pipeline.submit(call);
  }

  /** For a call that may take any time. */
  async runAlone(identity: Identity, call: Call, signal?: AbortSignal): Promise<AnyValue> {
    call.blockMs = Infinity;
    return runOnLoan(this.exclusive, await this.exclusive.take(identity), call, signal);
  }

  /** Fails the blocked and slow calls, lets the other calls finish, and closes every connection. */
  async close(reason: Error): Promise<void> {
    this.endReason = reason;
    this.exclusive.end(reason);
    this.blocking.end(reason);
    await Promise.all(this.shared.map((pipeline) => pipeline.close(reason)));
  }

  /** Makes a blocking read as a series of short reads, until one of them has a result or the time is up. */
  private async runInTurns(
    identity: Identity,
    { totalMs, limitedTo, timesOutAsNil }: Required<Wait>,
    wantsBuffers: boolean,
    signal: AbortSignal | undefined,
  ): Promise<AnyValue> {
    const { host } = this.finder.configuration;
    const endMs = host.loop.elapsedMs() + totalMs;
    const leftMs = (): number => Math.ceil(endMs - host.loop.elapsedMs());
    while (true) {
      signal?.throwIfAborted();
      const pipeline = this.blocking.tryTake(identity);
      const blockMs = pipeline === undefined ? 0 : Math.max(Math.min(leftMs(), this.longestBlockMs), 0);
      const call = Call.of(limitedTo(blockMs), wantsBuffers);
      call.blockMs = blockMs;
      const reply = await (pipeline === undefined
        ? this.runInBackground(identity, call, signal)
        : runOnLoan(this.blocking, pipeline, call, signal));
      const isTimeout = timesOutAsNil ? reply === null : isEmpty(reply);
      if (!isTimeout || leftMs() <= 0) return reply;
      if (pipeline === undefined) await pause(host.loop, Math.min(POLL_MS, leftMs()), signal);
    }
  }
}

/** Closing the connection is the only way to cancel a blocked command that needs no permission. */
async function runOnLoan(pool: Pool, pipeline: Pipeline, call: Call, signal?: AbortSignal): Promise<AnyValue> {
  const cancel = (): void => pipeline.end(signal?.reason);
  signal?.addEventListener('abort', cancel);
  call.signal = signal;
  try {
    return await pipeline.submit(call);
  } finally {
    signal?.removeEventListener('abort', cancel);
    pool.giveBack(pipeline);
  }
}
