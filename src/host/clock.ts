import { type Cancel, systemLoop } from './loop.ts';

/** What an alarm wakes. */
export interface Sleeper {
  /** Resolves when everything that is due has been dealt with. */
  wake(): Promise<void>;
  /** Resolves when the outcome of the wakings so far is committed. */
  settle(): Promise<void>;
}

export interface Alarm {
  /** Rings once, at `atMs` or later. Replaces the earlier setting; `Infinity` never rings. */
  set(atMs: number): void;
  close(): void;
}

/** The time that lifetimes follow, in Unix milliseconds. */
export interface Clock {
  now(): number;
  alarm(sleeper: Sleeper): Alarm;
}

/** Timers run on monotonic time, so a stepped wall clock is noticed only by looking this often. */
const LONGEST_SLEEP_MS = 1000;

// Taken at import, so that a user's faked `Date` does not end lifetimes.
const { now } = Date;

export const systemClock: Clock = {
  now,
  alarm(sleeper) {
    let cancel: Cancel | undefined;
    const set = (atMs: number): void => {
      cancel?.();
      if (atMs === Infinity) return;
      const look = (): void => void (now() >= atMs ? sleeper.wake() : set(atMs));
      cancel = systemLoop.after(Math.max(0, Math.min(atMs - now(), LONGEST_SLEEP_MS)), look);
    };
    return { set, close: () => cancel?.() };
  },
};
