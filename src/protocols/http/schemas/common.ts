import { z } from 'zod';
import { toMilliseconds } from '../../../host/duration.ts';
import { MAX_DATABASES, MAX_SHARDS } from '../../../requests/limits.ts';

export const Bytes = z
  .union([z.string(), z.strictObject({ base64: z.base64() })], 'expected a string, or { "base64": "…" }')
  .meta({
    id: 'Bytes',
    description: 'A string stands for its UTF-8. Bytes that are not UTF-8 come, and any bytes may go, as `base64`.',
  });
export type Bytes = z.infer<typeof Bytes>;

export const Count = z.int().nonnegative();

export const Time = z.number().describe("Unix milliseconds, on the server's clock.");

export const Duration = z
  .union([z.string(), z.int().nonnegative()], "expected milliseconds, or a duration such as '1h30m'")
  .superRefine((duration, context) => {
    try {
      toMilliseconds(duration);
    } catch (error) {
      context.addIssue((error as Error).message);
    }
  })
  .meta({
    id: 'Duration',
    description: 'Milliseconds, or whole numbers with units, such as `250ms`, `1h30m` or `30d`.',
  });
export type Duration = z.infer<typeof Duration>;

/** A duration above zero, for a lifetime or a visibility timeout. */
export const Span = Duration.refine((duration) => /[1-9]/.test(String(duration)), 'it must be more than zero');

export const Problem = z
  .object({
    error: z.object({
      code: z.string().describe("`INVALID`, `NOTFOUND`, or the first word of a command's error, such as `NOPERM`."),
      message: z.string(),
      field: z.string().optional().describe('The parameter, header or part of the body that is at fault.'),
    }),
  })
  .meta({
    id: 'Problem',
    description: 'The body of every error. A streamed answer that fails ends with one as a line.',
  });
export type Problem = z.infer<typeof Problem>;

/** A whole number in a query or a path. */
export const whole = (min: number, max: number) =>
  z
    .string()
    .regex(/^\d{1,16}$/, 'expected a whole number')
    .transform(Number)
    .pipe(z.number().min(min).max(max))
    .meta({ type: 'integer', minimum: min, maximum: max });

export const wholeOr = (usual: number, min: number, max: number) =>
  whole(min, max).default(usual).meta({ default: usual });

export const flag = z.enum(['true', 'false']).transform((text) => text === 'true');

export const NoQuery = z.strictObject({});

export const InDatabase = z.strictObject({ db: wholeOr(0, 0, MAX_DATABASES - 1).describe('The database.') });

export const KeyPath = z.object({ key: z.string().describe("The key's bytes, percent-encoded.") });

export const KeyQuery = InDatabase.extend({
  key: z.string().optional().describe('Replaces the key in the path, which cannot be empty, `.` or `..`.'),
});

export const ofKey = { params: KeyPath, query: KeyQuery };

export const NamePath = z.object({ name: z.string().describe("The name's bytes, percent-encoded.") });

export const NameQuery = InDatabase.extend({
  name: z.string().optional().describe('Replaces the name in the path, which cannot be `.` or `..`.'),
});

export const Etag = z.string().describe('Stands for these settings, in `If-Match`. It is also the header `ETag`.');

export const Conditions = z.object({
  'If-Match': z.string().optional().describe('Only if it is there, with this `etag`. Otherwise the answer is 412.'),
  'If-None-Match': z.string().optional().describe('With `*`, only if there is none of this name.'),
});

export const Progress = z.number().min(0).max(1).describe('The share of the keys that has been looked at.');

/** A shard's own cursor is less than this. */
export const CURSORS_PER_SHARD = 2 ** 31;

export const ListQuery = InDatabase.extend({
  match: z.string().optional().describe('A glob, as in SCAN.'),
  orPrefix: z.string().optional().describe('Keys that begin with exactly these bytes are listed whatever `match` is.'),
  cursor: wholeOr(0, 0, MAX_SHARDS * CURSORS_PER_SHARD - 1),
  count: wholeOr(100, 1, 1000).describe('About how many to return.'),
});

/** A page ends when it is full or has taken a quarter of a second, so it may be empty and yet not the last. */
export const Page = z.object({
  now: Time,
  cursor: Count.nullable().describe('Gives the next page, or null after the last. A key may be on two pages.'),
  progress: Progress,
});

export const Pairs = z.array(z.tuple([Bytes, Bytes])).meta({ id: 'Pairs', description: 'Names and values, in order.' });
export type Pairs = z.infer<typeof Pairs>;

export const NewPairs = z.union(
  [z.record(z.string(), Bytes), Pairs],
  'expected an object of strings, or an array of pairs',
);

export const Deleted = z.object({ deleted: z.boolean() });

export const Counted = z.object({ count: Count });
