import type { StoredBlock } from '../../storage/segment.ts';

/** Numbers the blocks of packed logs, because bytes in the arena cannot refer to an object. */
export class BlockNumbers {
  /** The place of a vacant number holds the next vacant number. */
  private readonly blocks: (StoredBlock | number)[] = [];
  /** The first vacant number. The last is the array's length. */
  private vacant = 0;

  add(block: StoredBlock): number {
    const number = this.vacant;
    this.vacant = number === this.blocks.length ? number + 1 : (this.blocks[number] as number);
    this.blocks[number] = block;
    return number;
  }

  /** Returns the block, and frees its number. */
  take(number: number): StoredBlock {
    const block = this.blocks[number] as StoredBlock;
    this.blocks[number] = this.vacant;
    this.vacant = number;
    return block;
  }
}
