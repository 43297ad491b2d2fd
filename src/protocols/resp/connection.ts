import type { Socket } from 'node:net';
import type { Client } from '../../commands/clients/client.ts';
import type { ClientConnection } from '../../commands/clients/client-connection.ts';
import { MAX_UNTIMED_BYTES } from '../../commands/dispatch/stopwatch.ts';
import type { Services } from '../../commands/services.ts';
import type { Cancel } from '../../host/loop.ts';
import { Slice } from '../../memory/slice.ts';
import { CommandError, err, FAREWELL } from '../../requests/errors.ts';
import { Outbox } from '../sockets/outbox.ts';
import { SocketLink } from '../sockets/socket-link.ts';
import type { Arrival, Arrivals } from './arrivals.ts';
import { Lookahead } from './lookahead.ts';
import { ReplyWriter } from './reply-writer.ts';
import { ProtocolError, RequestParser } from './request-parser.ts';

/** No more requests are run while this much output waits. */
const OUTPUT_MARK_BYTES = 1024 * 1024;

/** No more is read while this much input waits. */
const INPUT_MARK_BYTES = 256 * 1024;

/**
 * Some clients write a whole pipeline before they read, which would deadlock with backpressure. So each time output has
 * stalled for this long, this much more input is accepted, up to the limit. The same applies behind a blocked command,
 * where only further reading can show that the client has gone.
 */
const STALL_MS = 1000;
const STALL_INPUT_BYTES = 8 * 1024 * 1024;

/** A connection with more input than this runs at once, instead of in a batch with the other `Arrivals`. */
const GATHERED_BYTES = 4096;

/** After this much work, a connection yields to the other connections. */
const TURN_MS = 1;

/** How long a connection that is being closed has to take its last replies. */
const LINGER_MS = 5000;

/** One client of the Redis protocol: runs its requests in order, as fast as it reads the replies. */
export class Connection extends SocketLink implements ClientConnection, Arrival {
  readonly reply = new ReplyWriter();
  readonly link = this;
  readonly client: Client;
  private readonly parser = new RequestParser();
  private readonly requests: Lookahead;
  private readonly outbox: Outbox;
  private state: 'open' | 'closing' | 'closed' = 'open';
  /** Why requests that may have come are not being run. */
  private waitsFor: 'nothing' | 'its turn' | 'output' | 'its command' = 'nothing';
  private hasInputEnded = false;
  private inputMarkBytes = INPUT_MARK_BYTES;
  /** The time spent on this connection since it last yielded or had replies sent. */
  private workedMs = 0;
  private cancelStall: Cancel | undefined = undefined;
  private overSoftLimitSinceMs = Infinity;
  /** The bytes that had passed either way at the last inspection, and when that count was last seen to change. */
  private passedBytes = -1;
  private passedAtMs = 0;
  /** Set from a parked command's first `sendBytes` to its end: the callers that wait for the output to leave. */
  private byteSenders: (() => void)[] | undefined = undefined;
  readonly isTlsSentinel: boolean;

  constructor(
    socket: Socket,
    services: Services,
    unixPath: string | undefined,
    private readonly arrivals: Arrivals,
    readonly isSentinel: boolean,
  ) {
    super(socket, services, unixPath);
    this.requests = new Lookahead(this.parser, services);
    this.isTlsSentinel = isSentinel && 'encrypted' in socket;
    this.outbox = new Outbox(
      socket,
      this.reply.out,
      (sentBytes) => this.onProgress(sentBytes),
      ({ message }) => `-${message}\r\n`,
    );
    this.client = services.clients.connect(this);
    socket.on('data', (chunk: Buffer) => this.onData(chunk));
    socket.on('end', () => this.onEnd());
    socket.on('close', () => this.destroy());
  }

  get inputBytes(): number {
    return this.state === 'closed' ? 0 : this.parser.heldBytes;
  }

  get outputBytes(): number {
    return this.outbox.pendingBytes;
  }

  get isRunning(): boolean {
    return this.client.isRunning;
  }

  lookAhead(): void {
    this.requests.fill(this.client);
  }

