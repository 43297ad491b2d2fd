import type { StoredBlock } from '../../storage/segment.ts';

/** Numbers the blocks of packed logs, because bytes in the arena cannot refer to an object. */
export class BlockNumbers {
  private readonly blocks: (StoredBlock | undefined)[] = [];
  private readonly vacant: number[] = [];

  add(block: StoredBlock): number {
    const number = this.vacant.pop() ?? this.blocks.length;
    this.blocks[number] = block;
    return number;
  }

  /** Returns the block, and frees its number. */
  take(number: number): StoredBlock {
    const block = this.blocks[number] as StoredBlock;
    this.blocks[number] = undefined;
    this.vacant.push(number);
    return block;
  }
}
