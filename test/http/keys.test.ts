import fc from 'fast-check';
import { expect, test } from 'vitest';
import { spillAll } from '../support/spill.ts';
import { START_MS, tinyTuning } from '../support/world.ts';
import { fill, percent, startApi } from './api.ts';

const bufferOf = (bytes) => (typeof bytes === 'string' ? Buffer.from(bytes) : Buffer.from(bytes.base64, 'base64'));

test('any bytes survive the trip, as a key and as a value', async () => {
  const { world, ok, send } = await startApi({ inMemory: true });
  const awkward = fc.constantFrom('', '.', '..', 'a/b', '%2F', 'a b+c', '\n', '\ufeffé', '?key=x').map(Buffer.from);
  const bytes = fc.oneof(awkward, fc.uint8Array({ maxLength: 20 }).map(Buffer.from));
  const survives = async (key, value) => {
    const path = key.length === 0 ? '/api/keys/-?key=' : `/api/keys/${percent(key)}`;
    await ok('PUT', path, { value: { base64: value.toString('base64') } });
    expect(await world.db.callBuffer('GET', key)).toEqual(value);
    const shown = await ok('GET', `/api/keys/-?key=${percent(key)}`);
    expect([bufferOf(shown.key), bufferOf(shown.value.data)]).toEqual([key, value]);
    expect((await send('GET', `/api/keys/-/value?key=${percent(key)}`)).bytes).toEqual(value);
    expect(await ok('DELETE', path)).toEqual({ deleted: true });
  };
  await fc.assert(fc.asyncProperty(bytes, bytes, survives), { seed: 1, numRuns: 60 });
});

test('a key shows its lifetimes, and who gave each', async () => {
  const { call, get, ok, refusal, world } = await startApi();
  await call('POLICY SET carts cart:* ttl 1h');
  await call('POLICY SET items cart* element-ttl 10m');
  await call('HSET cart:1 a 1 b 2 c 3');
  await call('HPEXPIRE cart:1 5000 FIELDS 1 b');
  await call('HPERSIST cart:1 FIELDS 1 c');
  const shown = await get('/api/keys/cart:1');
  expect(shown).toMatchObject({ type: 'hash', length: 3, now: START_MS, nextDeadline: START_MS + 5000 });
  expect(shown.lifetime).toEqual({ deadline: START_MS + 3_600_000, source: 'policy', policy: 'carts' });
  expect(shown.rules).toContainEqual({ setting: 'element-ttl', value: 600_000, policy: 'items' });
  expect(Object.fromEntries(shown.elements.map(({ name, lifetime }) => [name.data, lifetime]))).toEqual({
    a: { deadline: START_MS + 600_000, source: 'policy', policy: 'items' },
    b: { deadline: START_MS + 5000, source: 'client', policy: null },
    c: { deadline: null, source: 'client', policy: null },
  });
  world.clock.jump(5000);
  expect((await get('/api/keys/cart:1')).length).toBe(2);
  expect((await ok('PUT', '/api/keys/cart:1/lifetime', { ttl: null })).lifetime).toEqual({
    deadline: null,
    source: 'client',
    policy: null,
  });
  expect(await refusal('PUT', '/api/keys/cart:1/lifetime', { ttl: 0 })).toBe('400 INVALID ttl');
  await ok('PUT', '/api/keys/cart:1/lifetime', { ttl: '2s' });
  world.clock.jump(2000);
  expect(await refusal('GET', '/api/keys/cart:1')).toBe('404 NOTFOUND key');
  expect(await refusal('PUT', '/api/keys/cart:1/lifetime', { ttl: '2s' })).toBe('404 NOTFOUND key');
});

