import type { Loop } from '../host/loop.ts';
import { UnavailableError } from './failures.ts';

/** Between tries of something that the backend did not answer. */
export const RETRY_MS = 100;

/** Rejects with the signal's reason as soon as that is aborted. */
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

/** For a `catch`: lets only an `UnavailableError` pass. */
export function tolerate(error: unknown): UnavailableError {
  if (error instanceof UnavailableError) return error;
  throw error;
}
