import { expect, test } from 'vitest';
import { halfSipHash } from './sip-hash.ts';

test('every bit of the name, its length and the key changes the hash, and what lies around the name does not', () => {
  const hashes = [];
  for (let length = 0; length <= 20; length++) {
    const hashOf = (bytes, key0 = 1, key1 = 2) => halfSipHash(bytes, 3, 3 + length, key0, key1);
    const zeros = Buffer.alloc(30);
    hashes.push(hashOf(zeros), hashOf(zeros, 2, 2), hashOf(zeros, 1, 1));
    expect(hashOf(Buffer.alloc(30, 9).fill(0, 3, 3 + length))).toBe(hashOf(zeros));
    for (let bit = 0; bit < length * 8; bit++)
      hashes.push(hashOf(Buffer.alloc(30).fill(1 << (bit % 8), 3 + (bit >> 3), 4 + (bit >> 3))));
  }
  expect(new Set(hashes).size).toBe(hashes.length);
});

test('names that count up spread evenly', () => {
  const counts = Array(64).fill(0);
  for (let index = 0; index < 64_000; index++)
    counts[halfSipHash(Buffer.from(`key:${index}`), 0, `key:${index}`.length, 1, 2) & 63]++;
  expect(counts.filter((count) => count < 850 || count > 1150)).toEqual([]);
});
