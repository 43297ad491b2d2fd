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

test('in crowded memory a value stays only if it is changed, or read again soon', async () => {
  const { world, isSpilled } = await start(false);
  await world.call('GET k0');
  expect(isSpilled('k0')).toBe(false);
  Object.defineProperty(world.engine.memory, 'isCrowded', { value: true });
  await callAll(world, 'GET k1', 'GET k2', 'APPEND k3 x', 'GET k2');
  expect(['k1', 'k2', 'k3'].map(isSpilled)).toEqual([true, false, false]);
  await settle(world);
});
