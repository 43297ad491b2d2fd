import { z } from 'zod';
import { Bytes, Count, flag, KeyPath, KeyQuery, NewPairs, Page, Pairs, whole, wholeOr } from './common.ts';
import { Excerpt, KeyDetailQuery, KeySummary } from './keys.ts';

const Id = z.string().regex(/^\d{1,20}(-\d{1,20})?$/, 'expected an id, such as 1767225600000-0');

export const StreamSummary = KeySummary.extend({
  length: Count,
  lastId: z.string(),
  isFeed: z.boolean().describe('Whether a policy records what expires in it.'),
  groups: z.array(z.object({ name: Bytes, consumers: Count, pending: Count, lag: Count })),
}).meta({ id: 'StreamSummary' });
export type StreamSummary = z.infer<typeof StreamSummary>;

export const StreamPage = Page.extend({ streams: z.array(StreamSummary) });

export const EntriesQuery = KeyQuery.extend({
  after: Id.optional().describe('Begin after this id. By default, at the oldest entry.'),
  last: whole(0, 1000).optional().describe('Or begin with the newest so many.'),
  until: Id.optional().describe('End with this id.'),
  count: whole(1, Number.MAX_SAFE_INTEGER).optional().describe('End after this many.'),
  follow: flag.default(false).describe('Wait for new entries, in place of ending at the newest.'),
});
export type EntriesQuery = z.infer<typeof EntriesQuery>;

export const StreamEntry = z.object({ id: z.string(), fields: Pairs }).meta({ id: 'StreamEntry' });
export type StreamEntry = z.infer<typeof StreamEntry>;

export const NewEntry = z.strictObject({ id: Id.optional().describe('By default, the next.'), fields: NewPairs });

export const AddedEntry = z.object({ id: z.string() });

export const EntryPath = KeyPath.extend({ id: Id });

export const ContentsQuery = KeyDetailQuery.extend({
  cursor: wholeOr(0, 0, 2 ** 31 - 1).describe('The index of the first item.'),
});

export const ContentsValueQuery = ContentsQuery.omit({ count: true, open: true });

export const FeedContents = z.object({
  items: z.array(z.object({ name: Excerpt, value: Excerpt })).describe('A string is the one item `value`.'),
  cursor: Count.nullable().describe('Gives the next items, or null after the last.'),
});
export type FeedContents = z.infer<typeof FeedContents>;
