import { randomInt } from 'node:crypto';

export interface Random {
  /** A whole number from 0 up to, but without, `bound`, which is at most 2^32. */
  below(bound: number): number;
}

/** Unpredictable, because it also seeds the hash tables. */
export const systemRandom: Random = { below: (bound) => randomInt(bound) };

export function randomHex(random: Random, digitCount: number): string {
  return Array.from({ length: digitCount }, () => random.below(16).toString(16)).join('');
}
