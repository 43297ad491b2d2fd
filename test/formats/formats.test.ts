import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import amqplib from 'amqplib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ManualClock, open } from '../../src/index.ts';
import { bodies, drain, publish } from '../amqp/broker.ts';
import { lasting, RawClient } from '../mqtt/raw-client.ts';
import { pairsOf } from '../policies/replies.ts';
import { orderWith, parcel } from './machine.ts';
import { LATER, NOW, WRITTEN_MS } from './version-1.ts';
import * as version2 from './version-2.ts';

// A failure here means that users' directories would no longer open as they should. Change the code, and not the
// directory. make.ts says how that was written: database 0 comes from its checkpoint, and 1 from its journal.

async function openCopy(version, index = 0) {
  const dir = mkdtempSync(join(tmpdir(), 'ebbdb-formats-'));
  cpSync(new URL(`version-${version}`, import.meta.url), dir, { recursive: true });
  const clock = new ManualClock(WRITTEN_MS);
  const charged = [];
  const warnings = [];
  const order = orderWith(async ({ input }) => charged.push(input) && 'second receipt');
  const log = { info() {}, warn: (message) => warnings.push(message) };
  const db = await open({ dir, clock, log, machines: { order, parcel }, settings: { 'amqp-vhosts': 'second=1' } });
  onTestFinished(async () => {
    await db.close();
    rmSync(dir, { recursive: true });
    expect(warnings).toEqual([]);
  });
  await clock.advance(0);
  await db.call('SELECT', index);
  return { db, clock, charged };
}

/** A reply that is expected as an object needs only those of its fields. */
async function expectReplies(db, table) {
  for (const [line, expected] of Object.entries(table)) {
    const reply = await db.call(...line.split(' '));
    if (expected?.constructor === Object) expect.soft(pairsOf(reply), line).toMatchObject(expected);
    else expect.soft(expected instanceof Set ? new Set(reply) : reply, line).toEqual(expected);
  }
}

describe.each([
  ['checkpoint', 1, 0],
  ['journal', 1, 1],
  ['checkpoint', 2, 0],
  ['journal', 2, 1],
])('what the %s of version %i holds', (_, version, index) => {
  test('its queues and instances can be dumped and restored', async () => {
    const { db } = await openCopy(version, index);
    for (const type of ['queue', 'machine']) {
      const [, keys] = await db.call('SCAN', 0, 'TYPE', type, 'COUNT', 10_000);
      expect(keys).not.toEqual([]);
      for (const key of keys)
        expect(await db.call('RESTORE', key, 0, await db.callBuffer('DUMP', key), 'REPLACE')).toBe('OK');
    }
  });

  test('keys, policies and jobs are as they were written, and their lifetimes end on time', async () => {
    const { db, clock } = await openCopy(version, index);
    expect(await db.getBuffer(Buffer.from([0, 255]))).toEqual(Buffer.from([255, 13, 10, 0]));
    await expectReplies(db, NOW);
    await clock.advance('1m');
    await expectReplies(db, LATER);
  });

  test('machines have their states, histories and timers, and take up their services', async () => {
    const { db, clock, charged } = await openCopy(version, index);
    const { machines } = db;
    expect(await machines.get('machine:small')).toEqual({
      accepts: ['NOTE', 'PAY'],
      definition: 'order',
      version: '1',
      status: 'active',
      step: 1,
      time: WRITTEN_MS,
      event: { type: 'NOTE' },
      value: 'unpaid',
      context: { total: 0, notes: 1, receipt: null },
      timers: [{ id: 'xstate.after.60000.(machine).unpaid', deadline: WRITTEN_MS + 60_000 }],
      children: [],
      error: null,
    });
    const history = await machines.history('machine:large');
    expect(history.map(({ context }) => context.notes)).toEqual([3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14]);
    expect(await machines.get('machine:done')).toMatchObject({ status: 'done', context: { receipt: 'first receipt' } });
    expect(await machines.get('machine:failed')).toMatchObject({ status: 'failed', error: { message: 'declined' } });
    expect(await machines.get('machine:pending')).toMatchObject({ step: 2, context: { receipt: 'second receipt' } });
    expect(charged).toEqual([2, 2]);
    await clock.advance('1m');
    expect(await machines.get('machine:small')).toMatchObject({ value: 'cancelled', time: WRITTEN_MS + 60_000 });
    await clock.advance('59m');
    expect(await machines.history('machine:large')).toMatchObject([{ step: 15, value: 'cancelled' }]);
  });

  test('a function runs, and a user has their password and their rights', async () => {
    const { db } = await openCopy(version);
    expect(await db.call('FCALL', `f${index}`, 0)).toBe(index);
    expect(await db.call('AUTH', `user${index}`, 'secret')).toBe('OK');
    expect(await db.call('GET', 'string:small')).toBe('hello');
    await expect(db.call('GET', 'session:kept')).rejects.toThrow('NOPERM');
  });

  test("AMQP's exchanges route, its queues keep their arguments, and what was held is back", async () => {
    const { db, clock } = await openCopy(version, index);
    const { port } = await db.listen({ protocol: 'amqp', port: 0 });
    const connection = await amqplib.connect(`amqp://127.0.0.1:${port}/${['', 'second'][index]}`);
    const channel = await connection.createConfirmChannel();
    const [held] = await drain(channel, 'amqp:orders');
    expect(held).toMatchObject({
      content: Buffer.from('held'),
      fields: { exchange: 'events', routingKey: 'order.new', redelivered: true },
      properties: { contentType: 'text/plain', headers: { attempt: 3 } },
    });
    await clock.advance('1s');
    for (const key of ['order.a', 'order.b', 'order.c', 'other']) await publish(channel, 'events', key, key);
    expect(bodies(await drain(channel, 'amqp:orders'))).toEqual(['order.b', 'order.c']);
    expect(await db.call('XLEN', 'amqp:log')).toBe(5);
    await clock.advance('4s');
    expect(await db.call('XLEN', 'amqp:log')).toBe(4);
    await connection.close();
  });

  test("MQTT's session goes on where it was", async () => {
    const { db } = await openCopy(version);
    const { port } = await db.listen({ protocol: 'mqtt', port: 0 });
    const device = await new RawClient(port).connect(`device${index}`, lasting());
    expect(device.connack.sessionPresent).toBe(true);
    expect(await device.take(1, 'pubrel')).toMatchObject([{ messageId: 1 }]);
    expect(await device.take(1)).toMatchObject([{ topic: `orders/${index}/b`, payload: Buffer.from('waiting') }]);
    device.answer('pubrel', { messageId: 77 });
    expect(await device.next('pubcomp')).toMatchObject({ reasonCode: 0 });
    await device.publish(`orders/${index}/c`, 'new');
    expect(await device.payloads()).toEqual(['new']);
  });

  test("MQTT's retained message and its will keep their times", async () => {
    const { db, clock } = await openCopy(version);
    const { port } = await db.listen({ protocol: 'mqtt', port: 0 });
    const watcher = await new RawClient(port).connect('watcher');
    await clock.advance(1999);
    await watcher.subscribe([`status/${index}`, `wills/${index}`]);
    const retained = { payload: Buffer.from('online'), retain: true, properties: { messageExpiryInterval: 29 } };
    expect(await watcher.take(1)).toMatchObject([retained]);
    expect(await watcher.payloads()).toEqual([]);
    await clock.advance(1);
    expect(await watcher.take(1)).toMatchObject([{ payload: Buffer.from('gone') }]);
  });
});

