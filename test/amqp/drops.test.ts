import { expect, test } from 'vitest';
import { dropCounts } from '../policies/replies.ts';
import { Broker, publish } from './broker.ts';

test('a message that a full queue refuses counts as dropped unless its publisher is told or it is diverted', async () => {
  const broker = await Broker.start();
  const [confirming, plain] = [await broker.channel(), await (await broker.connection()).createChannel()];
  const full = (overflow, deadLetterRoutingKey) => ({
    maxLength: 0,
    overflow,
    deadLetterExchange: '',
    deadLetterRoutingKey,
  });
  await plain.assertQueue('dead');
  await plain.assertQueue('strict', full('reject-publish', 'dead'));
  await plain.assertQueue('diverts', full('reject-publish-dlx', 'dead'));
  await plain.assertQueue('diverts in vain', full('reject-publish-dlx', 'nowhere'));
  await expect(publish(confirming, '', 'strict', 'told')).rejects.toThrow();
  for (const queue of ['strict', 'diverts', 'diverts in vain']) plain.sendToQueue(queue, Buffer.from('m'));
  expect((await plain.checkQueue('dead')).messageCount).toBe(1);
  expect(await dropCounts(broker)).toEqual({ maxlen: 2 });
});

test('an unroutable message is counted unless it is returned', async () => {
  const broker = await Broker.start();
  const channel = await broker.channel();
  await publish(channel, 'amq.direct', 'nobody', 'returned', { mandatory: true });
  await publish(channel, 'amq.direct', 'nobody', 'lost');
  expect(await broker.call('INFO stats')).toContain('unroutable_messages:1\r\n');
});

test('messages that go with their queue or their delaying exchange are counted', async () => {
  const broker = await Broker.start();
  const channel = await broker.channel();
  await channel.assertQueue('idle', { expires: 100 });
  await channel.assertQueue('transient', { durable: false });
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'direct' } });
  for (const queue of ['idle', 'transient', 'transient']) await publish(channel, '', queue, 'm');
  for (const delayMs of [50, 500]) await publish(channel, 'later', 'nobody', 'm', { headers: { 'x-delay': delayMs } });
  await broker.clock.advance(100);
  await channel.deleteExchange('later');
  expect(await dropCounts(broker)).toEqual({ expired: 1, queue_expired: 1, undeliverable: 1 });
  await broker.restart();
  expect(await dropCounts(broker)).toEqual({ queue_expired: 2 });
});
