import { expect, test } from 'vitest';
import { START_MS, tinyTuning, until } from '../support/world.ts';
import { Broker, bodies, consume, publish } from './broker.ts';

async function withStream(args = {}, options = {}) {
  const broker = await Broker.start(options);
  const channel = await broker.channel();
  await channel.assertQueue('log', { arguments: { 'x-queue-type': 'stream', ...args } });
  await channel.prefetch(100);
  return { broker, channel };
}

const from = (offset) => ({ arguments: { 'x-stream-offset': offset } });

test('a consumer begins where its offset says, and then follows the stream', async () => {
  const { broker, channel } = await withStream({}, { tuning: tinyTuning });
  for (const body of 'abcd') {
    await publish(channel, '', 'log', body);
    await broker.clock.advance(1000);
  }
  await broker.idle();
  const cases = [
    ['first', 'abcde'],
    ['last', 'de'],
    ['next', 'e'],
    [undefined, 'e'],
    [2, 'cde'],
    [99, 'e'],
    [{ '!': 'timestamp', value: START_MS / 1000 + 1 }, 'bcde'],
    ['2s', 'cde'],
  ];
  const seen = await Promise.all(cases.map(([offset]) => consume(channel, 'log', from(offset))));
  await broker.call('XADD log * body e');
  await until(() => seen.every((messages) => bodies(messages).includes('e')));
  expect(seen.map((messages) => bodies(messages).join(''))).toEqual(cases.map(([, expected]) => expected));
  expect(seen[0].map(({ properties }) => properties.headers['x-stream-offset'])).toEqual([0, 1, 2, 3, 4]);
  await broker.call('DEL log');
  await until(() => seen.every((messages) => messages.at(-1) === null));
  await broker.call('XADD log * body f');
  await expect(consume(channel, 'log', from('middle'))).rejects.toThrow('406');
});

test('acknowledgements give room for more, and remove nothing', async () => {
  const { broker, channel } = await withStream();
  await Promise.all(Array.from({ length: 2000 }, (_, index) => publish(channel, '', 'log', `${index}`)));
  const messages = await consume(channel, 'log', from('first'));
  for (let count = 100; count <= 2000; count += 100) {
    await until(() => messages.length >= count);
    expect(messages).toHaveLength(count);
    channel.ack(messages.at(-1), true);
  }
  expect(bodies(messages)).toEqual(messages.map((_, index) => `${index}`));
  expect(await broker.call('XLEN log')).toBe(2000);
});

test('x-max-age holds beside policies, and across a checkpoint', async () => {
  const { broker, channel } = await withStream({ 'x-max-age': '10s' });
  await broker.call('POLICY SET p * max-age 1h');
  await publish(channel, '', 'log', 'a');
  await broker.call('SAVE');
  await broker.restart(5000);
  await publish(await broker.channel(), '', 'log', 'b');
  await broker.clock.advance(4999);
  expect(await broker.call('XLEN log')).toBe(2);
  await broker.clock.advance(1);
  expect(await broker.call('XLEN log')).toBe(1);
});

test('x-max-length-bytes drops the oldest', async () => {
  const { broker, channel } = await withStream({ 'x-max-length-bytes': 2500 });
  for (const letter of 'abcd') await publish(channel, '', 'log', letter.repeat(1000));
  expect((await broker.call('XRANGE log - +')).map(([, fields]) => fields[1][0])).toEqual(['c', 'd']);
});

test('an entry that is delivered as JSON keeps bytes that are not text, and repeated names', async () => {
  const { broker, channel } = await withStream();
  await broker.call('XADD', 'log', '*', 'text', 'é', 'bytes', Buffer.of(0xff));
  await broker.call('XADD', 'log', '*', 'a', '1', 'a', '2');
  await broker.call('XADD', 'log', '*', Buffer.of(0xfe), '1');
  const messages = await consume(channel, 'log', from('first'));
  await until(() => messages.length === 3);
  expect(bodies(messages)).toEqual([
    '{"text":"é","bytes":{"base64":"/w=="}}',
    '[["a","1"],["a","2"]]',
    '[[{"base64":"/g=="},"1"]]',
  ]);
});

test('dead letters reach a stream, and an entry of other fields is JSON', async () => {
  const { broker, channel } = await withStream();
  await channel.assertQueue('q', { maxLength: 0, deadLetterExchange: '', deadLetterRoutingKey: 'log' });
  await publish(channel, '', 'q', 'dead');
  await broker.call('XADD log * key k type string');
  await broker.call('XADD', 'log', '*', 'body', 'b', 'amqp-envelope', '\x01\x7f', 'amqp-headers', '');
  const messages = await consume(channel, 'log', from('first'));
  await until(() => messages.length === 3);
  expect(bodies(messages).slice(0, 2)).toEqual(['dead', '{"key":"k","type":"string"}']);
  expect(messages.map(({ properties }) => properties.contentType)).toEqual([
    undefined,
    ...Array(2).fill('application/json'),
  ]);
});