test('looking refreshes no lifetime, resets no idle time and writes nothing', async () => {
  const { call, send, world } = await startApi();
  await call('POLICY SET all * ttl 1h element-ttl 1h refresh access');
  // Only this gives a lifetime to a queue that holds a message.
  await call('POLICY SET queue q max-ttl 1h');
  for (const line of ['SET s v', 'HSET h f v', 'RPUSH l v', 'XADD x * f v', 'QPUSH q v']) await call(line);
  await world.clock.advance('10m');
  const { changeCount } = world.engine.gate;
  const paths = [
    'keys',
    'keys/s',
    'keys/s/value',
    'keys/h',
    'keys/l',
    'expiring',
    'forecast',
    'leaks',
    'streams',
    'streams/x/entries',
    'queues',
    'queues/q/messages',
    'queues/q/waiting',
  ];
  for (const path of paths) expect((await send('GET', `/api/${path}`)).status).toBe(200);
  expect(world.engine.gate.changeCount).toBe(changeCount);
  for (const key of 'shlxq')
    expect([await call('TTL', key), await call('OBJECT', 'IDLETIME', key)]).toEqual([3000, 600]);
});

test.each([
  ['HSET', (index) => [`e${index}`, index], 'hash'],
  ['SADD', (index) => [`e${index}`], 'set'],
  ['ZADD', (index) => [index, `e${index}`], 'zset'],
  ['RPUSH', (index) => [index], 'list'],
])('the pages of a value from %s have each element once', async (command, words, type) => {
  const { call, all } = await startApi({ tuning: tinyTuning });
  const indexes = Array.from({ length: 50 }, (_, index) => index);
  await call(command, 'key', ...indexes.flatMap(words));
  const shown = (await all('/api/keys/key?count=7', 'elements')).map(
    ({ name, value }) => `${name.data} ${value?.data}`,
  );
  const expected = indexes.map(
    (index) => `${type === 'list' ? '' : 'e'}${index} ${type === 'set' ? undefined : index}`,
  );
  expect(shown.sort()).toEqual(expected.sort());
});

test('a value that has been moved to disk is shown', async () => {
  const { call, get, world } = await startApi();
  await call('SET', 's', 'v'.repeat(300));
  await call('HSETEX', 'h', 'EX', 5, 'FIELDS', 1, 'f', 'v'.repeat(200));
  await spillAll(world.engine);
  expect(world.engine.spills.count).toBe(2);
  expect((await get('/api/forecast')).within.keys).toBe(1);
  expect((await get('/api/keys/s')).value.data).toBe('v'.repeat(300));
  expect((await get('/api/keys/h')).elements).toMatchObject([{ lifetime: { deadline: START_MS + 5000 } }]);
  world.check();
});

test('long text is cut between characters, and says so', async () => {
  const { call, get } = await startApi();
  await call('SET', 'long', '€'.repeat(30_000));
  expect((await get('/api/keys/long')).value).toEqual({ data: '€'.repeat(21_845), length: 90_000, isTruncated: true });
});

test('a key that no request could name is listed by its beginning', async () => {
  const { call, get } = await startApi();
  await call('SET', 'k'.repeat(20_000), 'v');
  expect((await get('/api/keys')).keys).toMatchObject([{ key: 'k'.repeat(16_384), keyLength: 20_000 }]);
});

test('a search finds every match by glob, type and lifetime, in the database asked for', async () => {
  const { all, call, world } = await startApi();
  await fill(world, 1000, (index) => [
    `${index % 2 ? 'odd' : 'even'}:${index}`,
    'v',
    ...(index < 100 ? ['EX', 5] : []),
  ]);
  await call('SADD odd:set a');
  const count = async (query) => new Set((await all(`/api/keys?${query}`, 'keys')).map(({ key }) => key)).size;
  expect(await count('count=10')).toBe(1001);
  expect(await count('match=odd:*&type=string')).toBe(500);
  expect(await count('match=odd:*&lifetime=some')).toBe(50);
  expect(await count('lifetime=none')).toBe(901);
  expect(await count('db=1')).toBe(0);
});

test('what expires next is listed in order, with elements and without what is due', async () => {
  const { call, get, world } = await startApi();
  await fill(world, 500, (index) => [`k${(index * 37) % 500}`, 'v', 'PX', 1000 + 10 * ((index * 37) % 500)]);
  await call('HSETEX h PX 1025 FIELDS 1 f v');
  world.clock.jump(1010);
  const { keys } = await get('/api/expiring?count=200');
  expect(keys.map(({ key }) => key)).toEqual([
    'k2',
    'h',
    ...Array.from({ length: 198 }, (_, index) => `k${index + 3}`),
  ]);
});
