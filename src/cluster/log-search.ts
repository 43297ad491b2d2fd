import type { Extent, ReplicatedLog } from './backend.ts';
import { decodeEntry, type Entry, GENERATIONS, type Mark, markAfter, NO_MARK } from './entry.ts';
import { UnavailableError } from './failures.ts';

/** A place between two messages of the journal's log. */
export interface Position {
  /** Of the message before it. */
  readonly index: number;
  readonly mark: Mark;
  readonly generation: number;
  readonly imageIndex: number;
}

export const START: Position = { index: 0, mark: NO_MARK, generation: 0, imageIndex: 0 };

export function positionAfter(index: number, entry: Entry): Position {
  return { index, mark: markAfter(entry), generation: entry.generation, imageIndex: entry.imageIndex };
}

/** Whether no owner has written up to this place. Only a seed is an image in the first generation. */
export function isBeforeFirstOwner({ index, imageIndex, generation }: Position): boolean {
  return index === imageIndex && generation === 0;
}

/** A message that the log was seen to hold. It may have been trimmed since, and then the caller begins again. */
export async function readEntry(log: ReplicatedLog, index: number): Promise<Entry> {
  const stored = await log.read(index);
  if (stored === undefined) throw new UnavailableError(`${log.name} lacks message ${index}`);
  return decodeEntry(stored.bytes, index);
}

/**
 * The end of the journal that has no holes. A server that has crashed may bring a trimmed generation back, as NATS did
 * until 2.10.28 and 2.11.2, and the next trim then leaves a hole after it. The latest generations are always whole.
 */
export async function withoutHoles(log: ReplicatedLog, extent: Extent): Promise<Extent> {
  if (!extent.hasHoles) return extent;
  const { generation } = await readEntry(log, extent.lastIndex);
  let firstIndex = extent.lastIndex;
  for (let low = extent.firstIndex; low < firstIndex; ) {
    const middle = Math.floor((low + firstIndex) / 2);
    const stored = await log.read(middle);
    if (stored && decodeEntry(stored.bytes, middle).generation > generation - GENERATIONS) firstIndex = middle;
    else low = middle + 1;
  }
  // A server that lags lacks the newest messages too, which must not pass for a hole.
  const before = await log.read(firstIndex - 1);
  if (before && decodeEntry(before.bytes, firstIndex - 1).generation > generation - GENERATIONS)
    throw new UnavailableError(`${log.name} changed while it was searched`);
  return { ...extent, firstIndex, hasHoles: false };
}

/** The place after a batch. If the log does not reach so far, its end, and if it begins later, its beginning. */
export async function findBatch(log: ReplicatedLog, extent: Extent, sequence: number): Promise<Position> {
  const { firstIndex, lastIndex } = await withoutHoles(log, extent);
  if (lastIndex === 0) return START;
  const first = await readEntry(log, firstIndex);
  if (first.after.sequence >= sequence) return { ...positionAfter(firstIndex - 1, first), mark: first.after };
  let found = positionAfter(lastIndex, await readEntry(log, lastIndex));
  for (let low = firstIndex; low < found.index && found.mark.sequence >= sequence; ) {
    const middle = Math.floor((low + found.index) / 2);
    const position = positionAfter(middle, await readEntry(log, middle));
    if (position.mark.sequence >= sequence) found = position;
    else low = middle + 1;
  }
  return found;
}
