import type { EntryLog } from '../entries/entry-log.ts';
import { ordinalAt, type Span } from './ordinals.ts';

/** Beyond this many, the nearest two gaps become one, and what lies between them is read again. */
const MAX_GAPS = 16;

/** Shared, as most marks have none. */
export const NO_GAPS: readonly Span[] = [];

/**
 * How far one way of thinning has got with a stream. An entry before the frontier and in no gap is settled: it
 * stays for as long as nothing else in its bucket comes or goes.
 */
export interface Mark {
  readonly id: number;
  readonly bucketMs: number;
  /** That of the stream's oldest entry, which shows afterwards that it has been trimmed. */
  readonly firstOrdinal: number;
  /** No entry from this ordinal on has been looked at. */
  readonly frontier: number;
  /** What to come back to, in order. */
  readonly gaps: readonly Span[];
}

export const bucketStartOf = (ms: number, bucketMs: number): number => ms - (ms % bucketMs);

/** The first run of ordinals from `ordinal` on that are not settled. */
export function unsettledFrom({ frontier, gaps }: Mark, ordinal: number): Span {
  const { from, to } = gaps.find((gap) => gap.to > ordinal) ?? { from: frontier, to: Infinity };
  return { from: Math.max(from, ordinal), to };
}

/** The mark once `span` has been looked at, with `left` to come back to. The same one if that changes nothing. */
export function settled(mark: Mark, span: Span, left: readonly Span[]): Mark {
  const outside = mark.gaps.flatMap(({ from, to }) => [
    { from, to: Math.min(to, span.from) },
    { from: Math.max(from, span.to), to },
  ]);
  return changed(mark, Math.max(mark.frontier, span.to), [...outside, ...left]);
}

/** The mark after someone else has deleted entries between these two times, whose buckets may now need more. */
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

/** Makes one of the sorted spans that are no more than `distance` apart. */
function joined(spans: readonly Span[], distance = 0): Span[] {
  const all: Span[] = [];
  for (const span of spans) {
    const before = all.at(-1);
    if (before === undefined || span.from - before.to > distance) all.push(span);
    else all[all.length - 1] = { from: before.from, to: Math.max(before.to, span.to) };
  }
  return all;
}
