/** The upper bounds of the lateness histogram's buckets. */
const BOUNDS_MS = [0, 1, 2, 3, 4, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 10_000, 60_000, Infinity];

/** How long after their deadlines things ended. */
export class Lateness {
  count = 0;
  maxMs = 0;
  private readonly counts = new Float64Array(BOUNDS_MS.length);

  record(latenessMs: number): void {
    let bucket = 0;
    while (latenessMs > BOUNDS_MS[bucket]) bucket++;
    this.counts[bucket]++;
    this.count++;
    if (latenessMs > this.maxMs) this.maxMs = latenessMs;
  }

  /** A bound that this share of the endings kept to. */
  quantileMs(share: number): number {
    let seen = 0;
    const bucket = this.counts.findIndex((count) => {
      seen += count;
      return seen >= this.count * share;
    });
    return Math.min(BOUNDS_MS[bucket], this.maxMs);
  }
}

/** The engine's counters since its start, or since CONFIG RESETSTAT. */
export class Stats {
  hits = 0;
  misses = 0;
  expiredKeys = 0;
  expiredElements = 0;
  expiredMessages = 0;
  evictedKeys = 0;
  evictedScripts = 0;
  readonly lateness = new Lateness();
}
