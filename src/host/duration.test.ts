import { expect, test } from 'vitest';
import { toMilliseconds } from './duration.ts';

test.each([
  ['250ms', 250],
  ['0s', 0],
  ['1h30m', 5_400_000],
  ['1m1ms', 60_001],
  ['90m', 5_400_000],
  ['1w2d3h4m5s6ms', 788_645_006],
  [1500, 1500],
])('%s is %d ms', (duration, expectedMs) => {
  expect(toMilliseconds(duration)).toBe(expectedMs);
});

test.each([
  ['30', /no unit/],
  ['1M', /minutes or months/],
  ['1h30M', /minutes or months/],
  ['-5s', /negative/],
  ['30m1h', /largest first/],
  ['1s1s', /each unit once/],
  ['9007199254740992ms', /too long/],
  ...['', 's', '1.5h', '1 h', '1h30', '1H', '1y', '1s\n'].map((text) => [text, /whole numbers with the units/]),
  ...[-1, 0.5, Number.NaN, Infinity, null].map((value) => [value, /whole milliseconds/]),
])('%j is refused', (duration, reason) => {
  expect(() => toMilliseconds(duration)).toThrow(reason);
});
