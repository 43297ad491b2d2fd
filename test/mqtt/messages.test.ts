import { describe, expect, test } from 'vitest';
import { lasting, MqttWorld } from './raw-client.ts';

const topicsOf = (packets) => packets.map(({ topic }) => topic).sort();

describe.each([4, 5])('version %i', (version) => {
  test('a message arrives with the lower of its own QoS and the subscription’s', async () => {
    const world = await MqttWorld.start();
    const sender = await world.client('sender', { version });
    for (const granted of [0, 1, 2]) {
      const reader = await world.client('reader', { version });
      expect(await reader.subscribe('a', { qos: granted })).toEqual([granted]);
      for (const qos of [0, 1, 2]) await sender.publish('a', `${qos}`, { qos });
      expect((await reader.drain()).map(({ qos, payload }) => `${payload}:${qos}`)).toEqual(
        [0, 1, 2].map((qos) => `${qos}:${Math.min(qos, granted)}`),
      );
    }
  });

  test('a message of QoS 2 that is repeated before its release is passed on once', async () => {
    const world = await MqttWorld.start();
    const client = await world.client('c', { version });
    await client.subscribe('a', { qos: 0 });
    const message = { cmd: 'publish', topic: 'a', payload: 'x', qos: 2, messageId: 7 };
    client.send(message, { ...message, dup: true }, { cmd: 'pubrel', messageId: 7 }, { ...message, payload: 'y' });
    const seen = (await client.drain()).map(({ cmd, payload }) => String(payload ?? cmd));
    expect(seen).toEqual(['x', 'pubrec', 'pubrec', 'pubcomp', 'y', 'pubrec']);
  });

  test('the last retained message of each topic greets a subscription, until an empty one deletes it', async () => {
    const world = await MqttWorld.start();
    const sender = await world.client('sender', { version });
    for (const line of ['a/1 old', 'a/1 new', 'a/2 gone', 'a/2 ', 'a top', 'b other', '$a/1 hidden'])
      await sender.publish(...line.split(' '), { retain: true });
    await sender.publish('a/1', 'passing');
    await world.restart();
    const reader = await world.client('reader', { version });
    await reader.subscribe(['a/#', '+/1']);
    const seen = (await reader.drain()).map(({ topic, payload, retain }) => `${topic} ${payload} ${retain}`);
    expect(seen).toEqual(['a top true', 'a/1 new true', 'a/1 new true']);
    await reader.publish('a/1', 'live', { retain: true });
    expect(await reader.drain()).toMatchObject([{ topic: 'a/1', retain: false }]);
  });

  test('an invalid filter fails alone, and an unsubscribed one hears no more', async () => {
    const world = await MqttWorld.start();
    const client = await world.client('c', { version });
    const bad = ['a/#/b', 'a+', '#a', '$share/g', '$share//a', '$share/+/a', '$share/g/', '/'.repeat(200)];
    expect(await client.subscribe([...bad, 'a'])).toEqual([...bad.map(() => (version === 5 ? 0x8f : 0x80)), 1]);
    client.send({ cmd: 'unsubscribe', messageId: 9, unsubscriptions: ['a', 'b'] });
    expect((await client.next('unsuback')).granted).toEqual(version === 5 ? [0, 0x11] : undefined);
    expect((await client.publish('a', 'x')).reasonCode).toBe(version === 5 ? 0x10 : undefined);
    expect(await client.drain()).toEqual([]);
  });
});

test('overlapping subscriptions give one copy, with the highest QoS and every identifier', async () => {
  const world = await MqttWorld.start();
  const client = await world.client('c');
  await client.subscribe('a/+', { qos: 0 }, { subscriptionIdentifier: 268_435_455 });
  await client.subscribe('a/#', { qos: 2 }, { subscriptionIdentifier: 3 });
  await client.subscribe('#', { qos: 1 });
  await client.publish('a/b', 'x', { qos: 2 });
  const [only, ...others] = await client.drain();
  expect([only.qos, only.properties.subscriptionIdentifier, others]).toEqual([2, [3, 268_435_455], []]);
});

test('No Local, Retain As Published and Retain Handling', async () => {
  const world = await MqttWorld.start();
  const [client, other] = [await world.client('c'), await world.client('other')];
  await client.subscribe('own', { nl: true, rap: true });
  await client.publish('own', 'mine');
  await other.publish('own', 'theirs', { retain: true });
  expect(await client.drain()).toMatchObject([{ payload: Buffer.from('theirs'), retain: true }]);
  const counts = [];
  for (const [filter, rh] of Object.entries({ own: 1, '+': 1, '#': 2, 'own/#': 0, '$share/g/own': 0 })) {
    await client.subscribe(filter, { rh });
    counts.push((await client.drain()).length);
  }
  expect(counts).toEqual([0, 1, 0, 1, 0]);
});

