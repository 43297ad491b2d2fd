/**
 * Long work, cut into steps of some tens of microseconds. Anything may change between two steps.
 * A step that yields a promise is continued when the promise has settled.
 */
export type Steps = Generator<Promise<unknown> | undefined, void, void>;

/** How many records or buckets make one step. */
export const STEP_ITEMS = 128;

/** Once a step has copied this many bytes, it starts no further record. */
export const STEP_BYTES = 64 * 1024;

export function* inTurn(all: readonly Steps[]): Steps {
  for (const steps of all) yield* steps;
}

/** For work that is already done. These steps have ended before they begin, so all callers can share them. */
export const NO_STEPS: Steps = inTurn([]);
