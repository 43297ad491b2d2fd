import type { Entry } from '../../../engine/keyspace.ts';
import { ForecastTally } from '../../../features/survey/forecast.ts';
import { LeakTally } from '../../../features/survey/leaks.ts';
import { Walk } from '../../../features/survey/walk.ts';
import { Slice } from '../../../memory/slice.ts';
import type { Steps } from '../../../memory/steps.ts';
import { fromUrl, toBytes } from '../bytes.ts';
import type { Caller } from '../caller.ts';
import { lines, type Route } from '../route.ts';
import type { KeyType } from '../schemas/keys.ts';
import { Forecast, Leaks, LeaksQuery, SurveyQuery } from '../schemas/surveys.ts';
import { PAGE_MS, requireMeasures, visibleKeys } from './search.ts';

/** Long enough for a sample of many thousand keys, and too short to be noticed. */
export const FIRST_LINE_MS = 100;

/** How a line says how far it has got, and by what its figures are scaled up. */
export function standing(progress: number, isLast: boolean) {
  return { line: { progress, isEstimate: progress < 1, isLast }, factor: progress === 0 ? 1 : 1 / progress };
}

/** Gives a tally every visible key, and yields it now and then. A flush or a swap starts it again. */
async function* survey<Tally extends { add(entry: Entry): void }>(
  caller: Caller,
  sample: number | undefined,
  begin: () => Tally,
) {
  const { db } = caller;
  const isVisible = visibleKeys(caller);
  requireMeasures(caller);
  let tally!: Tally;
  let walk!: Walk;
  function* steps(): Steps {
    do {
      if (walk === undefined || walk.isStale) {
        tally = begin();
        walk = new Walk(db, (entry) => isVisible(db.nameOf(entry)) && tally.add(entry));
      }
      yield* walk.step();
    } while (!walk.isDone && walk.keyCount < (sample ?? Infinity));
  }
  const running = steps();
  for (let isLast = false, limitMs = FIRST_LINE_MS; !isLast; limitMs = PAGE_MS) {
    isLast = await caller.advance(running, limitMs);
    caller.require(['SCAN', 0]);
    requireMeasures(caller);
    yield { tally, ...standing(walk.progress, isLast) };
  }
}

export const surveyRoutes: readonly Route[] = [
  lines(
    {
      id: 'forecast',
      method: 'get',
      path: '/api/forecast',
      summary: 'Adds up the keys and bytes that will expire over the next minute, hour, day and month.',
      query: SurveyQuery,
      answer: Forecast,
    },
    async function* ({ caller, query }) {
      for await (const { tally, line, factor } of survey(
        caller,
        query.sample,
        () => new ForecastTally(caller.policies),
      ))
        yield [{ ...line, ...tally.show(factor) }];
    },
  ),
  lines(
    {
      id: 'findLeaks',
      method: 'get',
      path: '/api/leaks',
      summary: 'Ranks key prefixes by the memory that they hold with no lifetime.',
      query: LeaksQuery,
      answer: Leaks,
    },
    async function* ({ caller, query: { sample, prefix = '', count } }) {
      const begin = (): LeakTally => new LeakTally(caller.policies, Slice.of(fromUrl(prefix)), count);
      for await (const { tally, line, factor } of survey(caller, sample, begin)) {
        const shown = tally.show(factor);
        const rows = shown.rows.map((row) => ({
          ...row,
          prefix: toBytes(row.prefix),
          pattern: toBytes(row.pattern),
          example: toBytes(row.example),
          types: row.types as KeyType[],
        }));
        yield [{ ...line, isEstimate: line.isEstimate || tally.isLossy, ...shown, rows }];
      }
    },
  ),
];
