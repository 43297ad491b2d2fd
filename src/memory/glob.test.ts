import { expect, test } from 'vitest';
import { matchesGlob } from './glob.ts';
import { Slice } from './slice.ts';

const matches = (pattern, text) => matchesGlob(Slice.of(pattern), Slice.of(text));

test.for([
  ['h?llo', 'hello', 'hllo'],
  ['a*b*c', 'abxbc', 'abcx'],
  ['?*', 'a', ''],
  ['[a-c]', 'b', 'd'],
  ['[c-a]', 'b', '-'],
  ['[^a]', 'b', 'a'],
  ['[\\]]', ']', '\\'],
  ['[ab', 'b', '['],
  ['\\*', '*', 'a'],
  ['a\\', 'a\\', 'a'],
  ['??', 'é', 'e'],
])('%s takes %s and not %s', ([pattern, taken, refused]) => {
  expect([matches(pattern, taken), matches(pattern, refused)]).toEqual([true, false]);
});

test('a star takes the empty text', () => {
  expect(matches('**', '')).toBe(true);
});

test('many stars need neither exponential time nor a deep stack', () => {
  expect(matches(`${'a*'.repeat(100)}b`, 'a'.repeat(1000))).toBe(false);
  expect(matches('*?'.repeat(50_000), 'a'.repeat(50_000))).toBe(true);
});
