import { expect, test } from 'vitest';
import { seededRandom } from '../support/seeded-random.ts';
import { until } from '../support/world.ts';
import { startApi } from './api.ts';

const idsOf = (entries) => entries.map(({ id }) => id);

test('entries are read by range, from the end, and with every byte and repeated field', async () => {
  const { call, ok, refusal, send } = await startApi();
  for (const id of ['1-1', '2-0', '2-1', '3-0']) await call('XADD', 's', id, 'f', id);
  const fields = [
    ['a', { base64: '/wA=' }],
    ['a', ''],
    ['__proto__', 'é'],
  ];
  expect(await ok('POST', '/api/streams/s/entries', { id: '18446744073709551615-7', fields })).toEqual({
    id: '18446744073709551615-7',
  });
  const read = async (query) => idsOf((await send('GET', `/api/streams/s/entries?${query}`)).lines);
  expect(await read('after=1-1&until=2')).toEqual(['2-0', '2-1']);
  expect(await read('count=3')).toEqual(['1-1', '2-0', '2-1']);
  expect(await read('last=2&until=3')).toEqual(['2-1', '3-0']);
  expect(await read('last=9')).toHaveLength(5);
  expect(await read('last=0')).toEqual([]);
  expect((await ok('GET', '/api/streams/s/entries?last=1')).fields).toEqual(fields);
  expect(await refusal('POST', '/api/streams/s/entries', { id: '1-1', fields: { a: 'b' } })).toBe('400 INVALID id');
  expect(await refusal('GET', '/api/streams/s/entries?after=99999999999999999999')).toBe('400 INVALID after');
  await call('SET text v');
  expect(await refusal('GET', '/api/streams/text/entries')).toBe('409 WRONGTYPE key');
});

test('a tail follows a feed from before it exists, and leaves no waiter behind', async () => {
  const { begin, call, get, world } = await startApi();
  await call('POLICY SET sessions session:* ttl 1s feed ended');
  await call('XADD another * f v');
  const tail = await begin('GET', '/api/streams/ended/entries?last=0&follow=true');
  const lines = tail.lines();
  for (const key of ['session:1', 'session:2']) {
    await call('SET', key, 'v');
    await world.clock.advance('1s');
    expect((await lines.next()).value.fields[0]).toEqual(['key', key]);
  }
  await call('XGROUP CREATE ended readers 0');
  expect((await get('/api/streams')).streams).toMatchObject([
    { key: 'ended', isFeed: true, length: 2, groups: [{ name: 'readers', lag: 2, pending: 0 }] },
    { key: 'another', isFeed: false },
  ]);
  await until(() => world.engine.waiting.keyCount === 1);
  tail.abort();
  await until(() => world.engine.waiting.keyCount === 0);
});

test('a tail is told when the database closes', async () => {
  const { begin, world } = await startApi();
  const { lines } = await begin('GET', '/api/streams/s/entries?follow=true');
  const closed = world.stop();
  expect((await lines().next()).value.error.code).toBe('STOPPED');
  await closed;
});

// Several times what the kernel buffers of a connection, and not compressible.
const COUNT = 1500;
const random = seededRandom(7);
const NOISE = Array.from({ length: 20_000 }, () => String.fromCharCode(48 + random.below(64))).join('');
const bodyOf = (number) => `${number} ${NOISE.slice(number, number + 16_000)}`;

const isStalled = (world) =>
  [...world.instance.services.clients.linked.values()].some(({ door }) => door.link.outputBytes > 0);

test('a slow reader skips what retention drops under it, with intact bodies and right ids', async () => {
  const { begin, call, world } = await startApi({ tuning: { segmentBytes: 1024 * 1024, blockCacheBytes: 256 * 1024 } });
  for (let number = 1; number <= COUNT; number++) await call('XADD', 's', `${number}-1`, 'body', bodyOf(number));
  await world.idle();
  const { lines } = await begin('GET', '/api/streams/s/entries');
  await until(() => isStalled(world));
  await call('POLICY SET short s max-length 100');
  await call('SAVE');
  await world.idle();
  expect(world.engine.segments.leaseCount).toBe(0);
  const numbers = [];
  for await (const { id, fields } of lines()) {
    numbers.push(Number.parseInt(id, 10));
    expect([id, fields]).toEqual([`${numbers.at(-1)}-1`, [['body', bodyOf(numbers.at(-1))]]]);
  }
  const run = (from, length) => Array.from({ length }, (_, index) => from + index);
  expect(numbers.length).toBeLessThan(COUNT);
  expect(numbers).toEqual([...run(1, numbers.length - 100), ...run(COUNT - 99, 100)]);
});

test.each([
  ['GET', 'messages?count=1000', undefined, 'QPURGE q'],
  ['POST', 'pop', { count: 1000 }, 'DEL q'],
])(
  'a slow %s of %s gets intact messages from a queue that is emptied and refilled',
  async (method, path, body, emptying) => {
    const { begin, call, world } = await startApi({ tuning: { segmentBytes: 1024 * 1024 } });
    for (let number = 1; number <= 1000; number++) await call('QPUSH', 'q', bodyOf(number));
    await world.idle();
    const { lines } = await begin(method, `/api/queues/q/${path}`, body);
    await until(() => isStalled(world));
    await call(emptying);
    await call('SAVE');
    for (let number = 1; number <= 100; number++) await call('QPUSH', 'q', 'x'.repeat(16_000));
    await world.idle();
    const { messages } = (await lines().next()).value;
    expect(messages.map(({ id, body }) => body === bodyOf(id) && id)).toEqual(
      Array.from({ length: 1000 }, (_, index) => index + 1),
    );
  },
);

test('the contents beside a truncated entry come in pages, or as bytes', async () => {
  const { call, get, refusal, send, world } = await startApi({ tuning: { feedEntryBytes: 100 } });
  await call('POLICY SET p k* ttl 1s feed f');
  await call('RPUSH', 'k1', 'a', 'b', 'c'.repeat(1000));
  await world.clock.advance(1);
  await call('SET k2 small');
  await world.clock.advance('1s');
  const [large, small] = (await call('XRANGE f - +')).map(([id]) => `/api/streams/f/entries/${id}/contents`);
  expect(await get(`${large}?count=2`)).toMatchObject({ items: [{ value: { data: 'a' } }, {}], cursor: 2 });
  const cutOf = async (query) => (await get(`${large}?cursor=2&count=1000${query}`)).items[0].value.isTruncated;
  expect([await cutOf(''), await cutOf('&open=0')]).toEqual([true, false]);
  expect(String((await send('GET', `${large}/value?cursor=2`)).bytes)).toBe('c'.repeat(1000));
  expect(await refusal('GET', `${large}/value?cursor=3`)).toBe('404 NOTFOUND cursor');
  for (const path of [small, '/api/streams/f/entries/1-1/contents'])
    expect(await refusal('GET', path)).toBe('404 NOTFOUND id');
});
