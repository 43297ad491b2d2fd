import { decodeEntry, type Entry, type Mark, markAfter, NO_MARK } from './entry.ts';
import { UnavailableError } from './failures.ts';
import type { Extent, NatsStream } from './nats-stream.ts';

/** A place between two messages of the journal's stream. */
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

/** A message that the stream was seen to hold. It may have been trimmed since, and then the caller begins again. */
export async function readEntry(stream: NatsStream, index: number): Promise<Entry> {
  const bytes = await stream.read(index);
  if (bytes === undefined) throw new UnavailableError(`${stream.name} lacks message ${index}`);
  return decodeEntry(bytes, index);
}

/** The place after a batch. If the stream does not reach so far, its end, and if it begins later, its beginning. */
export async function findBatch(
  stream: NatsStream,
  { firstIndex, lastIndex }: Extent,
  sequence: number,
): Promise<Position> {
  if (lastIndex === 0) return START;
  const first = await readEntry(stream, firstIndex);
  if (first.after.sequence >= sequence) return { ...positionAfter(firstIndex - 1, first), mark: first.after };
  let found = positionAfter(lastIndex, await readEntry(stream, lastIndex));
  for (let low = firstIndex; low < found.index && found.mark.sequence >= sequence; ) {
    const middle = Math.floor((low + found.index) / 2);
    const position = positionAfter(middle, await readEntry(stream, middle));
    if (position.mark.sequence >= sequence) found = position;
    else low = middle + 1;
  }
  return found;
}
