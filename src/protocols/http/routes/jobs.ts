import type { AnyValue } from '../../../features/clients/value-reply.ts';
import { settingWords, toObject } from '../bytes.ts';
import type { Caller } from '../caller.ts';
import { type Faults, invalid, notFound } from '../problem.ts';
import { json, type Route } from '../route.ts';
import { Deleted, InDatabase, NamePath, NameQuery } from '../schemas/common.ts';
import { Job, JobChange, JobCounts, JobList, JobRun } from '../schemas/jobs.ts';

const FAULTS: Faults = [
  [/(?:job setting|needs the setting|the value of) ([\w-]+)/, '$1'],
  [/job's (name|body)/, '$1'],
];

const ofName = { params: NamePath, query: NameQuery, faults: FAULTS };

function toJob(map: AnyValue): Job {
  const job = toObject(map);
  return { ...job, enabled: job.enabled === 'yes' } as Job;
}

async function getJob(caller: Caller, name: Buffer): Promise<Job> {
  const map = await caller.call(['JOB', 'GET', name]);
  if (map === null) throw notFound('job', 'name');
  return toJob(map);
}

export const jobRoutes: readonly Route[] = [
  json(
    {
      id: 'listJobs',
      method: 'get',
      path: '/api/jobs',
      summary: 'Lists the jobs with their progress, by name.',
      query: InDatabase,
      answer: JobList,
    },
    async ({ caller }) => {
      const jobs = ((await caller.call(['JOB', 'LIST'])) as AnyValue[]).map(toJob);
      return { now: caller.engine.nowMs, jobs };
    },
  ),
  json(
    { id: 'getJob', method: 'get', path: '/api/jobs/{name}', summary: 'Returns a job.', ...ofName, answer: Job },
    ({ caller, subject }) => getJob(caller, subject),
  ),
  json(
    {
      id: 'setJob',
      method: 'patch',
      path: '/api/jobs/{name}',
      summary: 'Creates a job, or changes some of its settings.',
      ...ofName,
      body: JobChange,
      answer: Job,
    },
    async ({ caller, subject, body }) => {
      const settings = settingWords(body, ['olderThan', 'bucket']);
      if (settings.length === 0) throw invalid('body', 'it needs at least one setting');
      caller.require(['JOB', 'GET', subject]);
      await caller.call(['JOB', 'SET', subject, ...settings]);
      return getJob(caller, subject);
    },
  ),
  json(
    {
      id: 'runJob',
      method: 'post',
      path: '/api/jobs/{name}/run',
      summary: 'Runs one whole pass now, and answers when it has ended.',
      ...ofName,
      body: JobRun,
      answer: JobCounts,
    },
    async ({ caller, subject, body }) =>
      toObject(await caller.call(['JOB', 'RUN', subject, ...(body.dryRun ? ['DRYRUN'] : [])])) as JobCounts,
  ),
  json(
    {
      id: 'deleteJob',
      method: 'delete',
      path: '/api/jobs/{name}',
      summary: 'Deletes a job, and cancels its run.',
      ...ofName,
      answer: Deleted,
    },
    async ({ caller, subject }) => ({ deleted: (await caller.call(['JOB', 'DEL', subject])) === 1 }),
  ),
];
