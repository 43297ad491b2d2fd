import { createHash, randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { opened } from '../library/opened.ts';
import { scratchDir } from '../support/programs.ts';
import { until } from '../support/world.ts';
import { Broker } from './broker.ts';
import { content, method, RawClient } from './raw-client.ts';

describe('a delivery of 32 MB that has stalled', () => {
  const body = randomBytes(32_000_000);
  const digest = (bytes) => createHash('sha1').update(bytes, 'latin1').digest('hex');
  const ways = {
    acknowledged: ['BasicConsume', { queue: 'q' }],
    unacknowledged: ['BasicConsume', { queue: 'q', noAck: true }],
    got: ['BasicGet', { queue: 'q' }],
  };
  const events = {
    'it is acknowledged': (client) => client.send('BasicAck', { multiple: true }),
    'its queue is purged': (client) => client.send('BasicRecoverAsync').send('QueuePurge', { queue: 'q' }),
    'its queue is deleted': (client) => client.send('QueueDelete', { queue: 'q' }),
    'its channel is closed': (client) => client.send('BasicAck', { multiple: true }).send('ChannelClose'),
  };

  test.each(Object.keys(ways))('arrives intact (%s)', async (way) => {
    const { db } = await opened({ dir: scratchDir(), settings: { appendfsync: 'no' } });
    const { engine } = db.instance;
    const { port } = await db.listen({ protocol: 'amqp', port: 0 });
    for (const [event, cause] of Object.entries(events)) {
      const client = await RawClient.connect(port);
      await db.call('QPUSH', 'q', body);
      await until(() => engine.scheduler.isIdle);
      await engine.segments.settled();
      client.socket.pause();
      client.send(...ways[way]);
      const isStalled = async () => /omem=\d{8}/.test(await db.call('CLIENT', 'LIST'));
      await expect.poll(isStalled, { timeout: 60_000 }).toBe(true);
      cause(client);
      await expect.poll(async () => (await db.call('QINFO', 'q'))?.[7] ?? 0, { timeout: 60_000 }).toBe(0);
      await db.call('SAVE');
      expect([await isStalled(), engine.segments.leaseCount], event).toEqual([true, 0]);
      client.socket.resume();
      if (way !== 'got') await client.next();
      expect(digest((await client.next()).body), event).toBe(digest(body));
      await client.call('ConnectionClose', {}, 0);
      await client.closed;
    }
  });
});

test('a consumer that does not read leaves the backlog in the queue, as does a flood of basic.get', async () => {
  const broker = await Broker.start({ inMemory: true });
  await Promise.all(Array.from({ length: 400 }, () => broker.call('QPUSH', 'q', 'x'.repeat(100_000))));
  const [consumer, getter] = [await broker.raw(), await broker.raw()];
  consumer.send('BasicConsume', { queue: 'q', noAck: true }).socket.pause();
  getter.write(...Array(400).fill(method(1, 'BasicGet', { queue: 'q', noAck: true }))).socket.pause();
  const unread = async () => [...(await broker.call('CLIENT LIST')).matchAll(/omem=(\d+)/g)].map(([, n]) => Number(n));
  await expect.poll(async () => Math.min(...(await unread())), { timeout: 60_000 }).toBeGreaterThan(1_000_000);
  await broker.idle();
  expect(Math.max(...(await unread()))).toBeLessThan(1_200_000);
  consumer.socket.resume();
  await expect.poll(() => broker.counts('q'), { timeout: 60_000 }).toEqual([0, 0, 0]);
});

test.each([
  ['disk', (broker, isShort) => (broker.disk.capacityBytes = isShort ? 100_000_000 : 2 ** 40)],
  ['memory', (broker, isShort) => broker.call(`CONFIG SET maxmemory ${isShort ? 1 : 0}`)],
])('while %s is short a publisher is blocked, and its own acknowledgements and deliveries go on', async (what, set) => {
  const broker = await Broker.start();
  const client = await broker.raw();
  for (const body of 'abc') await broker.call('QPUSH', 'q', body);
  await client.call('ConfirmSelect');
  await client.call('BasicQos', { prefetchCount: 1 });
  await client.call('BasicConsume', { queue: 'q' });
  expect((await client.next()).body).toBe('a');
  await set(broker, true);
  broker.skip(100);
  client.publish('q', 'd').publish('q', 'e').send('BasicAck', { deliveryTag: 1 });
  expect(await client.next()).toMatchObject({ name: 'ConnectionBlocked', reason: `low on ${what}` });
  expect((await client.next()).body).toBe('b');
  expect((await client.call('BasicAck', { deliveryTag: 2 })).body).toBe('c');
  expect((await client.call('ChannelOpen', {}, 2)).name).toBe('ChannelOpenOk');
  expect(await broker.counts('q')).toEqual([0, 0, 1]);
  // A measurement that is taken while a checkpoint removes files never rises, and this clock would keep it for good.
  await broker.idle();
  await set(broker, false);
  broker.skip(100);
  expect((await client.next()).name).toBe('ConnectionUnblocked');
  while ((await client.next()).deliveryTag !== 2);
  expect((await broker.call('QPEEK q COUNT 9')).map((message) => message[3])).toEqual(['d', 'e']);
});

test('a blocked publisher is read only so far, and loses nothing', async () => {
  const broker = await Broker.start({ inMemory: true });
  const client = await broker.raw();
  await client.call('QueueDeclare', { queue: 'q' });
  await broker.call('CONFIG SET maxmemory 1');
  for (let count = 0; count < 400; count++) client.publish('q', 'x'.repeat(100_000));
  const held = async () => Number(/qbuf=(\d+)/.exec(await broker.call('CLIENT LIST'))[1]);
  await expect.poll(held, { timeout: 60_000 }).toBeGreaterThan(8_000_000);
  await broker.idle();
  expect(await held()).toBeLessThan(9_000_000);
  await broker.call('CONFIG SET maxmemory 0');
  await expect.poll(() => broker.counts('q'), { timeout: 60_000 }).toEqual([400, 0, 0]);
});

test('a transaction past client-query-buffer-limit ends its connection, and stores nothing', async () => {
  const broker = await Broker.start({ settings: { 'client-query-buffer-limit': '1mb' } });
  const client = await broker.raw();
  await client.call('QueueDeclare', { queue: 'q' });
  await client.call('TxSelect');
  const message = [method(1, 'BasicPublish', { routingKey: 'q' }), content(1, 'x'.repeat(50_000))];
  expect(await client.write(...Array(30).fill(message).flat()).call('TxCommit')).toMatchObject({ replyCode: 506 });
  expect(await broker.counts('q')).toEqual([0, 0, 0]);
});
