import { Slice } from '../../memory/slice.ts';

const SCORE_BYTES = 8;

/** A little-endian double. It must not be NaN, and a negative zero becomes zero. */
export function encodeScore(score: number): Slice {
  const bytes = Buffer.allocUnsafe(SCORE_BYTES);
  bytes.writeDoubleLE(score + 0);
  return new Slice(bytes, 0, SCORE_BYTES);
}

export function decodeScore({ bytes, start }: Slice): number {
  return bytes.readDoubleLE(start);
}
