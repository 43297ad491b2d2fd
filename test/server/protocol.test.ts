import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { encode } from '../support/resp-client.ts';
import { readAll, serve } from './wire.ts';

test('inline and ordinary requests share a pipeline, which QUIT ends', async () => {
  const { db, exchange } = await serve();
  const replies = await exchange(`SET "a b" 'c d'\r\n\r\n${encode('GET', 'a b')}GET none\nQUIT\r\nSET late 1\r\n`);
  expect(replies).toBe('+OK\r\n$3\r\nc d\r\n$-1\r\n+OK\r\n');
  expect(await db.exists('late')).toBe(false);
});

test('HELLO 3 gives maps, nulls and pushes', async () => {
  const { exchange } = await serve();
  const replies = await exchange('HELLO 3\nHSET h f v\nHGETALL h\nGET none\nSUBSCRIBE c\nPUBLISH c m\nQUIT\n');
  const expected = ':1 %1 $1 f $1 v _ >3 $9 subscribe $1 c :1 :1 >3 $7 message $1 c $1 m +OK ';
  expect(replies.startsWith('%7\r\n')).toBe(true);
  expect(replies.replaceAll('\r\n', ' ').slice(-expected.length)).toBe(expected);
});

test('a line break that an error quotes forges no reply', async () => {
  const { exchange } = await serve();
  expect(await exchange(`${encode('x\r\n+FORGED')}QUIT\n`)).toMatch(/^-ERR unknown command [^\r\n]*\r\n\+OK\r\n$/);
});

test('a client that has finished sending gets every reply, and its unfinished request is dropped', async () => {
  const socket = await (await serve()).raw();
  socket.end(`${encode('INCR', 'n').repeat(20_000)}*2\r\n$4\r\nINCR\r\n$1\r\nn`);
  expect(await readAll(socket)).toBe(Array.from({ length: 20_000 }, (_, index) => `:${index + 1}\r\n`).join(''));
});

test('of many clients whose requests come in one turn, each gets its own replies, and a bad one harms no other', async () => {
  const { db, raw } = await serve();
  // Enough keys for those of the requests to be fetched ahead.
  await db.call('MSET', ...Array.from({ length: 5000 }, (_, index) => [`key:${index}`, index]).flat());
  const sockets = await Promise.all(Array.from({ length: 40 }, raw));
  const exchanges = [
    (index) => [encode('GET', `key:${index}`), `$${String(index).length}\r\n${index}\r\n`],
    (index) => [encode('INCR', `key:${index}`).repeat(2), `:${index + 1}\r\n:${index + 2}\r\n`],
    (index) => [`SELECT 1\r\nGET key:${index}\r\n`, '+OK\r\n$-1\r\n'],
    () => ['*1\r\n$x\r\nFLUSHALL\r\n', '-ERR Protocol error: invalid bulk length\r\n'],
    () => ['PING\r\n*1\r\n$x\r\n', '+PONG\r\n-ERR Protocol error: invalid bulk length\r\n'],
    () => ['*2\r\n$3\r\nGET', ''],
  ];
  const expected = sockets.map((socket, index) => {
    const [request, replies] = exchanges[index % exchanges.length](index);
    socket.end(request);
    return replies;
  });
  expect(await Promise.all(sockets.map(readAll))).toEqual(expected);
  expect(await db.call('DBSIZE')).toBe(5000);
});

test.each([
  ['*1\r\n$x\r\n', 'invalid bulk length'],
  ['*1\r\n$1048577\r\n', 'invalid bulk length'],
  ['*2147483648\r\n', 'invalid multibulk length'],
  [`*99999\r\n${'$0\r\n\r\n'.repeat(50_000)}`, 'the request is larger than client-query-buffer-limit'],
])('bad request %# gets an error and a closed connection', async (request, message) => {
  const { db, exchange, untilClients } = await serve({
    'proto-max-bulk-len': '1mb',
    'client-query-buffer-limit': '1mb',
  });
  expect(await exchange(`PING\r\n${request}`)).toBe(`+PONG\r\n-ERR Protocol error: ${message}\r\n`);
  await untilClients(0);
  expect(await db.call('DBSIZE')).toBe(0);
});

test('the limits before AUTH lift with it, within one pipeline', async () => {
  const { exchange } = await serve({ requirepass: 'pw' });
  const large = encode('SET', 'k', 'x'.repeat(20_000));
  expect(await exchange(`GET k\n${large}`)).toBe(
    '-NOAUTH Authentication required.\r\n-ERR Protocol error: unauthenticated bulk length\r\n',
  );
  expect(await exchange(`AUTH pw\n${large}QUIT\n`)).toBe('+OK\r\n'.repeat(3));
});

test.each(['POST', 'GET', 'PUT'])('an HTTP %s is dropped with its body unexecuted', async (method) => {
  const { db, exchange, warnings } = await serve();
  expect(await exchange(`${method} / HTTP/1.1\r\nContent-Length: 9\r\n\r\nSET k v\r\n`)).toBe('');
  expect(await db.exists('k')).toBe(false);
  expect(warnings).toEqual([expect.stringContaining('HTTP request')]);
});

test('maxclients refuses one more, until one leaves', async () => {
  const { connect, exchange, untilClients } = await serve({ maxclients: 1 });
  const first = await connect();
  expect(await exchange('PING\r\n')).toBe('-ERR max number of clients reached\r\n');
  first.socket.destroy();
  await untilClients(0);
  expect(await exchange('QUIT\r\n')).toBe('+OK\r\n');
});

test('timeout closes an idle client, and none that listens, waits or is still sending', async () => {
  const { db, connect } = await serve({ timeout: 1 });
  const [subscriber, waiter, sender, idle] = [await connect(), await connect(), await connect(), await connect()];
  await subscriber.call('SUBSCRIBE', 'c');
  const waiterId = await waiter.call('CLIENT', 'ID');
  const waited = waiter.call('WAIT', 1, 0);
  sender.socket.write('ECHO ');
  while (!idle.socket.destroyed) {
    sender.socket.write('x');
    await setTimeout(20);
  }
  expect(await db.call('CLIENT', 'UNBLOCK', waiterId)).toBe(1);
  expect(await waited).toBe(0);
  expect(await db.call('PUBLISH', 'c', 'm')).toBe(1);
  sender.socket.write('\r\n');
  expect(await sender.call('PING')).toMatch(/^x+$/);
});

test.each([
  ['a blocked command', 'WAIT 1 0\n'],
  ['a command that blocks only after the disconnect', 'CLIENT PAUSE 200\nWAIT 1 0\n'],
  ['a blocked command with more behind it than is read at once', `WAIT 1 0\n${'SET late 1\n'.repeat(100_000)}`],
])('a disconnect during %s leaves nothing behind', async (_, requests) => {
  const { db, raw, untilClients } = await serve();
  const socket = await raw();
  await untilClients(1);
  socket.end(`${requests}SET late 1\n`);
  await readAll(socket);
  await untilClients(0);
  expect(await db.exists('late')).toBe(false);
});
