import type { Disk } from '../host/disk.ts';
import type { DiskSpace } from './disk-space.ts';
import { UNPUBLISHED } from './frame-writer.ts';
import type { Journal } from './journal.ts';

/** Where a durable database keeps its state. */
export interface Store {
  readonly disk: Disk;
  readonly journal: Journal;
  readonly space: DiskSpace;
}

/** Removes the files that a crash left half written. */
export async function removeUnpublished(disk: Disk): Promise<void> {
  for (const name of await disk.list()) if (name.endsWith(`.ebb${UNPUBLISHED}`)) await disk.remove(name);
}
