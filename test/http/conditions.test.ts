import { describe, expect, test } from 'vitest';
import { until } from '../support/world.ts';
import { startApi } from './api.ts';

const KINDS = [
  { noun: 'POLICY', path: '/api/policies/x', method: 'PUT', body: { pattern: 'a', ttl: '1h' }, other: 'a ttl 2h' },
  { noun: 'JOB', path: '/api/jobs/x', method: 'PATCH', body: { kind: 'prune', match: 'a' }, other: 'match b' },
];

describe.each(KINDS)('$path', ({ noun, path, method, body, other }) => {
  test('changes only the version that the client has seen', async () => {
    const { call, get, ok, refusal, send } = await startApi();
    const { etag } = await ok(method, path, body, { 'if-none-match': '*' });
    const seen = { 'if-match': etag };
    expect((await send('GET', path)).headers.etag).toBe(etag);
    expect(await refusal(method, path, body, { 'if-none-match': '*' })).toBe('412 CHANGED name');
    await ok(method, path, body, { 'if-match': `"old", ${etag}` });
    await call(`${noun} SET x ${other}`);
    const theirs = await get(path);
    expect([await refusal(method, path, body, seen), await refusal('DELETE', path, undefined, seen)]).toEqual([
      '412 CHANGED',
      '412 CHANGED',
    ]);
    expect(await get(path)).toEqual(theirs);
    await ok('DELETE', path, undefined, { 'if-match': theirs.etag });
    expect(await refusal(method, path, body, { 'if-match': '*' })).toBe('412 CHANGED');
    expect(await call(`${noun} GET x`)).toBe(null);
  });

  test('of two requests that wait for a pause to end, only the first finds its version', async () => {
    const { call, ok, refusal, world } = await startApi();
    const seen = { 'if-match': (await ok(method, path, body)).etag };
    const parkedCount = () =>
      [...world.instance.services.clients.linked.values()].filter(({ parked }) => parked).length;
    await call('CLIENT PAUSE 100000000 WRITE');
    const deleting = refusal('DELETE', path, undefined, seen);
    await until(() => parkedCount() === 1);
    const saving = refusal(method, path, body, seen);
    await until(() => parkedCount() === 2);
    await call('CLIENT UNPAUSE');
    expect([await deleting, await saving, await call(`${noun} GET x`)]).toEqual(['200', '412 CHANGED', null]);
  });
});

test("a job's runs leave its version as it is", async () => {
  const { get, ok } = await startApi();
  const { etag } = await ok('PATCH', '/api/jobs/x', { kind: 'push', queue: 'q' });
  await ok('POST', '/api/jobs/x/run', { dryRun: false }, { 'if-match': etag });
  expect(await get('/api/jobs/x')).toMatchObject({ etag, runs: 1 });
});
