import type { Args } from '../../requests/args.ts';
import type { CommandError } from '../../requests/errors.ts';
import type { AnyValue } from '../../requests/reply-values.ts';
import { OutdatedError } from '../errors.ts';
import { toArgs } from '../request.ts';
import { type Decoder, rawReply } from '../transport.ts';
import { asOneCommand, findAllowedCommand, findCommand, type NetworkCommand } from './commands.ts';

export const MULTI = toArgs(['MULTI']);
const EXEC = toArgs(['EXEC']);

/** One request or one transaction, from when it is made until its promise settles. */
export class Call<Result = AnyValue> {
  readonly promise: Promise<Result>;
  /** The requests between MULTI and EXEC. For a transaction, `request` is EXEC. */
  queued: readonly Args[] | undefined = undefined;
  /** The first error among the replies to `queued`, which says more than the EXECABORT that follows it. */
  queueingError: CommandError | undefined = undefined;
  /** How long the server may block before it answers. `Infinity` means for as long as the server is alive. */
  blockMs: number;
  /** A call that has not been sent is dropped once this aborts. */
  signal: AbortSignal | undefined = undefined;
  /** When the call stops waiting for a connection. It is set when the call first has to wait. */
  giveUpAtMs: number | undefined = undefined;
  sendCount = 0;
  /** Called just after the call has settled. */
  listeners: (() => void)[] | undefined = undefined;
  private resolvePromise!: (result: Result | Promise<Result>) => void;
  private rejectPromise!: (error: unknown) => void;

  constructor(
    readonly request: Args,
    readonly command: NetworkCommand,
    readonly wantsBuffers: boolean,
    private readonly decode: Decoder<Result>,
    /** Makes the call again, if a split has kept it from running. */
    private readonly onOutdated?: () => Promise<Result>,
  ) {
    this.blockMs = command.isSlow ? Infinity : 0;
    this.promise = new Promise((resolve, reject) => {
      this.resolvePromise = resolve;
      this.rejectPromise = reject;
    });
  }

  static of(request: Args, wantsBuffers = false): Call {
    return new Call(request, findCommand(request), wantsBuffers, rawReply);
  }

  static transaction(requests: readonly Args[]): Call {
    const call = new Call(EXEC, asOneCommand(requests.map(findAllowedCommand)), false, rawReply);
    call.queued = requests;
    return call;
  }

  resolve(reply: AnyValue): void {
    try {
      this.resolvePromise(this.decode(reply));
    } catch (error) {
      this.rejectPromise(error);
    }
    this.notify();
  }

  reject(error: unknown): void {
    if (error instanceof OutdatedError && this.onOutdated !== undefined) this.resolvePromise(this.onOutdated());
    else this.rejectPromise(error);
    this.notify();
  }

  private notify(): void {
    if (this.listeners !== undefined) for (const listener of this.listeners) listener();
  }
}

/** A call with any type of result. */
export type AnyCall = Omit<Call, 'promise'> & { readonly promise: Promise<unknown> };
