import { expect, test } from 'vitest';
import { seededRandom } from '../support/seeded-random.ts';
import { tinyTuning, World } from '../support/world.ts';

async function worldWith(...requests) {
  const world = await World.start({ tuning: tinyTuning });
  for (const request of requests) expect(await world.call(request)).not.toBeInstanceOf(Error);
  return world;
}

test('BY and GET meet no key or field that is due, and those reach the feed', async () => {
  const world = await worldWith(
    'POLICY SET all ?:* feed ended',
    'RPUSH list a b c',
    'MSET w:a 3 w:c 1',
    'SET w:b 9 PX 10',
    'HSET h:a name Ann',
    'HSETEX h:c PX 10 FIELDS 1 name Cy',
  );
  world.clock.jump(10);
  expect(await world.call('SORT list BY w:* GET # GET h:*->name')).toEqual(['b', null, 'c', null, 'a', 'Ann']);
  expect(await world.call('XLEN ended')).toBe(2);
  world.check();
});

test('ALPHA compares bytes, and ties of BY go by the element', async () => {
  const world = await worldWith('RPUSH list b a\0z B a\0b é a', 'MSET w:b same w:B same');
  expect(await world.call('SORT list ALPHA')).toEqual(['B', 'a', 'a\0b', 'a\0z', 'b', 'é']);
  expect(await world.call('SORT list BY w:* ALPHA DESC LIMIT 0 3')).toEqual(['b', 'B', 'é']);
});

test.each([
  [
    ['', ' 2', '-1e1', '.5'],
    ['-1e1', '', '.5', ' 2'],
  ],
  [
    ['inf', '-inf', '+inf', '0x1p1'],
    ['-inf', '0x1p1', '+inf', 'inf'],
  ],
])('%j are numbers', async (items, sorted) => {
  const world = await worldWith();
  await world.call('RPUSH', 'list', ...items);
  expect(await world.call('SORT list')).toEqual(sorted);
});

test.each(['1 ', ' ', 'nan', '1e400', '1e-400'])('%j is no number, and nothing is stored', async (item) => {
  const world = await worldWith('SET target old');
  await world.call('RPUSH', 'list', '1', item);
  expect((await world.call('SORT list STORE target')).message).toContain("can't be converted into double");
  expect(await world.call('GET target')).toBe('old');
});

test('a large list is sorted onto itself, durably', async () => {
  const world = await worldWith();
  const { below } = seededRandom(1);
  const numbers = Array.from({ length: 2000 }, () => below(5000) - 2500);
  await world.call('RPUSH', 'list', ...numbers);
  expect(await world.call('SORT list DESC STORE list')).toBe(2000);
  await world.idle();
  world.check();
  await world.restart();
  expect((await world.call('LRANGE list 0 -1')).map(Number)).toEqual(numbers.sort((a, b) => b - a));
});

test('a user who may not read every key cannot reach others through BY or GET', async () => {
  const world = await worldWith('RPUSH list 2 1', 'MSET secret:1 a secret:2 b', 'ACL SETUSER ann on >pw +@all ~list');
  const { call } = world.connect();
  await call('AUTH ann pw');
  expect(await call('SORT list BY nosort GET #')).toEqual(['2', '1']);
  expect((await call('SORT list GET secret:*')).message).toContain('GET option of SORT denied');
  expect((await call('SORT_RO list BY secret:* ALPHA')).message).toContain('BY option of SORT denied');
  expect((await call('SORT list STORE secret:1')).code).toBe('NOPERM');
  await world.call('ACL SETUSER ann %R~*');
  expect(await call('SORT list GET secret:*')).toEqual(['a', 'b']);
});
