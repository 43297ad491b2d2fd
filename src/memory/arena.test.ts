import { expect, test } from 'vitest';
import { seededRandom } from '../../test/support/seeded-random.ts';
import { Arena } from './arena.ts';

const viewOf = (arena, { block, size }) => arena.pageOf(block).bytes.subarray(arena.offsetOf(block)).subarray(0, size);

test('blocks keep their bytes through other allocations, resizing and draining', () => {
  const { below, pick, chance } = seededRandom(1);
  const arena = new Arena(8192);
  const live = [];
  const size = () => 1 + below(chance(0.002) ? 700_000 : pick([40, 400, 4000]));
  const isIntact = (item) => viewOf(arena, item).equals(Buffer.alloc(item.size, item.fill));
  for (let step = 0; step < 20_000; step++) {
    const item = pick(live);
    if (item === undefined || chance(step < 10_000 ? 0.5 : 0.25)) {
      const added = { size: size(), fill: below(256) };
      live.push(Object.assign(added, { block: arena.allocate(added.size) }));
      viewOf(arena, added).fill(added.fill);
    } else if (chance(0.3)) {
      const newSize = size();
      item.block = arena.resize(item.block, item.size, newSize);
      viewOf(arena, { ...item, size: newSize })
        .subarray(item.size)
        .fill(item.fill);
      item.size = newSize;
    } else {
      expect(isIntact(item)).toBe(true);
      arena.free(item.block, item.size);
      live.splice(live.indexOf(item), 1);
    }
    if (step % 2000 !== 1999) continue;
    arena.beginDrain();
    for (const each of live) each.block = arena.evacuate(each.block, each.size);
    arena.endDrain();
    arena.check();
    expect(live.every(isIntact)).toBe(true);
    expect(arena.touchedBytes).toBeLessThanOrEqual(arena.liveBytes / 0.75);
  }
});

test('handles work in the last pages, where they are negative, and fullness is seen before the end', () => {
  const arena = new Arena(64);
  const blocks = [];
  while (!arena.isNearlyFull) blocks.push({ block: arena.allocate(64), size: 64 });
  expect(blocks.at(-1).block).toBeLessThan(0);
  blocks.forEach((item, index) => void viewOf(arena, item).writeInt32LE(index));
  expect(blocks.map((item) => viewOf(arena, item).readInt32LE())).toEqual([...blocks.keys()]);
  for (const { block } of blocks) arena.free(block, 64);
  expect([arena.isNearlyFull, arena.touchedBytes]).toEqual([false, 64]);
});
