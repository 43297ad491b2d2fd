// The fixed limits on requests and replies, which docs/limits.md lists for users. Configurable limits are in the
// settings table.

/** The longest key, value or other argument. It is Redis's limit. */
export const MAX_STRING_BYTES = 512 * 1024 * 1024;

/**
 * The largest request or transaction. It is Redis's limit, and it also keeps one commit within one frame of the
 * journal.
 */
export const MAX_REQUEST_BYTES = 1024 * 1024 * 1024;

/**
 * Each argument counts this much toward `MAX_REQUEST_BYTES` beyond its own bytes, which is about what it takes of the
 * heap.
 */
export const ARGUMENT_OVERHEAD_BYTES = 64;

/** A reply is built whole in memory before it is sent, so its size is bounded. The longest string fits twice. */
export const MAX_REPLY_BYTES = 2 * MAX_STRING_BYTES + 1024 * 1024;

/**
 * The most picks for HRANDFIELD and its relatives with repeats allowed, since the stored data does not bound that
 * reply.
 */
export const MAX_RANDOM_PICKS = 10_000_000;

/** The latest deadline that an element can have, in the year 4199. It is Redis 7.4's limit for hash fields. */
export const MAX_ELEMENT_DEADLINE_MS = 2 ** 46 - 1;

/** The fewest numbered databases that SELECT chooses between, as many as Redis has by default. */
export const MIN_DATABASES = 16;

/** The stored format gives the number 127 to the hidden keyspace, and the databases come before it. */
export const MAX_DATABASES = 127;

/** A state machine's input or event, or a service's result. Each is parsed onto V8's heap in one go. */
export const MAX_JSON_BYTES = 1024 * 1024;

/** Each shard has a port of its own and an outbox for every other shard, and one machine may run them all as threads. */
export const MAX_SHARDS = 64;
