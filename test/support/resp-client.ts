import { once } from 'node:events';
import net from 'node:net';
import { onTestFinished } from 'vitest';

// A small client that hides nothing. Strings are Latin-1, so that bytes survive, and errors are values.

export const encode = (...args) =>
  `*${args.length}\r\n${args.map((arg) => `$${String(arg).length}\r\n${arg}\r\n`).join('')}`;

/** One reply as `{ type, value, end }`, where an aggregate's value is its items. `undefined` while incomplete. */
function parse(text, start) {
  const lineEnd = text.indexOf('\r\n', start);
  if (lineEnd === -1) return undefined;
  const type = text[start];
  const line = text.slice(start + 1, lineEnd);
  let end = lineEnd + 2;
  if (!'$=*~>%'.includes(type)) return { type, value: line, end };
  if (line === '-1') return { type, value: null, end };
  if (type === '$' || type === '=') {
    const stop = end + Number(line);
    return text.length < stop + 2 ? undefined : { type, value: text.slice(end, stop), end: stop + 2 };
  }
  const value = [];
  while (value.length < Number(line) * (type === '%' ? 2 : 1)) {
    const item = parse(text, end);
    if (item === undefined) return undefined;
    value.push(item);
    end = item.end;
  }
  return { type, value, end };
}

/** A reply as plain values, shaped as in RESP2. */
export function plain({ type, value }) {
  if (Array.isArray(value)) return value.map(plain);
  if (type === ':') return Number.isSafeInteger(Number(value)) ? Number(value) : BigInt(value);
  if (type === '-') return new Error(value);
  return type === '_' ? null : value;
}

/** Takes `{ port }` or `{ path }`. RESP3 pushes, and whatever comes while no call waits, collect in `pushes`. */
export async function connect({ port, path }) {
  const socket = net.connect(path === undefined ? { port, host: '127.0.0.1', noDelay: true } : { path });
  onTestFinished(() => void socket.destroy());
  await once(socket.setEncoding('latin1'), 'connect');
  const waiting = [];
  const pushes = [];
  let text = '';
  socket.on('data', (chunk) => {
    text += chunk;
    let offset = 0;
    for (let reply = parse(text, offset); reply !== undefined; reply = parse(text, offset)) {
      offset = reply.end;
      if (reply.type === '>' || waiting.length === 0) pushes.push(plain(reply));
      else waiting.shift().resolve(reply);
    }
    text = text.slice(offset);
  });
  socket.on('error', () => {});
  const closed = new Promise((resolve) => socket.on('close', resolve));
  closed.then(() => {
    for (const { reject } of waiting.splice(0)) reject(new Error('the connection closed'));
  });
  const send = (...args) => socket.write(encode(...args), 'latin1');
  /** Resolves to the reply with its RESP types. */
  const typed = (...args) =>
    new Promise((resolve, reject) => {
      if (socket.destroyed) throw new Error('the connection closed');
      waiting.push({ resolve, reject });
      send(...args);
    });
  return { socket, closed, pushes, send, typed, call: (...args) => typed(...args).then(plain) };
}