test('properties reach a subscriber byte for byte and in order, and one of 3.1.1 gets none', async () => {
  const world = await MqttWorld.start();
  const [old, reader] = [await world.client('old', { version: 4 }), await world.client('reader')];
  for (const client of [old, reader]) await client.subscribe('a');
  const chunks = [];
  reader.socket.on('data', (chunk) => chunks.push(chunk));
  const pair = (name, value) => `\x26\0\x01${name}\0\x01${value}`;
  const properties = `${pair('b', 1)}\x01\x01${pair('a', 2)}\x03\0\x01t\x08\0\x01r\x09\0\x02\xff\0${pair('b', 3)}`;
  const body = `\0\x01a\0\x01${String.fromCharCode(properties.length)}${properties}x`;
  const packet = Buffer.from(`\x32${String.fromCharCode(body.length)}${body}`, 'latin1');
  (await world.client('sender')).send(packet);
  await reader.next('publish');
  expect(Buffer.concat(chunks)).toEqual(packet);
  expect(await old.next()).toMatchObject({ topic: 'a', payload: Buffer.from('x') });
});

test('a topic alias stands for the last topic that it was sent with', async () => {
  const world = await MqttWorld.start();
  const client = await world.client('c');
  await client.subscribe('#');
  const properties = { topicAlias: client.connack.properties.topicAliasMaximum };
  for (const topic of ['a', '', 'é', '']) await client.publish(topic, 'x', { properties });
  expect((await client.drain()).map(({ topic, properties }) => [topic, properties])).toEqual(
    ['a', 'a', 'é', 'é'].map((topic) => [topic, undefined]),
  );
});

test('a message expires on time in a session and as a retained one, and says how long it has left', async () => {
  const world = await MqttWorld.start();
  const away = await world.client('away', lasting());
  await away.subscribe('#');
  await away.disconnect();
  const sender = await world.client('sender');
  for (const seconds of [60, 10, 11, 0])
    await sender.publish(`t${seconds}`, 'x', { retain: true, properties: { messageExpiryInterval: seconds } });
  await world.clock.advance(9999);
  expect(await world.sessions(1)).toMatchObject([{ ready: 3 }]);
  await world.restart(1);
  const left = (packets) => packets.map(({ topic, properties }) => `${topic} ${properties.messageExpiryInterval}`);
  const back = await world.client('away', lasting());
  expect(left(await back.take(2))).toEqual(['t60 50', 't11 1']);
  await back.subscribe('#');
  expect(left(await back.drain()).sort()).toEqual(['t11 1', 't60 50']);
  await world.clock.advance('50s');
  expect((await world.stored()).filter((name) => name.includes('retained'))).toEqual([]);
});

test('no more is in flight than Receive Maximum, which QoS 2 holds until PUBCOMP', async () => {
  const world = await MqttWorld.start();
  const client = await world.client('c', { properties: { receiveMaximum: 2 } });
  await client.subscribe('a', { qos: 2 });
  for (const payload of '1234') await client.publish('a', payload, { qos: 2 });
  const [first, ...others] = await client.drain();
  expect(others).toHaveLength(1);
  client.answer('pubrec', first);
  await client.next('pubrel');
  expect(await client.drain()).toEqual([]);
  client.answer('pubcomp', first);
  expect(String((await client.next()).payload)).toBe('3');
  client.send({ cmd: 'pubrec', messageId: others[0].messageId, reasonCode: 0x80 });
  expect(String((await client.next()).payload)).toBe('4');
});

test('a message beyond the client’s Maximum Packet Size is skipped, and holds up no other', async () => {
  const world = await MqttWorld.start();
  const client = await world.client('c', { properties: { maximumPacketSize: 100, receiveMaximum: 1 } });
  await client.subscribe('a');
  for (const length of [93, 92]) await client.publish('a', 'x'.repeat(length));
  expect((await client.next()).payload).toHaveLength(92);
  expect(await world.sessions()).toMatchObject([{ ready: 0, inflight: 1, dropped: 1 }]);
});

test('a packet id is not used again while its message is in flight', async () => {
  const world = await MqttWorld.start({ inMemory: true });
  const client = await world.client('c');
  await client.subscribe('a');
  await client.publish('a', 'stuck');
  const stuck = await client.next();
  const { byClientId } = world.broker.sessions;
  byClientId.get('c').queue.lastId += 0xffff - 2;
  for (const payload of ['before', 'same id', 'after']) await client.publish('a', payload);
  expect(await client.payloads()).toEqual(['before']);
  client.answer('puback', stuck);
  expect((await client.take(2)).map(({ messageId }) => messageId)).toEqual([stuck.messageId, stuck.messageId + 1]);
});

test.each([0, 1])('more retained messages than fit in a window all arrive once, at QoS %i', async (qos) => {
  const world = await MqttWorld.start({ inMemory: true });
  const sender = await world.client('sender');
  const topics = Array.from({ length: 3000 }, (_, index) => `t/${index}`);
  const payload = Buffer.alloc(1000);
  sender.send(...topics.map((topic) => ({ cmd: 'publish', topic, payload, retain: true, qos: 1, messageId: 1 })));
  await sender.drain();
  const reader = await world.client('reader');
  reader.onPacket = (packet) => void (packet.qos === 1 && reader.answer('puback', packet));
  reader.send(
    { cmd: 'subscribe', messageId: 1, subscriptions: [{ topic: 't/+', qos }] },
    { cmd: 'publish', topic: 't/2999', payload: 'newer', retain: true },
  );
  const packets = await reader.take(topics.length);
  expect(topicsOf(packets)).toEqual(topics.sort());
  expect(String(packets.find(({ topic }) => topic === 't/2999').payload)).toBe('newer');
  await world.idle();
  expect((await reader.drain()).filter(({ cmd }) => cmd === 'publish')).toEqual([]);
});

