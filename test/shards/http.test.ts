import { expect, test } from 'vitest';
import { createMachine } from 'xstate';
import { routes } from '../../src/protocols/http/routes/index.ts';
import { FORSAKEN_MS, NEXT } from '../../src/protocols/http/shard-topics.ts';
import { acrossShards } from '../../src/protocols/http/shards/plans.ts';
import { basic, serveWorld, startApi } from '../http/api.ts';
import { Shards } from './shard-world.ts';

async function start(options) {
  const group = await Shards.start({ msPerLook: 0.01, ...options });
  return { ...(await serveWorld(group.shards[0])), group, call: (...request) => group.call(...request) };
}

test('every route has a plan, and a route without a plan is refused', () => {
  for (const route of routes) expect(acrossShards(route, {}).id).toBe(route.id);
  expect(() => acrossShards({ id: 'new', path: '/api/new' }, {})).toThrow('does not offer this route');
});

test("a key's shard serves its routes, with the user's rights", async () => {
  const { call, get, group, ok, refusal, send } = await start();
  const bytes = Buffer.of(255, 0, 1);
  await call('ACL SETUSER ann on >pw +@all %R~k*');
  for (const shard of group.shards) {
    const key = group.keyOn(shard.index);
    await ok('PUT', `/api/keys/${key}`, { value: { base64: bytes.toString('base64') }, ttl: '1h' });
    expect(await shard.call('PTTL', key)).toBe(3_600_000);
    expect((await send('GET', `/api/keys/x/value?key=${key}`)).bytes).toEqual(bytes);
    expect(await get(`/api/keys/${key}`, basic('ann', 'pw'))).toMatchObject({ key, length: 3 });
    expect(await refusal('DELETE', `/api/keys/${key}`, undefined, basic('ann', 'pw'))).toBe('403 NOPERM');
    expect(await refusal('GET', `/api/queues/${key}`)).toBe('409 WRONGTYPE key');
    expect(await refusal('POST', `/api/keys/${key}/tie`, { owners: ['other'] })).toBe('400 CROSSSLOT');
    expect(await refusal('POST', `/api/queues/q${key}/pop`, { others: ['other'] })).toBe('400 CROSSSLOT');
  }
  expect(await refusal('GET', '/api/keys?db=1')).toBe('400 INVALID db');
});

test('lists, surveys, previews and counts are those of a server without shards', async () => {
  const machines = { door: createMachine({ initial: 'shut', states: { shut: {} } }) };
  const [sharded, single] = [await start({ machines }), await startApi({ machines })];
  const lines = ['POLICY SET f f:* feed the-feed', 'XADD the-feed * a b', 'SET n1x v', 'SET n:kept v'];
  for (let index = 0; index < 40; index++)
    lines.push(
      `SET n${index} v`,
      `SET n:${index} v EX ${100 + 70 * index}`,
      ...(index % 4 ? [] : [`QPUSH q:${index} m`, `XADD s:${index} * a b`, `MACHINE START m:${index} door`]),
    );
  const read = async ({ all, call, get, ok }) => {
    for (const line of lines) expect(await call(...line.split(' '))).not.toBeInstanceOf(Error);
    const names = async (list, count) => (await all(`/api/${list}?count=${count}`, list)).map(({ key }) => key).sort();
    const { rows, ...leaks } = await get('/api/leaks');
    return {
      lists: await Promise.all(
        ['keys', 'queues', 'streams', 'machines'].flatMap((list) => [names(list, 3), names(list, 1000)]),
      ),
      expiring: await get('/api/expiring?count=7'),
      forecast: await get('/api/forecast'),
      leaks,
      rows: rows.map(({ example: _, ...row }) => row).sort((a, b) => a.pattern.localeCompare(b.pattern)),
      preview: await ok('POST', '/api/policies/p/preview', { pattern: 'n*', ttl: '1m' }),
      states: await get('/api/definitions/states'),
      versions: await get('/api/definitions'),
      databases: (await get('/api/status')).databases,
    };
  };
  const expected = await read(single);
  expect(expected.lists[0]).toHaveLength(113);
  expect(await read(sharded)).toEqual(expected);
  const { shards } = await sharded.get('/api/status');
  expect(shards.map(({ keys }) => keys)).toEqual(await Promise.all(sharded.group.shards.map((s) => s.call('DBSIZE'))));
  await sharded.group.shards[2].call('FLUSHALL');
  expect((await sharded.get('/api/history')).events).toContainEqual(
    expect.objectContaining({ id: expect.stringMatching(/^flush-0\.0\.[1-9]/) }),
  );
});

