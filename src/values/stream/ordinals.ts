import { searchFirst } from '../../memory/search.ts';
import type { EntryLog } from '../entries/entry-log.ts';
import type { Rows } from '../entries/rows.ts';

// An entry keeps its ordinal for good, and a new one gets a higher one whatever its id. So work that is done in
// steps keeps its place by ordinals, and looks for the chunk again at each step.

/** The ordinals from `from` up to but not including `to`. */
export interface Span {
  readonly from: number;
  readonly to: number;
}

/** The first chunk that may have an entry at or after the ordinal. */
export function chunkIndexOf({ chunks }: EntryLog, ordinal: number): number {
  return searchFirst(chunks.length, (index) => chunks[index].last.ordinal >= ordinal);
}

/**
 * The ordinal of the first entry from this time on, or else one past the newest. Replay works out marks with it, so it
 * must not depend on where chunks end, which is not journalled.
 */
export function ordinalAt(log: EntryLog, ms: number): number {
  const id = { ms, seq: 0 };
  for (let index = log.indexFor(id); index < log.chunks.length; index++) {
    const rows = log.chunks[index].rows();
    if (rows.seek(id)) return rows.ordinal;
  }
  return (log.last()?.ordinal ?? -1) + 1;
}

/** Goes to the next entry that is in the span. */
export function nextIn(rows: Rows, { from, to }: Span): boolean {
  while (rows.next()) if (rows.ordinal >= from) return rows.ordinal < to;
  return false;
}

/** Whether each of these entries is still there. The ordinals rise. */
export function hasAll(log: EntryLog, ordinals: readonly number[]): boolean {
  for (let found = 0; found < ordinals.length; ) {
    const foundBefore = found;
    const rows = log.chunks.at(chunkIndexOf(log, ordinals[found]))?.rows();
    while (rows?.next()) if (rows.ordinal === ordinals[found]) found++;
    if (found === foundBefore) return false;
  }
  return true;
}
