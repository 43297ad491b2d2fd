import { expect, test } from 'vitest';
import { parseSize } from './size.ts';

test.each([
  ['0', 0],
  ['12b', 12],
  ['1k', 1000],
  ['1kb', 1024],
  ['2M', 2_000_000],
  ['64mB', 67_108_864],
  ['1g', 1_000_000_000],
  ['5GB', 5_368_709_120],
])('%s is %d bytes', (text, sizeBytes) => {
  expect(parseSize(text)).toBe(sizeBytes);
});

test.each(['', 'mb', '-1', '1.5gb', '1 mb', '1tb', '1MiB', '1e3', '9999999999gb'])('%j is refused', (text) => {
  expect(() => parseSize(text)).toThrow(/invalid size/);
});
