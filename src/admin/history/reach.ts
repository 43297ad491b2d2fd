import type { Engine } from '../../engine/engine.ts';
import { steadyNow } from '../../engine/past/steady-alarm.ts';
import type { Mark } from './marks.ts';

export const keepsPast = ({ past, windows }: Engine): boolean => past !== undefined && windows.undoMs > 0;

/** The past from before a split has the keys of another shard, and only the older of the two shards has that past at all. */
const splitMsOf = ({ shard }: Engine): number => shard?.splitMs ?? 0;

/** How long ago the earliest moment that can be opened was. Steps of the clock that were seen do not count. */
export function reachMsOf(engine: Engine): number {
  const oldest = engine.past?.generations.at(0);
  if (oldest === undefined) return 0;
  // A generation that starts at 0 has the whole life of the directory.
  const keptMs = oldest.startMs === 0 ? Infinity : Math.max(steadyNow(engine) - oldest.sinceMs, 0);
  return Math.min(keptMs, engine.windows.undoMs, Math.max(engine.nowMs - splitMsOf(engine), 0));
}

/** The events that the past still reaches, the oldest first. */
export function eventsOf(engine: Engine): Mark[] {
  if (!keepsPast(engine)) return [];
  const earliestMs = steadyNow(engine) - engine.windows.undoMs;
  const marks = engine.events.all.filter(({ sinceMs }) => sinceMs >= earliestMs) as unknown as Mark[];
  return marks.filter(({ timeMs }) => timeMs >= splitMsOf(engine));
}

/** What the clock showed at the earliest moment that can be opened, or `undefined` if no past is kept. */
export function earliestMomentOf(engine: Engine): number | undefined {
  const { nowMs, past, windows } = engine;
  const oldest = past?.generations.at(0);
  if (oldest === undefined || windows.undoMs === 0) return undefined;
  const forwardMs = eventsOf(engine).reduce((total, { stepMs = 0 }) => total + Math.max(stepMs, 0), 0);
  return Math.min(Math.max(oldest.startMs, splitMsOf(engine), nowMs - forwardMs - windows.undoMs), nowMs);
}
