import { expect, test } from 'vitest';
import { dropCounts } from '../policies/replies.ts';
import { addCrowd, CROWD, crowdQueues, holdFanOut } from './crowd.ts';
import { lasting, MqttWorld } from './raw-client.ts';

async function start() {
  const world = await MqttWorld.start({ msPerLook: 0.01 });
  addCrowd(world, 'all');
  return { world, resume: holdFanOut(world), sender: await world.client('sender', lasting()) };
}

test.each([false, true])('pending messages go to the subscribers that they had (crash: %s)', async (crashes) => {
  const { world, resume, sender } = await start();
  const names = ['stays', 'leaves', 'joins'];
  const [stays, leaves, joins] = await Promise.all(names.map((name) => world.client(name, lasting())));
  await stays.subscribe(['all', '+', 'own/1']);
  await leaves.subscribe('all');
  await sender.subscribe('all', { nl: true });
  await sender.publish('all', 'first', { qos: 2 });
  expect(crowdQueues(world)).toEqual(['']);
  await joins.subscribe('all');
  leaves.send({ cmd: 'unsubscribe', messageId: 9, unsubscriptions: ['all'] });
  await leaves.next('unsuback');
  await sender.publish('own/1', 'own');
  await sender.publish('all', 'second');
  if (crashes) await world.restart();
  else resume();
  expect((await world.stored()).filter((name) => name.includes('pending'))).toEqual([]);
  expect(crowdQueues(world)).toEqual(['first second']);
  const expected = { stays: ['first', 'own', 'second'], leaves: ['first'], joins: ['second'], sender: [] };
  for (const [name, payloads] of Object.entries(expected)) {
    const client = await world.client(name, lasting());
    const packets = [...(await client.take(payloads.length)), ...(await client.drain())];
    expect(packets.map(({ payload }) => String(payload))).toEqual(payloads);
  }
  world.check();
});

test('a pending message keeps its deadline, and counts as dropped like a queued one', async () => {
  const { world, resume, sender } = await start();
  const brief = await world.client('brief', lasting(1));
  await brief.subscribe('all');
  await brief.disconnect();
  for (const seconds of [2, 3]) await sender.publish('all', 'm', { properties: { messageExpiryInterval: seconds } });
  await world.clock.advance('2s');
  resume();
  await world.idle();
  expect(await dropCounts(world)).toEqual({ expired: CROWD, queue_expired: 2 });
  await world.clock.advance('1s');
  expect(await dropCounts(world)).toEqual({ expired: 2 * CROWD, queue_expired: 2 });
});

test('QoS 0 stores nothing, reaches only who was connected, and its publisher waits for the backlog', async () => {
  const { world, resume, sender } = await start();
  const early = await world.client('crowd0', lasting());
  const sent = Array.from({ length: 40 }, (_, index) => String(index));
  sender.send(...sent.map((payload) => ({ cmd: 'publish', topic: 'all', payload, qos: 0 })));
  await sender.drain();
  const late = await world.client('crowd1', lasting());
  resume();
  expect((await early.take(40)).map(({ payload }) => String(payload))).toEqual(sent);
  expect((await world.stored()).filter((name) => /pending|cursor|queue/.test(name))).toEqual([]);
  expect(await late.payloads()).toEqual(sent.slice(32));
});
