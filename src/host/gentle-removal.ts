import fs, { type FileHandle } from 'node:fs/promises';
import { systemLoop } from './loop.ts';

const STEP_BYTES = 2 * 1024 * 1024;
const PAUSE_MS = 1;

/**
 * A file system frees a removed file in one go, and every sync waits meanwhile: 200 ms for a large checkpoint.
 * So a file is held open while it loses its name, and is then cut down a little at a time.
 */
export class GentleRemoval {
  /** How many of the database's own handles each inode has. */
  private readonly handleCounts = new Map<number, number>();
  private work: Promise<void> = Promise.resolve();
  private isHurried = false;

  /** `syncNames` comes before any cut, or a crash could bring the name back without the contents. */
  constructor(private readonly syncNames: () => Promise<void>) {}

  /** Keeps a file whole while the database has it open. Returns what to call when it no longer does. */
  async protect(handle: FileHandle): Promise<() => void> {
    const { ino } = await handle.stat();
    this.handleCounts.set(ino, (this.handleCounts.get(ino) ?? 0) + 1);
    return () => {
      const count = (this.handleCounts.get(ino) ?? 0) - 1;
      if (count > 0) this.handleCounts.set(ino, count);
      else this.handleCounts.delete(ino);
    };
  }

  /** Runs `unlink`, which takes the name from the file at `path`, if there is one. */
  async around(path: string, unlink: () => Promise<void>): Promise<void> {
    const handle = await fs.open(path, 'r+').catch(() => undefined);
    try {
      await unlink();
    } finally {
      // Whatever goes wrong, closing the file frees it.
      if (handle !== undefined)
        this.work = this.work.then(() => this.cutDown(handle).finally(() => handle.close())).catch(() => {});
    }
  }

  /** Resolves when the files that have lost their names so far are freed. */
  freed(): Promise<void> {
    return this.work;
  }

  finish(): Promise<void> {
    this.isHurried = true;
    return this.work;
  }

  private async cutDown(handle: FileHandle): Promise<void> {
    const { ino, nlink, size } = await handle.stat();
    if (nlink > 0 || size <= STEP_BYTES || this.handleCounts.has(ino)) return;
    await this.syncNames();
    for (let left = size - STEP_BYTES; left > 0 && !this.isHurried; left -= STEP_BYTES) {
      await handle.truncate(left);
      await new Promise<void>((resolve) => systemLoop.after(PAUSE_MS, resolve));
    }
  }
}
