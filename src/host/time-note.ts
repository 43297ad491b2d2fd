import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { LOCK_FILE } from './system-disk.ts';

// A data directory's lock file holds the last time that its database noted, in Unix milliseconds as decimal text. The
// note only lets a start say that the clock has been set back, so it is not synced, and a failure to use it is ignored.

/** Every note has this length, so that writing over one needs no room on the disk. */
const DIGITS = 15;

/** 0 if the directory has no note. */
export function readTimeNote(directory: string): number {
  try {
    return Number(readFileSync(path.join(directory, LOCK_FILE), 'latin1').slice(0, DIGITS)) || 0;
  } catch {
    return 0;
  }
}

export function writeTimeNote(directory: string, timeMs: number): void {
  try {
    writeFileSync(path.join(directory, LOCK_FILE), String(timeMs).padStart(DIGITS, '0'), { flag: 'r+' });
  } catch {
    // The disk is full or failing, which the journal reports.
  }
}
