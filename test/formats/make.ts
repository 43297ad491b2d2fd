// Writes a data directory for formats.test.ts:
//
//   DIR=test/formats/version-2 npx vitest run --config test/formats/make.config.ts
//
// A directory that a release has written is never made again: a later format gets a new one beside it.
// Databases 0 and 1 get the same contents, the first before the checkpoint and the second in the journal after it.

import { mkdirSync, writeFileSync } from 'node:fs';
import amqplib from 'amqplib';
import { expect, test, vi } from 'vitest';
import { toArgs } from '../../src/client/request.ts';
import { publish } from '../amqp/broker.ts';
import { lasting, MqttWorld } from '../mqtt/raw-client.ts';
import { spillAll } from '../support/spill.ts';
import { commandsFor, EARLIER, keptAfter, SPILLED } from './commands.ts';
import { orderWith, parcel } from './machine.ts';

/** The large forms are the same as with the default sizes, and take far less room. */
const tuning = {
  inlineStringBytes: 128,
  packedCount: 4,
  packedBytes: 100,
  blockBytes: 300,
  journalFileBytes: 2 ** 17,
  feedEntryItems: 10,
  unpackedQueues: 0,
};

function charge({ input: total }) {
  if (total === 2) return new Promise(() => {});
  return total === 3 ? Promise.reject(new Error('declined')) : Promise.resolve('first receipt');
}

async function run(world, index, commands) {
  const { call, connection } = world.connect();
  const restore = async ({ from, to }) => call('RESTORE', to, 0, await connection.call(toArgs(['DUMP', from]), true));
  for (const command of [`SELECT ${index}`, ...commands]) {
    const reply = await (command.from ? restore(command) : call(...[command].flat()));
    expect(reply, String(command)).not.toBeInstanceOf(Error);
    await world.idle();
  }
}

/** Leaves the connection open, with one message unacknowledged. */
async function useAmqp(port, index) {
  const connection = await amqplib.connect(`amqp://127.0.0.1:${port}/${['', 'second'][index]}`);
  const channel = await connection.on('error', () => {}).createConfirmChannel();
  await channel.assertExchange('events', 'topic', { durable: true });
  await channel.assertExchange('copies', 'fanout', { durable: true });
  await channel.assertQueue('amqp:orders', { durable: true, maxLength: 2 });
  await channel.assertQueue('amqp:log', { durable: true, arguments: { 'x-queue-type': 'stream', 'x-max-age': '5s' } });
  await channel.bindQueue('amqp:orders', 'events', 'order.*');
  await channel.bindExchange('copies', 'events', '#');
  await channel.bindQueue('amqp:log', 'copies', '');
  await publish(channel, 'events', 'order.new', 'held', { contentType: 'text/plain', headers: { attempt: 3 } });
  await channel.get('amqp:orders');
}

/** Leaves a session with a will, a message waiting, and an exchange of QoS 2 half done in each direction. */
async function useMqtt(world, index) {
  const will = { topic: `wills/${index}`, payload: 'gone', qos: 1, retain: true, properties: { willDelayInterval: 2 } };
  const device = await world.client(`device${index}`, { ...lasting(), will });
  const sender = await world.client(`sender${index}`);
  await device.subscribe(`orders/${index}/#`, { qos: 2 });
  await sender.publish(`orders/${index}/a`, 'released', { qos: 2 });
  device.answer('pubrec', await device.next('publish'));
  await device.next('pubrel');
  device.send({ cmd: 'publish', topic: 'nobody', payload: 'received', qos: 2, messageId: 77 });
  await device.next('pubrec');
  await device.hangUp();
  await sender.publish(`orders/${index}/b`, 'waiting');
  await sender.publish(`status/${index}`, 'online', { retain: true, properties: { messageExpiryInterval: 30 } });
  await sender.disconnect();
}

/** The codes of the effects that a start finds no use for. */
async function unusedEffects(world) {
  const spies = world.engine.effects.filter(Boolean).map((effect) => [effect.code, vi.spyOn(effect, 'replay')]);
  await world.restart(0, 'killProcess');
  return spies.filter(([, spy]) => spy.mock.calls.length === 0).map(([code]) => code);
}

test('makes the directory', async () => {
  const settings = { 'amqp-vhosts': 'second=1' };
  const world = new MqttWorld({ tuning, settings, msPerLook: 0.001, machines: { order: orderWith(charge), parcel } });
  world.clock.jump(-1500);
  await world.boot();
  const { port } = await world.db.listen({ protocol: 'amqp', port: 0 });
  await run(world, 6, keptAfter(500));
  await world.clock.advance(500);
  await run(world, 5, EARLIER);
  // The sweep rests until the checkpoint is written, so that the checkpoint has work that is half done.
  const resting = vi.spyOn(world.engine.sweeper, 'wake').mockResolvedValue();
  world.clock.jump(1000);
  for (const index of [0, 1]) {
    await run(world, index, SPILLED);
    if (index === 0) await spillAll(world.engine);
    await run(world, index, commandsFor(index));
    await useAmqp(port, index);
    await useMqtt(world, index);
    await run(world, index, ['DEL owner:gone']);
    if (index === 0) await run(world, 0, ['SET string:appended start', 'SAVE', 'APPEND string:appended -end']);
    resting.mockRestore();
    await world.engine.sweeper.wake();
  }
  await run(world, 2, ['SET flushed 1', 'FLUSHDB', 'SET swapped 1', 'SET moved 1', 'MOVE moved 4', 'SWAPDB 2 3']);
  expect(world.engine.spills.count).toBe(SPILLED.length - 1);

  // The process ends before this change of policies has reached the key.
  const { call } = world.connect();
  await call('SELECT 3');
  for (const command of ['MULTI', 'POLICY SET unfinished swapped ttl 9s', 'EXEC']) void call(command);
  world.engine.scheduler.stop();
  await world.engine.gate.committed();

  const files = [...world.disk.names.keys()].map((name) => [name, world.disk.get(name)]);
  expect(String(Buffer.concat(files.map(([, bytes]) => bytes)))).toContain('policy-changes:3');
  expect(await unusedEffects(world)).toEqual([]);
  mkdirSync(process.env.DIR);
  for (const [name, bytes] of files) writeFileSync(`${process.env.DIR}/${name}`, bytes);
});
