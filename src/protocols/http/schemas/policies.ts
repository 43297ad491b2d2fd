import { z } from 'zod';
import { Bytes, Count, Duration, Etag } from './common.ts';
import { SurveyLine } from './surveys.ts';

/** As in POLICY SET, in camel case. null is `none`. */
const settings = <Span extends z.ZodType, Size extends z.ZodType>(duration: Span, size: Size) => ({
  ttl: duration.nullish(),
  maxTtl: duration.nullish(),
  elementTtl: duration.nullish(),
  refresh: z.enum(['write', 'access', 'never']).nullish(),
  feed: Bytes.nullish(),
  maxAge: duration.nullish(),
  maxLength: Count.nullish(),
  maxBytes: size.nullish(),
  overflow: z.enum(['drop-head', 'reject-publish']).nullish(),
  messageTtl: duration.nullish(),
  deadLetter: Bytes.nullish(),
  deliveryLimit: Count.nullish(),
  retryMin: duration.nullish(),
  retryMax: duration.nullish(),
  retryMultiplier: z.number().nullish(),
});

export const NewPolicy = z
  .strictObject({
    pattern: Bytes,
    priority: z.int().optional(),
    ...settings(Duration, z.union([z.string(), Count], "expected bytes, or a size such as '64mb'")),
  })
  .meta({ id: 'NewPolicy', description: 'The settings of POLICY SET. null is `none`.' });
export type NewPolicy = z.infer<typeof NewPolicy>;

export const Policy = z
  .object({ name: Bytes, etag: Etag, pattern: Bytes, priority: z.int(), ...settings(Count, Count) })
  .meta({ id: 'Policy', description: 'In milliseconds and bytes. null is `none`.' });
export type Policy = z.infer<typeof Policy>;

export const PolicyList = z.object({ policies: z.array(Policy) });
export type PolicyList = z.infer<typeof PolicyList>;

export const PolicyPreview = SurveyLine.extend({ keys: Count, entries: Count, bytes: Count }).meta({
  id: 'PolicyPreview',
  description: 'What the policy would touch: the keys, their elements and entries, and the size of those.',
});
export type PolicyPreview = z.infer<typeof PolicyPreview>;