test('a policy or a job is on every shard when the answer comes, and only one of two rivals wins', async () => {
  const { call, group, ok, refusal, send } = await start();
  const { etag } = await ok('PUT', '/api/policies/p', { pattern: 'k*', ttl: '1m' });
  await ok('PATCH', '/api/jobs/j', { kind: 'prune', match: 's*' }, { 'if-none-match': '*' });
  for (const shard of group.shards) {
    expect(await shard.call('POLICY GET p')).not.toBeNull();
    expect(shard.instance.services.jobs.of(shard.engine.databases[0])).toHaveLength(1);
    await call('XADD', group.keyOn(shard.index, 's'), '*', 'a', 'b');
  }
  expect(await ok('POST', '/api/jobs/j/run', { dryRun: true })).toMatchObject({ streams: 3 });
  const feed = group.keyOn(2, 'feed');
  const change = (ttl) => send('PUT', '/api/policies/p', { pattern: 'k*', ttl, feed }, { 'if-match': etag });
  expect((await Promise.all(['2m', '3m'].map(change))).map(({ status }) => status).sort()).toEqual([200, 412]);
  const deadLetter = group.keyOn(1, 's');
  expect(await refusal('PUT', '/api/policies/q', { pattern: 'q*', deadLetter })).toMatch(/^409 WRONGTYPE/);
  await ok('DELETE', '/api/policies/p');
  for (const shard of group.shards) expect(await shard.call('POLICY GET p')).toBeNull();
});

test("another shard's stream is followed live, until the reader leaves or loses the right", async () => {
  const { begin, call, group } = await start();
  const key = group.keyOn(1);
  await call('ACL SETUSER ann on >pw +@all ~*');
  await call('XADD', key, '1-1', 'a', 'b');
  const follow = () => begin('GET', `/api/streams/${key}/entries?follow=true`, undefined, basic('ann', 'pw'));
  const leaving = await follow();
  const left = new Promise((resolve) => group.shards[1].instance.services.clients.onDisconnect(resolve));
  leaving.abort();
  expect((await left).parked).toBeUndefined();
  const lines = (await follow()).lines();
  expect((await lines.next()).value.id).toBe('1-1');
  await call('XADD', key, '2-1', 'a', 'b');
  expect((await lines.next()).value.id).toBe('2-1');
  await call('ACL SETUSER ann resetkeys');
  await call('XADD', key, '3-1', 'a', 'b');
  expect((await lines.next()).value.error.code).toBe('NOPERM');
});

test('a shard ends the work of a request whose node has fallen silent', async () => {
  const group = await Shards.start();
  const [asker, asked] = group.shards;
  const expiries = [];
  const { after } = asked.loop;
  asked.loop.after = (delayMs, task) => {
    if (delayMs === FORSAKEN_MS) expiries.push(task);
    return after(delayMs, task);
  };
  const next = (subrequest) => asker.instance.sharding.ask(1, NEXT, { id: 'gone:1', subrequest });
  expect(await next({ work: 'metrics', user: 'default', origin: 'a node' })).toMatchObject({ is: 'value' });
  const left = new Promise((resolve) => asked.instance.services.clients.onDisconnect(resolve));
  expiries.at(-1)();
  await left;
  expect(await next()).toMatchObject({ is: 'refusal', code: 'STOPPED' });
});

async function startWithDeadLetters(settings = '') {
  const api = await start();
  const { call, group } = api;
  const [dead, queues] = [group.keyOn(1, 'dead'), group.shards.map(({ index }) => group.keyOn(index, 'q'))];
  await call(`POLICY SET p q* dead-letter ${dead}${settings}`);
  for (const queue of queues) {
    for (const body of ['a', 'b', 'c']) await call('QPUSH', queue, body, 'TTL', '1s');
  }
  await group.clock.advance(1000);
  await group.settle();
  const bodiesOf = async (queue) => (await api.get(`/api/queues/${queue}/messages`)).messages.map(({ body }) => body);
  return { ...api, dead, queues, bodiesOf };
}

