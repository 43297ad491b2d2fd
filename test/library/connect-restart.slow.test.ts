import { expect, test } from 'vitest';
import { ConnectionError, UnknownOutcomeError } from '../../src/index.ts';
import { startEbbdb } from '../support/programs.ts';
import { expectEachWriteOnce, keepWriting } from './numbered-writes.ts';
import { connected, take, urlOf } from './opened.ts';

test('through kills and restarts, no write is lost or repeated, and a loop sees every entry', async () => {
  let server = await startEbbdb();
  const db = await connected(urlOf(server));
  const writing = keepWriting(db);
  for (const signal of ['SIGKILL', 'SIGTERM', 'SIGKILL']) {
    await writing.progress();
    await server.kill(signal);
    server = await startEbbdb({ dir: server.dir, flags: ['--port', server.port] });
  }
  await expectEachWriteOnce(db, writing);
});

test('a frozen server fails calls in time, and loops go on when it thaws', async () => {
  const server = await startEbbdb();
  const db = await connected(urlOf(server), { timeout: '1s' });
  const entries = take(db.stream('s').follow({ after: 0 }), 1);
  await db.set('k', 'v');
  server.child.kill('SIGSTOP');
  const failures = await Promise.all([db.incr('n'), db.get('k')].map((call) => call.catch((error) => error)));
  expect(failures).toEqual([expect.any(UnknownOutcomeError), expect.any(ConnectionError)]);
  server.child.kill('SIGCONT');
  const id = await (await connected(urlOf(server))).stream('s').add({ a: 1 });
  expect(await entries).toMatchObject([{ id }]);
});

test('a server that stops in good order leaves no write in doubt', async () => {
  let server = await startEbbdb();
  const db = await connected(urlOf(server));
  const popped = db.call('BLPOP', 'list', 0);
  let [count, isDone] = [0, false];
  const writers = [1, 2, 3].map(async () => {
    for (; !isDone; count++) await db.incr('n');
  });
  for (let round = 0; round < 2; round++) {
    const before = count;
    await expect.poll(() => count, { timeout: 20_000 }).toBeGreaterThan(before + 20);
    await server.kill('SIGTERM');
    server = await startEbbdb({ dir: server.dir, flags: ['--port', server.port] });
  }
  isDone = true;
  await Promise.all([...writers, db.call('RPUSH', 'list', 'x')]);
  expect([await db.get('n'), await popped]).toEqual([String(count), ['list', 'x']]);
});
