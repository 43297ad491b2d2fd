import { expect, test } from 'vitest';
import { ByteReader } from '../../src/memory/byte-reader.ts';
import { ByteWriter } from '../../src/memory/byte-writer.ts';
import { Slice } from '../../src/memory/slice.ts';
import { decodeBlock, decodeBlockNow, encodeBlock } from '../../src/storage/block-codec.ts';
import { setString } from '../../src/values/string/string.ts';
import { World } from '../support/world.ts';
import { attempt } from './mutate.ts';

test("a block's claimed length allocates little, and bounds its content", async () => {
  const content = Buffer.alloc(17 * 1024 * 1024, 'ab');
  const block = await encodeBlock(content);
  expect((await decodeBlock(block)).equals(content)).toBe(true);
  block.writeUInt32LE(2 ** 31, 1);
  await attempt('too long', () => decodeBlockNow(block));
  block.writeUInt32LE(100, 1);
  expect(() => decodeBlockNow(block)).toThrow(/larger than 100 bytes/);
});

test('a claimed count allocates nothing', () =>
  attempt('a list', () => {
    const input = new ByteReader(Slice.of(new ByteWriter().varint(30_000_000).varint(1).view()));
    expect(() => input.list(() => input.varint())).toThrow(/past the end/);
  }));

test.each(['short', 'x'.repeat(300_000)])('no effect makes a string longer than the limit: case %#', async (value) => {
  const world = await World.start({ inMemory: true });
  await world.call('SET', 'k', value);
  const [select, write] = [0, 33 * 2];
  const effect = new ByteWriter().varint(select).varint(0).varint(write).slice(Slice.of('k'));
  expect(() =>
    world.engine.replay(
      effect
        .varint(2 ** 29)
        .slice(Slice.of('v'))
        .view(),
    ),
  ).toThrow(/longer than the limit/);
});

test('a database with a stored library that cannot be read still closes', async () => {
  const world = await World.start();
  const { hidden } = world.engine;
  const key = Slice.of('function:l');
  setString(hidden, key, hidden.stored(key), Slice.of('{'), Infinity);
  await world.idle();
  await world.restart();
  world.instance.shutDown();
  expect(await world.instance.closed).toBeUndefined();
});
