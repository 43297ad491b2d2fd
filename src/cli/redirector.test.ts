import { once } from 'node:events';
import net from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { readAll } from '../../test/server/wire.ts';
import { Exchange } from '../cluster/shards/exchange.ts';
import { DIRECTIONS } from '../cluster/shards/supervision.ts';
import { needsNoLogin } from '../commands/access/access.ts';
import { evenRanges } from '../requests/slots.ts';
import { Redirector } from './redirector.ts';

const ownedBy = (node, port) => ({ isUp: true, owner: { node, host: node, port, tlsPort: port + 1000 } });

/** Sends the input to the first shard's copy on the node `here`, and returns the lines that come until the connection ends. */
async function ask(shards, input, { isTls = false, openTo = 'loopback' } = {}) {
  const supervisor = new Exchange(undefined);
  supervisor.answer(DIRECTIONS, () => ({ node: 'here', ranges: evenRanges(shards.length), shards }));
  const redirector = new Redirector({ index: 0, carry: (_, bytes) => supervisor.receive(bytes) }, openTo);
  const server = net.createServer((socket) => redirector.serve(socket, isTls, () => '-LOADING\r\n'));
  onTestFinished(() => void server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const socket = net.connect(server.address().port, '127.0.0.1');
  socket.write(input);
  return (await readAll(socket)).trim().split('\r\n');
}

/** Not the Redis protocol, so the connection ends. */
const END = '*x\r\n';

test("a loading copy sends each request with a key to that key's owner", async () => {
  const shards = [ownedBy('there', 7000), ownedBy('here', 7001)];
  expect(await ask(shards, `CLIENT SETNAME a\r\nSET bar v\r\nEVAL s 1 foo\r\n${END}`)).toEqual([
    '-LOADING',
    '-MOVED 5061 there:7000',
    '-MOVED 12182 here:7001',
    '-LOADING',
  ]);
  expect((await ask(shards, `GET bar\r\n${END}`, { isTls: true }))[0]).toBe('-MOVED 5061 there:8000');
});

test('a loading copy sends no client to itself, or to an owner that is down', async () => {
  const shards = [ownedBy('here', 7000), { ...ownedBy('there', 7001), isUp: false }];
  expect(await ask(shards, `GET bar\r\nGET foo\r\n${END}`)).toEqual([
    '-CLUSTERDOWN shard 0 has no owner now',
    '-CLUSTERDOWN shard 1 has no owner now',
    '-LOADING',
  ]);
});

test('a client that would have to log in is told no address', async () => {
  const shards = [ownedBy('there', 7000), ownedBy('there', 7001)];
  expect(await ask(shards, 'GET bar\r\n', { openTo: 'nobody' })).toEqual(['-LOADING']);
  const isToldFromAfar = (openTo) => needsNoLogin(openTo, '192.0.2.7');
  expect(['nobody', 'loopback', 'everybody'].map(isToldFromAfar)).toEqual([false, false, true]);
});

test('without shards, and for a request that is too large to hold, the answer is LOADING', async () => {
  const there = ownedBy('there', 7000);
  expect(await ask([there], 'GET bar\r\n')).toEqual(['-LOADING']);
  expect(await ask([there, there], '*3\r\n$3\r\nSET\r\n$3\r\nbar\r\n$9999999\r\n')).toEqual(['-LOADING']);
  expect(await ask([there, there], `*999999\r\n${'$1\r\nx\r\n'.repeat(30_000)}`)).toEqual(['-LOADING']);
});
