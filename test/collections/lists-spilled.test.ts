import { expect, test } from 'vitest';
import { World } from '../support/world.ts';

const LONG = 'long'.repeat(30);

test('lists, bitmaps, HyperLogLogs and what SORT reads work after they have been spilled', async () => {
  const world = await World.start({ settings: { maxmemory: '200000' }, tuning: { blockBytes: 4096 } });
  const requests = [
    `RPUSH target ${LONG}`,
    `RPUSH list a b ${LONG}`,
    `RPUSH queue ${LONG}`,
    `SET w:a ${LONG}`,
    `HSET h:b f ${LONG}`,
    'SETBIT map 999 1',
    `PFADD hll ${[...Array(40).keys()].join(' ')}`,
  ];
  await world.call('POLICY SET fields h:* element-ttl 100s refresh access');
  for (const request of requests) await world.call(request);
  const move = world.connect().call('BLMOVE source target LEFT LEFT 0');
  await world.clock.advance('10s');
  await Promise.all(Array.from({ length: 1000 }, (_, index) => world.call('SET', index, 'x'.repeat(1000))));
  await world.idle();
  await world.call('SAVE');
  const keys = requests.map((request) => request.split(' ')[1]);
  for (const key of keys) expect(await world.call(`MEMORY USAGE ${key}`), key).toBeLessThanOrEqual(72);
  expect([await world.call('RPUSH source moved'), await move]).toEqual([1, 'moved']);
  expect(await world.call('SORT list BY no LIMIT 0 2 GET w:* GET h:*->f')).toEqual([LONG, null, null, LONG]);
  for (const request of ['LPUSH queue new', 'SETBIT map 0 1', 'PFADD hll new']) await world.call(request);
  await world.idle();
  world.check();
  await world.restart();
  const checks = ['LRANGE target 0 -1', 'LRANGE queue 0 -1', 'BITCOUNT map', 'PFCOUNT hll', 'HTTL h:b FIELDS 1 f'];
  expect(await Promise.all(checks.map((check) => world.call(check)))).toEqual([
    ['moved', LONG],
    ['new', LONG],
    2,
    41,
    [101],
  ]);
});
