import { expect, test } from 'vitest';
import { coverageOf, covers } from './coverage.ts';

/** Takes each block's ranges by the block's offset. */
const of = (blocks) =>
  coverageOf({ blocks: new Map(Object.entries(blocks).map(([at, ranges]) => [at, { offset: Number(at), ranges }])) });

const uploaded = of({ 30: [20, 30, 0, 10, 10, 15], 90: undefined });

test.for([
  [{}, true],
  [{ 30: [5, 15, 20, 30], 90: [1, 2] }, true],
  [{ 90: undefined }, true],
  [{ 30: [10, 21] }, false],
  [{ 30: [19, 25] }, false],
  [{ 30: undefined }, false],
  [{ 60: [0, 1] }, false],
  [{ 120: [0, 1] }, false],
])('whether an upload has the bytes %j is %s', ([blocks, isCovered]) => {
  expect(covers(uploaded, of(blocks))).toBe(isCovered);
});
