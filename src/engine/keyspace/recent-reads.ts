import type { BlockPart } from '../../storage/segment.ts';

const SLOT_BITS = 15;

/**
 * Remembers which spilled values have been read lately: about the last 30,000. It keeps only a hash of each value's
 * place, so it may forget a value early, or confuse two.
 */
export class RecentReads {
  private hashes: Int32Array | undefined = undefined;

  /** Notes a read, and returns whether the same value was read not long before. */
  repeats({ block, offset }: BlockPart): boolean {
    this.hashes ??= new Int32Array(1 << SLOT_BITS);
    const hash = Math.imul((block.segment.number << 25) + block.offset + offset, 0x9e3779b1);
    const slot = hash >>> (32 - SLOT_BITS);
    const isKnown = this.hashes[slot] === hash;
    this.hashes[slot] = hash;
    return isKnown;
  }
}
