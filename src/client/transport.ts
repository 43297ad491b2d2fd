import type { Host } from '../host/host.ts';
import type { Cancel } from '../host/loop.ts';
import type { Args } from '../requests/args.ts';
import type { AnyValue } from '../requests/reply-values.ts';
import type { Key } from './request.ts';

/**
 * Everything that the typed API needs from a database. The API builds requests and reads replies, and a transport
 * carries them. No member assumes that the database is in this process.
 */
export interface Transport {
  /** Timers, randomness and the log. The clock only measures intervals, so it need not agree with the database's. */
  readonly host: Host;
  readonly consumerNames: ConsumerNames;
  /** A subscription fails once it holds more than this in unread messages. 0 means no limit. */
  readonly maxUnreadBytes: number;
  /** The error that calls reject with once the transport has stopped, whether it was closed or has failed. */
  readonly stopReason: Error | undefined;
  /** Set only if the transport stopped because of a failure. */
  readonly failure: Error | undefined;
  /** Resolves, with `failure`, when the transport has released its resources. */
  readonly closed: Promise<Error | undefined>;
  /**
   * Looks up the command or subcommand of a request, without a round trip. Every call does this, so it must be fast.
   */
  findCommand(request: Args): CommandInfo | undefined;
  /** Opens the connection that all callers of one `Database` share. */
  openShared(databaseIndex: number): Connection;
  /** Starts a subscription. `request` is SUBSCRIBE or PSUBSCRIBE, with one channel. The caller must `end` it. */
  subscribe(request: Args, listener: SubscriberListener): Subscriber;
  /** Calls `listener` when the transport stops. */
  onStop(listener: () => void): Cancel;
  /** Stops the transport and all its connections. Rejects if a failure happens while it closes. */
  close(): Promise<void>;
}

export interface SubscriberListener {
  onMessage(channel: string, message: string): void;
  /** The server has refused to restore the subscription after a connection broke. */
  onFailure(error: Error): void;
}

export interface Subscriber {
  /** Resolves once the subscription is active. */
  readonly ready: Promise<unknown>;
  end(reason: Error): void;
}

/** A part of what COMMAND INFO says about a command. */
export interface CommandInfo {
  /** In lower case. A subcommand is named as in `client|reply`. */
  readonly name: string;
  readonly isWrite: boolean;
}

/** Turns a reply into a call's result. Passing a decoder saves the second promise that an `await` would create. */
export type Decoder<Result> = (reply: AnyValue) => Result;

export const rawReply: Decoder<AnyValue> = (reply) => reply;

/**
 * Runs calls in order, with the state that a Redis connection has: a selected database, a user and watched keys.
 * Replies have the shapes of RESP2, and an error reply rejects with a `CommandError`. Over a network, a call can also
 * reject with an error for which `isNetworkError` is true. The connection stays usable after such an error.
 */
export interface Connection {
  readonly transport: Transport;
  /** The selected database, which SELECT changes. */
  readonly databaseIndex: number;
  /** Whether an unfinished call may change `databaseIndex` before the next call runs. */
  readonly isSelecting: boolean;
  /**
   * Whether many callers use this connection. A shared connection runs each blocking command, and each call marked
   * `isSlow`, as `callSeparately` does, so that the other callers do not wait for it.
   */
  readonly isShared: boolean;
  /** Whether some earlier call may not have run yet, so that a call on another connection could overtake it. */
  readonly isBusy: boolean;
  /** Called by `end`, and when the transport stops. */
  onEnd: (() => void) | undefined;
  /**
   * Resolves to the reply, or to what `decode` makes of it. `isSlow` marks a request that can take long although its
   * command is not a blocking one, such as JOB RUN.
   */
  call<Result = AnyValue>(
    request: Args,
    wantsBuffers: boolean,
    isSlow?: boolean,
    decode?: Decoder<Result>,
  ): Promise<NoInfer<Result>>;
  /**
   * Runs a call as this connection's user, but outside its order: the call neither waits for other calls nor delays
   * them. This works even while the connection is blocked, and after it has ended.
   */
  callSeparately(request: Args, wantsBuffers: boolean, databaseIndex: number): Promise<AnyValue>;
  /**
   * Runs the requests between MULTI and EXEC, with no other caller's request among them. Resolves to EXEC's reply,
   * which is `null` if a watched key has changed, or may have changed while the connection was broken.
   */
  transaction(requests: readonly Args[]): Promise<AnyValue>;
  /**
   * Opens a connection for one caller, with the same user and selected database. The caller must `end` it. Only a fork
   * for `watch` keeps state between its calls, since the others may share sockets.
   */
  fork(purpose?: 'watch'): Connection;
  /**
   * Only on the shared connection to a server: the part of it that reaches this key's shard. After a split, that part
   * rejects its calls with an `OutdatedError`.
   */
  partFor?(key: Key): Connection;
  /** Closes the connection. Unfinished calls and all later calls reject with `reason`. */
  end(reason: Error): void;
}

/**
 * Names the consumer loops that the user gave no name, and knows which of those loops have ended. A consumer group
 * cannot tell a slow consumer from a dead one, so without this a dead loop's entries would wait for `claimAfter`.
 */
export interface ConsumerNames {
  /** Resolves to a name that was never used before. The name counts as alive until it is released. */
  acquire(): Promise<string>;
  release(name: string): void;
  /**
   * Resolves to a test for the names whose loops had ended when this was called. The test must be false whenever the
   * transport cannot be sure, as for a name that a user chose or that was acquired later.
   */
  findDead(): Promise<(name: string) => boolean>;
}
