import { isIP } from 'node:net';
import { Command, Redis, type RedisOptions } from 'ioredis';
import type { Cancel } from '../../host/loop.ts';
import type { Args } from '../../requests/args.ts';
import { CommandError, FAREWELL } from '../../requests/errors.ts';
import type { AnyValue } from '../../requests/reply-values.ts';
import { toArgs } from '../request.ts';
import { type AnyCall, Call, MULTI } from './call.ts';
import type { Address, Configuration } from './configuration.ts';
import { type ParsedReply, RequestWriter, toValue } from './wire.ts';

/** ioredis opens the socket and parses the replies. It must neither reconnect nor send anything by itself. */
const ONE_SOCKET_ONLY: RedisOptions = {
  protocol: 2,
  stringNumbers: true,
  lazyConnect: true,
  retryStrategy: () => null,
  autoResendUnfulfilledCommands: false,
  autoResubscribe: false,
  enableOfflineQueue: false,
  enableReadyCheck: false,
  disableClientInfo: true,
  maintNotifications: 'disabled',
  connectTimeout: 0,
  disconnectTimeout: 0,
  keepAlive: 30_000,
};

/** How often in each `timeout` a link that awaits a reply looks whether the server has sent anything. */
const CHECKS_PER_TIMEOUT = 8;
/** A large request gets extra time to reach the server, as if the network carried a megabyte a second. */
const UPLOAD_BYTES_PER_MS = 1000;

const PING = toArgs(['PING']);

/** Tells ioredis to expect one reply. `RequestWriter` encodes the request, so the command has no bytes of its own. */
class ExpectedReply extends Command {
  override toWritable(): string {
    return '';
  }
}

const NOWHERE = { write(): void {} } as unknown as Parameters<Redis['sendCommand']>[1];

export interface LinkListener {
  /** An error reply is a `CommandError`. */
  onReply(call: AnyCall, reply: AnyValue): void;
  /** The link has broken. The server may have run the unanswered calls, unless it has said that none has run. */
  onLoss(unanswered: AnyCall[], cause: Error, hasNoneRun: boolean): void;
}

/** Settles each call with whatever happens to it first. */
const PLAIN_LISTENER: LinkListener = {
  onReply: (call, reply) => (reply instanceof CommandError ? call.reject(reply) : call.resolve(reply)),
  onLoss(unanswered, cause) {
    for (const call of unanswered) call.reject(cause);
  },
};

/**
 * One socket to one server. A link is never reconnected, so whatever was sent on it ran in one session of the server.
 * It breaks itself if the server stays silent for too long, and keeps the process alive only while it awaits a reply.
 */
export class Link {
  listener = PLAIN_LISTENER;
  /** Resolves when the socket is open, and rejects if the link breaks before that. */
  readonly opened: Promise<void>;
  private readonly redis: Redis;
  private readonly writer = new RequestWriter((chunk) => this.redis.stream.write(chunk));
  /** The calls from index `next` on have been sent and not answered. */
  private calls: AnyCall[] = [];
  private next = 0;
  /** How many replies have come for the queued requests of the transaction at `next`. */
  private queuedCount = 0;
  private loss: Error | undefined = undefined;
  private failOpening!: (cause: Error) => void;
  private cancelTimer: Cancel | undefined;
  private bytesRead = 0;
  private silentMs = 0;
  private probe: Link | undefined = undefined;

  constructor(
    readonly address: Address,
    private readonly configuration: Configuration,
  ) {
    const { tls, host, timeoutMs } = configuration;
    const servername = 'host' in address && isIP(address.host) === 0 ? address.host : undefined;
    const security = tls !== undefined && 'host' in address ? { tls: { servername, ...tls } } : {};
    this.redis = new Redis({ ...ONE_SOCKET_ONLY, ...address, ...security });
    this.redis.on('error', (error) => this.destroy(error));
    this.redis.on('end', () => this.destroy(new Error('the server closed the connection')));
    this.cancelTimer = host.loop.after(timeoutMs, () => this.destroy(this.silence()));
    this.opened = new Promise((resolve, reject) => {
      this.failOpening = reject;
      // A failure is also an event, which has the better message.
      this.redis.connect().then(
        () => {
          this.stopTimer();
          resolve();
        },
        () => {},
      );
    });
  }

  get isIdle(): boolean {
    return this.next === this.calls.length;
  }

  /** The last of the unanswered calls. */
  get newestCall(): AnyCall | undefined {
    return this.calls.at(-1);
  }

  /** Breaks the link if its socket has closed, which the socket reports only in a later turn of the event loop. */
  checkIsOpen(): boolean {
    if (!this.redis.stream.writable) this.destroy(new Error('the server closed the connection'));
    return this.loss === undefined;
  }

  /** Sends one request at once. For a link that still has its first listener. */
  ask(request: Args): Promise<AnyValue> {
    if (!this.checkIsOpen()) return Promise.reject(this.loss);
    const call = Call.of(request);
    this.add(call);
    this.flush();
    return call.promise;
  }

  /** Sends a request with the next `ask`, and ignores its reply. */
  tell(request: Args): void {
    if (!this.checkIsOpen()) return;
    const call = Call.of(request);
    call.promise.catch(() => {});
    this.add(call);
  }

