import type { Disk } from '../host/disk.ts';
import type { Loop } from '../host/loop.ts';

/** Kept free so that deletions and expiries, which are journalled too, can go on when writes no longer do. */
const RESERVE_BYTES = 128 * 1024 * 1024;

/** Other programs fill and free the disk too. */
const TRUSTED_MS = 100;

/** Sees a full disk coming, without asking the system at every write. */
export class DiskSpace {
  private roomBytes = 0;
  private measuredAtMs = -Infinity;

  constructor(
    private readonly disk: Disk,
    private readonly loop: Loop,
    private readonly reserveBytes: number = RESERVE_BYTES,
  ) {}

  /** What can be written before the reserve is touched. Negative once it is. */
  room(): number {
    const nowMs = this.loop.elapsedMs();
    if (nowMs - this.measuredAtMs >= TRUSTED_MS) {
      this.roomBytes = this.disk.freeBytes() - this.reserveBytes;
      this.measuredAtMs = nowMs;
    }
    return this.roomBytes;
  }

  /** Checkpoints and compactions are how space comes back, so they may use most of the reserve. */
  upkeepRoom(): number {
    return this.room() + this.reserveBytes * 0.75;
  }

  /** A dead letter is written again before its old bytes go. It may use some of the reserve, so that a few never wait. */
  rewriteRoom(): number {
    return this.room() + this.reserveBytes * 0.25;
  }

  spend(sizeBytes: number): void {
    this.roomBytes -= sizeBytes;
  }
}
