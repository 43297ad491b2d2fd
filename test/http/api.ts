import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import readline from 'node:readline';
import { expect, onTestFinished } from 'vitest';
import { routes } from '../../src/protocols/http/routes/index.ts';
import { Problem } from '../../src/protocols/http/schemas/common.ts';
import { World } from '../support/world.ts';

export const percent = (bytes) => Buffer.from(bytes).toString('hex').replace(/../g, '%$&');

export const basic = (user, password) => ({
  authorization: `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`,
});

function routeOf(method, target) {
  const isPath = ({ path }) => new RegExp(`^${path.replace(/\{\w+\}/g, '[^/]+')}$`).test(target.split('?')[0]);
  return routes.find((route) => route.method === method.toLowerCase() && isPath(route));
}

/** Every answer in these tests is held to the schema that the OpenAPI document gives for it, with no field to spare. */
function checked(route, value) {
  const schema = value?.error?.code === undefined ? route?.answer : Problem;
  if (schema !== undefined) expect(schema.parse(value)).toEqual(value);
  return value;
}

/** A client that sends paths and headers exactly as they are given. */
export function clientOf(port, usualHeaders = {}) {
  const agent = new http.Agent({ keepAlive: true });
  onTestFinished(() => agent.destroy());

  /** Resolves when the head of the answer has come. Its body is not read until it is asked for. */
  async function begin(method, path, body, headers) {
    const type = body === undefined ? {} : { 'content-type': 'application/json' };
    const request = http.request({
      host: '127.0.0.1',
      port,
      method,
      path,
      agent,
      headers: { ...type, ...usualHeaders, ...headers },
    });
    request.end(body === undefined || Buffer.isBuffer(body) ? body : JSON.stringify(body));
    const [response] = await once(request, 'response');
    response.on('error', () => {});
    async function* lines() {
      for await (const line of readline.createInterface({ input: response }).on('error', () => {}))
        if (line !== '') yield checked(routeOf(method, path), JSON.parse(line));
    }
    return { response, lines, abort: () => request.on('error', () => {}).destroy() };
  }

  async function send(method, path, body, headers) {
    const { response } = await begin(method, path, body, headers);
    const bytes = Buffer.concat(await response.toArray());
    const isJson = /json$/.test(response.headers['content-type']);
    const texts = isJson ? bytes.toString().split('\n').filter(Boolean) : [];
    const lines = texts.map((line) => checked(routeOf(method, path), JSON.parse(line)));
    return { status: response.statusCode, headers: response.headers, bytes, lines, body: lines.at(-1) };
  }

  /** The body of an answer that must be a success, or its last line. */
  async function ok(...request) {
    const { status, body } = await send(...request);
    expect({ status, error: body?.error ?? undefined }).toEqual({ status: 200, error: undefined });
    return body;
  }

  /** The status, code and field of a refusal, in one line. */
  async function refusal(...request) {
    const { status, body } = await send(...request);
    return [status, body?.error?.code, body?.error?.field].filter(Boolean).join(' ');
  }

  /** The items of every page of a search. */
  async function all(path, name) {
    const items = [];
    for (let cursor = 0; cursor !== null; ) {
      const page = await ok('GET', `${path}${path.includes('?') ? '&' : '?'}cursor=${cursor}`);
      items.push(...page[name]);
      cursor = page.cursor;
    }
    return items;
  }

  return { begin, send, ok, refusal, all, get: (path, headers) => ok('GET', path, undefined, headers) };
}

export async function serveWorld(world) {
  const listener = await world.db.listen({ protocol: 'http', port: 0 });
  return { world, listener, port: listener.port, call: world.call, ...clientOf(listener.port) };
}

export const startApi = async (options) => serveWorld(await World.start({ msPerLook: 0.01, ...options }));

/** Sets `count` strings, each of which `words` gives the key and the rest for. */
export const fill = (world, count, words) =>
  Promise.all(Array.from({ length: count }, (_, index) => world.db.call('SET', ...words(index))));

/** A connection for bytes that no HTTP client would send. `heard` waits for a pattern in all that has come. */
export async function connectRaw(port) {
  const socket = net.connect(port, '127.0.0.1').on('error', () => {});
  onTestFinished(() => socket.destroy());
  await once(socket, 'connect');
  let text = '';
  socket.on('data', (chunk) => (text += chunk.toString('latin1')));
  const closed = new Promise((resolve) => socket.on('close', () => resolve(text)));
  const heard = async (pattern) => {
    while (!pattern.test(text))
      await Promise.race([once(socket, 'data'), closed.then(() => expect(text).toMatch(pattern))]);
    return text;
  };
  return { socket, closed, heard };
}
