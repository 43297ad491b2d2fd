import { once } from 'node:events';
import { RedisStore } from 'connect-redis';
import express from 'express';
import session from 'express-session';
import { createClient } from 'redis';
import { expect, onTestFinished, test } from 'vitest';
import { startEbbdb } from '../support/programs.ts';
import { connect } from '../support/resp-client.ts';

/** An application that counts each visitor's visits. */
async function startApplication({ port }) {
  const client = createClient({ socket: { host: '127.0.0.1', port, reconnectStrategy: false } }).on('error', () => {});
  const store = new RedisStore({ client: await client.connect(), ttl: 1800 });
  const server = express()
    .use(session({ store, secret: 'test', resave: false, saveUninitialized: false }))
    .get('/', (request, response) => {
      request.session.visits = (request.session.visits ?? 0) + 1;
      response.json(request.session.visits);
    })
    .get('/peek', (request, response) => response.json(request.session.visits))
    .get('/leave', (request, response) => request.session.destroy(() => response.json(0)))
    .listen(0, '127.0.0.1');
  onTestFinished(() => {
    server.close().closeAllConnections();
    if (client.isOpen) client.destroy();
  });
  await once(server, 'listening');
  const visit = async (visitor, path = '/') => {
    const response = await fetch(`http://127.0.0.1:${server.address().port}${path}`, { headers: visitor });
    visitor.cookie = response.headers.get('set-cookie')?.split(';')[0] ?? visitor.cookie;
    return response.json();
  };
  return { store, visit };
}

test('sessions outlive a kill, and end when they have been idle', async () => {
  const flags = ['--clock', 'manual'];
  const server = await startEbbdb({ flags });
  const [ada, grace, alan] = [{}, {}, {}];
  const before = await startApplication(server);
  for (const visitor of [ada, grace, alan]) expect(await before.visit(visitor)).toBe(1);
  await before.visit(alan, '/leave');

  await server.kill('SIGKILL');
  const restarted = await startEbbdb({ dir: server.dir, flags });
  const { store, visit } = await startApplication(restarted);
  const { call } = await connect(restarted);
  expect(await store.length()).toBe(2);
  await call('CLOCK', 'ADVANCE', '20m');
  expect(await visit(ada, '/peek')).toBe(1);
  await call('CLOCK', 'ADVANCE', '20m');
  expect(await store.length()).toBe(1);
  expect([await visit(ada), await visit(grace), await visit(alan)]).toEqual([2, 1, 1]);
});
