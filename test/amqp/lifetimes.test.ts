import { expect, test } from 'vitest';
import { START_MS, tinyTuning, until } from '../support/world.ts';
import { Broker, bodies, consume, drain, publish } from './broker.ts';

const deadTo = (queue) => ({ deadLetterExchange: '', deadLetterRoutingKey: queue });

async function withDelayedExchange(options) {
  const broker = await Broker.start(options);
  const channel = await broker.channel();
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'direct' } });
  await channel.assertQueue('q');
  await channel.bindQueue('q', 'later', 'k');
  return { broker, channel };
}

test('a message expires on time behind one that lasts, and says how it died', async () => {
  const broker = await Broker.start();
  const channel = await broker.channel();
  await channel.assertQueue('dead');
  await channel.assertQueue('q', { messageTtl: 5000, ...deadTo('dead') });
  await publish(channel, '', 'q', 'long');
  await publish(channel, '', 'q', 'short', { expiration: 1000 });
  await broker.clock.advance(999);
  expect(await drain(channel, 'dead')).toEqual([]);
  await broker.clock.advance(1);
  const [{ properties }] = await drain(channel, 'dead');
  expect(properties.expiration).toBeUndefined();
  const time = { '!': 'timestamp', value: START_MS / 1000 + 1 };
  expect(properties.headers['x-death']).toEqual([
    {
      count: 1,
      reason: 'expired',
      queue: 'q',
      time,
      exchange: '',
      'routing-keys': ['q'],
      'original-expiration': '1000',
    },
  ]);
  await broker.restart(4000);
  expect(bodies(await drain(await broker.channel(), 'dead'))).toEqual(['long']);
});

test('a delayed message is routed at its time, by the bindings of then, and across a restart', async () => {
  const { broker, channel } = await withDelayedExchange({ tuning: tinyTuning });
  for (const delay of [3000, '2000', 1000, 0, 'soon'])
    await publish(channel, 'later', 'k', `${delay}`, { headers: { 'x-delay': delay }, expiration: 1500 });
  expect(bodies(await drain(channel, 'q'))).toEqual(['0', 'soon']);
  await broker.clock.advance(999);
  expect(await drain(channel, 'q')).toEqual([]);
  await broker.clock.advance(1);
  expect(await drain(channel, 'q')).toMatchObject([
    { fields: { exchange: 'later', routingKey: 'k' }, properties: { headers: { 'x-delay': -1000 } } },
  ]);
  await channel.assertQueue('new');
  await channel.bindQueue('new', 'later', 'k');
  await broker.restart(1000);
  const next = await broker.channel();
  expect(bodies(await drain(next, 'new'))).toEqual(['2000']);
  await broker.clock.advance(1500);
  expect(bodies(await drain(next, 'q'))).toEqual(['3000']);
  broker.check();
});

test("a delayed exchange's messages go with it", async () => {
  const { broker, channel } = await withDelayedExchange();
  await publish(channel, 'later', 'k', 'never', { headers: { 'x-delay': 1000 } });
  await channel.deleteExchange('later');
  expect(broker.stored).toEqual([]);
});

test.each([
  [{}, [100, 200, 300]],
  [{ 'x-delayed-retry-multiplier': 3, 'x-delayed-retry-max': 500 }, [100, 300, 500]],
])('a returned message waits as %o says, and is a dead letter at its limit', async (more, waits) => {
  const broker = await Broker.start();
  const channel = await broker.channel();
  await channel.assertQueue('dead');
  const args = { 'x-delayed-retry-min': 100, 'x-delivery-limit': 3, ...more };
  await channel.assertQueue('q', { arguments: args, ...deadTo('dead') });
  await publish(channel, '', 'q', 'm');
  for (const waitMs of waits) {
    channel.nack(await channel.get('q'));
    await channel.checkQueue('q');
    await broker.clock.advance(waitMs - 1);
    expect(await channel.get('q')).toBe(false);
    await broker.clock.advance(1);
  }
  const last = await channel.get('q');
  expect(last.properties.headers).toEqual({ 'x-delivery-count': 3 });
  channel.nack(last);
  expect((await channel.get('dead')).properties.headers['x-first-death-reason']).toBe('delivery_limit');
});

test('a queue with x-expires goes once it is unused, and its bindings with it', async () => {
  const broker = await Broker.start();
  const channel = await broker.channel();
  await channel.assertQueue('q', { expires: 1000 });
  await channel.bindQueue('q', 'amq.fanout', '');
  await channel.consume('q', () => {}, { consumerTag: 'k' });
  await broker.clock.advance(5000);
  await channel.cancel('k');
  await broker.clock.advance(999);
  expect(await broker.call('TYPE q')).toBe('queue');
  await broker.clock.advance(1);
  expect([await broker.call('TYPE q'), broker.stored]).toEqual(['none', []]);
});

