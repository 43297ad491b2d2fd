import { expect, test } from 'vitest';
import { meterSteps } from '../support/work-meter.ts';
import { nextTurn, tinyTuning, until } from '../support/world.ts';
import { addCrowd, crowdQueues, holdFanOut, will } from './crowd.ts';
import { Party } from './party.ts';
import { MqttWorld } from './raw-client.ts';

test.each([1, 2, 3, 4])('every session gets each message once and in order through crashes, seed %i', async (seed) => {
  const tuning = seed % 2 === 0 ? { ...tinyTuning, journalFileBytes: 65536, pageBytes: 65536 } : {};
  const world = await MqttWorld.start({ seed, tuning, msPerLook: 0.03 });
  const { random } = world;
  addCrowd(world, 'a');
  const [sender, reader] = ['sender', 'reader'].map((name) => new Party(name, 5));
  for (const party of [sender, reader]) party.connect(world);
  await reader.raw.subscribe('a', { qos: 2 });
  const sent = Array.from({ length: 40 }, (_, index) => `m${index}`);
  let interruptedCount = 0;
  for (const payload of sent) {
    sender.publish(payload, 2);
    for (let turns = random.below(30); turns > 0; turns--) await nextTurn();
    if (!random.chance(0.3)) continue;
    if (crowdQueues(world).length > 1) interruptedCount++;
    await world.restart(0, random.pick(['losePower', 'killProcess']));
    world.check();
    for (const party of [sender, reader]) party.connect(world);
  }
  await until(() => sender.outgoing.size === 0 && reader.delivered.length >= sent.length);
  expect((await world.stored()).filter((name) => name.includes('pending'))).toEqual([]);
  expect(crowdQueues(world)).toEqual([sent.join(' ')]);
  expect(reader.delivered).toEqual(sent);
  expect(interruptedCount).toBeGreaterThan(0);
  world.check();
});

test('neither the publish nor any step grows with the number of sessions', async () => {
  const world = await MqttWorld.start({ msPerLook: 0.01 });
  addCrowd(world, 'all', 1, 20_000);
  const sender = await world.client('sender');
  await world.idle();
  const mostUnits = meterSteps(world.engine);
  const resume = holdFanOut(world);
  const { changeCount } = world.engine.gate;
  await sender.publish('all', 'm');
  expect(world.engine.gate.changeCount - changeCount).toBe(1);
  resume();
  await world.idle();
  expect(mostUnits()).toBeLessThan(1000);
  expect(world.instance.services.queues.unpacked.size).toBe(0);
  expect(crowdQueues(world)).toEqual(['m']);
});

test('a flood of wills, which cannot wait, leaves a bounded backlog', async () => {
  const world = await MqttWorld.start({ msPerLook: 0.01 });
  addCrowd(world, 'all');
  const { broker, engine } = world;
  const sent = Array.from({ length: 300 }, (_, index) => String(index));
  engine.runner.run('upkeep', () => {
    for (const payload of sent) broker.publishWill(broker.sessions.find('crowd0'), will(payload));
  });
  expect(broker.fanOut.pending.length).toBe(256);
  await world.idle();
  expect(crowdQueues(world)).toEqual([sent.join(' ')]);
});

test('copies wait while the disk has no room for them', async () => {
  const world = await MqttWorld.start({ msPerLook: 0.01 });
  addCrowd(world, 'all');
  const resume = holdFanOut(world);
  await (await world.client('sender')).publish('all', 'm');
  const { space } = world.engine;
  space.rewriteRoom = () => -1;
  resume();
  for (let turns = 0; turns < 200; turns++) await nextTurn();
  expect(crowdQueues(world)).toContain('');
  delete space.rewriteRoom;
  await world.idle();
  expect(crowdQueues(world)).toEqual(['m']);
});
