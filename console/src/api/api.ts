import { percentEncode } from '../text/bytes.ts';
import { Failure, hasStatus, unanswered } from './failure.ts';
import type { ServerClock } from './server-clock.ts';
import type { Bytes, Problem } from './types.ts';

/** A key or a name goes here, and `-` in its place in the path, which could not hold every one. */
type Query = Readonly<Record<string, Bytes | number | boolean | undefined>>;

interface Call {
  readonly query?: Query;
  readonly body?: object;
  readonly signal?: AbortSignal;
  /** The version of a policy or job that the user has seen, or `null` for none. The request fails on any other. */
  readonly etag?: string | null;
}

type Method = 'GET' | 'PUT' | 'POST' | 'PATCH' | 'DELETE';

/** The HTTP API, as one user in one database. */
export class Api {
  constructor(
    readonly clock: ServerClock,
    readonly db: number,
    private readonly authorization: string | undefined,
    /** Called when the server does not take the login. */
    private readonly onRefused?: () => void,
  ) {}

  async call<Answer>(method: Method, path: string, call: Call = {}): Promise<Answer> {
    const answer = await (await this.send(method, path, call)).json().catch(unreachable);
    if (typeof answer?.now === 'number') this.clock.tell(answer.now);
    return answer;
  }

  /** `null` for what is not there, which is no fault where things expire. */
  async find<Answer>(path: string, call: Call): Promise<Answer | null> {
    try {
      return await this.call<Answer>('GET', path, call);
    } catch (error) {
      if (hasStatus(error, 404)) return null;
      throw error;
    }
  }

  async blob(path: string, call: Call): Promise<Blob> {
    return (await this.send('GET', path, call)).blob().catch(unreachable);
  }

  /** Reads an answer of JSON lines, and hands on those that arrive together. */
  async lines<Line>(method: Method, path: string, call: Call, take: (lines: Line[]) => void): Promise<void> {
    const { body } = await this.send(method, path, call);
    const reader = (body as NonNullable<typeof body>).pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = ''; ; ) {
      const { done, value } = await reader.read().catch(unreachable);
      if (done) return;
      const texts = value.split('\n');
      texts[0] = rest + texts[0];
      rest = texts.pop() as string;
      const lines = texts.filter((text) => text.trim() !== '').map((text) => JSON.parse(text));
      if (lines.at(-1)?.error) throw new Failure(0, lines.at(-1).error);
      if (lines.length > 0) take(lines);
    }
  }

  /** Reads a survey, each of whose lines replaces the one before, and resolves to the last. */
  async survey<Line extends { isLast: boolean }>(
    method: Method,
    path: string,
    call: Call,
    report: (line: Line) => void,
  ): Promise<Line> {
    let last: Line | undefined;
    await this.lines<Line>(method, path, call, (lines) => {
      last = lines[lines.length - 1];
      report(last);
    });
    return last?.isLast ? last : unreachable();
  }

  private async send(method: Method, path: string, { query, body, signal, etag }: Call): Promise<Response> {
    const search = Object.entries({ db: this.db, ...query }).flatMap(([name, value]) =>
      value === undefined ? [] : `${name}=${percentEncode(typeof value === 'object' ? value : `${value}`)}`,
    );
    const response = await fetch(`api/${path}?${search.join('&')}`, {
      method,
      signal,
      body: body && JSON.stringify(body),
      headers: {
        // So that a refusal does not bring up the browser's own dialog for a password.
        'X-Requested-With': 'ebbdb',
        ...(body && { 'Content-Type': 'application/json' }),
        ...(etag === null ? { 'If-None-Match': '*' } : etag && { 'If-Match': etag }),
        ...(this.authorization && { Authorization: this.authorization }),
      },
    }).catch(method === 'GET' ? unreachable : unconfirmed);
    if (response.ok) return response;
    if (response.status === 401) this.onRefused?.();
    // What answers may be a proxy, with a page of its own.
    const problem: Partial<Problem> = await response.json().catch(() => ({}));
    const message = `The answer was HTTP status ${response.status}.`;
    throw new Failure(response.status, problem.error ?? { code: 'UNREACHABLE', message });
  }
}

function unreachable(): never {
  throw unanswered();
}

function unconfirmed(): never {
  throw unanswered('The server did not answer, so this may or may not have been done.');
}
