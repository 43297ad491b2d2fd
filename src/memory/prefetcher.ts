import type { Dictionary } from './dictionary.ts';
import { NO_RECORD, type RecordId } from './records.ts';
import type { Slice } from './slice.ts';
import type { TieIndex } from './tie-index.ts';

/** About as many loads as a processor keeps in flight. */
export const PREFETCH_COUNT = 16;

/** Each round of loads ends with a wait for the slowest, so the lookaheads of several connections are fetched together. */
const MAX_NAMES = 4 * PREFETCH_COUNT;

/** How many links of a hash chain are prefetched. Few chains are longer. */
const FOLLOWED_LINKS = 3;

/**
 * Brings records into the processor's cache before they are looked up. One lookup is a chain of cache misses,
 * each waiting for the last. Taking one link of many chains at a time lets the misses overlap.
 */
export class Prefetcher {
  private readonly hashes = new Int32Array(MAX_NAMES);
  private readonly ids = new Int32Array(MAX_NAMES);
  private count = 0;

  /** Whether `PREFETCH_COUNT` more names may be added before the next `fetch`. */
  get hasRoom(): boolean {
    return this.count <= MAX_NAMES - PREFETCH_COUNT;
  }

  /** Notes a name that is about to be looked up. */
  add({ records, table }: Dictionary, name: Slice): void {
    name.hash = records.hashName(name);
    this.hashes[this.count++] = name.hash;
    table.prefetchBucket(name.hash);
  }

  /**
   * Prefetches the records that a sweep will remove next, when many share one deadline. Each removal then moves the
   * heap's last record to the root, where it stays and is removed next. So those records are at the end of the heap.
   */
  fetchDoomed(dictionary: Dictionary): void {
    const { heap, records, table } = dictionary;
    const count = Math.min(heap.count, PREFETCH_COUNT);
    for (let i = 0; i < count; i++) records.prefetch(heap.fromEnd(i));
    records.loads.run();
    for (; this.count < count; this.count++) {
      this.hashes[this.count] = records.hash(heap.fromEnd(this.count));
      table.prefetchBucket(this.hashes[this.count]);
    }
    this.fetch(dictionary, false);
  }

  /** Like `fetchDoomed`, for the next keys of the owner that ended first, and for their rows in the index of ties. */
  fetchEnded(dictionary: Dictionary, ties: TieIndex): void {
    const { records, table } = dictionary;
    const owner = ties.ended.first;
    const end = ties.keyCountOf(owner);
    const count = Math.min(end, PREFETCH_COUNT);
    for (let i = 0; i < count; i++) {
      this.ids[i] = ties.keyAt(owner, end - 1 - i);
      records.prefetch(this.ids[i] as RecordId);
    }
    records.loads.run();
    for (; this.count < count; this.count++) {
      this.hashes[this.count] = records.hash(this.ids[this.count] as RecordId);
      table.prefetchBucket(this.hashes[this.count]);
      ties.table.prefetchBucket(this.ids[this.count] as RecordId);
    }
    records.loads.run();
    for (let i = 0; i < count; i++) ties.table.prefetchChain(this.ids[i] as RecordId);
    this.fetch(dictionary, false);
  }

  /** Prefetches the records of the added names. With `willChange`, also prefetches their slots in the deadline heap. */
  fetch({ table, heap, records }: Dictionary, willChange: boolean): void {
    if (this.count === 0) return;
    const { hashes, ids } = this;
    const { loads } = records;
    loads.run();
    for (let i = 0; i < this.count; i++) {
      ids[i] = table.firstFor(hashes[i]);
      records.prefetch(ids[i] as RecordId);
    }
    for (let link = 0; link < FOLLOWED_LINKS && this.count > 0; link++) {
      let unfoundCount = 0;
      loads.run();
      for (let i = 0; i < this.count; i++) {
        const id = ids[i] as RecordId;
        if (id === NO_RECORD) continue;
        if (!records.mayHaveHash(id, hashes[i])) {
          hashes[unfoundCount] = hashes[i];
          ids[unfoundCount++] = records.next(id);
          records.prefetch(records.next(id));
        } else if (willChange) {
          heap.prefetch(id, loads);
        }
      }
      this.count = unfoundCount;
    }
    loads.run();
    this.count = 0;
  }
}
