import { Slice } from '../memory/slice.ts';
import type { CommandError } from './errors.ts';
import type { Int64, Uint64 } from './integers.ts';

/** Steps through stream entries whose fields lie in one run of bytes. */
export interface EntryCursor {
  readonly ms: Uint64;
  readonly seq: Uint64;
  /** Where the entry's fields are: a varint count of names and values, then each as a varint length and its bytes. */
  readonly offset: number;
  readonly sizeBytes: number;
  next(): boolean;
}

/**
 * How a command writes its answer, whether to a RESP connection, a script or the library. To write an array, map, set
 * or push, call its method with the size, and then write each item.
 */
export interface Reply {
  /** A few commands shape their answer differently in RESP3. */
  protocol: 2 | 3;
  ok(): void;
  status(text: string): void;
  error(error: CommandError): void;
  integer(value: Int64): void;
  /** A score or a distance: a bulk string in RESP2. */
  double(value: number): void;
  /**
   * Only scripts answer with these two types. In RESP2, a boolean is the integer 1 or 0, and a big number is a bulk
   * string.
   */
  boolean(value: boolean): void;
  bigNumber(digits: string): void;
  /** Copies the bytes before returning, so the slice need not stay valid. `undefined` is written as nil. */
  bulk(value: Slice | undefined): void;
  text(value: string): void;
  /** Preformatted text for a person to read, such as the answer of INFO. */
  verbatim(value: string): void;
  nil(): void;
  nilArray(): void;
  array(length: number): void;
  map(pairs: number): void;
  set(length: number): void;
  /** A message that no request is waiting for, or the confirmation of a subscription. */
  push(length: number): void;
  /** A faster way to write `count` entries from the cursor's own on, each as an array of its id and its fields. */
  entries?(body: Slice, cursor: EntryCursor, count: number): void;
}

/**
 * A reply as plain data, for commands whose speed does not matter. An object is a map, and a `Set` is a set of
 * statuses.
 */
export type Data = Int64 | string | Slice | null | Data[] | Set<string> | { readonly [name: string]: Data };

export function replyData(reply: Reply, data: Data): void {
  if (data === null) reply.nil();
  else if (typeof data === 'string') reply.text(data);
  else if (typeof data !== 'object') reply.integer(data);
  else if (data instanceof Slice) reply.bulk(data);
  else if (Array.isArray(data)) {
    reply.array(data.length);
    for (const item of data) replyData(reply, item);
  } else if (data instanceof Set) {
    reply.set(data.size);
    for (const item of data) reply.status(item);
  } else {
    reply.map(Object.keys(data).length);
    for (const [name, item] of Object.entries(data)) {
      reply.text(name);
      replyData(reply, item);
    }
  }
}
