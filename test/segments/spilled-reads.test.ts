import { describe, expect, test } from 'vitest';
import { Slice } from '../../src/memory/slice.ts';
import { callAll, times } from '../policies/replies.ts';
import { spillAll } from '../support/spill.ts';
import { KIB, noise, segmentFiles, settle, streamWorld } from './stream-world.ts';

const VALUE_BYTES = 500;
const textOf = (index) => noise(index, VALUE_BYTES);

/** Sixty values, sixteen to a block. `lengths` collects the sizes of the reads from segments. */
async function start(isQuick) {
  const world = await streamWorld({ tuning: { blockBytes: 16 * KIB, segmentBytes: 64 * KIB } });
  await callAll(world, ...times(60, (index) => `SET k${index} ${textOf(index)}`));
  await spillAll(world.engine);
  await settle(world);
  await world.restart();
  if (isQuick) world.disk.readIfQuick = world.disk.readNow;
  const lengths = [];
  for (const segment of world.engine.segments.all.values()) {
    for (const method of ['read', 'readNow', ...(isQuick ? ['readIfQuick'] : [])]) {
      const read = segment[method].bind(segment);
      segment[method] = (offset, length, ...rest) => lengths.push(length) && read(offset, length, ...rest);
    }
  }
  const isSpilled = (key) => world.engine.spills.has(world.engine.databases[0].stored(Slice.of(key)));
  return { world, lengths, isSpilled };
}

describe.each([false, true])('with a disk that reads on the spot: %s', (isQuick) => {
  test('a value is read without the rest of its block, also after a restart and in a script', async () => {
    const { world, lengths } = await start(isQuick);
    expect(await world.call('GET k7')).toBe(textOf(7));
    expect(await world.call('EVAL', "return redis.call('GET', 'k8')", 0)).toBe(textOf(8));
    expect(lengths).toEqual([VALUE_BYTES, VALUE_BYTES]);
    expect(await world.call('MGET', ...times(60, (index) => `k${index}`))).toEqual(times(60, textOf));
    await settle(world);
  });

  test('a wrong bit fails the read of the value that it is in', async () => {
    const { world } = await start(isQuick);
    const [name] = segmentFiles(world);
    const { bytes } = world.disk.existing(name);
    bytes[Buffer.from(bytes).indexOf(textOf(7)) + 100] ^= 1;
    for (let index = 0; index < 60; index++) {
      const reply = await world.call(`GET k${index}`);
      if (index === 7) expect(reply.message).toContain(`${name} is damaged`);
      else expect(reply).toBe(textOf(index));
    }
  });
});

test('the reads of one command are under way together', async () => {
  const { world } = await start(false);
  const { databases, segments, spills } = world.engine;
  const blockOf = (index) => spills.blockOf(databases[0].stored(Slice.of(`k${index}`)));
  const onePerBlock = [...new Map(times(60, (index) => [blockOf(index), index])).values()];
  let mostCount = 0;
  const withLease = segments.withLease.bind(segments);
  segments.withLease = (...args) => {
    mostCount = Math.max(mostCount, segments.leaseCount + 1);
    return withLease(...args);
  };
  expect(await world.call('MGET', ...onePerBlock.map((index) => `k${index}`))).toEqual(onePerBlock.map(textOf));
  expect(mostCount).toBeGreaterThan(1);
});

describe('the buffer that values are read into is used again', () => {
  async function startCrowded() {
    const { world } = await start(true);
    Object.defineProperty(world.engine.memory, 'isCrowded', { value: true });
    await world.call('MGET k50 k51 k52 k53');
    return world;
  }

  test('but a parked command keeps what it has read so far', async () => {
    const world = await startCrowded();
    let count = 0;
    world.disk.readIfQuick = (...args) => (count++ % 3 === 0 ? world.disk.readNow(...args) : undefined);
    const replies = times(6, (index) => world.connect().call(`MGET k${index} k${index + 20} k${index + 40}`));
    expect(await Promise.all(replies)).toEqual(times(6, (index) => [index, index + 20, index + 40].map(textOf)));
  });

  test('but a change is not taken for the value that is on disk', async () => {
    const world = await startCrowded();
    await world.call('EVAL', "redis.call('GET', 'k1') redis.call('SETRANGE', 'k1', 0, redis.call('GET', 'k2'))", 0);
    expect(await world.call('GET k1')).toBe(textOf(2));
  });
});

test('in crowded memory a value stays only if it is changed, or read again soon', async () => {
  const { world, isSpilled } = await start(false);
  await world.call('GET k0');
  expect(isSpilled('k0')).toBe(false);
  Object.defineProperty(world.engine.memory, 'isCrowded', { value: true });
  await callAll(world, 'GET k1', 'GET k2', 'APPEND k3 x', 'GET k2');
  expect(['k1', 'k2', 'k3'].map(isSpilled)).toEqual([true, false, false]);
  await settle(world);
});
