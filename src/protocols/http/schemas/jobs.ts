import { z } from 'zod';
import { Bytes, Count, Duration, Etag, Time } from './common.ts';

const Kind = z.enum(['prune', 'digest', 'push']);

export const JobChange = z
  .strictObject({
    kind: Kind,
    enabled: z.boolean(),
    schedule: z.string(),
    timezone: z.string(),
    match: Bytes,
    olderThan: Duration,
    bucket: Duration,
    field: Bytes,
    queue: Bytes,
    body: Bytes,
  })
  .partial()
  .meta({ id: 'JobChange', description: 'The settings of JOB SET. Those left out stay as they are.' });
export type JobChange = z.infer<typeof JobChange>;

export const JobCounts = z.object({ streams: Count, scanned: Count, deleted: Count, skipped: Count, failed: Count });
export type JobCounts = z.infer<typeof JobCounts>;

export const Job = JobCounts.extend({
  name: Bytes,
  etag: Etag,
  kind: Kind,
  enabled: z.boolean(),
  schedule: z.string(),
  timezone: z.string(),
  match: Bytes.optional(),
  olderThan: Count.optional(),
  bucket: Count.optional(),
  field: Bytes.optional(),
  queue: Bytes.optional(),
  body: Bytes.optional(),
  state: z.enum(['idle', 'waiting', 'running']),
  progress: z.number().nullable().describe('In percent, while it runs.'),
  nextRun: Time.nullable(),
  lastRun: Time.nullable(),
  lastResult: z.enum(['done', 'failed', 'cancelled']).nullable(),
  lastError: z.string().nullable(),
  runs: Count,
}).meta({ id: 'Job', description: 'The counts are those of the pass under way, or else of the last.' });
export type Job = z.infer<typeof Job>;

export const JobList = z.object({ now: Time, jobs: z.array(Job) });
export type JobList = z.infer<typeof JobList>;

export const JobRun = z.strictObject({ dryRun: z.boolean().describe('Only count what the pass would delete.') });

export const Stopped = z.object({ stopped: z.boolean().describe('Whether a pass was running or waiting.') });