test('two queues that dead-letter into each other do not spin', async () => {
  const broker = await Broker.start();
  const channel = await broker.channel();
  await channel.assertQueue('a', { messageTtl: 0, ...deadTo('b') });
  await channel.assertQueue('b', { messageTtl: 0, ...deadTo('a') });
  await publish(channel, '', 'a', 'm');
  await broker.idle();
  expect([await broker.counts('a'), await broker.counts('b')]).toEqual([
    [0, 0, 0],
    [0, 0, 0],
  ]);
});

test('a restart keeps what is durable, with delivery counts, and nothing else', async () => {
  const broker = await Broker.start();
  const channel = await broker.channel();
  await channel.assertExchange('kept', 'topic');
  await channel.assertExchange('transient', 'fanout', { durable: false });
  await channel.assertExchange('brief', 'fanout', { autoDelete: true });
  const queues = {
    kept: { arguments: { 'x-queue-type': 'quorum' } },
    unused: { autoDelete: true },
    used: { autoDelete: true },
    transient: { durable: false },
    exclusive: { exclusive: true },
  };
  for (const [name, options] of Object.entries(queues)) {
    await channel.assertQueue(name, options);
    for (const exchange of ['kept', 'transient']) await channel.bindQueue(name, exchange, '#');
  }
  await channel.bindQueue('transient', 'brief', '');
  await consume(channel, 'used');
  await publish(channel, 'kept', 'k', 'held');
  await channel.get('kept');
  await broker.restart();
  expect((await broker.call('KEYS *')).sort()).toEqual(['kept', 'unused']);
  expect(broker.stored).toHaveLength(3);
  const next = await broker.channel();
  await next.assertQueue('kept', queues.kept);
  await publish(next, 'kept', 'k', 'new');
  expect(await drain(next, 'kept')).toMatchObject([
    { fields: { redelivered: true }, properties: { headers: { 'x-delivery-count': 1 } } },
    { fields: { redelivered: false } },
  ]);
});

test.each(['DEL q', 'RENAME q other', 'MOVE q 1', 'SET q text', 'FLUSHALL', 'SWAPDB 0 1'])(
  '%s cancels consumers and removes bindings, and a late acknowledgement harms nothing',
  async (command) => {
    const broker = await Broker.start();
    const channel = await broker.channel();
    await channel.assertQueue('q');
    await channel.bindQueue('q', 'amq.direct', 'k');
    await publish(channel, 'amq.direct', 'k', 'm');
    const messages = await consume(channel, 'q');
    await until(() => messages.length === 1);
    await broker.call(command);
    await until(() => messages.length === 2);
    expect([messages[1], broker.stored]).toEqual([null, []]);
    channel.ack(messages[0]);
    await channel.checkExchange('amq.direct');
    await broker.restart();
    expect(broker.stored).toEqual([]);
    broker.check();
  },
);

test('a long chain of auto-delete exchanges goes with its queue', async () => {
  const broker = await Broker.start();
  const topology = broker.instance.services.exchanges.of(broker.engine.database(0));
  await broker.call('QPUSH 0 m');
  for (let link = 1; link <= 20_000; link++) {
    topology.declareExchange(`${link}`, { type: 'fanout', isDurable: true, isAutoDelete: true });
    const to = link === 1 ? 'queue' : 'exchange';
    topology.bind({ source: `${link}`, to, destination: `${link - 1}`, key: '', arguments: new Map() });
  }
  expect([await broker.call('DEL 0'), broker.stored]).toEqual([1, []]);
});

test('retries end after 20 only if a dead letter has somewhere to go, and a closed channel is no retry', async () => {
  const broker = await Broker.start();
  const channel = await broker.channel();
  const retry = { arguments: { 'x-delayed-retry-min': 1000 } };
  await channel.assertQueue('dead');
  await channel.assertQueue('ending', { ...retry, ...deadTo('dead') });
  await channel.assertQueue('endless', retry);
  for (const queue of ['ending', 'endless']) {
    await publish(channel, '', queue, queue);
    for (let deliveries = 1; deliveries <= 21; deliveries++) {
      expect(await channel.get(queue)).toBeTruthy();
      await channel.recover();
    }
  }
  expect(bodies([...(await drain(channel, 'dead')), ...(await drain(channel, 'endless'))])).toEqual([
    'ending',
    'endless',
  ]);
});
