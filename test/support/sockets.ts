import net from 'node:net';
import { Duplex } from 'node:stream';
import { setImmediate } from 'node:timers';
import { onTestFinished } from 'vitest';

/** A connection on loopback, which is closed when the test ends. */
export function connectTo(port) {
  const socket = net.connect({ port, host: '127.0.0.1', noDelay: true });
  onTestFinished(() => void socket.destroy());
  return socket;
}

/** One end of a connection inside this process. Its bytes take exactly one turn, so a seed always gives the same run. */
class End extends Duplex {
  remoteAddress = '127.0.0.1';
  bytesRead = 0;

  _read() {}

  _write(chunk, _encoding, done) {
    const copy = Buffer.from(chunk);
    setImmediate(() => {
      this.peer.bytesRead += copy.length;
      if (!this.peer.destroyed) this.peer.push(copy);
    });
    done();
  }

  _final(done) {
    setImmediate(() => this.peer.destroyed || this.peer.push(null));
    done();
  }

  _destroy(error, done) {
    setImmediate(() => this.peer.destroy());
    done(error);
  }
}

/** A client's end and a server's end. */
export function socketPair() {
  const [client, server] = [new End({ allowHalfOpen: false }), new End()];
  [client.peer, server.peer] = [server, client];
  setImmediate(() => client.emit('connect'));
  return [client, server.on('error', () => {})];
}
