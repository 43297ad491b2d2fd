import type { Engine } from '../../engine/engine.ts';
import { CommandError, StoppedError } from '../../requests/errors.ts';
import { camelCase } from '../../requests/reply-values.ts';

/** A refusal, as the API answers it. */
export class HttpError extends Error {
  override readonly name = 'HttpError';

  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
    readonly field?: string,
    readonly headers: Readonly<Record<string, string>> = {},
  ) {
    super(message);
  }

  get body(): object {
    return { error: { code: this.code, message: this.message, field: this.field } };
  }
}

export const invalid = (field: string, reason: string): HttpError => new HttpError(400, 'INVALID', reason, field);

export const notFound = (what: string, field = 'key'): HttpError =>
  new HttpError(404, 'NOTFOUND', `there is no such ${what}`, field);

/** The status with which a shard tells another that it has not begun a request, since it lacks the request's key. */
export const MISROUTED = 421;

export const moved = (status = 503): HttpError =>
  new HttpError(status, 'MOVED', 'a split has moved the key to another shard: send the request again');

export const full = (): HttpError => new HttpError(503, 'FULL', 'max number of clients reached');

/** HTTP statuses by a command's error code. Any other code is the request's fault, and gives 400. */
const STATUSES: Readonly<Record<string, number | undefined>> = {
  NOPERM: 403,
  WRONGTYPE: 409,
  BUSY: 409,
  CHANGED: 412,
  QUEUEFULL: 429,
  READONLY: 503,
  TRYAGAIN: 503,
  CLUSTERDOWN: 503,
  OOM: 507,
  MISCONF: 507,
};

/** Matches a command's errors about an unreadable block on disk, which are not the request's fault. */
const UNREADABLE = /^cannot read |a block is wrong or missing/;

/** Matches the error of a migration that has run out of room midway, and captures the code of the cause. */
const OUT_OF_ROOM = /^the migration has stopped after \d+ instances: (OOM|MISCONF) /;

/**
 * Maps the text of a command's error to the request field at fault. The field's name may refer to a group in the
 * pattern.
 */
export type Faults = readonly (readonly [RegExp, string])[];

/** Converts an error to its HTTP form. Returns `undefined` for an internal error. */
export function toHttpError(error: unknown, faults: Faults = []): HttpError | undefined {
  if (error instanceof HttpError) return error;
  if (error instanceof StoppedError) {
    return error.cause instanceof CommandError
      ? toHttpError(error.cause)
      : new HttpError(503, 'STOPPED', error.message);
  }
  if (!(error instanceof CommandError)) return undefined;
  const message = error.message.slice(error.code.length + 1);
  const code = OUT_OF_ROOM.exec(message)?.[1] ?? error.code;
  if (code === 'MOVED') return moved();
  if (code === 'ERR' && message.startsWith('no such key')) return notFound('key');
  if (code === 'ERR' && message.startsWith('no such job')) return notFound('job', 'name');
  if (code === 'ERR' && UNREADABLE.test(message)) return new HttpError(500, 'UNREADABLE', message);
  const [pattern, field] = faults.find(([each]) => each.test(message)) ?? [];
  const named = pattern?.exec(message)?.[0].replace(pattern, field as string);
  const blamed = named === undefined ? (code === 'WRONGTYPE' ? 'key' : undefined) : camelCase(named);
  return new HttpError(STATUSES[code] ?? 400, code === 'ERR' ? 'INVALID' : code, message, blamed);
}

/** The error to send. An error reveals state too, such as that a key is gone, so it also waits for the commit. */
export async function refusalFor(engine: Engine, thrown: unknown, faults?: Faults): Promise<HttpError> {
  const error = await engine.gate.committed().then(
    () => thrown,
    (failure: unknown) => failure,
  );
  let refusal = toHttpError(error, faults);
  if (refusal === undefined) {
    engine.host.log.warn(`an HTTP request failed: ${error instanceof Error ? error.stack : error}`);
    refusal = new HttpError(500, 'INTERNAL', "the request failed, and the server's log says why");
  }
  return refusal;
}
