import type { LiveBlock, LiveSegment } from '../storage/live-map.ts';

/** The end of a run that covers all of its block. */
const WHOLE = 2 ** 32 - 1;

/**
 * Which bytes of a segment a map calls live, in a form that is small enough to keep. Each run of bytes is three numbers: its
 * block's offset, its start and its end. The runs are in order, and no two of them touch.
 */
export type Coverage = Uint32Array;

function runsOf({ offset, ranges = [0, WHOLE] }: LiveBlock): number[] {
  const starts = Array.from({ length: ranges.length / 2 }, (_, at) => 2 * at).sort((a, b) => ranges[a] - ranges[b]);
  const runs: number[] = [];
  for (const at of starts) {
    const [start, end, last] = [ranges[at], Math.min(ranges[at + 1], WHOLE), runs.length - 1];
    if (last > 0 && start <= runs[last]) runs[last] = Math.max(runs[last], end);
    else runs.push(offset, start, end);
  }
  return runs;
}

export const coverageOf = ({ blocks }: LiveSegment): Coverage =>
  Uint32Array.from([...blocks.values()].sort((a, b) => a.offset - b.offset).flatMap(runsOf));

/** Whether every byte of `inner` is in `outer`. */
export function covers(outer: Coverage, inner: Coverage): boolean {
  for (let [at, from] = [0, 0]; at < inner.length; at += 3) {
    const [offset, start, end] = [inner[at], inner[at + 1], inner[at + 2]];
    while (from < outer.length && (outer[from] < offset || (outer[from] === offset && outer[from + 2] < end)))
      from += 3;
    if (outer[from] !== offset || outer[from + 1] > start) return false;
  }
  return true;
}
