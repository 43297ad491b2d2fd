import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Sharding } from '../../commands/clients/sharding.ts';
import type { HttpServices } from './http-services.ts';
import { invalid } from './problem.ts';
import { readinessOf } from './readiness.ts';
import { sendJson } from './respond.ts';
import type { Readiness } from './schemas/status.ts';
import { READINESS } from './shard-topics.ts';

/** The path and the query, as they were sent. */
export function splitTarget({ url = '' }: IncomingMessage): [string, string] {
  const mark = url.indexOf('?');
  return mark === -1 ? [url, ''] : [url.slice(0, mark), url.slice(mark + 1)];
}

/** On one machine, the server is ready only if every shard is, and short of whatever any shard is short of. */
async function withOtherShards(own: Readiness, sharding: Sharding): Promise<Readiness> {
  const all = await sharding.askAll(READINESS, null).catch((): Readiness[] => [{ ...own, status: 'stopping' }]);
  return all.find(({ status }) => status !== 'ready') ?? all.find(({ shortOf }) => shortOf !== undefined) ?? own;
}

/**
 * A node of a cluster with shards passes each request to its shard's owner, so it can serve in either role. All nodes lack
 * the same shards, so only a node that reaches no shard is taken out of service.
 */
function amongNodes(services: HttpServices, sharding: Sharding): Readiness {
  const { index, ranges } = sharding;
  const own = readinessOf(services, null);
  if (own.status !== 'ready' && own.status !== 'unlinked') return own;
  const shardsDown = [...ranges.keys()].filter(
    (shard) => !sharding.isUp(shard) || (shard === index && own.role === 'owner' && own.status !== 'ready'),
  );
  return { ...own, status: shardsDown.length < ranges.length ? 'ready' : 'unlinked', shardsDown };
}

/** Answers `/healthz` and `/readyz`, with or without a database, and returns whether the request was one of them. */
export function answerProbe(
  services: HttpServices | undefined,
  request: IncomingMessage,
  response: ServerResponse,
): boolean {
  const [path, query] = splitTarget(request);
  if (path !== '/healthz' && path !== '/readyz') return false;
  const wanted = new URLSearchParams(query).get('role');
  const readiness = readinessOf(services, wanted);
  const sharding = services?.server.sharding;
  const answer = (whole: Readiness): void => sendJson(response, whole.status === 'ready' ? 200 : 503, whole);
  if (path === '/healthz') sendJson(response, 200, { status: 'ok' });
  else if (wanted !== null && wanted !== 'owner' && wanted !== 'follower')
    sendJson(response, 400, invalid('role', 'it must be owner or follower').body);
  else if (sharding !== undefined && services?.server.cluster !== undefined) answer(amongNodes(services, sharding));
  else if (sharding === undefined || readiness.status !== 'ready') answer(readiness);
  else void withOtherShards(readiness, sharding).then(answer);
  return true;
}
