export const CONDITIONS = [[], [], ['NX'], ['XX'], ['GT'], ['LT']];

export const meets = (condition, currentMs, proposedMs) =>
  ({
    NX: currentMs === Infinity,
    XX: currentMs !== Infinity,
    GT: proposedMs > currentMs,
    LT: proposedMs < currentMs,
  })[condition] ?? true;
