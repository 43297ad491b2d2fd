import type { Loop } from './loop.ts';
import { type Patience, SlowCalls } from './slow-calls.ts';

/** Copying more than this takes about as long as a trip to the thread pool. */
const MAX_QUICK_BYTES = 64 * 1024;

/** How long the reads of one turn of the event loop may take together. */
const TURN_MS = 1;

/** The page cache answers many reads even on a slow disk, so it takes eight quick reads to make up for a slow read. */
const READ_PATIENCE: Patience = { maxDoubt: 2, relief: 1 / 8, penalty: 50, maxPauseMs: 1000 };

/**
 * Decides which reads are done on the main thread. For bytes in the page cache, a trip to the thread pool costs several
 * times as much as the read. Node cannot ask what is in that cache, so this goes by how long the latest reads took.
 */
export class QuickFileReads {
  private turnMs = 0;
  private isResetQueued = false;
  private readonly slowReads = new SlowCalls(READ_PATIENCE);

  constructor(private readonly loop: Pick<Loop, 'soon' | 'elapsedMs'>) {}

  /** Calls `read`, unless that would probably keep other clients waiting. */
  attempt(length: number, read: () => Buffer): Buffer | undefined {
    if (length > MAX_QUICK_BYTES || this.turnMs >= TURN_MS) return undefined;
    const startMs = this.loop.elapsedMs();
    if (startMs < this.slowReads.pausedUntilMs) return undefined;
    const bytes = read();
    const endMs = this.loop.elapsedMs();
    this.charge(endMs - startMs);
    this.slowReads.note(startMs, endMs);
    return bytes;
  }

  private charge(tookMs: number): void {
    this.turnMs += tookMs;
    if (this.isResetQueued) return;
    this.isResetQueued = true;
    this.loop.soon(() => {
      this.turnMs = 0;
      this.isResetQueued = false;
    });
  }
}
