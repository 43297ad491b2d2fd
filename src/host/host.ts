import type { Clock } from './clock.ts';
import type { Loop } from './loop.ts';
import type { Random } from './random.ts';

/** A pino logger, or `console`, fits. */
export interface Log {
  info(message: string): void;
  warn(message: string): void;
}

/** The outside world, but for the disk, as one database sees it. */
export interface Host {
  readonly clock: Clock;
  readonly loop: Loop;
  readonly random: Random;
  readonly log: Log;
}
