import type { Slice } from '../memory/slice.ts';
import type { Args } from './args.ts';
import { parseDecimal } from './decimals.ts';
import { err, errors } from './errors.ts';

/** Redis prints every digit of a whole number up to this size. */
const MAX_EXACT_INTEGER = 2 ** 62;

/**
 * Up to this many digits, the power of ten is an exact double. If the digits are a safe integer too, dividing them rounds
 * correctly.
 */
const MAX_SHORT_DIGITS = 17;

const [MINUS, POINT, ZERO] = Buffer.from('-.0');

/**
 * Formats a double as Redis 7.4 does: the shortest digits that parse back to the same value, with an exponent where
 * Redis uses one.
 */
export function formatDouble(value: number): string {
  if (Number.isSafeInteger(value)) return Object.is(value, -0) ? '-0' : String(value);
  if (!Number.isFinite(value)) return Number.isNaN(value) ? 'nan' : value > 0 ? 'inf' : '-inf';
  if (Number.isInteger(value) && Math.abs(value) <= MAX_EXACT_INTEGER) return String(BigInt(value));
  const scientific = value.toExponential();
  const [mantissa, exponent] = scientific.split('e');
  const places = (mantissa.split('.')[1]?.length ?? 0) - Number(exponent);
  if (places > 0) return places < 7 || Math.abs(Number(exponent)) < 4 ? String(value) : scientific;
  return places > -8 ? mantissa.replace('.', '') + '0'.repeat(-places) : scientific;
}

/** Parses a score, a weight or a coordinate. A number that is too large or too small for a double is an error. */
export function parseDouble(args: Args, index: number, message?: string): number {
  const slice = args.at(index);
  const value = readShort(slice) ?? readInRange(slice);
  if (value === undefined) throw message === undefined ? errors.notFloat() : err(message);
  return value;
}

/**
 * Parses one end of a score range as loosely as Redis does: the text may begin with spaces or be beyond the range of a
 * double, and empty text is zero.
 */
export function readLooseDouble(slice: Slice): number | undefined {
  const short = readShort(slice);
  if (short !== undefined || slice.length === 0) return short ?? 0;
  let spaces = 0;
  while (spaces < slice.length && ' \t\n\v\f\r'.includes(String.fromCharCode(slice.bytes[slice.start + spaces])))
    spaces++;
  return readAny(slice.part(spaces))?.value;
}

/** The fast path for short plain decimals, which makes no string. Returns `undefined` for any other text. */
function readShort({ bytes, start, end }: Slice): number | undefined {
  const first = bytes[start] === MINUS ? start + 1 : start;
  if (first >= end || end - first > MAX_SHORT_DIGITS) return undefined;
  let digits = 0;
  let scale = 0;
  for (let at = first; at < end; at++) {
    const digit = bytes[at] - ZERO;
    if (digit >= 0 && digit <= 9) {
      digits = digits * 10 + digit;
      scale *= 10;
    } else if (bytes[at] === POINT && scale === 0 && at > first) scale = 1;
    else return undefined;
  }
  if (digits > Number.MAX_SAFE_INTEGER) return undefined;
  return (first === start ? digits : -digits) / (scale || 1);
}

function readInRange(slice: Slice): number | undefined {
  const read = readAny(slice);
  return read?.isInRange ? read.value : undefined;
}

function readAny(slice: Slice): { readonly value: number; readonly isInRange: boolean } | undefined {
  const decimal = parseDecimal(slice);
  if (decimal === undefined) return undefined;
  const sign = slice.bytes[slice.start] === MINUS ? -1 : 1;
  if (decimal === 'infinite') return { value: sign * Infinity, isInRange: true };
  if (decimal.digits === 0n) return { value: sign * 0, isInRange: true };
  const value = Number(`${decimal.digits}e${decimal.exponent}`);
  return { value, isInRange: value !== 0 && Number.isFinite(value) };
}
