import { expect, test } from 'vitest';
import { seededRandom } from '../support/seeded-random.ts';
import { nextTurn, tinyTuning, until } from '../support/world.ts';
import { Broker, bodies, drain } from './broker.ts';
import { content, method } from './raw-client.ts';

const publishing = (routingKey, body, { exchange = '', ...properties } = {}) =>
  Buffer.concat([method(1, 'BasicPublish', { exchange, routingKey }), content(1, body, properties)]);

test('confirms and deliveries wait for the sync, and one confirm covers many messages', async () => {
  const broker = await Broker.start();
  const [publisher, consumer] = [await broker.raw(), await broker.raw()];
  await publisher.call('QueueDeclare', { queue: 'q', durable: true });
  await publisher.call('ConfirmSelect');
  await consumer.call('BasicConsume', { queue: 'q' });
  await broker.idle();
  let release;
  broker.disk.onCall = (operation) => operation === 'sync' && new Promise((resolve) => (release = resolve));
  const { traffic } = broker.instance.services.clients;
  const { outputBytes } = traffic;
  publisher.write(...['1', '2', '3'].map((body) => publishing('q', body)));
  await until(() => release !== undefined);
  for (let turns = 0; turns < 20; turns++) await nextTurn();
  expect(traffic.outputBytes).toBe(outputBytes);
  broker.disk.onCall = () => {};
  release();
  expect(await publisher.next()).toMatchObject({ name: 'BasicAck', deliveryTag: 3, multiple: true });
  expect((await consumer.next()).body).toBe('1');
});

test('a refusal among many publishes is told apart from the confirms around it', async () => {
  const client = await (await Broker.start()).raw();
  await client.call('QueueDeclare', { queue: 'q', arguments: { 'x-max-length': 2, 'x-overflow': 'reject-publish' } });
  await client.call('ConfirmSelect');
  client.write(...['q', 'q', 'q', 'nowhere'].map((key) => publishing(key, 'm')));
  expect([await client.next(), await client.next(), await client.next()]).toMatchObject([
    { name: 'BasicAck', deliveryTag: 2, multiple: true },
    { name: 'BasicNack', deliveryTag: 3, multiple: false },
    { name: 'BasicAck', deliveryTag: 4 },
  ]);
});

test('what was published before connection.close is kept, though it had to wait', async () => {
  const broker = await Broker.start();
  const client = await broker.raw();
  await client.call('QueueDeclare', { queue: 'q' });
  await broker.call('CLIENT PAUSE 50 WRITE');
  client.write(...Array(2000).fill(publishing('q', 'm')), method(0, 'ConnectionClose')).socket.end();
  expect((await client.next()).name).toBe('ConnectionCloseOk');
  expect(await broker.counts('q')).toEqual([2000, 0, 0]);
});

/** Sends messages through a delay, a rejection, a lifetime and a transaction, until the power is cut. */
async function work(broker, confirmed) {
  const channel = await broker.channel();
  const mover = await broker.raw();
  for (let index = 0; index < 12; index++) {
    const options = { headers: { 'x-delay': 1 + (index % 3) } };
    channel.publish('later', '', Buffer.from(`${index}`), options, (error) => error || confirmed.push(`${index}`));
  }
  await channel.waitForConfirms();
  await broker.clock.advance(3);
  for (let message; (message = await channel.get('work')); ) channel.reject(message, false);
  await broker.clock.advance(10);
  await mover.call('TxSelect');
  for (let got; (got = await mover.call('BasicGet', { queue: 'done' })).body !== undefined; )
    await mover.publish('', got.body, { exchange: 'amq.fanout' }).send('BasicAck', got).call('TxCommit');
}

test('under crashes, no message is lost or doubled on its way through exchanges', async () => {
  const random = seededRandom(7);
  const places = new Set();
  for (let seed = 0; seed < 25; seed++) {
    const broker = await Broker.start({ seed, tuning: tinyTuning });
    const setup = await broker.channel();
    const deadTo = (queue) => ({ deadLetterExchange: '', deadLetterRoutingKey: queue });
    await setup.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
    const queues = { work: deadTo('wait'), wait: { messageTtl: 10, ...deadTo('done') }, done: {}, left: {}, right: {} };
    for (const [name, options] of Object.entries(queues)) await setup.assertQueue(name, options);
    for (const [queue, exchange] of Object.entries({ work: 'later', left: 'amq.fanout', right: 'amq.fanout' }))
      await setup.bindQueue(queue, exchange, '');
    const confirmed = [];
    let callsLeft = 1 + random.below(seed * 12 + 1);
    let next;
    const cut = () => {
      next ??= broker.disk.losePower();
    };
    broker.disk.onCall = () => --callsLeft === 0 && cut();
    await work(broker, confirmed).catch((error) => expect(next, error.message).toBeDefined());
    cut();
    await broker.crash();
    broker.disk = next;
    await broker.boot();
    await broker.clock.advance(100);
    const channel = await broker.channel();
    const found = {};
    for (const name of Object.keys(queues)) found[name] = bodies(await drain(channel, name));
    const all = [...found.work, ...found.done, ...found.left];
    expect(found.right, `seed ${seed}`).toEqual(found.left);
    expect(new Set(all).size, `seed ${seed}`).toBe(all.length);
    expect(all, `seed ${seed}`).toEqual(expect.arrayContaining(confirmed));
    for (const name of Object.keys(found)) if (found[name].length > 0) places.add(name);
    broker.check();
    await broker.stop();
  }
  expect([...places].sort()).toEqual(['done', 'left', 'right', 'work']);
});

test.each([
  { 'x-max-length': 1, 'x-overflow': 'reject-publish' },
  { 'x-max-length-bytes': 1, 'x-overflow': 'reject-publish' },
  { 'x-max-length': 1, 'x-overflow': 'reject-publish-dlx', 'x-dead-letter-exchange': 'amq.fanout' },
])('a transaction that does not fit under %o changes nothing', async (limits) => {
  const broker = await Broker.start();
  const client = await broker.raw();
  await broker.call('QPUSH from m');
  await client.call('QueueDeclare', { queue: 'other' });
  await client.call('QueueBind', { queue: 'other', exchange: 'amq.fanout' });
  await client.call('QueueDeclare', { queue: 'to', arguments: limits });
  const move = async (...queues) => {
    await client.call('TxSelect');
    client.send('BasicAck', await client.call('BasicGet', { queue: 'from' }));
    for (const queue of queues) client.publish(queue, 'm');
    const { name, replyCode } = await client.call('TxCommit');
    const counts = await Promise.all(['from', 'other', 'to'].map((queue) => broker.counts(queue)));
    return [replyCode ?? name, ...counts.map(([ready]) => ready)];
  };
  expect(await move('other', 'to', 'to')).toEqual([406, 1, 0, 0]);
  await client.send('ChannelCloseOk').call('ChannelOpen');
  expect(await move('other', 'to')).toEqual(['TxCommitOk', 0, 1, 1]);
});
