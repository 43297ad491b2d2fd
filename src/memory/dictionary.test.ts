import { expect, test } from 'vitest';
import { seededRandom } from '../../test/support/seeded-random.ts';
import { Arena } from './arena.ts';
import { Dictionary } from './dictionary.ts';
import { PREFETCH_COUNT, Prefetcher } from './prefetcher.ts';
import { NO_RECORD, Records } from './records.ts';
import { Slice } from './slice.ts';

function setUp(seed, count) {
  const random = seededRandom(seed);
  const records = new Records(new Arena(), random);
  const dictionary = new Dictionary(records);
  const add = (name) => dictionary.add(Slice.of(name), 0);
  const remove = (name) => dictionary.remove(dictionary.find(Slice.of(name)));
  const stable = Array.from({ length: count }, (_, index) => `stable${index}`);
  stable.forEach(add);
  const extra = [];
  /** Grows or shrinks the table to a random size. */
  const churn = () => {
    const wanted = random.pick([0, 0, 10, 300, 3000]);
    while (extra.length > wanted) remove(extra.pop());
    while (extra.length < wanted) add(extra[extra.push(`extra${extra.length}`) - 1]);
  };
  return { random, records, dictionary, add, remove, stable, churn, nameOf: (id) => String(records.name(id)) };
}

test.each([1, 2, 3, 4, 5])('a scan visits all that stays, however the table grows and shrinks: seed %i', (seed) => {
  const { dictionary, stable, churn, nameOf, random } = setUp(seed, 100);
  const seen = new Set();
  let cursor = 0;
  do {
    if (random.chance(0.1)) churn();
    cursor = dictionary.table.scan(cursor, (id) => seen.add(nameOf(id)));
  } while (cursor !== 0);
  expect(stable.filter((name) => !seen.has(name))).toEqual([]);
});

test('a scan of a table that does not change visits each record once', () => {
  const { dictionary, stable, nameOf } = setUp(1, 777);
  const seen = [];
  let cursor = 0;
  do cursor = dictionary.table.scan(cursor, (id) => seen.push(nameOf(id)));
  while (cursor !== 0);
  expect(seen.sort()).toEqual(stable.sort());
});

test.each([1, 2, 3])('a save takes each record of its moment exactly once, and no later one: seed %i', (seed) => {
  const { dictionary, churn, nameOf, add, remove } = setUp(seed, 300);
  for (let round = 0; round < 6; round++) {
    churn();
    const present = [];
    const saved = [];
    dictionary.forEach((id) => void present.push(nameOf(id)));
    for (const _ of dictionary.save((id) => saved.push(nameOf(id)))) {
      churn();
      remove('stable0');
      add('stable0');
    }
    expect(saved.sort()).toEqual(present.sort());
  }
});

test('across several chunks, records come out by deadline and all memory comes back', () => {
  const { dictionary, records, random, stable } = setUp(1, 150_000);
  const { heap } = dictionary;
  const given = new Map();
  for (const name of [...stable, ...stable.slice(0, 30_000)]) {
    const id = dictionary.find(Slice.of(name));
    given.set(id, random.below(1000));
    dictionary.setLifetime(id, -given.get(id));
  }
  expect(dictionary.check((id) => given.get(id))).toBe(records.arena.liveBytes);
  const dueCount = heap.countDue(99, Infinity);
  expect(heap.countDue(99, 10)).toBe(10);
  const deadlines = [];
  while (heap.count > 0) {
    deadlines.push(-dictionary.lifetimeOf(heap.first));
    dictionary.remove(heap.first);
  }
  expect(deadlines.every((deadlineMs, index) => index === 0 || deadlines[index - 1] <= deadlineMs)).toBe(true);
  expect([deadlines.length, deadlines.indexOf(100)]).toEqual([150_000, dueCount]);
  expect(records.arena.liveBytes).toBeLessThan(500);
});

test('random picks are even', () => {
  const { dictionary, random } = setUp(1, 50);
  const counts = new Map();
  for (let round = 0; round < 50_000; round++) {
    const id = dictionary.table.pick(random);
    counts.set(id, (counts.get(id) ?? 0) + 1);
  }
  expect([...counts.values()].filter((count) => count > 850 && count < 1150)).toHaveLength(50);
});

test('names that were prefetched are found, missed and added as any others', () => {
  const { dictionary, stable, nameOf } = setUp(1, 1000);
  const prefetcher = new Prefetcher();
  dictionary.forEach((id) => void dictionary.heap.set(id, id));
  for (let first = 0; first < 992; first += PREFETCH_COUNT / 2) {
    const present = stable.slice(first, first + PREFETCH_COUNT / 2).map((name) => Slice.of(name));
    const absent = present.map((name) => Slice.of(`no ${name}`));
    for (const name of [...present, ...absent]) prefetcher.add(dictionary, name);
    prefetcher.fetch(dictionary, true);
    expect(present.map((name) => nameOf(dictionary.find(name)))).toEqual(present.map(String));
    expect(absent.filter((name) => dictionary.find(name) !== NO_RECORD)).toEqual([]);
    expect(dictionary.add(absent[0], 0)).toBe(dictionary.find(absent[0].clone()));
  }
});
