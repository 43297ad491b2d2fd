import { expect, test } from 'vitest';
import { seededRandom } from '../../test/support/seeded-random.ts';
import { Arena } from './arena.ts';
import { Records } from './records.ts';
import { Slice } from './slice.ts';

const textOf = (length, seed) => Buffer.from(Array.from({ length }, (_, index) => (index * 7 + seed) % 251));

test('a record keeps its header, name, value and hash through resizes across every form of header', () => {
  const random = seededRandom(1);
  const records = new Records(new Arena(), random);
  for (let round = 0; round < 300; round++) {
    const name = Slice.of(textOf(random.pick([0, 5, 126, 127, 128, 300]), round));
    let [id, value, lifetime] = [records.create(name, 0, 1), Buffer.alloc(0), undefined];
    records.setTag(id, -round);
    records.setHeapSlot(id, round);
    records.setNext(id, 0);
    records.setFlag(id, true);
    for (let step = 0; step < 6; step++) {
      const [length, hasLifetime] = [random.pick([0, 1, 40, 8191, 8192, 9000, 9001]), random.chance(0.5)];
      id = records.resize(id, length, hasLifetime);
      expect(records.value(id).part(0, Math.min(length, value.length)).view().equals(value.subarray(0, length))).toBe(
        true,
      );
      if (hasLifetime && lifetime !== undefined) expect(records.lifetime(id)).toBe(lifetime);
      [value, lifetime] = [Buffer.alloc(length, round + step), hasLifetime ? step + 0.5 : undefined];
      records.write(id, 0, Slice.of(value));
      if (hasLifetime) records.setLifetime(id, lifetime);
      const header = [
        records.tag(id),
        records.heapSlot(id),
        records.flag(id),
        records.mark(id),
        records.value(id).length,
      ];
      expect(header).toEqual([-round | 0, round, true, 1, length]);
      expect(records.hash(id)).toBe(records.hashName(name));
      expect(records.search(id, name, records.hashName(name))).toBe(id);
      if (name.length > 0) expect(records.search(id, name.part(0, name.length - 1), records.hashName(name))).toBe(0);
    }
    records.free(id);
  }
  expect(records.arena.liveBytes).toBe(0);
});

test("a block that held another record does not get that record's hash", () => {
  const records = new Records(new Arena(), seededRandom(1));
  const names = Array.from({ length: 500 }, (_, index) => Slice.of(`name${index}`.padEnd(8)));
  const ids = names.map((name) => records.create(name, 0, 0));
  for (const [index, id] of ids.entries()) {
    records.free(records.create(Slice.of('stranger'), 100, 0));
    expect(records.hash(records.resize(id, 100))).toBe(records.hashName(names[index]));
  }
});
