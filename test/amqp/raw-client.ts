import { once } from 'node:events';
import { createRequire } from 'node:module';
import path from 'node:path';
import { connectTo } from '../support/sockets.ts';

// A client that hides nothing: it sends any method, and shows every frame that comes. Its codec is amqplib's, so
// ebbdb's is checked against one that shares nothing with it.

const require = createRequire(import.meta.url);
const defs = require(path.join(path.dirname(require.resolve('amqplib')), 'lib/defs.js'));

export const PROTOCOL_HEADER = Buffer.from('AMQP\x00\x00\x09\x01', 'latin1');

export function frame(type, channel, payload) {
  const head = Buffer.alloc(7, type);
  head.writeUInt16BE(channel, 1);
  head.writeUInt32BE(payload.length, 3);
  return Buffer.concat([head, payload, Buffer.of(0xce)]);
}

/** What the codec has no default for. */
const DEFAULTS = { consumerTag: '', replyCode: 200, classId: 0, methodId: 0, requeue: true };

export const method = (channel, name, fields = {}) =>
  defs.encodeMethod(defs[name], channel, { ...DEFAULTS, ...fields });

export function content(channel, body, properties = {}) {
  const bytes = Buffer.from(body);
  const frames = [defs.encodeProperties(defs.BasicProperties, channel, bytes.length, properties)];
  for (let at = 0; at < bytes.length; at += 100_000) frames.push(frame(3, channel, bytes.subarray(at, at + 100_000)));
  return Buffer.concat(frames);
}

export const handshake = ({ user = 'guest', password = 'guest', vhost = '/', tune = {} } = {}) => [
  method(0, 'ConnectionStartOk', {
    clientProperties: {
      capabilities: { consumer_cancel_notify: true, 'connection.blocked': true, authentication_failure_close: true },
    },
    mechanism: 'PLAIN',
    response: Buffer.from(`\0${user}\0${password}`),
    locale: 'en_US',
  }),
  method(0, 'ConnectionTuneOk', { channelMax: 2047, frameMax: 131_072, heartbeat: 0, ...tune }),
  method(0, 'ConnectionOpen', { virtualHost: vhost }),
];

const defined = (object) => Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined));

export class RawClient {
  heartbeatCount = 0;
  #bytes = Buffer.alloc(0);
  #events = [];
  #notify = () => {};
  #message;

  /** Takes a port, or a socket that the caller will close. */
  constructor(port) {
    this.socket = typeof port === 'number' ? connectTo(port) : port;
    this.socket.on('data', (chunk) => this.#feed(chunk)).on('error', () => {});
    this.closed = new Promise((resolve) => this.socket.on('close', resolve)).then(() => this.#emit({ name: 'Gone' }));
  }

  /** Goes through the handshake as far as the server lets it. `opened` is the last answer. Opens channel 1. */
  static async connect(port, options) {
    const client = new RawClient(port);
    const [startOk, tuneOk, open] = handshake(options);
    await once(client.socket, 'connect');
    client.started = await client.write(PROTOCOL_HEADER).next();
    client.opened = await client.write(startOk).next();
    if (client.opened.name === 'ConnectionTune') client.opened = await client.write(tuneOk, open).next();
    if (client.opened.name === 'ConnectionOpenOk') await client.call('ChannelOpen');
    return client;
  }

  write(...frames) {
    this.socket.write(Buffer.concat(frames));
    return this;
  }

  send(name, fields, channel = 1) {
    return this.write(method(channel, name, fields));
  }

  call(name, fields, channel = 1) {
    return this.send(name, fields, channel).next();
  }

  publish(routingKey, body, { exchange = '', mandatory = false, channel = 1, ...properties } = {}) {
    return this.write(
      method(channel, 'BasicPublish', { exchange, routingKey, mandatory }),
      content(channel, body, properties),
    );
  }

  /** The next method as its name and fields, with `body` and `properties` if it has content. */
  async next() {
    while (this.#events.length === 0) await new Promise((resolve) => (this.#notify = resolve));
    return this.#events[0].name === 'Gone' ? this.#events[0] : this.#events.shift();
  }

  #emit(event) {
    this.#events.push(event);
    this.#notify();
  }

  #feed(chunk) {
    let bytes = Buffer.concat([this.#bytes, chunk]);
    while (bytes.length >= 8 && bytes.length >= 8 + bytes.readUInt32BE(3)) {
      const end = 7 + bytes.readUInt32BE(3);
      if (bytes[end] !== 0xce) throw new Error('the server sent a malformed frame');
      this.#take(bytes[0], bytes.readUInt16BE(1), bytes.subarray(7, end));
      bytes = bytes.subarray(end + 1);
    }
    this.#bytes = bytes;
  }

  /** What has come and is no whole frame. */
  get rest() {
    return this.#bytes;
  }

  #take(type, channel, payload) {
    const message = this.#message;
    if (type === 8) {
      this.heartbeatCount++;
    } else if (type === 1) {
      const id = payload.readUInt32BE();
      const event = { name: defs.info(id).name, channel, ...defs.decode(id, payload.subarray(4)) };
      if (/^Basic(Deliver|GetOk|Return)$/.test(event.name)) this.#message = { event, parts: [] };
      else this.#emit(event);
    } else {
      if (type === 2) message.event.properties = defined(defs.decode(60, payload.subarray(12)));
      else message.parts.push(payload);
      message.leftBytes = type === 2 ? Number(payload.readBigUInt64BE(4)) : message.leftBytes - payload.length;
      if (message.leftBytes === 0)
        this.#emit({ ...message.event, body: Buffer.concat(message.parts).toString('latin1') });
    }
  }
}
