import type { Host } from '../host/host.ts';
import { CommandError } from '../requests/errors.ts';
import type { Value } from '../requests/reply-values.ts';
import { CollectionMethods } from './collection-methods.ts';
import { checkOptions } from './options.ts';
import { pause } from './pause.ts';
import { checkRequest } from './refused-commands.ts';
import { type Key, type Request, toArgs } from './request.ts';
import { type Requests, runTransaction } from './transaction.ts';
import type { Connection, Decoder } from './transport.ts';

export interface WatchOptions {
  /** How often the function may run before `watch` rejects with `EXECABORT`. 100 if not given. */
  readonly attempts?: number;
}

/** High enough for thousands of callers that compete for one key, while a function that always conflicts still ends. */
const DEFAULT_ATTEMPTS = 100;

/**
 * After a conflict, a caller waits for a random time. The bound on that time doubles with each conflict, up to this.
 */
const MAX_BACK_OFF_MS = 1000;

/** These commands can write, but lack the `write` flag because that depends on the script. */
const WRITING_SCRIPTS = ['eval', 'evalsha', 'fcall'];

const conflict = (detail = ''): CommandError =>
  new CommandError(`EXECABORT Transaction discarded because a watched key changed${detail}.`);

const writeOutsideCommit = (name: string): TypeError =>
  new TypeError(`${name} can write, so in watch() it must be one of the commands of commit()`);

/** The argument of `db.watch`'s function. Its methods read on a private connection, and only `commit` can write. */
export class WatchTransaction extends CollectionMethods {
  private committing: Promise<Value[] | null> | undefined = undefined;

  /** @internal */
  constructor(
    private readonly connection: Connection,
    private isWatching: boolean,
  ) {
    super();
  }

  /**
   * Runs the commands as `db.transaction` does, unless a watched key has changed. In that case the call rejects, and
   * `watch` runs the function again.
   */
  commit(requests: Requests): Promise<Value[]> {
    if (this.committing !== undefined)
      return Promise.reject(new TypeError('commit() can be called once, since the keys are not watched after it'));
    this.committing = runTransaction(this.connection, requests);
    const replies = this.committing.then((given) => given ?? Promise.reject(conflict()));
    // `attempt` handles a failed commit, so this is no unhandled rejection even if the function does not await it.
    replies.catch(() => {});
    return replies;
  }

  /** @internal Runs the function once. Resolves to `undefined` if a watched key changed. */
  async attempt<Result>(work: WatchFunction<Result>): Promise<{ readonly result: Result } | undefined> {
    let result: Result;
    try {
      result = await work(this);
    } catch (error) {
      if ((await this.committing?.catch(() => undefined)) === null) return undefined;
      throw error;
    }
    if (this.committing === undefined && !this.isWatching) return { result };
    // An empty commit proves that a function which only read saw the keys as they were at one moment.
    this.committing ??= runTransaction(this.connection, []);
    return (await this.committing) === null ? undefined : { result };
  }

  protected sendTogether([first]: Requests): Promise<Value[]> {
    return Promise.reject(writeOutsideCommit(String(first[0])));
  }

  protected send<Result>(request: Request, decode: Decoder<Result>, wantsBuffers = false): Promise<Result> {
    try {
      const args = toArgs(request);
      checkRequest(this.connection, args);
      const command = this.connection.transport.findCommand(args);
      // A write outside the commit would happen whether or not a key has changed, and again in every attempt.
      if (command !== undefined && (command.isWrite || WRITING_SCRIPTS.includes(command.name)))
        throw writeOutsideCommit(args.quote(0));
      if (command?.name === 'watch') this.isWatching = true;
      return this.connection.call(args, wantsBuffers, false, decode);
    } catch (error) {
      return Promise.reject(error);
    }
  }
}

export type WatchFunction<Result> = (transaction: WatchTransaction) => Result | PromiseLike<Result>;

/** Runs `work` on a new connection that watches the keys, and repeats until no key changed during a run. */
export async function watch<Result>(
  origin: Connection,
  keys: readonly Key[],
  work: WatchFunction<Result>,
  options: WatchOptions,
): Promise<Result> {
  if (!Array.isArray(keys) || typeof work !== 'function')
    throw new TypeError("watch() takes an array of keys and a function, as in watch(['stock'], async (tx) => …)");
  checkOptions('watch', options, { attempts: ['number'] });
  const { attempts = DEFAULT_ATTEMPTS } = options;
  if (!Number.isSafeInteger(attempts) || attempts < 1)
    throw new RangeError(`attempts must be a whole number above zero, not ${attempts}`);
  const start = toArgs(keys.length === 0 ? ['PING'] : ['WATCH', ...keys]);
  // The function must see the calls that were made before this one.
  if (origin.isBusy) await origin.call(toArgs(['PING']), false).catch(ignoreRefusal);
  for (let attempt = 0; attempt < attempts; attempt++) {
    if (attempt > 1) await backOff(origin.transport.host, attempt);
    const connection = origin.fork('watch');
    try {
      await (keys.length === 0 ? connection.call(start, false).catch(ignoreRefusal) : connection.call(start, false));
      const outcome = await new WatchTransaction(connection, keys.length > 0).attempt(work);
      if (outcome !== undefined) return outcome.result;
    } finally {
      connection.end(new TypeError("watch()'s function has ended, and so has its connection"));
    }
  }
  throw conflict(` in each of ${attempts} attempts`);
}

/** PING only marks a place in the order of calls, which it also does for a user who may not run it. */
function ignoreRefusal(error: unknown): void {
  if (!(error instanceof CommandError)) throw error;
}

function backOff({ loop, random }: Host, attempt: number): Promise<void> {
  return pause(loop, random.below(Math.min(2 ** attempt, MAX_BACK_OFF_MS)));
}