test('dead letters go back to the queues of all shards exactly once, also through a crash', async () => {
  const { call, dead, group, ok, queues } = await startWithDeadLetters();
  for (const queue of queues.slice(1)) await call('DEL', queue);
  for (const outbox of group.shards[1].instance.sharding.outboxes) await outbox.hold(new Promise(() => {}));
  expect(await ok('POST', `/api/queues/${dead}/send-back`, {})).toMatchObject({ moved: 9, left: 0 });
  await group.shards[1].engine.gate.synced();
  await group.restartAll();
  group.lossShare = 0.3;
  await group.settle();
  group.lossShare = 0;
  const { queues: all } = await (await serveWorld(group.shards[0])).get('/api/queues');
  expect(all.map(({ key, ready }) => [key, ready])).toEqual([[dead, 0], ...queues.toSorted().map((key) => [key, 3])]);
});

test('a letter that does not fit stays or returns, and pushes out no other message', async () => {
  const { bodiesOf, call, dead, group, ok, queues, refusal, send } = await startWithDeadLetters(' max-length 3');
  const [, , to] = queues;
  const text = group.keyOn(0, 'text');
  await call('SET', text, 'v');
  await call(`ACL SETUSER ann on >pw +@all ~${dead}`);
  const path = `/api/queues/${dead}/send-back`;
  expect(await refusal('POST', path, { to: text })).toBe('409 WRONGTYPE to');
  const feed = group.keyOn(2, 'feed');
  await call(`POLICY SET f f* feed ${feed}`);
  expect(await refusal('POST', path, { to: feed })).toBe('409 WRONGTYPE to');
  expect(await refusal('POST', path, { to }, basic('ann', 'pw'))).toBe('403 NOPERM');
  await call('QPUSH', to, 'x');
  let resolve;
  const promise = new Promise((release) => (resolve = release));
  await group.shards[1].instance.sharding.outboxes[2].hold(promise);
  expect(await ok('POST', path, { from: to })).toMatchObject({ moved: 2, full: 1 });
  expect(String((await send('GET', '/metrics')).bytes)).toContain('ebbdb_shard_outbox_messages{to="2",shard="1"} 2');
  expect(String(await group.shards[1].call('INFO cluster'))).toContain('shard_outbox_messages:2');
  await call('QPUSH', to, 'y');
  resolve();
  await group.settle();
  expect(await bodiesOf(to)).toEqual(['x', 'y', 'a']);
  expect(await bodiesOf(dead)).toHaveLength(8);
});

test('the metrics have every shard, and the server is ready only if every shard is', async () => {
  const { call, get, group, send } = await start({ settings: { maxmemory: '300000000' } });
  await call('SET', group.keyOn(2), 'v');
  const samples = String((await send('GET', '/metrics')).bytes).match(/^ebbdb_.*/gm);
  expect(samples).toContain('ebbdb_keys{db="0",lifetime="none",shard="2"} 1');
  expect(samples).toContain('ebbdb_memory_limit_bytes{shard="1"} 100000000');
  expect(samples.filter((line) => !line.includes('shard="')).map((line) => /^\w+/.exec(line)[0])).toEqual([
    'ebbdb_info',
    'ebbdb_memory_resident_bytes',
    'ebbdb_shards',
    'ebbdb_shard_split',
    'ebbdb_shard_split',
  ]);
  expect(await get('/api/aliveness')).toMatchObject({ status: 'ok' });
  expect(await get('/readyz')).toMatchObject({ status: 'ready' });
  await group.shards[2].crash();
  expect((await send('GET', '/readyz')).status).toBe(503);
  expect((await send('GET', '/api/history')).body.error.code).toBe('CLUSTERDOWN');
  const owners = (await get('/api/status')).shards.map(({ owner }) => owner);
  expect(owners).toEqual(['127.0.0.1:7000', '127.0.0.1:7001', null]);
  expect(String((await send('GET', '/metrics')).bytes)).toContain('ebbdb_shard_has_owner{shard="2"} 0');
});