  work(): void {
    const { engine } = this.services;
    const { stopwatch } = this.services.dispatcher;
    if (this.state !== 'open' || engine.stopped !== undefined) return;
    try {
      const startMs = stopwatch.clockMs;
      this.waitsFor = this.runRequests(startMs + TURN_MS - this.workedMs);
      stopwatch.read(this.client);
      this.workedMs += stopwatch.clockMs - startMs;
    } catch (error) {
      stopwatch.read(this.client);
      if (error instanceof ProtocolError) this.refuse(error);
      else engine.fail(error);
      return;
    }
    engine.gate.hold(this.outbox);
    if (this.waitsFor === 'its turn') this.workSoon();
    if (this.hasInputEnded) this.onEnd();
    this.checkOutput('normal');
    this.regulateInput();
  }

  sendBytes(bytes: Buffer): Promise<void> {
    this.reply.out.raw(Slice.of(bytes));
    this.services.engine.gate.hold(this.outbox);
    return new Promise((resolve) => {
      this.byteSenders = [...(this.byteSenders ?? []), resolve];
    });
  }

  pushed(): void {
    // A message in the middle of those bytes would corrupt them.
    if (this.byteSenders !== undefined) this.destroy();
    this.services.engine.gate.hold(this.outbox);
    this.checkOutput('pubsub');
    this.checkBuffers();
  }

  resumed(): void {
    this.byteSenders = undefined;
    this.services.engine.gate.hold(this.outbox);
    this.workSoon();
  }

  close(): void {
    if (this.state !== 'open') return;
    this.state = 'closing';
    if (this.owesFarewell) this.reply.error(new CommandError(FAREWELL));
    // Further input is discarded, so that a client that is still writing can finish and read its replies.
    this.socket.resume();
    this.services.engine.gate.hold(this.outbox);
  }

  destroy(): void {
    this.socket.destroy();
    this.noteBuffers();
    if (this.state !== 'closed') this.leave();
  }

  override shed(heldBytes: number): void {
    super.shed(heldBytes);
    this.outbox.discard();
  }

  /** Called once a second, to enforce timeouts. */
  inspect(nowMs: number): void {
    const { client, outbox } = this;
    if (this.state === 'closed') return;
    outbox.shrink();
    // A command may have gone from one wait to another since the input ended.
    if (this.hasInputEnded) this.onEnd();
    const passedBytes = this.socket.bytesRead + outbox.position - outbox.pendingBytes;
    const isListening = client.subscriptionCount > 0 || client.isMonitor;
    const isWaiting = isListening || client.parked !== undefined;
    if (isWaiting || passedBytes !== this.passedBytes) this.passedAtMs = nowMs;
    this.passedBytes = passedBytes;
    const timeoutMs = this.services.settings.values.timeout * 1000;
    if (timeoutMs > 0 && nowMs - this.passedAtMs >= timeoutMs) this.destroy();
    else this.checkOutput(isListening || client.tracker !== undefined ? 'pubsub' : 'normal');
  }

  private get isBlocked(): boolean {
    return this.client.parked?.giveUp !== undefined;
  }

  /** A command that is waiting for anything but a push may be half done, so its outcome stays unknown. */
  private get owesFarewell(): boolean {
    const { client } = this;
    const { failure, stopped } = this.services.engine;
    if (!client.wantsFarewell || stopped === undefined || failure !== undefined) return false;
    return client.parked === undefined || (this.isBlocked && client.command?.isBlocking === true);
  }

  private onData(chunk: Buffer): void {
    if (this.state !== 'open') return;
    this.services.clients.traffic.inputBytes += chunk.length;
    this.parser.feed(chunk);
    if (this.waitsFor !== 'nothing') {
      this.regulateInput();
    } else if (this.parser.heldBytes > GATHERED_BYTES) {
      this.workNow();
    } else {
      this.waitsFor = 'its turn';
      this.arrivals.add(this);
    }
  }

  /** The client has finished sending, and may still be reading. */
  private onEnd(): void {
    this.hasInputEnded = true;
    if (this.waitsFor === 'nothing') this.close();
    else if (this.isBlocked) this.abandonBlockedCommand();
  }

  private workNow(): void {
    this.services.dispatcher.inRun(() => this.work());
  }

