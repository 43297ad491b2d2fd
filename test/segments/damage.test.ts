import { expect, test } from 'vitest';
import { DamageError } from '../../src/storage/damage.ts';
import { FILE_HEADER_BYTES, FRAME_HEADER_BYTES } from '../../src/storage/frame.ts';
import { fill, idAt, KIB, noise, segmentFiles, settle, streamWorld } from './stream-world.ts';

function flipBit({ disk }, name, offset) {
  const bytes = disk.get(name);
  bytes[offset] ^= 1 << (offset % 8);
  disk.put(name, bytes);
}

test('a wrong bit anywhere in a block fails its reads with the place, and no others', async () => {
  const world = await streamWorld({ tuning: { blockBytes: 20, blockCacheBytes: 0 } });
  const entries = await fill(world, ['s'], 2, (_, index) => noise(index, 20));
  await settle(world);
  const [name] = segmentFiles(world);
  const [segment] = world.engine.segments.all.values();
  const { frameBytes } = segment.blocks.get(FILE_HEADER_BYTES);
  const message = `ERR /simulated/${name} is damaged at offset ${FILE_HEADER_BYTES}: a block is wrong or missing`;
  for (let offset = FILE_HEADER_BYTES; offset < FILE_HEADER_BYTES + frameBytes; offset++) {
    flipBit(world, name, offset);
    await segment.close();
    const [inTransaction] = await world.db.transaction([['XRANGE', 's', '-', '+']]);
    expect([(await world.call('XRANGE s - +')).message, inTransaction.message]).toEqual([message, message]);
    expect(await world.call('XREVRANGE s + - COUNT 1')).toEqual([entries[1]]);
    flipBit(world, name, offset);
  }
});

const DAMAGE = {
  missing: () => undefined,
  'cut short': (bytes) => bytes.subarray(0, FILE_HEADER_BYTES + 10),
  'another of its segments': (_, world) => world.disk.get(segmentFiles(world)[1]),
  "another database's, with blocks of the same sizes": async (_, world) => {
    const other = await streamWorld({ seed: 2, tuning: world.tuning });
    await fill(other, ['s'], 20, (_key, index) => noise(-1 - index, 900));
    return other.disk.get(segmentFiles(other)[0]);
  },
};

test.each(Object.keys(DAMAGE))('a segment that is %s gives an error, and all else goes on', async (damage) => {
  const world = await streamWorld({ tuning: { blockBytes: 900 } });
  const entries = await fill(world, ['s'], 30, (_, index) => noise(index, 900));
  await settle(world);
  const [name] = segmentFiles(world);
  world.disk.put(name, await DAMAGE[damage](world.disk.get(name), world));
  const expectError = async (request) => expect((await world.call(request)).message).toContain(`/simulated/${name}`);
  await world.restart();
  await expectError('XRANGE s - + COUNT 1');
  await world.call('XGROUP CREATE s g 0');
  await expectError('XREADGROUP GROUP g c STREAMS s >');
  expect(await world.call('XPENDING s g')).toEqual([0, null, null, null]);
  expect(await world.call(`XDEL s ${idAt(1)}`)).toBe(1);
  await settle(world);
  await world.restart();
  await expectError('XRANGE s - +');
  expect(await world.call('XTRIM s MAXLEN 10')).toBe(19);
  expect(await world.call('XRANGE s - +')).toEqual(entries.slice(-10));
  await settle(world);
  expect(segmentFiles(world)).not.toContain(name);
});

test("compaction leaves a damaged block where it is, and moves its neighbours and other segments' blocks", async () => {
  const world = await streamWorld();
  const entries = await fill(world, ['s', 'neighbour', 'filler'], 40, (key, index) =>
    // The first segment has the least that is live, and so is compacted first.
    key === 's' && index === 0 ? 'x'.repeat(4 * KIB) : noise(key + index, key === 'filler' ? 8 * KIB : KIB),
  );
  await settle(world);
  const [name, ...others] = segmentFiles(world);
  flipBit(world, name, FILE_HEADER_BYTES + FRAME_HEADER_BYTES);
  await world.call('DEL filler');
  await settle(world);
  expect(world.logged).toEqual([expect.stringMatching(`cannot be compacted: /simulated/${name} is damaged`)]);
  expect(world.engine.segments.all.get(1).blocks.size).toBe(1);
  expect(segmentFiles(world).filter((each) => others.includes(each)).length).toBeLessThan(others.length / 3);
  expect((await world.call('XRANGE s - +')).message).toContain(name);
  expect(await world.call(`XRANGE s ${idAt(1)} +`)).toEqual(entries.slice(1));
});

test('segments without a journal or a checkpoint refuse the start, and are not removed', async () => {
  const world = await streamWorld();
  await fill(world, ['s'], 2);
  await settle(world);
  await world.crash();
  const segments = segmentFiles(world);
  for (const name of [...world.disk.names.keys()]) if (!segments.includes(name)) world.disk.put(name, undefined);
  await expect(world.boot()).rejects.toThrow(DamageError);
  expect([...world.disk.names.keys()]).toEqual(segments);
});
