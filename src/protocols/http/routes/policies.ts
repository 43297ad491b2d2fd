import { Park } from '../../../engine/park.ts';
import type { AnyValue } from '../../../features/clients/value-reply.ts';
import { parsePolicy } from '../../../features/policies/policy.ts';
import { toPolicyData } from '../../../features/policies/policy-data.ts';
import { preview } from '../../../features/policies/preview.ts';
import { shareBefore } from '../../../features/survey/walk.ts';
import { scaled } from '../../../features/survey/weigh.ts';
import { fromBytes, settingWords, toObject } from '../bytes.ts';
import { type Caller, toArgs, type Word } from '../caller.ts';
import { type Faults, notFound } from '../problem.ts';
import { json, lines, type Route } from '../route.ts';
import { Deleted, InDatabase, NamePath, NameQuery } from '../schemas/common.ts';
import { NewPolicy, Policy, PolicyList, PolicyPreview } from '../schemas/policies.ts';
import { PAGE_MS } from './search.ts';
import { FIRST_LINE_MS, standing } from './surveys.ts';

const FAULTS: Faults = [
  [/(?:policy setting|the value of) ([\w-]+)/, '$1'],
  [/names as its (feed|dead-letter)/, '$1'],
  [/pattern/, 'pattern'],
  [/policy's name/, 'name'],
  [/needs a setting/, 'body'],
];

const DURATIONS = ['ttl', 'elementTtl', 'maxAge', 'messageTtl', 'retryMin', 'retryMax'];

const ofName = { params: NamePath, query: NameQuery, faults: FAULTS };

function policyWords(verb: string, name: Buffer, { pattern, ...settings }: NewPolicy): Word[] {
  const words = settingWords(settings, DURATIONS);
  // Without any, the command would only be told that it has too few arguments.
  return ['POLICY', verb, name, fromBytes(pattern), ...(words.length > 0 ? words : ['priority', 0])];
}

const toPolicy = (map: AnyValue): Policy => toPolicyData(toObject(map)) as Policy;

async function getPolicy(caller: Caller, name: Buffer): Promise<Policy> {
  const map = await caller.call(['POLICY', 'GET', name]);
  if (map === null) throw notFound('policy', 'name');
  return toPolicy(map);
}

/** POLICY PREVIEW's own steps, which the command could neither report on nor give up. */
async function* previewLines(caller: Caller, words: readonly Word[]): AsyncGenerator<PolicyPreview[]> {
  const { db, engine } = caller;
  const touched = { keys: 0, entries: 0, bytes: 0 };
  let progress = 0;
  const steps = await caller.errand(() => {
    caller.require(words);
    const policy = parsePolicy(toArgs(words));
    const own = caller.policies;
    if (own.applied !== undefined) throw Park.until(own.applied);
    engine.sweeper.settleKeyspace(db);
    return preview(
      db,
      own.rules,
      own.rulesWith(policy.name, policy),
      touched,
      (cursor) => (progress = shareBefore(cursor) || 1),
    );
  });
  for (let isLast = false, limitMs = FIRST_LINE_MS; !isLast; limitMs = PAGE_MS) {
    isLast = await caller.advance(steps, limitMs);
    const { line, factor } = standing(progress, isLast);
    yield [{ ...line, ...scaled(touched, factor), entries: Math.round(touched.entries * factor) }];
  }
}

export const policyRoutes: readonly Route[] = [
  json(
    {
      id: 'listPolicies',
      method: 'get',
      path: '/api/policies',
      summary: 'Lists the policies, by name.',
      query: InDatabase,
      answer: PolicyList,
    },
    async ({ caller }) => ({ policies: ((await caller.call(['POLICY', 'LIST'])) as AnyValue[]).map(toPolicy) }),
  ),
  json(
    {
      id: 'getPolicy',
      method: 'get',
      path: '/api/policies/{name}',
      summary: 'Returns a policy.',
      ...ofName,
      answer: Policy,
    },
    ({ caller, subject }) => getPolicy(caller, subject),
  ),
  json(
    {
      id: 'setPolicy',
      method: 'put',
      path: '/api/policies/{name}',
      summary: 'Creates or replaces a policy, and answers when it has reached the existing keys.',
      ...ofName,
      body: NewPolicy,
      answer: Policy,
    },
    async ({ caller, subject, body }) => {
      caller.require(['POLICY', 'GET', subject]);
      await caller.call(policyWords('SET', subject, body));
      return getPolicy(caller, subject);
    },
  ),
  lines(
    {
      id: 'previewPolicy',
      method: 'post',
      path: '/api/policies/{name}/preview',
      summary: 'Counts what setting this policy would touch, and changes nothing.',
      ...ofName,
      body: NewPolicy,
      answer: PolicyPreview,
    },
    ({ caller, subject, body }) => previewLines(caller, policyWords('PREVIEW', subject, body)),
  ),
  json(
    {
      id: 'deletePolicy',
      method: 'delete',
      path: '/api/policies/{name}',
      summary: 'Deletes a policy, and answers when no key has a deadline from it.',
      ...ofName,
      answer: Deleted,
    },
    async ({ caller, subject }) => ({ deleted: (await caller.call(['POLICY', 'DEL', subject])) === 1 }),
  ),
];
