import type { Loop } from '../../host/loop.ts';

/** The thread pool has four threads. Large reads use at most this many, so that the journal's sync finds a free thread. */
export const MAX_LARGE_READS = 2;

/** Enough to keep the threads busy for a whole turn of the event loop, in which no read can be started. */
const MAX_SMALL_READS = 32;

/** A sync joins the same queue as the reads, so that queue is kept about this short. */
const MAX_QUEUE_MS = 4;

/**
 * Limits the reads that are in the thread pool, and starts them in the order in which they were asked for. Many small reads
 * may be there together, but only while they come back quickly.
 */
export class ReadSlots {
  private busyCount = 0;
  private smallLimit = MAX_LARGE_READS;
  private readonly waiting: { readonly isSmall: boolean; readonly start: () => void }[] = [];

  constructor(private readonly loop: Pick<Loop, 'elapsedMs'>) {}

  /** Resolves when the read may start. The caller must call the result once the read has ended. */
  async take(isSmall: boolean): Promise<() => void> {
    if (this.waiting.length === 0 && this.hasRoom(isSmall)) this.busyCount++;
    else await new Promise<void>((start) => this.waiting.push({ isSmall, start }));
    const startMs = this.loop.elapsedMs();
    return () => {
      if (isSmall) this.adapt(this.loop.elapsedMs() - startMs);
      for (this.busyCount--; this.waiting.length > 0 && this.hasRoom(this.waiting[0].isSmall); this.busyCount++)
        this.waiting.shift()?.start();
    };
  }

  private hasRoom(isSmall: boolean): boolean {
    return this.busyCount < (isSmall ? this.smallLimit : MAX_LARGE_READS);
  }

  private adapt(tookMs: number): void {
    const limit = this.smallLimit + (tookMs > MAX_QUEUE_MS ? -1 : 1);
    this.smallLimit = Math.min(Math.max(limit, MAX_LARGE_READS), MAX_SMALL_READS);
  }
}
