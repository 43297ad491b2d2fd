import { expect, test, vi } from 'vitest';
import { seededRandom } from '../../test/support/seeded-random.ts';
import { matchesGlob } from './glob.ts';
import { GlobSet } from './glob-set.ts';
import { Slice } from './slice.ts';

const draw = (random, items, length) => Array.from({ length }, () => random.pick(items)).join('');

function setOf(patterns) {
  const slices = patterns
    .map((pattern) => Slice.of(`<${pattern}>`))
    .map(({ bytes, end }) => new Slice(bytes, 1, end - 1));
  const oneByOne = (text) => slices.flatMap((pattern, index) => (matchesGlob(pattern, text) ? [index] : []));
  return { set: new GlobSet(slices, (matching) => matching.join()), expected: (text) => oneByOne(text).join() };
}

test('it finds the patterns that match one by one, broken ones too', () => {
  const random = seededRandom(1);
  const items = [...'aab***?\\[]^-', '[ab]', '[^a]', '[a-c]', '\\*'];
  let matchedCount = 0;
  for (let round = 0; round < 400; round++) {
    const patterns = Array.from({ length: random.below(12) }, () => draw(random, items, random.below(6)));
    const { set, expected } = setOf(patterns);
    for (let count = 0; count < 40; count++) {
      const text = Slice.of(draw(random, [...'aaabbc*]-\\é'], random.below(7)));
      expect(set.match(text), `${text} against ${patterns.join(' ')}`).toBe(expected(text));
      if (expected(text) !== '') matchedCount++;
    }
  }
  expect(matchedCount).toBeGreaterThan(4000);
});

test('it forgets states past a bound, in the middle of a text, and still answers rightly', () => {
  const random = seededRandom(2);
  const { set, expected } = setOf([`*a${'?'.repeat(17)}`, `*${'b'.repeat(9)}*`, 'ab*', '*ba']);
  const begin = vi.spyOn(set, 'begin');
  for (let count = 0; count < 400; count++) {
    const text = Slice.of(draw(random, ['a', 'b'], 250));
    expect(set.match(text)).toBe(expected(text));
    expect(set.states.size).toBeLessThanOrEqual(32_768);
  }
  expect(begin.mock.calls.length).toBeGreaterThan(1);
});

test.each(['NAME:*', '*:NAME', '*:NAME:*', '*NAME*', 'app:*:NAME'])(
  'a match costs no more with 1,000 patterns like %s than with 10',
  (shape) => {
    const workWith = (patternCount) => {
      const random = seededRandom(3);
      const word = () => draw(random, [...'abcdefghijklmnopqrstuvwxyz'], 8);
      const patterns = Array.from({ length: patternCount }, () => shape.replace('NAME', word()));
      const texts = Array.from({ length: 3000 }, () => Slice.of(random.pick(patterns).replaceAll('*', word)));
      const { set } = setOf(patterns);
      const [step, join] = [vi.spyOn(set, 'step'), vi.spyOn(set, 'join')];
      expect(texts.filter((text) => set.match(text) === '')).toEqual([]);
      const widest = step.mock.calls.reduce((most, [state]) => Math.max(most, state.branches.length), 0);
      step.mockClear();
      join.mockClear();
      for (const text of texts) set.match(text);
      return { widest, builtAgain: step.mock.calls.length + join.mock.calls.length };
    };
    for (const { widest, builtAgain } of [workWith(10), workWith(1000)]) {
      expect(builtAgain).toBe(0);
      expect(widest).toBeLessThanOrEqual(6);
    }
  },
);
