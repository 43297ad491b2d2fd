import type { Loop } from './loop.ts';

/** A small read takes a few microseconds from the page cache, and less than this from a fast local disk. */
const QUICK_READ_MS = 0.25;

/** Copying more than this takes about as long as a trip to the thread pool. */
const MAX_QUICK_BYTES = 64 * 1024;

/** How long the reads of one turn of the event loop may take together. */
const TURN_MS = 1;

/**
 * A slow read adds this much doubt, and a quick read takes 1 away. A single slow read proves nothing, since the process
 * may have lost its core meanwhile.
 */
const SLOW_READ_DOUBT = 8;
const MAX_DOUBT = 2 * SLOW_READ_DOUBT;

/** Reads pause for this many times as long as the slow reads took, so a slow disk seldom blocks the main thread. */
const SLOW_READ_PENALTY = 50;
const MAX_PAUSE_MS = 1000;

/**
 * Decides which reads are done on the main thread. For bytes in the page cache, a trip to the thread pool costs several
 * times as much as the read. Node cannot ask what is in that cache, so this goes by how long the latest reads took.
 */
export class QuickFileReads {
  private turnMs = 0;
  private isResetQueued = false;
  private doubt = 0;
  /** How long the slow reads behind the doubt took. */
  private slowMs = 0;
  private pausedUntilMs = 0;

  constructor(private readonly loop: Pick<Loop, 'soon' | 'elapsedMs'>) {}

  /** Calls `read`, unless that would probably keep other clients waiting. */
  attempt(length: number, read: () => Buffer): Buffer | undefined {
    if (length > MAX_QUICK_BYTES || this.turnMs >= TURN_MS) return undefined;
    const startMs = this.loop.elapsedMs();
    if (startMs < this.pausedUntilMs) return undefined;
    const bytes = read();
    const endMs = this.loop.elapsedMs();
    this.charge(endMs - startMs);
    this.judge(endMs - startMs, endMs);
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

  private judge(tookMs: number, nowMs: number): void {
    if (tookMs <= QUICK_READ_MS) {
      this.doubt = Math.max(this.doubt - 1, 0);
      if (this.doubt === 0) this.slowMs = 0;
      return;
    }
    this.doubt += SLOW_READ_DOUBT;
    this.slowMs += tookMs;
    if (this.doubt <= MAX_DOUBT) return;
    this.pausedUntilMs = nowMs + Math.min(this.slowMs * SLOW_READ_PENALTY, MAX_PAUSE_MS);
    this.doubt = MAX_DOUBT;
    this.slowMs = 0;
  }
}