test.each([1, 2])(
  'version %i: the journal goes on from the checkpoint, spans databases, and ends in a change of policies',
  async (version) => {
    const { db } = await openCopy(version);
    await expectReplies(db, { 'GET string:appended': 'start-end', 'SELECT 2': 'OK', DBSIZE: 0 });
    await expectReplies(db, { 'SELECT 4': 'OK', 'KEYS *': ['moved'] });
    await expectReplies(db, { 'SELECT 3': 'OK', 'KEYS *': ['swapped'] });
    await expect.poll(() => db.call('PTTL', 'swapped'), { timeout: 60_000 }).toBe(9000);
  },
);

describe.each([
  ['checkpoint', 0, 6],
  ['journal', 1, 5],
])('what version 2 adds to the %s', (_, index, feedIndex) => {
  test('ties, modes of streams and names of messages are as they were written, and end on time', async () => {
    const { db, clock } = await openCopy(2, index);
    await expectReplies(db, version2.NOW);
    await clock.advance('1m');
    await expectReplies(db, version2.LATER);
    await expectReplies((await openCopy(2, 5)).db, version2.ENDED);
  });

  test("a migrated instance has its version, and takes its service's result", async () => {
    const { db } = await openCopy(2, index);
    expect(await db.machines.get('parcel:lost')).toMatchObject({ version: '1', value: 'lost' });
    const [message] = await db.queue('parcels').pop({ count: 2 });
    expect(message.body).toBe('7');
    await message.resolve('done');
    expect(await db.machines.get('parcel:sent')).toMatchObject({ version: '1', value: 'sent' });
  });

  test('a feed has the large value that it kept', async () => {
    const { db } = await openCopy(2, feedIndex);
    const [[id]] = await db.call('XRANGE', 'ended', '-', '+');
    const [, contents] = await db.call('FEED', 'CONTENTS', 'ended', id, 0, 'COUNT', 100);
    expect(pairsOf(contents)).toEqual(Object.fromEntries([...Array(12).keys()].map((n) => [`f${n + 1}`, `${n + 1}`])));
  });
});
