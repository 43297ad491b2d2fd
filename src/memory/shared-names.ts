import type { Slice } from './slice.ts';

const SLOT_COUNT = 4096;

/** A shorter name saves too little, and the longest bounds the table at about 1 MiB of heap. */
const [MIN_BYTES, MAX_BYTES] = [3, 64];

/** A name is shared once it has been stored this much more often than the other names of its slot. */
const MIN_LEAD = 32;

export const NOT_SHARED = -1;

/**
 * The names that many small hashes have, such as `email` and `created_at`. A pack holds a number in place of such a name.
 * A name keeps its number for the life of the process, and no number reaches a file.
 *
 * The hash need not be keyed: names that collide only lose the saving.
 */
export class SharedNames {
  private readonly names: (Slice | undefined)[] = Array(SLOT_COUNT).fill(undefined);
  /** For each slot without a name: the hash of the name that leads there, and its lead. */
  private readonly leaders = new Int32Array(SLOT_COUNT);
  private readonly leads = new Uint8Array(SLOT_COUNT);

  nameOf(number: number): Slice {
    return this.names[number] as Slice;
  }

  /** Call this for a name that is about to be stored. Returns the name's number, or `NOT_SHARED`. */
  note(name: Slice): number {
    const { bytes, start, end } = name;
    if (end - start < MIN_BYTES || end - start > MAX_BYTES) return NOT_SHARED;
    let hash = 0;
    for (let at = start; at < end; at++) hash = Math.imul(hash ^ bytes[at], 0x01000193);
    const slot = (hash ^ (hash >>> 15)) & (SLOT_COUNT - 1);
    const shared = this.names[slot];
    if (shared !== undefined) return shared.equals(name) ? slot : NOT_SHARED;
    if (this.leads[slot] === 0) this.leaders[slot] = hash;
    this.leads[slot] += this.leaders[slot] === hash ? 1 : -1;
    if (this.leads[slot] < MIN_LEAD) return NOT_SHARED;
    this.names[slot] = name.unpooledClone();
    return slot;
  }
}
