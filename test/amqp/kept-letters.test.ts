import { expect, test } from 'vitest';
import { Broker, bodies, drain, publish } from './broker.ts';

const RETRY_MS = 60_000;
const RESERVE_BYTES = 1_000_000;
const keeping = (more) => ({
  arguments: { 'x-dead-letter-strategy': 'at-least-once', 'x-dead-letter-exchange': 'dlx', ...more },
});

test('under at-least-once, dead letters wait for their exchange and then for a queue, across a restart', async () => {
  const broker = await Broker.start();
  let channel = await broker.channel();
  await channel.assertQueue('q', keeping({ 'x-delivery-limit': 0 }));
  await publish(channel, '', 'q', 'rejected');
  await publish(channel, '', 'q', 'delivery_limit');
  await publish(channel, '', 'q', 'expired', { expiration: 0 });
  channel.reject(await channel.get('q'), false);
  channel.reject(await channel.get('q'), true);
  await channel.assertExchange('dlx', 'fanout');
  expect(broker.logged.filter((line) => line.includes('stays in the queue "q"'))).toHaveLength(1);
  await broker.restart(RETRY_MS);
  channel = await broker.channel();
  expect([await channel.get('q'), await broker.counts('q')]).toEqual([false, [0, 0, 3]]);
  await channel.assertQueue('dead');
  await channel.bindQueue('dead', 'dlx', '');
  await broker.clock.advance(RETRY_MS);
  const dead = await drain(channel, 'dead');
  expect(bodies(dead).sort()).toEqual(['delivery_limit', 'expired', 'rejected']);
  for (const { content, properties } of dead)
    expect(properties.headers['x-death']).toMatchObject([{ count: 1, reason: String(content) }]);
  expect(await broker.counts('q')).toEqual([0, 0, 0]);
  broker.check();
});

test('at-least-once keeps a letter that would go round, and not one that overflows', async () => {
  const broker = await Broker.start();
  const channel = await broker.channel();
  await channel.assertQueue('ring', keeping({ 'x-dead-letter-exchange': '', 'x-message-ttl': 0 }));
  await channel.assertQueue('short', keeping({ 'x-max-length': 1 }));
  await channel.assertQueue('plain', keeping({ 'x-dead-letter-strategy': 'at-most-once', 'x-message-ttl': 0 }));
  const queues = ['ring', 'short', 'plain'];
  for (const queue of [...queues, ...queues]) await publish(channel, '', queue, 'm');
  await broker.idle();
  expect(await Promise.all(queues.map((queue) => broker.counts(queue)))).toEqual([
    [0, 0, 2],
    [1, 0, 0],
    [0, 0, 0],
  ]);
});

async function fanningOut(queueCount) {
  const broker = await Broker.start({ tuning: { diskReserveBytes: RESERVE_BYTES } });
  const channel = await broker.channel();
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  const names = Array.from({ length: queueCount }, (_, index) => `q${index}`);
  await Promise.all(names.map((name) => channel.assertQueue(name)));
  await Promise.all(names.map((name) => channel.bindQueue(name, 'later', '')));
  return { broker, channel };
}

test('a delayed message whose copies the disk has no room for waits', async () => {
  const { broker, channel } = await fanningOut(40);
  await publish(channel, 'later', '', 'x'.repeat(500_000), { headers: { 'x-delay': 1000 } });
  broker.disk.capacityBytes = broker.disk.usedBytes + RESERVE_BYTES + 2_000_000;
  broker.skip(10_000);
  await broker.clock.advance(1000);
  expect([broker.engine.stopped, await broker.counts('q0')]).toEqual([undefined, [0, 0, 0]]);
  broker.disk.capacityBytes = 2 ** 40;
  broker.skip(10_000);
  await broker.clock.advance(RETRY_MS);
  expect(await broker.counts('q39')).toEqual([1, 0, 0]);
});

test('a delayed message whose copies are too large for one commit waits for fewer bindings', async () => {
  const { broker, channel } = await fanningOut(130);
  await publish(channel, 'later', '', Buffer.alloc(8 * 1024 * 1024), { headers: { 'x-delay': 1000 } });
  await broker.clock.advance(1000);
  expect(broker.logged).toEqual([expect.stringContaining('130 copies')]);
  for (let index = 1; index < 130; index++) await broker.call(`DEL q${index}`);
  await broker.clock.advance(RETRY_MS);
  expect(await broker.counts('q0')).toEqual([1, 0, 0]);
});
