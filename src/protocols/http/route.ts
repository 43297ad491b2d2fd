import type { IncomingHttpHeaders } from 'node:http';
import type { z } from 'zod';
import type { Caller } from './caller.ts';
import type { Faults } from './problem.ts';

/** A handler's input, already validated. */
export interface Input<Query, Body, Path> {
  readonly caller: Caller;
  /** The key or name that the path, or else the query, gives. */
  readonly subject: Buffer;
  readonly path: Path;
  readonly query: Query;
  readonly body: Body;
  readonly headers: IncomingHttpHeaders;
}

/** What is declared once for each route. Routing, validation and the OpenAPI document all come from it. */
interface Contract<Query = unknown, Body = unknown, Path = unknown> {
  /** OpenAPI's `operationId`. */
  readonly id: string;
  readonly method: 'get' | 'put' | 'post' | 'patch' | 'delete';
  /** With parameters as `{key}`. */
  readonly path: string;
  readonly summary: string;
  readonly params?: z.ZodObject & z.ZodType<Path>;
  readonly query?: z.ZodObject & z.ZodType<Query>;
  readonly body?: z.ZodType<Body>;
  /** The request headers that the route uses, for the OpenAPI document. */
  readonly headers?: z.ZodObject;
  readonly faults?: Faults;
}

export type Given = Input<unknown, unknown, unknown>;

export type Route = Contract &
  (
    | { readonly form: 'json'; readonly answer: z.ZodType; run(input: Given): Promise<unknown> }
    | { readonly form: 'lines'; readonly answer: z.ZodType; run(input: Given): AsyncIterable<readonly unknown[]> }
    | { readonly form: 'raw'; readonly type: string; run(input: Given): Promise<string | Buffer> }
  );

export const isKeyed = ({ path }: Route): boolean => path.includes('{key}');

/** A route that answers with one JSON value. */
export function json<Query, Body, Path, Answer>(
  contract: Contract<Query, Body, Path> & { readonly answer: z.ZodType<Answer> },
  run: (input: Input<Query, Body, Path>) => Promise<NoInfer<Answer>>,
): Route {
  return { ...contract, form: 'json', run };
}

/** A route that answers with lines of JSON, a batch at a time and only as fast as they are read. */
export function lines<Query, Body, Path, Answer>(
  contract: Contract<Query, Body, Path> & { readonly answer: z.ZodType<Answer> },
  run: (input: Input<Query, Body, Path>) => AsyncIterable<readonly NoInfer<Answer>[]>,
): Route {
  return { ...contract, form: 'lines', run };
}

export function raw<Query, Body, Path>(
  contract: Contract<Query, Body, Path> & { readonly type: string },
  run: (input: Input<Query, Body, Path>) => Promise<string | Buffer>,
): Route {
  return { ...contract, form: 'raw', run };
}
