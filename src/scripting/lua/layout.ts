// Where Lua 5.1 keeps things in its memory, when it is compiled for 32-bit WebAssembly. Reading and writing these fields
// directly is several times cheaper than a call of Lua's C interface. The offsets are in 32-bit words, and belong to
// the exact version of the binary that package.json names.

/** A `TValue`, which is one slot of a stack or of a table's array part. It begins with a double, a pointer or a flag. */
export const Value = { type: 2, words: 4 } as const;

/** A `lua_State`. `top` points at the first free slot of the stack, and `base` at the running function's first slot. */
export const Thread = { top: 2, base: 3, call: 5 } as const;

/** A `CallInfo`. `wantedCount` is how many results the caller takes, or -1 for all of them. */
export const Call = { wantedCount: 4 } as const;

/** A `TString`. Its bytes follow the header, and a zero byte follows them. */
export const Text = { length: 3, bytes: 4 } as const;

/** A `Table`. The `header` word holds the collector's colour, and the size of the hash part as a power of two. */
export const Table = { header: 1, array: 3, nodes: 4, arrayLength: 7 } as const;
export const BLACK_MASK = 0x0400;
export const NODE_COUNT_SHIFT = 24;
