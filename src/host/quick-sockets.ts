import { writeSync } from 'node:fs';
import net, { type Socket } from 'node:net';

// Node's streams allocate objects for every read and write, which is a quarter of the cost of a GET that is
// not pipelined. The two ways around that need a socket's `_handle`, and this is the only file that uses it.

type WithHandle = Socket & { _handle: { readonly fd: number } | null };

const READ_BYTES = 64 * 1024;

/** Up to here, a loop copies faster than `Buffer.copy`. */
const SHORT_BYTES = 128;

/** Gives accepted sockets Node's `onread`, which it offers only to those that connect, with one buffer for all. */
export class QuickReads {
  private readonly buffer = Buffer.allocUnsafeSlow(READ_BYTES);

  /** Takes a plain socket that was accepted paused, and returns the one to use in its place, which emits `data` as usual. */
  adopt(accepted: Socket): Socket {
    const { buffer } = this;
    const callback = (length: number): boolean => {
      const chunk = Buffer.allocUnsafe(length);
      if (length > SHORT_BYTES) buffer.copy(chunk, 0, 0, length);
      else for (let at = 0; at < length; at++) chunk[at] = buffer[at];
      socket.emit('data', chunk);
      return true;
    };
    const options = { handle: (accepted as WithHandle)._handle, allowHalfOpen: true, onread: { buffer, callback } };
    const socket = new net.Socket(options);
    (accepted as WithHandle)._handle = null;
    // The server counts the first socket among its connections.
    socket.once('close', () => accepted.destroy());
    return socket;
  }
}

/** Writes to a socket past its stream. */
export class QuickWrites {
  /** `undefined` for a socket that encrypts. */
  private readonly fd: number | undefined;

  constructor(socket: Socket) {
    this.fd = 'encrypted' in socket ? undefined : (socket as WithHandle)._handle?.fd;
  }

  /**
   * Gives the system as much of the first `count` bytes as it has room for, and returns how many. The socket must
   * not be destroyed, nor have a write under way. The rest is for `socket.write`, which also reports errors.
   */
  write(bytes: Buffer, count: number): number {
    try {
      return this.fd === undefined ? 0 : writeSync(this.fd, bytes, 0, count);
    } catch {
      return 0;
    }
  }
}
