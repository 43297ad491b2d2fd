import { expect, test } from 'vitest';
import { seededRandom } from '../../test/support/seeded-random.ts';
import { Slice } from '../memory/slice.ts';
import { Args } from './args.ts';
import { formatDouble, parseDouble, readLooseDouble } from './doubles.ts';

const parse = (text) => parseDouble(new Args([Slice.of(text)]), 0);

test.each(
  `0 -0 inf -inf 0.1 0.000001 1e-7 1.23e-5 0.00123456789 1234.56789012345 12345.123456 1.23451234567e+4
  100000000000000000 4611686018427387904 4611686018427389000 1e+19 123456789012345670000000 5e-324`.split(/\s+/),
)('%s is printed as it is read', (text) => {
  expect(formatDouble(parse(text))).toBe(text);
});

test('a short decimal is the nearest double', () => {
  const { below, pick } = seededRandom(1);
  for (let round = 0; round < 5000; round++) {
    const text = `${pick(['', '-'])}${below(10 ** below(10))}.${String(below(10 ** below(10))).padStart(below(8), '0')}`;
    expect(parse(text), text).toBe(Number(text));
  }
});

test.each(['9007199254740991', '9007199254740993', '90071992547409931', '900719925474099.3', '7367849343291393'])(
  '%s, which is near the largest safe integer, is the nearest double',
  (text) => expect(parse(text)).toBe(Number(text)),
);

test.each(['', '-', '.', '-.', '1..', '1 ', ' 1', 'nan', '1e', '1e400', '1e-400'])('%j is no score', (text) => {
  expect(() => parse(text)).toThrow('not a valid float');
});

test('the end of a range may be empty, begin with spaces or be out of range', () => {
  const read = ['', ' \t2', '-1e400', '1e-400', '0x1p-1', ' ', '1 ', 'nan'].map((text) =>
    readLooseDouble(Slice.of(text)),
  );
  expect(read).toEqual([0, 2, -Infinity, 0, 0.5, undefined, undefined, undefined]);
});
