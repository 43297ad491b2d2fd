import { expect, test } from 'vitest';
import { World } from '../support/world.ts';

const tuning = { packedCount: 128, packedBytes: 8192 };
const [FIELD, TIMED] = ['a-long-name-that-every-user-has', 'another-name-with-a-lifetime'];

async function fill(world, fieldOf) {
  const value = 'v'.repeat(100);
  for (let index = 0; index < 300; index++) {
    await world.call('HSET', `user${index}`, fieldOf(index), index, `own${index}`, value);
    await world.call('HSETEX', `user${index}`, 'PX', 5000 + index, 'FIELDS', 1, TIMED, value);
  }
}

test('a field name that many hashes have is stored once', async () => {
  const [shared, distinct] = [await World.start({ tuning }), await World.start({ tuning })];
  await fill(shared, () => FIELD);
  await fill(distinct, (index) => String(index).padEnd(FIELD.length, '-'));
  expect(distinct.engine.arena.liveBytes - shared.engine.arena.liveBytes).toBeGreaterThan(250 * 24);
});

test('hashes with shared names are whole after a change, a copy, spilling and a restart', async () => {
  const world = await World.start({ tuning });
  await fill(world, () => FIELD);
  await world.call('HSET', 'user299', FIELD, 'changed');
  await world.call('COPY user299 twin');
  const read = () =>
    Promise.all(
      ['HGETALL user298', 'HGETALL twin', `HPEXPIRETIME twin FIELDS 1 ${TIMED}`].map((each) => world.call(each)),
    );
  const before = await read();
  expect(before[1].slice(0, 2)).toEqual([FIELD, 'changed']);
  await world.call('CONFIG SET spill yes maxmemory 40kb');
  await world.idle();
  expect(world.engine.spills.count).toBeGreaterThan(200);
  await world.call('SAVE');
  await world.restart();
  expect(await read()).toEqual(before);
  expect(await world.call('HDEL', 'user298', FIELD)).toBe(1);
});

test('a name too long for a pack is not taken for the number of a shared name', async () => {
  const world = await World.start({ tuning });
  const name = 'n'.repeat(0x8001);
  await world.call('HSET', 'hash', name, 'v');
  expect(await world.call('HGETALL hash')).toEqual([name, 'v']);
});
