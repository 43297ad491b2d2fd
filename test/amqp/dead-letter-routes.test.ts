import { expect, test } from 'vitest';
import { Broker, bodies, drain, publish } from './broker.ts';

const BLIND = { headers: { BCC: ['work'] } };

/** The queue `work`, whose dead letters reach the queue `dead` only by the routing key `work`. */
async function withDeadLetters(args = {}) {
  const broker = await Broker.start();
  const channel = await broker.channel();
  await channel.assertExchange('dlx', 'direct');
  await channel.assertQueue('work', { deadLetterExchange: 'dlx', arguments: args });
  await channel.assertQueue('dead');
  await channel.bindQueue('dead', 'dlx', 'work');
  return { broker, channel };
}

test.for([false, true])('a BCC key is stored, and no consumer sees it (checkpoint: %s)', async (saves) => {
  const { broker, channel: before } = await withDeadLetters();
  await publish(before, '', 'other', 'm', BLIND);
  if (saves) await broker.call('SAVE');
  await broker.restart();
  expect(JSON.stringify(await broker.call('QPEEK work'))).not.toMatch(/BCC|blind/);
  const channel = await broker.channel();
  const first = await channel.get('work');
  expect([first.fields.routingKey, first.properties.headers]).toEqual(['other', {}]);
  channel.reject(first, false);
  const [letter] = await drain(channel, 'dead');
  expect(letter.properties.headers).not.toHaveProperty('BCC');
  expect(letter.properties.headers['x-death']).toMatchObject([{ 'routing-keys': ['other'] }]);
});

test('a BCC key lasts through a delay, and counts as a way out under at-least-once', async () => {
  const { broker, channel } = await withDeadLetters({ 'x-dead-letter-strategy': 'at-least-once' });
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'direct' } });
  await channel.bindQueue('work', 'later', 'work');
  await publish(channel, 'later', 'other', 'm', { expiration: 50, headers: { ...BLIND.headers, 'x-delay': 100 } });
  await broker.clock.advance(149);
  expect(await broker.counts('work')).toEqual([1, 0, 0]);
  await broker.clock.advance(1);
  expect(bodies(await drain(channel, 'dead'))).toEqual(['m']);
});

test('a dead letter that a consumer publishes again with its headers is in no cycle', async () => {
  const { broker, channel } = await withDeadLetters();
  await channel.assertQueue('wait', { messageTtl: 10, deadLetterExchange: '', deadLetterRoutingKey: 'work' });
  await publish(channel, '', 'work', 'm', { expiration: 10 });
  await broker.clock.advance(10);
  const [{ properties }] = await drain(channel, 'dead');
  await publish(channel, '', 'wait', 'm', { headers: properties.headers });
  await broker.clock.advance(10);
  expect(bodies(await drain(channel, 'work'))).toEqual(['m']);
});

test('a delay of more than ten years does not end early', async () => {
  const { broker, channel } = await withDeadLetters();
  const delayMs = 20 * 365 * 86_400_000;
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  await channel.bindQueue('work', 'later', '');
  await publish(channel, 'later', '', 'm', { headers: { 'x-delay': delayMs } });
  await broker.clock.advance(delayMs - 1);
  expect(await broker.counts('work')).toEqual([0, 0, 0]);
  await broker.clock.advance(1);
  expect(await broker.counts('work')).toEqual([1, 0, 0]);
});
