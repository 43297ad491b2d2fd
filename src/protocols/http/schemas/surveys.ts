import { z } from 'zod';
import { Bytes, Count, InDatabase, Progress, Time, whole, wholeOr } from './common.ts';
import { KeyType } from './keys.ts';

/** Each line of a survey replaces the one before. */
export const SurveyLine = z.object({
  progress: Progress,
  isEstimate: z.boolean().describe('Whether the figures are scaled up from the keys looked at so far.'),
  isLast: z.boolean(),
});

export const SurveyQuery = InDatabase.extend({
  sample: whole(1000, Number.MAX_SAFE_INTEGER)
    .optional()
    .describe('Stop with an estimate from about this many keys and all that hold 64 KiB or more.'),
});

const Amount = z.object({ keys: Count, bytes: Count });

const Horizon = z.object({
  stepMs: Count,
  keys: z.array(Count).describe('How many expire in each step from `from` on.'),
  bytes: z.array(Count),
});

export const Forecast = SurveyLine.extend({
  from: Time,
  horizons: z
    .object({ minute: Horizon, hour: Horizon, day: Horizon, month: Horizon })
    .describe(
      'Bytes go by the deadline of each element, entry and message, and keys by when they go. In 60, 60, 48 and 30 steps. Each includes the shorter ones.',
    ),
  later: Amount.describe('With a deadline beyond the month.'),
  within: Amount.describe(
    'With no deadline, but held within a limit by a policy, or with a `ttl` that waits for their pending work.',
  ),
  never: Amount.describe('The rest, which `/api/leaks` breaks down.'),
}).meta({ id: 'Forecast' });
export type Forecast = z.infer<typeof Forecast>;

export const LeaksQuery = SurveyQuery.extend({
  prefix: z.string().optional().describe('Only keys that begin so, by their next part.'),
  count: wholeOr(50, 1, 1000),
});

export const Leak = Amount.extend({
  prefix: Bytes,
  pattern: Bytes.describe("The glob for a policy or a search. It matches this row's keys and no others."),
  isKey: z.boolean().describe('The prefix is a whole key, with nothing below it.'),
  example: Bytes,
  types: z.array(KeyType),
  all: Amount.describe('With those that do have a lifetime.'),
}).meta({ id: 'Leak' });
export type Leak = z.infer<typeof Leak>;

export const Leaks = SurveyLine.extend({
  rows: z.array(Leak).describe('The prefixes that hold the most memory with no lifetime, the largest first.'),
  other: Amount.describe('With no lifetime, and in no row.'),
  never: Amount.describe('The rows and the other together.'),
  kept: Amount.extend({
    rows: z
      .array(z.object({ key: Bytes, type: KeyType, bytes: Count, messages: Count.nullable() }))
      .describe('The largest of them.'),
  }).describe(
    "Queues with messages and unfinished instances, whose policy's `ttl` waits for that work. Not in `never`.",
  ),
  all: Amount,
}).meta({ id: 'Leaks' });
export type Leaks = z.infer<typeof Leaks>;
