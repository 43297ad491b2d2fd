// The 32 bits that a key's record has for the keyspace.

export const KIND_BITS = 0b1111;

/** The record's value is a slot of `LargeValues`. */
export const IS_LARGE = 1 << 4;

/** Something inside the value has a deadline. */
export const HAS_ELEMENT_DEADLINES = 1 << 5;

/** The top 24 bits are the time of the last use in seconds, which wraps after 194 days. */
const USED_SHIFT = 8;

export function withUse(tag: number, nowSeconds: number): number {
  return (tag & ((1 << USED_SHIFT) - 1)) | (nowSeconds << USED_SHIFT);
}

export function idleSeconds(tag: number, nowSeconds: number): number {
  return (nowSeconds - (tag >>> USED_SHIFT)) & (-1 >>> USED_SHIFT);
}
