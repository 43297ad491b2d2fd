import { expect, test } from 'vitest';
import { seededRandom } from '../../../test/support/seeded-random.ts';
import { Slice } from '../../memory/slice.ts';
import { murmurHash64 } from './murmur-hash.ts';

const multiply = (value) => BigInt.asUintN(64, value * 0xc6a4a7935bd1e995n);
const fold = (value) => value ^ (value >> 47n);

function exactHash(bytes, seed) {
  let hash = BigInt(seed) ^ multiply(BigInt(bytes.length));
  for (let at = 0; at < bytes.length; at += 8) {
    const word = Buffer.concat([bytes.subarray(at)], 8).readBigUInt64LE();
    hash = multiply(hash ^ (at + 8 <= bytes.length ? multiply(fold(multiply(word))) : word));
  }
  return fold(multiply(fold(hash)));
}

test('halves of 32 bits give what exact arithmetic gives', () => {
  const { below, pick } = seededRandom(1);
  for (let round = 0; round < 2000; round++) {
    const bytes = Buffer.from(Array.from({ length: round % 40 }, () => pick([0, 255, below(256)])));
    const { high, low } = murmurHash64(Slice.of(bytes), 0xadc83b19);
    expect((BigInt(high >>> 0) << 32n) | BigInt(low >>> 0)).toBe(exactHash(bytes, 0xadc83b19));
  }
});
