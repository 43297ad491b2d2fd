import { expect, test } from 'vitest';
import { seededRandom } from '../../test/support/seeded-random.ts';
import { Arena } from './arena.ts';
import { OrderTree } from './order-tree.ts';
import { Records } from './records.ts';
import { Slice } from './slice.ts';

function setUp(seed, nodeCapacity) {
  const random = seededRandom(seed);
  const arena = new Arena(4096);
  const records = new Records(arena, random);
  const tree = new OrderTree(records, (id) => records.value(id).view().readDoubleLE(), nodeCapacity);
  /** In order. */
  const model = [];
  let serial = 0;
  const add = (score) => {
    const name = `${random.below(50)}:${serial++}`;
    const item = { score, name, id: records.create(Slice.of(name), 8, 0) };
    records.value(item.id).view().writeDoubleLE(score);
    tree.insert(score, item.id);
    model.splice(
      model.findLastIndex((each) => each.score < score || (each.score === score && each.name < name)) + 1,
      0,
      item,
    );
  };
  const removeAt = (rank) => {
    const [{ score, id }] = model.splice(rank, 1);
    tree.remove(score, id);
    records.free(id);
  };
  /** Returns what the tree takes. */
  const check = () => {
    const sizeBytes = tree.check();
    expect(arena.liveBytes).toBe(model.reduce((sum, { id }) => sum + records.sizeBytes(id), sizeBytes));
    return sizeBytes;
  };
  return { random, arena, records, tree, model, add, removeAt, check };
}

test.each([3, 4, 9, 62])('ranks, searches and walks agree with a sorted array: nodes of %i', (nodeCapacity) => {
  const { random, tree, model, add, removeAt, check } = setUp(nodeCapacity, nodeCapacity);
  const scores = [
    () => random.below(40),
    () => 7,
    () => model.length,
    () => -model.length,
    () => random.pick([Infinity, -Infinity]),
  ];
  const ranks = [() => random.below(model.length), () => 0, () => model.length - 1];
  for (let round = 0; round < 60; round++) {
    const [wanted, score, rank] = [random.pick([0, 1, 30, 300, 1200]), random.pick(scores), random.pick(ranks)];
    while (model.length < wanted) add(score());
    while (model.length > wanted) removeAt(rank());
    check();
    expect(model.map((_, at) => tree.at(at))).toEqual(model.map(({ id }) => id));
    expect(model.map(({ score, id }) => tree.rankOf(score, id))).toEqual([...model.keys()]);
    const bound = score();
    expect(tree.countWhile((each) => each < bound)).toBe(model.filter((each) => each.score < bound).length);
    const from = random.below(wanted + 1);
    const to = from + random.below(wanted - from + 1);
    for (const isReversed of [false, true]) {
      const seen = [];
      const limit = random.pick([3, Infinity]);
      tree.walk(from, to, isReversed, (id) => seen.push(id) < limit);
      const ids = model.slice(from, to).map(({ id }) => id);
      expect(seen).toEqual((isReversed ? ids.reverse() : ids).slice(0, limit));
    }
  }
});

test('rising scores fill the nodes, and thinning them out gives the room back', () => {
  const { model, add, removeAt, check } = setUp(1);
  for (let score = 0; score < 6200; score++) add(score);
  expect(check() / model.length).toBeLessThan(5);
  for (let rank = 0; rank < model.length; rank++) for (let gone = 0; gone < 9; gone++) removeAt(rank);
  expect(check() / model.length).toBeLessThan(16);
});

test('it leaves draining pages and is freed in steps, and follows records that move', () => {
  const { random, arena, records, tree, model, add, removeAt, check } = setUp(1, 4);
  while (model.length < 3000) add(random.below(5));
  while (model.length > 500) removeAt(random.below(model.length));
  arena.beginDrain();
  expect([...tree.evacuate()].length).toBeGreaterThan(10);
  for (const item of model) {
    const old = item.id;
    item.id = records.evacuate(old);
    tree.replace(item.score, old, item.id);
  }
  check();
  expect(arena.liveBytes / arena.touchedBytes).toBeGreaterThan(0.95);
  expect([...tree.free()].length).toBeGreaterThan(10);
  for (const { id } of model) records.free(id);
  expect(arena.liveBytes).toBe(0);
});
