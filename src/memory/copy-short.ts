/**
 * Copies a short run of bytes, for which a call into native code and the view that it needs would cost more. The two
 * ranges must not overlap.
 */
export function copyShort(source: DataView, from: number, target: DataView, to: number, count: number): void {
  let done = 0;
  for (; done + 8 <= count; done += 8) copyEight(source, from + done, target, to + done);
  for (; done < count; done++) target.setUint8(to + done, source.getUint8(from + done));
}

/** A double is the widest value that V8 moves without allocating. Only a NaN may change its bits on the way. */
export function copyEight(source: DataView, from: number, target: DataView, to: number): void {
  const value = source.getFloat64(from, true);
  if (Number.isNaN(value)) target.setBigInt64(to, source.getBigInt64(from));
  else target.setFloat64(to, value, true);
}