  /** Adds a call to what `flush` sends. `hasBegun` says that a transaction's MULTI has been sent already. */
  add(call: AnyCall, hasBegun = false): void {
    if (this.isIdle) this.startWaiting();
    this.calls.push(call);
    call.sendCount++;
    if (call.queued !== undefined) {
      call.queueingError = undefined;
      if (hasBegun) this.queuedCount = 1;
      else this.expect('multi', MULTI);
      for (const request of call.queued) this.expect('queued', request);
    }
    this.expect(call.command.name, call.request);
  }

  flush(): void {
    this.writer.flush();
  }

  /** `pattern` is set for a message that came through PSUBSCRIBE. */
  onMessage(listener: (pattern: string | undefined, channel: string, message: string) => void): void {
    this.redis.on('message', (channel, message) => listener(undefined, channel, message));
    this.redis.on('pmessage', listener);
  }

  /** Closes the socket, and hands the unanswered calls to the listener. */
  readonly destroy = (cause: Error, hasNoneRun = false): void => {
    if (this.loss !== undefined) return;
    this.loss = cause;
    this.stopTimer();
    this.probe?.destroy(cause);
    this.redis.disconnect();
    this.redis.stream?.destroy();
    this.failOpening(cause);
    const unanswered = this.calls.slice(this.next);
    [this.calls, this.next] = [[], 0];
    this.listener.onLoss(unanswered, cause, hasNoneRun);
  };

  private expect(name: string, request: Args): void {
    // ioredis needs a subscription's channel. It gets no other arguments, since its errors and traces would show them.
    const expected = new ExpectedReply(name, name.endsWith('subscribe') ? [request.at(1).view()] : []);
    expected.resolve = this.onReply;
    expected.reject = this.onError;
    this.redis.sendCommand(expected, NOWHERE);
    this.writer.add(request);
  }

  private readonly onError = (error: Error): void => {
    if (error.name === 'ReplyError') this.onReply(error);
    else this.destroy(new Error(error.message));
  };

  private readonly onReply = (parsed: ParsedReply): void => {
    if (this.loss !== undefined) return;
    const call = this.calls[this.next];
    const reply = toValue(parsed, call.wantsBuffers);
    // A deposed owner sends this in place of whichever reply was next, whether or not that call was stored.
    if (reply instanceof CommandError && reply.message.startsWith('CLUSTERDOWN this node is no longer the owner')) {
      this.destroy(new Error('the server is no longer the owner of its cluster'));
    } else if (reply instanceof CommandError && reply.message === FAREWELL) {
      this.destroy(new Error('the server has stopped'), true);
    } else if (call.queued !== undefined && this.queuedCount <= call.queued.length) {
      this.queuedCount++;
      if (reply instanceof CommandError) call.queueingError ??= reply;
    } else {
      this.finishCall();
      this.listener.onReply(call, call.queueingError ?? reply);
    }
  };

  private finishCall(): void {
    this.queuedCount = 0;
    // Answered calls are dropped once they are half of the array, so a link that is never idle does not keep them.
    if (++this.next * 2 < this.calls.length) return;
    [this.calls, this.next] = [this.calls.slice(this.next), 0];
    if (this.isIdle) this.redis.stream.unref();
  }

  private startWaiting(): void {
    this.redis.stream.ref();
    if (this.cancelTimer !== undefined) return;
    [this.bytesRead, this.silentMs] = [this.redis.stream.bytesRead, 0];
    this.startTimer();
  }

  private startTimer(): void {
    const { host, timeoutMs } = this.configuration;
    this.cancelTimer = host.loop.after(timeoutMs / CHECKS_PER_TIMEOUT, () => this.checkSilence());
  }

  private stopTimer(): void {
    this.cancelTimer?.();
    this.cancelTimer = undefined;
  }

  /** Silence is counted in checks and not by a clock, so that a pause of this process is not blamed on the server. */
  private checkSilence(): void {
    this.cancelTimer = undefined;
    if (this.isIdle) return;
    const { timeoutMs } = this.configuration;
    const { bytesRead } = this.redis.stream;
    this.silentMs = bytesRead === this.bytesRead ? this.silentMs + timeoutMs / CHECKS_PER_TIMEOUT : 0;
    this.bytesRead = bytesRead;
    const { blockMs, request, queued = [] } = this.calls[this.next];
    const uploadMs = queued.reduce((sum, { sizeBytes }) => sum + sizeBytes, request.sizeBytes) / UPLOAD_BYTES_PER_MS;
    if (this.silentMs >= timeoutMs + Math.floor(uploadMs) + (blockMs === Infinity ? 0 : blockMs)) {
      this.destroy(this.silence());
      return;
    }
    if (blockMs === Infinity && this.silentMs > 0 && this.probe === undefined) void this.askForSignOfLife();
    this.startTimer();
  }

  /** A slow command holds up its own socket, so the server is asked on another socket whether it is alive. */
  private async askForSignOfLife(): Promise<void> {
    const probe = new Link(this.address, this.configuration);
    this.probe = probe;
    try {
      await probe.opened;
      await probe.ask(PING);
      this.silentMs = 0;
    } catch (error) {
      // A refusal, such as NOAUTH, is a sign of life too.
      if (error instanceof CommandError) this.silentMs = 0;
    }
    probe.destroy(new Error('the probe has ended'));
    this.probe = undefined;
  }

  private silence(): Error {
    return new Error(`the server has not answered for ${this.configuration.timeoutMs} ms`);
  }
}
