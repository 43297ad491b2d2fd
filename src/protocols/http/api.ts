import type { IncomingMessage, ServerResponse } from 'node:http';
import { TrieRouter } from 'hono/router/trie-router';
import { Slice } from '../../memory/slice.ts';
import { admit } from './admit.ts';
import { fromUrl } from './bytes.ts';
import type { Caller } from './caller.ts';
import { ConsoleFiles } from './console.ts';
import type { HttpLink } from './link.ts';
import { answerProbe, splitTarget } from './probes.ts';
import { type Faults, HttpError, invalid, refusalFor } from './problem.ts';
import { decodePart, parseQuery, readJson, validate } from './request.ts';
import { send, sendJson, sendLines } from './respond.ts';
import { type Input, isKeyed, type Route } from './route.ts';
import { routes } from './routes/index.ts';
import { NoQuery } from './schemas/common.ts';
import { acrossShards, untilSplit } from './shards/plans.ts';

const METHODS = ['get', 'put', 'post', 'patch', 'delete'];

/** Checks each request, runs its route, and writes the answer once the changes so far are committed. */
export class Api {
  private readonly router = new TrieRouter<Route>();
  private readonly console = new ConsoleFiles();
  private document: Promise<object> | undefined = undefined;

  constructor() {
    for (const route of routes) this.router.add(route.method, route.path.replace(/\{(\w+)\}/g, ':$1'), route);
  }

  /** Answers a request. It never rejects: every error becomes a response. */
  async answer(caller: Caller, request: IncomingMessage, response: ServerResponse): Promise<void> {
    let faults: Faults | undefined;
    try {
      if (await this.answerPublic(caller, request, response)) return;
      const { route, input } = await this.parse(caller, request, response);
      faults = route.faults;
      await run(route, input, response);
    } catch (error) {
      await refuse(caller, response, error, faults);
    }
  }

  /** Serves the probes, the console and the OpenAPI document, which hold no data and so need no credentials. */
  private async answerPublic(caller: Caller, request: IncomingMessage, response: ServerResponse): Promise<boolean> {
    if (answerProbe(caller.services, request, response)) return true;
    if (request.method !== 'GET' && request.method !== 'HEAD') return false;
    if (splitTarget(request)[0] !== '/api/openapi.json') return this.console.answer(request, response);
    this.document ??= import('./openapi.ts').then(({ describe }) => describe(routes));
    sendJson(response, 200, await this.document);
    return true;
  }

  private async parse(caller: Caller, request: IncomingMessage, response: ServerResponse) {
    const [target, search] = splitTarget(request);
    const [route, encoded] = this.find(
      request.method === 'HEAD' ? 'get' : String(request.method).toLowerCase(),
      target,
    );
    caller.key = undefined;
    await admit(caller, request.headers);
    const params = Object.fromEntries(Object.entries(encoded).map(([name, text]) => [name, decodePart(text, name)]));
    const path = route.params && validate(route.params, params, 'path');
    const query = validate(route.query ?? NoQuery, parseQuery(search), 'query');
    const { db = 0, key = params.key, name = params.name } = query as { db?: number; key?: string; name?: string };
    const body = route.body && validate(route.body, await readJson(request, response, caller.link as HttpLink), 'body');
    const { sharding } = caller.services.server;
    if (db !== 0 && sharding !== undefined) throw invalid('db', 'a server with shards has only database 0');
    if (db !== 0) caller.require(['SELECT', db]);
    const { length } = caller.engine.databases;
    if (db >= length) throw invalid('db', `the server has ${length} databases, numbered from 0`);
    caller.client.db = caller.engine.database(db);
    const subject = fromUrl(key ?? name ?? '');
    if (isKeyed(route)) caller.key = Slice.of(subject);
    return {
      route: sharding === undefined ? untilSplit(route) : acrossShards(route, sharding),
      input: { caller, subject, path, query, body, headers: request.headers },
    };
  }

  /** The router is given the path as it was sent, so that its parameters keep every byte. */
  private find(method: string, path: string): [Route, Record<string, string>] {
    const match = (each: string) =>
      this.router.match(each, path)[0].at(0) as [Route, Record<string, string>] | undefined;
    const found = match(method);
    if (found !== undefined) return found;
    const allowed = METHODS.filter(match).join(', ').toUpperCase();
    if (allowed === '') throw new HttpError(404, 'NOTFOUND', 'there is no such route: see /api/openapi.json', 'path');
    throw new HttpError(405, 'INVALID', `this path takes ${allowed}`, 'method', { Allow: allowed });
  }
}

async function run(route: Route, input: Input<unknown, unknown, unknown>, response: ServerResponse): Promise<void> {
  const { gate } = input.caller.engine;
  if (route.form === 'lines') {
    for await (const batch of route.run(input)) {
      await gate.committed();
      await sendLines(response, batch);
      if (response.req.method === 'HEAD') break;
    }
    if (!response.headersSent) await sendLines(response, []);
    response.end();
    return;
  }
  const answer = await route.run(input);
  await gate.committed();
  if (route.form === 'raw') send(response, 200, route.type, answer as string | Uint8Array);
  else sendJson(response, 200, answer, etagHeaderOf(answer));
}

function etagHeaderOf(answer: unknown): Record<string, string> {
  const etag = (answer as { etag?: string } | null)?.etag;
  return etag === undefined ? {} : { ETag: etag };
}

async function refuse({ engine }: Caller, response: ServerResponse, thrown: unknown, faults?: Faults): Promise<void> {
  const refusal = await refusalFor(engine, thrown, faults);
  if (response.headersSent) response.end(`${JSON.stringify(refusal.body)}\n`);
  else sendJson(response, refusal.status, refusal.body, refusal.headers);
}
