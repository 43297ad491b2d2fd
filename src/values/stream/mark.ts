import type { ByteReader } from '../../memory/byte-reader.ts';
import type { ByteWriter } from '../../memory/byte-writer.ts';
import type { EntryLog } from '../entries/entry-log.ts';
import { ordinalAt, type Span } from './ordinals.ts';

/**
 * A mark has at most this many gaps. Beyond that, the closest gaps are merged, and the entries between them are read
 * again.
 */
const MAX_GAPS = 16;

/** Most marks have no gaps, so they share one empty array. */
export const NO_GAPS: readonly Span[] = [];

/**
 * How far one job has got with thinning a stream. Jobs thin entries by buckets of time. An entry that is before the
 * frontier and in no gap is settled: the job need not look at it again, unless another entry in its bucket is added or
 * deleted.
 */
export interface Mark {
  readonly id: number;
  readonly bucketMs: number;
  /**
   * The ordinal of the stream's oldest entry when the mark was set. A later difference shows that the stream was
   * trimmed.
   */
  readonly firstOrdinal: number;
  /** The job has not looked at any entry from this ordinal on. */
  readonly frontier: number;
  /** The spans before the frontier that the job must look at again, in order. */
  readonly gaps: readonly Span[];
}

export const bucketStartOf = (ms: number, bucketMs: number): number => ms - (ms % bucketMs);

/** The first span of unsettled ordinals from `ordinal` on. */
export function unsettledFrom({ frontier, gaps }: Mark, ordinal: number): Span {
  const { from, to } = gaps.find((gap) => gap.to > ordinal) ?? { from: frontier, to: Infinity };
  return { from: Math.max(from, ordinal), to };
}

/**
 * Returns the mark after the job has looked at `span`, except that it must come back to the spans in `left`. Returns
 * the same object if nothing changes.
 */
export function settled(mark: Mark, span: Span, left: readonly Span[]): Mark {
  const outside = mark.gaps.flatMap(({ from, to }) => [
    { from, to: Math.min(to, span.from) },
    { from: Math.max(from, span.to), to },
  ]);
  return changed(mark, Math.max(mark.frontier, span.to), [...outside, ...left]);
}

/**
 * Returns the mark after a client or another job has deleted entries between two times. The buckets of those entries
 * become a gap, because the job may now have to thin them differently.
 */
export function unsettled(mark: Mark, log: EntryLog, firstMs: number, lastMs: number): Mark {
  const { bucketMs, frontier, gaps } = mark;
  const from = ordinalAt(log, bucketStartOf(firstMs, bucketMs));
  if (from >= frontier) return mark;
  const to = Math.min(ordinalAt(log, bucketStartOf(lastMs, bucketMs) + bucketMs), frontier);
  return changed(mark, frontier, [...gaps, { from, to }]);
}

function changed(mark: Mark, frontier: number, spans: readonly Span[]): Mark {
  const gaps = spans.length === 0 ? NO_GAPS : united(spans);
  const isSame =
    frontier === mark.frontier &&
    gaps.length === mark.gaps.length &&
    gaps.every(({ from, to }, index) => from === mark.gaps[index].from && to === mark.gaps[index].to);
  return isSame ? mark : { id: mark.id, bucketMs: mark.bucketMs, firstOrdinal: mark.firstOrdinal, frontier, gaps };
}

function united(spans: readonly Span[]): Span[] {
  const apart = joined(spans.filter(({ from, to }) => from < to).sort((a, b) => a.from - b.from));
  if (apart.length <= MAX_GAPS) return apart;
  const distances = apart.slice(1).map(({ from }, index) => from - apart[index].to);
  return joined(apart, distances.sort((a, b) => b - a)[MAX_GAPS - 1]);
}

/** Merges neighbouring spans that are at most `distance` apart. The spans must be sorted. */
function joined(spans: readonly Span[], distance = 0): Span[] {
  const all: Span[] = [];
  for (const span of spans) {
    const before = all.at(-1);
    if (before === undefined || span.from - before.to > distance) all.push(span);
    else all[all.length - 1] = { from: before.from, to: Math.max(before.to, span.to) };
  }
  return all;
}

export function writeMark(out: ByteWriter, { id, bucketMs, firstOrdinal, frontier, gaps }: Mark): void {
  writeSpans(out.varint(id).varint(bucketMs).varint(firstOrdinal).varint(frontier), gaps);
}

export function readMark(input: ByteReader): Mark {
  return {
    id: input.varint(),
    bucketMs: input.varint(),
    firstOrdinal: input.varint(),
    frontier: input.varint(),
    gaps: readSpans(input),
  };
}

export function writeSpans(out: ByteWriter, spans: readonly Span[]): void {
  let end = 0;
  out.varint(spans.length);
  for (const { from, to } of spans) {
    out.varint(from - end).varint(to - from);
    end = to;
  }
}

export function readSpans(input: ByteReader): readonly Span[] {
  const length = input.varint();
  if (length === 0) return NO_GAPS;
  let to = 0;
  return Array.from({ length }, () => {
    const from = to + input.varint();
    to = from + input.varint();
    return { from, to };
  });
}
