import { expect, test } from 'vitest';
import { seededRandom } from '../../../../test/support/seeded-random.ts';
import { rebalance } from './balance.ts';

const node = (ready, more = {}) => ({
  isLive: true,
  ready: new Set(ready),
  folders: new Set(),
  roomBytes: 1000,
  ...more,
});
const situation = (nodes, more = {}) => ({
  nodes: new Map(Object.entries(nodes)),
  copyCount: 2,
  sizes: [0, 0, 0],
  mayMove: true,
  ...more,
});
const spreadOf = (counts) => Math.max(...counts) - Math.min(...counts);

test('from any holders, the steps end with copies and owners spread evenly, and never drop a copy too early', () => {
  const random = seededRandom(1);
  for (let round = 0; round < 150; round++) {
    const names = Array.from({ length: 1 + random.below(7) }, (_, index) => `n${index}`);
    const [copyCount, sizes] = [1 + random.below(3), Array(2 + random.below(15)).fill(0)];
    let holders = sizes.map(() => [...new Set([random.pick(names), random.pick([...names, 'lost'])])]);
    const heldBy = (name) => [...holders.keys()].filter((index) => holders[index].includes(name));
    const wantedCount = Math.min(copyCount, names.length);
    let nodes = Object.fromEntries(names.map((name) => [name, node(heldBy(name))]));
    for (let stepCount = 0, isCaughtUp = true; ; stepCount++) {
      expect(stepCount).toBeLessThan(400);
      const next = rebalance(holders, situation(nodes, { copyCount, sizes }));
      if (next === undefined && isCaughtUp) break;
      const readyCount = (all, index) => all[index].filter((name) => nodes[name]?.ready.has(index)).length;
      for (const index of next?.keys() ?? [])
        expect(readyCount(next, index)).toBeGreaterThanOrEqual(Math.min(readyCount(holders, index), wantedCount));
      holders = next ?? holders;
      // The nodes load what they were given only once the balancer waits for them.
      isCaughtUp = next === undefined;
      if (isCaughtUp) nodes = Object.fromEntries(names.map((name) => [name, node(heldBy(name))]));
    }
    expect(holders.map(({ length }) => length)).toEqual(sizes.map(() => wantedCount));
    expect(spreadOf(names.map((name) => heldBy(name).length))).toBeLessThanOrEqual(1);
    expect(spreadOf(names.map((name) => holders.filter(([owner]) => owner === name).length))).toBeLessThanOrEqual(1);
  }
});

test('a silent node keeps its copies, unless nobody else has the shard', () => {
  const nodes = { a: node([0]), b: node([], { isLive: false }), c: node([]) };
  expect(rebalance([['b', 'a']], situation(nodes))).toBeUndefined();
  expect(rebalance([['b']], situation({ ...nodes, a: node([]) }, { copyCount: 1 }))).toEqual([['b', 'a']]);
});

test('a copy goes to a node that has the memory for it, and first to one that has its files', () => {
  const nodes = { a: node([0]), b: node([], { roomBytes: 100 }), c: node([]), d: node([], { folders: new Set([0]) }) };
  expect(rebalance([['a']], situation(nodes, { sizes: [100] }))).toEqual([['a', 'd']]);
  expect(rebalance([['a']], situation(nodes, { sizes: [900] }))).toBeUndefined();
});

test('nothing is moved during a split', () => {
  const [holders, nodes] = [[['a'], ['a']], { a: node([0, 1]), b: node([]) }];
  expect(rebalance(holders, situation(nodes, { copyCount: 1 }))).toEqual([['a', 'b'], ['a']]);
  expect(rebalance(holders, situation(nodes, { copyCount: 1, mayMove: false }))).toBeUndefined();
});
