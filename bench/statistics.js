/** By nearest rank, so it is always a value that was measured. */
export function quantile(values, fraction) {
  return Float64Array.from(values).sort()[Math.ceil(fraction * values.length) - 1];
}

export function median(values) {
  const sorted = Float64Array.from(values).sort();
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

export function maximum(values) {
  return quantile(values, 1);
}
