/** A call to the disk that ends within this time is better made on the main thread than in the thread pool. */
const QUICK_MS = 0.25;

/** How much evidence one sort of call needs before the disk counts as slow, and for how long it then does. */
export interface Patience {
  /** Each slow call adds 1 to the doubt. Once the doubt is past this, every slow call starts a pause. */
  readonly maxDoubt: number;
  /** How much doubt a quick call takes away. */
  readonly relief: number;
  /** A pause is this many times as long as the slow call, so a slow disk seldom blocks the main thread. */
  readonly penalty: number;
  readonly maxPauseMs: number;
}

/**
 * Judges by the latest calls whether one sort of call to the disk is too slow for the main thread. A single slow call
 * proves nothing, since the process may have lost its core meanwhile.
 */
export class SlowCalls {
  /** Until this time, such calls belong in the thread pool. */
  pausedUntilMs = 0;
  private doubt = 0;

  constructor(private readonly patience: Patience) {}

  note(startMs: number, endMs: number): void {
    const { maxDoubt, maxPauseMs, penalty, relief } = this.patience;
    const tookMs = endMs - startMs;
    this.doubt = tookMs > QUICK_MS ? this.doubt + 1 : Math.max(this.doubt - relief, 0);
    if (this.doubt <= maxDoubt) return;
    this.doubt = maxDoubt;
    this.pausedUntilMs = endMs + Math.min(tookMs * penalty, maxPauseMs);
  }
}
