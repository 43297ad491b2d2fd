import { expect, test } from 'vitest';
import { Broker, publish } from './broker.ts';

test('eviction takes no queue or stream that is declared or bound, so dead letters still arrive', async () => {
  const broker = await Broker.start({ inMemory: true });
  const channel = await broker.channel();
  for (const key of ['bound', 'plain']) await broker.call('QPUSH', key, 'old');
  // Eviction spares every queue that has messages.
  await broker.call('QPURGE plain');
  await channel.assertQueue('work', { deadLetterExchange: 'amq.fanout', messageTtl: 1000 });
  await channel.assertQueue('log', { arguments: { 'x-queue-type': 'stream' } });
  await channel.bindQueue('bound', 'amq.fanout', '');
  await publish(channel, '', 'work', 'a');
  await broker.call('CONFIG SET maxmemory-policy allkeys-lru maxmemory 1');
  await broker.idle();
  expect((await broker.call('KEYS *')).sort()).toEqual(['bound', 'log', 'work']);
  await broker.clock.advance('1s');
  expect(await broker.counts('bound')).toEqual([2, 0, 0]);
});

test('a publisher to a packed queue is told when memory is full and nothing can be evicted', async () => {
  const broker = await Broker.start({ inMemory: true });
  const channel = await broker.channel();
  await broker.call('QPUSH work a');
  await broker.call('CONFIG SET maxmemory-policy allkeys-lru maxmemory 1');
  const blocked = new Promise((resolve) => channel.connection.once('blocked', resolve));
  channel.sendToQueue('work', Buffer.from('b'));
  expect(await blocked).toBe('low on memory');
});

test('a binding of a packed queue is refused when memory is full and nothing can be evicted', async () => {
  const broker = await Broker.start({ inMemory: true });
  const channel = await broker.channel();
  await broker.call('QPUSH work a');
  await broker.call('CONFIG SET maxmemory-policy allkeys-lru maxmemory 1');
  await expect(channel.bindQueue('work', 'amq.fanout', '')).rejects.toThrow();
});