  private runRequests(untilMs: number): Connection['waitsFor'] {
    const { client, requests } = this;
    const { dispatcher, engine } = this.services;
    while (this.state === 'open' && engine.stopped === undefined) {
      const { pendingBytes } = this.outbox;
      if (pendingBytes >= OUTPUT_MARK_BYTES) return 'output';
      const args = requests.next(client);
      if (args === undefined) break;
      dispatcher.executeInRun(client, args);
      if (this.outbox.pendingBytes - pendingBytes > MAX_UNTIMED_BYTES) dispatcher.stopwatch.read(client);
      if (client.parked !== undefined) return 'its command';
      if (dispatcher.stopwatch.clockMs >= untilMs && requests.hasMore) return 'its turn';
    }
    return 'nothing';
  }

  private workSoon(): void {
    this.waitsFor = 'its turn';
    this.services.engine.host.loop.soon(() => {
      this.workedMs = 0;
      this.workNow();
    });
  }

  private onProgress(sentBytes: number): void {
    this.services.clients.traffic.outputBytes += sentBytes;
    this.workedMs = 0;
    const { pendingBytes } = this.outbox;
    if (this.byteSenders !== undefined && pendingBytes === 0) for (const wake of this.byteSenders.splice(0)) wake();
    if (this.state === 'closing' && pendingBytes === 0) this.finishClosing();
    else if (this.waitsFor === 'output' && pendingBytes < OUTPUT_MARK_BYTES) this.workSoon();
    this.noteBuffers();
  }

  private regulateInput(): void {
    const { clients, engine, settings } = this.services;
    if (this.state !== 'open') return;
    if (this.parser.heldBytes > settings.values['client-query-buffer-limit']) {
      clients.traffic.inputLimitClosings++;
      engine.host.log.warn(`closing the connection from ${this.address}: its input is over client-query-buffer-limit`);
      if (this.waitsFor === 'nothing')
        this.refuse(new ProtocolError('the request is larger than client-query-buffer-limit'));
      else this.destroy();
    } else if (this.waitsFor === 'nothing' || this.parser.unreadBytes < this.inputMarkBytes) {
      if (this.waitsFor === 'nothing') this.inputMarkBytes = INPUT_MARK_BYTES;
      if (this.socket.isPaused()) this.socket.resume();
    } else {
      this.socket.pause();
      this.watchForStall();
    }
    this.checkBuffers();
  }

  private watchForStall(): void {
    const { position } = this.outbox;
    this.cancelStall ??= this.services.engine.host.loop.after(STALL_MS, () => {
      this.cancelStall = undefined;
      const isStalled = this.waitsFor === 'output' && this.outbox.position === position;
      if (isStalled || this.isBlocked) this.inputMarkBytes += STALL_INPUT_BYTES;
      this.regulateInput();
    });
  }

  private checkOutput(clientClass: 'normal' | 'pubsub'): void {
    const { pendingBytes } = this.outbox;
    const { clients, engine, settings } = this.services;
    const { hardBytes, softBytes, softSeconds } = settings.values['client-output-buffer-limit'][clientClass];
    let isOver = this.reply.hasOverflowed || (hardBytes > 0 && pendingBytes >= hardBytes);
    if (softBytes > 0 && pendingBytes >= softBytes) {
      const nowMs = engine.host.loop.elapsedMs();
      this.overSoftLimitSinceMs = Math.min(this.overSoftLimitSinceMs, nowMs);
      isOver ||= nowMs - this.overSoftLimitSinceMs > softSeconds * 1000;
    } else if (softBytes > 0) {
      this.overSoftLimitSinceMs = Infinity;
    }
    if (!isOver || this.state === 'closed') return;
    clients.traffic.outputLimitClosings++;
    engine.host.log.warn(`closing the connection from ${this.address}: it has ${pendingBytes} bytes of unread output`);
    this.destroy();
  }

  private refuse(error: ProtocolError): void {
    if (error.message !== '') this.reply.error(err(`Protocol error: ${error.message}`));
    else
      this.services.engine.host.log.warn(
        `dropped an HTTP request from ${this.address} on the port of the Redis protocol`,
      );
    this.close();
  }

  private abandonBlockedCommand(): void {
    this.client.unpark();
    this.close();
  }

  /** Closing with input unread would reset the connection, and could cost the client its last replies. */
  private finishClosing(): void {
    const { socket } = this;
    socket.end().resume();
    socket.once(
      'close',
      this.services.engine.host.loop.after(LINGER_MS, () => socket.destroy()),
    );
    this.leave();
  }

  private leave(): void {
    this.state = 'closed';
    this.cancelStall?.();
    this.services.clients.disconnect(this.client);
  }
}