describe('a shared subscription', () => {
  async function member(world, clientId, more, qos = 1) {
    const client = await world.client(clientId, more);
    await client.subscribe('$share/workers/jobs/+', { qos });
    return client;
  }

  test('gives each message to one member in turn, and to each group', async () => {
    const world = await MqttWorld.start();
    const [a, b] = [await member(world, 'a'), await member(world, 'b', { version: 4 })];
    const sender = await world.client('sender');
    await sender.subscribe('$share/auditors/jobs/+');
    for (const payload of '1234') await sender.publish('jobs/x', payload);
    expect([await a.payloads(), await b.payloads(), await sender.payloads()].join(' ')).toBe('1,3 2,4 1,2,3,4');
  });

  test('prefers a member with room to a busy one, and that to one who is away', async () => {
    const world = await MqttWorld.start();
    await (await member(world, 'away', lasting())).disconnect();
    const busy = await member(world, 'busy', { properties: { receiveMaximum: 1 } });
    const free = await member(world, 'free');
    for (const payload of '1234') await free.publish('jobs/x', payload);
    expect([await busy.payloads(), await free.payloads()].join(' ')).toBe('1 2,3,4');
  });

  test('passes on what an ended session had, except a message of QoS 2 that may have arrived', async () => {
    const world = await MqttWorld.start();
    const first = await member(world, 'first', { properties: { receiveMaximum: 2 } }, 2);
    await first.subscribe('own');
    await first.publish('jobs/x', 'sent 1');
    await first.publish('jobs/x', 'sent 2', { qos: 2 });
    await first.publish('own', 'not shared');
    await first.publish('jobs/x', 'waiting 2', { qos: 2 });
    const second = await member(world, 'second', {}, 2);
    first.socket.destroy();
    expect((await second.take(2)).map(({ payload }) => String(payload))).toEqual(['sent 1', 'waiting 2']);
    await second.disconnect();
    expect(await world.stored()).toEqual([]);
  });
});

test.each([
  [2, 'puback', 'pubrec'],
  [1, 'pubrec', 'puback'],
])('a message of QoS %i outlasts a %s, also one that comes before it is sent again', async (qos, wrong, right) => {
  const world = await MqttWorld.start();
  const first = await world.client('c', lasting());
  await first.subscribe('a', { qos });
  await first.publish('a', 'kept', { qos });
  const { messageId } = await first.next('publish');
  first.send({ cmd: wrong, messageId }, { cmd: 'pingreq' });
  expect(await first.next()).toMatchObject({ cmd: 'disconnect', reasonCode: 0x82 });
  for (const [cmd, inflight] of [
    [wrong, 1],
    [right, 0],
  ]) {
    const client = world.raw();
    client.send({ cmd: 'connect', protocolVersion: 5, clientId: 'c', ...lasting() }, { cmd, messageId });
    await client.drain();
    expect([client.isClosed, await world.sessions()]).toMatchObject([cmd === wrong, [{ inflight }]]);
  }
});

test('no answer exceeds the client’s Maximum Packet Size, and what cannot be answered is not done', async () => {
  const world = await MqttWorld.start();
  const holder = await world.client('c');
  const connect = (clientId, maximumPacketSize, more) =>
    world.client(clientId, { properties: { maximumPacketSize, ...more } });
  for (const [clientId, size, more, reasonCode] of [
    ['c', 4, {}, undefined],
    ['c', 5, {}, 0x95],
    ['c', 12, {}, 0x95],
    ['', 52, {}, 0x95],
    ['c', 20, { authenticationMethod: 'm' }, 0x8c],
    ['', 53, {}, 0],
    ['d', 13, {}, 0],
  ]) {
    const { connack, socket } = await connect(clientId, size, more);
    expect([connack?.reasonCode, socket.bytesRead <= size], `${size} bytes`).toEqual([reasonCode, true]);
  }
  expect([await holder.drain(), holder.isClosed]).toEqual([[], false]);

  const filters = [...'abcdefghi'];
  for (const request of [
    { cmd: 'subscribe', subscriptions: filters.map((topic) => ({ topic, qos: 0 })) },
    { cmd: 'unsubscribe', unsubscriptions: filters },
  ]) {
    const client = await world.client('e', lasting(60, { maximumPacketSize: 13 }));
    expect(await client.subscribe(filters.slice(1))).toHaveLength(8);
    client.send({ ...request, messageId: 9 });
    expect(await client.next()).toMatchObject({ cmd: 'disconnect', reasonCode: 0x95 });
    expect((await world.sessions()).find((each) => each['client-id'] === 'e').subscriptions).toBe(8);
  }
});
