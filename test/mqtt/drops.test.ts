import { expect, test } from 'vitest';
import { dropCounts } from '../policies/replies.ts';
import { lasting, MqttWorld } from './raw-client.ts';

async function subscribed(world, clientId, filter, options) {
  const client = await world.client(clientId, options);
  await client.subscribe(filter);
  return client;
}

test('messages that expire, alone or with their session, are counted', async () => {
  const world = await MqttWorld.start();
  await (await subscribed(world, 'away', 't', lasting(60))).disconnect();
  const sender = await world.client('sender');
  await sender.publish('t', 'brief', { retain: true, properties: { messageExpiryInterval: 1 } });
  for (const payload of ['a', 'b']) await sender.publish('t', payload);
  await world.clock.advance('1m');
  expect(await dropCounts(world)).toEqual({ expired: 1, queue_expired: 2 });
  expect(await world.call('INFO stats')).toContain('expired_messages:1\r\n');
});

test('a message beyond the Maximum Packet Size is counted, at each QoS', async () => {
  const world = await MqttWorld.start();
  await subscribed(world, 'small', 't', { properties: { maximumPacketSize: 100 } });
  const sender = await world.client('sender');
  for (const qos of [0, 1]) await sender.publish('t', 'x'.repeat(100), { qos });
  expect(await dropCounts(world)).toEqual({ undeliverable: 2 });
});

test("a shared subscription's message is counted when its last member ends, and a client's own is not", async () => {
  const world = await MqttWorld.start();
  const first = await subscribed(world, 'first', ['$share/g/work', 'own']);
  const sender = await world.client('sender');
  for (const topic of ['work', 'own']) await sender.publish(topic, 'm');
  const second = await subscribed(world, 'second', '$share/g/work');
  await first.disconnect();
  await second.next('publish');
  await world.idle();
  expect(await dropCounts(world)).toEqual({});
  await second.disconnect();
  await world.idle();
  expect(await dropCounts(world)).toEqual({ queue_expired: 1 });
});
