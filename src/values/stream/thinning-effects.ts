import type { Entry, Keyspace } from '../../engine/keyspace/keyspace.ts';
import type { Effect, KeyImage } from '../../engine/keyspace/kind.ts';
import { invariant } from '../../memory/invariant.ts';
import type { Place } from '../entries/rows.ts';
import { compareIds, type StreamId } from '../entries/stream-id.ts';
import { type Mark, readMark, readSpans, unsettled, writeMark, writeSpans } from './mark.ts';
import { chunkIndexOf, type Span } from './ordinals.ts';
import type { Stream } from './stream.ts';

// The effects by which jobs thin a stream and record their progress. A mark is not part of the stream's data, so
// changing a mark sends no event and does not count as a write.

const THIN: Effect = {
  code: 103,
  replay: (db, key, input) => thinStream(db, db.existing(key), input.varint(), readSpans(input)),
};

/**
 * Deletes the entries in these spans, for the job that owns the mark. Each span must begin and end with an existing
 * entry.
 */
export function thinStream(db: Keyspace, entry: Entry, markId: number, spans: readonly Span[]): void {
  const stream = db.large(entry) as Stream;
  const { log } = stream;
  const out = db.record(THIN, entry)?.varint(markId);
  if (out !== undefined) writeSpans(out, spans);
  db.beginChange(entry);
  const ends: Place[] = [];
  let next = 0;
  for (let ordinal = spans[0].from; next < spans.length; ) {
    const index = chunkIndexOf(log, ordinal);
    invariant(index < log.chunks.length, 'thinned entries were there');
    ordinal = log.chunks[index].last.ordinal + 1;
    log.deleteWhere(index, (rows) => {
      if (next === spans.length || rows.ordinal < spans[next].from) return false;
      if (ends.length === 0) ends.push(rows.place());
      if (rows.ordinal === spans[next].to - 1 && ++next === spans.length) ends.push(rows.place());
      return true;
    });
  }
  noteDeleted(stream, ends[0], ends[1], markId);
  db.endChange(entry);
}

/** Updates the stream after entries between two ids were deleted. If a job deleted them, `markId` is that job's mark. */
export function noteDeleted(stream: Stream, first: StreamId, last: StreamId, markId?: number): void {
  if (compareIds(last, stream.maxDeletedId) > 0) stream.maxDeletedId = { ms: last.ms, seq: last.seq };
  noteGaps(stream, first, last, markId);
}

/** The part of `noteDeleted` that a trim needs too. Every other job must look at the entries' buckets again. */
export function noteGaps(stream: Stream, first: StreamId, last: StreamId, markId?: number): void {
  stream.kept?.followDeletion(first, last);
  if (stream.marks.every(({ id }) => id === markId)) return;
  stream.marks = stream.marks.map((mark) =>
    mark.id === markId ? mark : unsettled(mark, stream.log, Number(first.ms), Number(last.ms)),
  );
}

const MARK: Effect = {
  code: 104,
  keepsData: true,
  replay: (db, key, input) => setMark(db, db.existing(key), readMark(input)),
};

export function setMark(db: Keyspace, entry: Entry, mark: Mark): void {
  const out = db.record(MARK, entry);
  if (out !== undefined) writeMark(out, mark);
  db.beginChange(entry);
  const stream = db.large(entry) as Stream;
  stream.marks = stream.marks.filter(({ id }) => id !== mark.id).concat(mark);
  db.reindex(entry);
}

const UNMARK: Effect = { code: 105, replay: (db, key, input) => dropMark(db, db.existing(key), input.varint()) };

export function dropMark(db: Keyspace, entry: Entry, markId: number): void {
  db.record(UNMARK, entry)?.varint(markId);
  db.beginChange(entry);
  const stream = db.large(entry) as Stream;
  stream.marks = stream.marks.filter(({ id }) => id !== markId);
}

export function saveMarks({ marks }: Stream, image: KeyImage): void {
  for (const mark of marks) writeMark(image.record(MARK), mark);
}

export const thinningEffects: readonly Effect[] = [THIN, MARK, UNMARK];
