import { seededRandom } from '../support/seeded-random.ts';

export const YEAR_2100_MS = Date.UTC(2100, 0, 1);

const MAX = 2n ** 64n - 1n;

export const range = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** On both sides of every width that a packed integer has. */
const INTEGERS = [
  0,
  12,
  13,
  127,
  128,
  4095,
  4096,
  32_767,
  32_768,
  2 ** 23,
  2 ** 31,
  2n ** 53n + 1n,
  2n ** 63n - 1n,
].flatMap((value) => [String(value), String(-BigInt(value) - 1n)]);

/** On both sides of every width that a length has. With 16,378 bytes, a listpack's item is at the edge of a back length. */
const TEXTS = [0, 1, 63, 64, 125, 126, 4095, 4096, 16_377, 16_378, 16_379, 16_384].map((length) => 'x'.repeat(length));

/** Requests that make a key of every type in every size class, in two databases. */
export function everyType() {
  const { below } = seededRandom(1);
  const noise = (length) => range(length, () => String.fromCharCode(below(256))).join('');
  const items = [...INTEGERS, ...TEXTS, '007', '\0\xff\r\n'];
  const scores = ['inf', '-inf', '0', '1.5', '-3', '1e300', '5e-324', '9007199254740993', '0.1'];
  return [
    ...items.map((item, index) => ['SET', `string:${index}`, item]),
    ['SET', '', 'no name'],
    ['SET', '\x1b\xff\0', noise(100)],
    ['SET', 'string:pieces', noise(6000).repeat(200), 'PXAT', YEAR_2100_MS],
    'PFADD hll a b c',
    'RPUSH list:small a 1',
    ['RPUSH', 'list:edges', ...items],
    ['RPUSH', 'list:pieces', ...range(3000, (index) => `${index}`.padEnd(400, 'abc'))],
    'SADD set:16 1 -2',
    'SADD set:32 1 -70000',
    ['SADD', 'set:64', ...INTEGERS],
    'SADD set:small a 1',
    ['SADD', 'set:large', ...items, ...range(700, (index) => `m${index}`)],
    ['ZADD', 'zset:small', ...scores.flatMap((score, index) => [score, index])],
    ['ZADD', 'zset:large', ...range(700, (index) => [scores[index] ?? index / 7, `m${index}`]).flat()],
    ['HSET', 'hash:small', ...INTEGERS, '', ''],
    ['HSET', 'hash:pieces', ...range(1500, (index) => [`f${index}`, `${index}`.padEnd(500, 'abc')]).flat()],
    `PEXPIREAT hash:pieces ${YEAR_2100_MS + 1}`,
    'XGROUP CREATE stream:empty idle $ MKSTREAM',
    ...['0-1', '1-9', '2-0', `2-${MAX}`, `${2n ** 63n + 5n}-3`, `${MAX}-${MAX}`].map(
      (id) => `XADD stream:ids ${id} a 1 a 2`,
    ),
    ...items.map((item, index) => ['XADD', 'stream:edges', `5-${index}`, 'f', item]),
    ...range(1200, (index) => [
      'XADD',
      'stream',
      `${index + 1}-0`,
      ...(index % 7 ? ['a', index] : ['b', 'y'.repeat(4000), 'c', '']),
    ]),
    'XGROUP CREATE stream g 0',
    'XGROUP CREATE stream h 7 ENTRIESREAD 7',
    'XGROUP CREATECONSUMER stream h waiting',
    'XREADGROUP GROUP g one COUNT 300 STREAMS stream >',
    'XREADGROUP GROUP g two COUNT 5 STREAMS stream >',
    'XCLAIM stream g two 0 9-0 RETRYCOUNT 41 TIME 1000',
    'XACK stream g 4-0',
    'XDEL stream 2-0 500-0 1200-0',
    'SELECT 9',
    'SET elsewhere 9',
    'SELECT 0',
  ];
}

const pairs = (items) => range(items.length / 2, (index) => items.slice(2 * index, 2 * index + 2));
export const fieldsOf = (items) => Object.fromEntries(pairs(items));

/** Without what depends on the release or the inner layout, and without the times unless `hasExactTimes`. */
function streamFacts(reply, hasExactTimes) {
  const { groups, entries, length, ...rest } = fieldsOf(reply);
  const time = (ms) => (hasExactTimes ? ms : ms < 2000);
  const describe = ({ name, pending, consumers, ...group }) => [
    name,
    group['last-delivered-id'],
    group['entries-read'],
    pending.map(([id, owner, deliveredMs, count]) => [id, owner, time(deliveredMs), count]),
    consumers.map(fieldsOf).map((consumer) => [consumer.name, time(consumer['seen-time']), consumer['pel-count']]),
  ];
  const counters = ['last-generated-id', 'max-deleted-entry-id', 'entries-added', 'recorded-first-entry-id'];
  return { length, entries, counters: counters.map((name) => rest[name]), groups: groups.map(fieldsOf).map(describe) };
}

/** All that the databases of `everyType` hold, in a form that is the same for every right server. */
export async function contentsOf({ call }, hasExactTimes = true) {
  const readers = {
    string: (key) => call('GET', key),
    list: (key) => call('LRANGE', key, 0, -1),
    set: async (key) => (await call('SMEMBERS', key)).sort(),
    zset: async (key) =>
      pairs(await call('ZRANGE', key, 0, -1, 'WITHSCORES')).map(([name, score]) => [
        name,
        Number(score.replace('inf', 'Infinity')),
      ]),
    hash: async (key) => fieldsOf(await call('HGETALL', key)),
    stream: async (key) => streamFacts(await call('XINFO', 'STREAM', key, 'FULL', 'COUNT', 0), hasExactTimes),
  };
  const contents = {};
  for (const database of [9, 0]) {
    await call('SELECT', database);
    for (const key of await call('KEYS', '*'))
      contents[`${database} ${key}`] = [await call('PEXPIRETIME', key), await readers[await call('TYPE', key)](key)];
  }
  return contents;
}
