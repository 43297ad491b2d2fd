const FIRST_SEED = Number(process.env.SEED ?? 1);

/** For a longer search: SEEDS=500. SEED is the first of them. */
export function seeds(usualCount) {
  return Array.from({ length: Number(process.env.SEEDS ?? usualCount) }, (_, index) => FIRST_SEED + index);
}
