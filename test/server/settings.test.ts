import { expect, test } from 'vitest';
import { serve } from './wire.ts';

test('CONFIG SET makes all of its changes or none', async () => {
  const { db } = await serve();
  await db.call('CONFIG', 'SET', 'timeout', 500, 'maxclients', 7);
  await expect(db.call('CONFIG', 'SET', 'timeout', 9, 'maxclients', 'x')).rejects.toThrow("argument 'maxclients'");
  expect(await db.call('CONFIG', 'GET', 'TIMEOUT', 'maxc*')).toEqual(['maxclients', '7', 'timeout', '500']);
});

test.each([
  ['dir', 'immutable'],
  ['unixsocket', 'immutable'],
  ['replicaof', 'cannot be a replica'],
  ['nonsense', 'Unknown option'],
])('CONFIG SET %s is refused', async (name, reason) => {
  await expect((await serve()).db.call('CONFIG', 'SET', name, 'x')).rejects.toThrow(reason);
});

test('a password that is set while it runs is asked of the next connection', async () => {
  const { db, exchange } = await serve();
  await db.call('CONFIG', 'SET', 'requirepass', 'pw');
  expect(await exchange('PING\nAUTH no\nAUTH pw\nPING\nQUIT\n')).toMatch(
    /^-NOAUTH.*\r\n-WRONGPASS.*\r\n\+OK\r\n\+PONG/,
  );
});

test('a directive with no meaning here reads back as it was set, under both of its names', async () => {
  const { db } = await serve();
  const sizes = () => db.call('CONFIG', 'GET', 'list-max-*-size', 'hz');
  expect(await sizes()).toEqual(['list-max-listpack-size', '-2', 'list-max-ziplist-size', '-2']);
  await db.call('CONFIG', 'SET', 'list-max-ziplist-size', 5, 'hz', 20, 'appendonly', 'yes');
  await expect(db.call('CONFIG', 'SET', 'hz', 30, 'timeout', 'x')).rejects.toThrow('timeout');
  expect(await sizes()).toEqual(['list-max-listpack-size', '5', 'hz', '20', 'list-max-ziplist-size', '5']);
  expect(await db.call('CONFIG', 'GET', 'appendonly')).toEqual(['appendonly', 'no']);
});
