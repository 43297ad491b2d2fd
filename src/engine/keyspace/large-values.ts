import type { Records } from '../../memory/records.ts';
import type { HeapBudget } from '../resources/heap-budget.ts';
import type { Reclaimer } from '../resources/reclaimer.ts';
import { IS_LARGE } from './entry-tag.ts';
import type { Entry } from './keyspace.ts';
import type { LargeValue } from './kind.ts';

/** The size of a record's value that holds a slot number. */
export const SLOT_BYTES = 4;

/**
 * A table of the large values. A key's record is outside V8's heap, so it refers to its large value by a slot number.
 */
export class LargeValues {
  /** Makes the value again for a slot that was passed to `letGo`. */
  unpack: ((slot: number) => LargeValue) | undefined = undefined;
  private readonly slots: (LargeValue | undefined)[] = [];
  /** How much the heap budget currently counts for the value in each slot. */
  private readonly countedBytes: number[] = [];
  private readonly vacant: number[] = [];

  constructor(
    private readonly records: Records,
    private readonly reclaimer: Reclaimer,
    private readonly heap: HeapBudget,
  ) {}

  get count(): number {
    return this.slots.length - this.vacant.length;
  }

  /** `undefined` if the entry's value is inline. */
  of(entry: Entry): LargeValue | undefined {
    return (this.records.tag(entry) & IS_LARGE) === 0 ? undefined : this.at(this.slotOf(entry));
  }

  /** The slot must be a key's. */
  at(slot: number): LargeValue {
    this.slots[slot] ??= this.unpack?.(slot);
    return this.slots[slot] as LargeValue;
  }

  /**
   * Drops the object of a value that is being packed. The heap budget still counts the object, because one script can
   * unpack every value.
   */
  letGo(slot: number): void {
    this.recountSlot(slot);
    this.slots[slot] = undefined;
  }

  /** The entry's value must be `SLOT_BYTES` long. */
  attach(entry: Entry, value: LargeValue): void {
    const slot = this.vacant.pop() ?? this.slots.length;
    const { bytes, start } = this.records.value(entry);
    this.slots[slot] = value;
    this.countedBytes[slot] = 0;
    bytes.writeInt32LE(slot, start);
    this.records.setTag(entry, this.records.tag(entry) | IS_LARGE);
    value.movedToSlot?.(slot);
  }

  /** Updates the heap budget after a change to the entry, whose value may now have more or fewer objects. */
  recount(entry: Entry): void {
    if ((this.records.tag(entry) & IS_LARGE) !== 0) this.recountSlot(this.slotOf(entry));
  }

  /** Takes the large value away from the entry and returns it, if the entry has a large value. */
  detach(entry: Entry): LargeValue | undefined {
    const value = this.of(entry);
    if (value === undefined) return undefined;
    const slot = this.slotOf(entry);
    this.slots[slot] = undefined;
    this.heap.valueBytes -= this.countedBytes[slot];
    this.vacant.push(slot);
    this.records.setTag(entry, this.records.tag(entry) & ~IS_LARGE);
    value.movedToSlot?.(undefined);
    return value;
  }

  dispose(entry: Entry): void {
    const value = this.detach(entry);
    if (value !== undefined) this.reclaimer.dispose(value);
  }

  private recountSlot(slot: number): void {
    const { heapBytes } = this.at(slot);
    this.heap.valueBytes += heapBytes - this.countedBytes[slot];
    this.countedBytes[slot] = heapBytes;
  }

  private slotOf(entry: Entry): number {
    const { bytes, start } = this.records.value(entry);
    return bytes[start] | (bytes[start + 1] << 8) | (bytes[start + 2] << 16) | (bytes[start + 3] << 24);
  }
}
