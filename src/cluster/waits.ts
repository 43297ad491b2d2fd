import type { Engine } from '../engine/engine.ts';
import { Task } from '../engine/work/task.ts';
import type { Loop } from '../host/loop.ts';
import { UnavailableError } from './failures.ts';

/** The pause before a request that the backend did not answer is repeated. */
export const RETRY_MS = 100;

/** Resolves after `delayMs`, or rejects with the signal's reason as soon as the signal is aborted. */
export function pause(loop: Loop, delayMs: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const abort = (): void => {
      cancel();
      reject(signal.reason);
    };
    const cancel = loop.after(delayMs, () => {
      signal.removeEventListener('abort', abort);
      resolve();
    });
    signal.addEventListener('abort', abort, { once: true });
  });
}

/** Looks at `condition` until it holds, or for at most `limitMs`. */
export async function poll(loop: Loop, condition: () => boolean, limitMs: number, signal: AbortSignal): Promise<void> {
  const untilMs = loop.elapsedMs() + limitMs;
  while (!condition() && loop.elapsedMs() < untilMs) await pause(loop, RETRY_MS, signal);
}

/** For use in a `catch`: returns an `UnavailableError`, and rethrows any other error. */
export function tolerate(error: unknown): UnavailableError {
  if (error instanceof UnavailableError) return error;
  throw error;
}

/**
 * Waits, as a client's write would, while spilling frees memory. If no memory can be freed the wait ends all the same,
 * because a follower cannot refuse a committed batch.
 */
export function roomIn(engine: Engine): Promise<void> {
  return new Promise((resolve) => {
    new Task(engine.runner, { run: () => engine.memory.admit(), refused() {}, ended: () => resolve() }).start();
  });
}
