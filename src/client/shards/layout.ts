import type { Slice } from '../../memory/slice.ts';
import { SLOT_COUNT, type SlotRange, slotOf } from '../../requests/slots.ts';
import type { Part } from '../network/part.ts';

/** How a client believes that the slots are divided. A split replaces the layout. */
export class Layout {
  readonly isSharded: boolean;
  private readonly shardsBySlot = new Uint8Array(SLOT_COUNT);

  /** `parts` are by the shards' indexes. A server without shards has one part. */
  constructor(readonly parts: readonly Part[]) {
    this.isSharded = parts.length > 1;
    for (const [index, { slots }] of parts.entries()) this.shardsBySlot.fill(index, slots[0], slots[1] + 1);
  }

  shardOfSlot(slot: number): number {
    return this.shardsBySlot[slot];
  }

  shardOf(name: Slice): number {
    return this.shardsBySlot[slotOf(name)];
  }

  /** The shards that a shard with these slots has become. */
  shardsWithin([first, last]: SlotRange): number[] {
    return this.parts.flatMap(({ slots: [start] }, shard) => (start >= first && start <= last ? shard : []));
  }
}
