import type { Slice } from '../../memory/slice.ts';
import type { Chunk } from '../../values/entries/chunk.ts';
import type { Rows } from '../../values/entries/rows.ts';
import { bucketStartOf } from '../../values/stream/mark.ts';
import { chunkIndexOf, type Span } from '../../values/stream/ordinals.ts';
import type { Rule } from './plan.ts';
import type { Visit } from './visit.ts';

/** Deletes each entry that repeats the previous entry, unless it is its bucket's first or the stream's newest. */
export const prune: Rule = {
  takesWholeBuckets: false,
  *thin(visit, { from, to }) {
    const { log } = visit.stream;
    // Everything is looked up again after a wait, since the previous entry or the newest entry may have been deleted
    // meanwhile.
    for (; ; yield) {
      const index = chunkIndexOf(log, from);
      const chunk = log.chunks.at(index);
      if (chunk === undefined) return to;
      const span = { from, to: chunk === log.chunks.at(-1) ? Math.min(to, chunk.lastPlace().ordinal) : to };
      if (span.from >= span.to) return to;
      const before = rowBefore(chunk, from);
      const earlier = before === undefined && index > 0 ? index - 1 : index;
      if (!visit.bodies.require(earlier, index, to)) continue;
      const previous = earlier === index ? before : log.chunks[earlier].lastRow();
      return pruneChunk(visit, chunk, span, previous, visit.bodies.of(log.chunks[earlier]));
    }
  },
};

function rowBefore(chunk: Chunk, ordinal: number): Rows | undefined {
  const [ahead, rows] = [chunk.rows(), chunk.rows()];
  let isFound = false;
  while (ahead.next() && ahead.ordinal < ordinal) isFound = rows.next();
  return isFound ? rows : undefined;
}

function pruneChunk(visit: Visit, chunk: Chunk, span: Span, previous: Rows | undefined, previousBody: Slice): number {
  const { bucketMs, counts } = visit.plan;
  const body = visit.bodies.of(chunk);
  const bucketEndOf = ({ ms }: Rows): number => bucketStartOf(Number(ms), bucketMs) + bucketMs;
  let fields = previous?.fieldsIn(previousBody);
  let bucketEndMs = previous === undefined ? 0 : bucketEndOf(previous);
  return visit.thinChunk(chunk, span, (rows) => {
    const { ms, offset, sizeBytes } = rows;
    counts.scanned++;
    if (ms >= bucketEndMs) bucketEndMs = bucketEndOf(rows);
    else if (fields?.length === sizeBytes && fields.isAt(body.bytes, body.start + offset)) return true;
    fields = rows.fieldsIn(body);
    return false;
  });
}
