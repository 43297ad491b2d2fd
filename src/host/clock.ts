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
  /** How far this clock is ahead of one that nobody can set. A change of that is a step. */
  offsetMs(): number;
  /** Calls `look` often enough that a step is noticed while nothing else reads the time. */
  watch(look: () => void): Cancel;
}

/** Timers run on monotonic time, so a stepped wall clock is noticed only by looking this often. */
const LONGEST_SLEEP_MS = 1000;

/** Two readings of the monotonic clock that are further apart had the process paused between them. */
const MAX_READING_MS = 5;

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
  offsetMs() {
    for (;;) {
      const beforeMs = systemLoop.elapsedMs();
      const offsetMs = now() - beforeMs;
      if (systemLoop.elapsedMs() - beforeMs < MAX_READING_MS) return offsetMs;
    }
  },
  watch(look) {
    const again = (): void => {
      cancel = systemLoop.after(LONGEST_SLEEP_MS, again);
      look();
    };
    let cancel = systemLoop.after(LONGEST_SLEEP_MS, again);
    return () => cancel();
  },
};
