import type { Topic } from '../../commands/clients/sharding.ts';
import type { Room } from '../../values/queue/room.ts';
import type { HttpError } from './problem.ts';
import type { Readiness } from './schemas/status.ts';

// What the shard with the HTTP port asks of the other shards.

/** One shard's part in an HTTP request, whose user has been admitted and whose input has been validated. */
export interface Subrequest {
  /** A route's id, or one of the parts that `Visitors` knows. */
  readonly work: string;
  readonly user: string;
  /** The client's address, for the log. */
  readonly origin: string;
  readonly subject: Uint8Array;
  readonly path: unknown;
  readonly query: unknown;
  /** As JSON. */
  readonly body: string | undefined;
  readonly conditions: { readonly 'if-match'?: string; readonly 'if-none-match'?: string };
}

export type Step =
  | { readonly is: 'value'; readonly value: unknown }
  | { readonly is: 'end' }
  | ({ readonly is: 'refusal' } & Pick<HttpError, 'status' | 'code' | 'message' | 'field'>);

/** Answers with a subrequest's next value, once what the value shows is committed. The first request has the subrequest. */
export const NEXT: Topic<{ readonly id: string; readonly subrequest?: Subrequest }, Step> = { name: 'http-next' };
/** Ends a subrequest, also while the subrequest waits. */
export const LEAVE: Topic<string, void> = { name: 'http-leave' };
/** Says that the request is still open. Its node may die without a LEAVE, so a shard ends a subrequest of which it hears nothing. */
export const STAY: Topic<string, void> = { name: 'http-stay' };
export const [STAY_EVERY_MS, FORSAKEN_MS] = [20_000, 60_000];
export const READINESS: Topic<null, Readiness> = { name: 'http-readiness' };
/** Answers with `undefined` if the key cannot be a queue. */
export const ROOM: Topic<Uint8Array, Room | undefined> = { name: 'http-room' };
