import { Slice } from '../memory/slice.ts';
import { errors } from './errors.ts';

/** A signed 64-bit integer. It is always a number if it is a safe integer, and otherwise a bigint. */
export type Int64 = number | bigint;

export const INT64_MAX = 2n ** 63n - 1n;
export const INT64_MIN = -(2n ** 63n);
export const UINT64_MAX = 2n ** 64n - 1n;

const ZERO = 0x30;
const MINUS = 0x2d;

/**
 * Parses an integer as strictly as Redis does: no plus sign, space or leading zero. Returns `undefined` for other text.
 */
export function parseInt64(text: Slice): Int64 | undefined {
  const { bytes, start, end } = text;
  if (start === end || end - start > 20) return undefined;
  const first = bytes[start] === MINUS ? start + 1 : start;
  if (first === end || (bytes[first] === ZERO && end - start > 1)) return undefined;
  let value = 0;
  for (let at = first; at < end; at++) {
    const digit = bytes[at] - ZERO;
    if (digit < 0 || digit > 9) return undefined;
    value = value * 10 + digit;
  }
  if (value > Number.MAX_SAFE_INTEGER) return toInt64(BigInt(text.toString('latin1')));
  return first === start ? value : -value;
}

/** Formats an integer without `Slice.of`, whose call into native code would be a fifth of INCR's work. */
export function digitsOf(integer: Int64): Slice {
  const text = String(integer);
  const bytes = Buffer.allocUnsafe(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return Slice.of(bytes);
}

/** Returns `undefined` if the value does not fit in 64 bits. */
export function toInt64(value: bigint): Int64 | undefined {
  if (value < INT64_MIN || value > INT64_MAX) return undefined;
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

export function addInt64(a: Int64, b: Int64): Int64 {
  if (typeof a === 'number' && typeof b === 'number' && Number.isSafeInteger(a + b)) return a + b;
  const sum = toInt64(BigInt(a) + BigInt(b));
  if (sum === undefined) throw errors.overflow();
  return sum;
}

/**
 * An unsigned 64-bit integer. It is always a number if it is a safe integer, and otherwise a bigint, so that `===`
 * works on any two values.
 */
export type Uint64 = number | bigint;

/** The sum must not be negative. */
export function addUint64(a: Uint64, b: Uint64): Uint64 {
  if (typeof a === 'number' && typeof b === 'number' && a + b <= Number.MAX_SAFE_INTEGER) return a + b;
  const sum = BigInt(a) + BigInt(b);
  return sum > Number.MAX_SAFE_INTEGER ? sum : Number(sum);
}
