import type { Socket } from 'node:net';
import type { BufferHolder } from '../../features/clients/buffer-budget.ts';
import type { Link } from '../../features/clients/door.ts';
import type { Services } from '../../features/services.ts';
import { formatAddress } from '../address.ts';

/** What an HTTP connection has carried and what it holds, as part of the server's totals. */
export class HttpLink implements Link, BufferHolder {
  readonly host: string;
  readonly address: string;
  readonly localAddress: string;
  readonly isUnix: boolean;
  /** Closing it in the middle of its own command does no harm, since answers are written later. */
  readonly isRunning = false;
  /** The body of the request that is being answered. */
  inputBytes = 0;
  private receivedBytes = 0;
  private sentBytes = 0;

  constructor(
    private readonly socket: Socket,
    private readonly services: Services,
    unixPath: string | undefined,
    private readonly destroy: () => void,
  ) {
    this.host = unixPath ?? socket.remoteAddress ?? '';
    this.address = formatAddress(unixPath ?? socket.remoteAddress, socket.remotePort);
    this.localAddress = formatAddress(unixPath ?? socket.localAddress, socket.localPort);
    this.isUnix = unixPath !== undefined;
  }

  get outputBytes(): number {
    return this.socket.writableLength;
  }

  /** In both directions, as of the last `account`. */
  get passedBytes(): number {
    return this.receivedBytes + this.sentBytes;
  }

  holdBody(sizeBytes: number): void {
    this.inputBytes = sizeBytes;
    this.account();
  }

  /** Node's parser reads the socket by itself, so bytes are counted afterwards. It may close this or other connections. */
  account(): void {
    const { socket } = this;
    const { buffers, traffic } = this.services.clients;
    const sentBytes = Math.max(socket.bytesWritten - this.outputBytes, this.sentBytes);
    traffic.inputBytes += socket.bytesRead - this.receivedBytes;
    traffic.outputBytes += sentBytes - this.sentBytes;
    this.receivedBytes = socket.bytesRead;
    this.sentBytes = sentBytes;
    buffers.note(this, socket.destroyed ? 0 : this.inputBytes + this.outputBytes);
    buffers.enforce();
  }

  shed(heldBytes: number): void {
    const { clients, engine } = this.services;
    clients.traffic[this.inputBytes > this.outputBytes ? 'inputLimitClosings' : 'outputLimitClosings']++;
    engine.host.log.warn(
      `closing the HTTP connection from ${this.address}: it holds ${heldBytes} bytes, and total-client-buffer-limit is reached`,
    );
    this.destroy();
  }
}
