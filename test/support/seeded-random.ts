/** The engine's `Random`, repeatable, with a few conveniences for tests. */
export function seededRandom(seed) {
  // The multiplier differs from the step below. Otherwise the next seed would give the same numbers, one draw later.
  let state = Math.imul(seed + 1, 0x2c1b3c6d);
  const below = (bound) => {
    state = (state + 0x9e3779b9) | 0;
    let mixed = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return Math.floor((((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32) * bound);
  };
  return {
    below,
    chance: (probability) => below(1_000_000) < probability * 1_000_000,
    pick: (items) => items[below(items.length)],
  };
}
