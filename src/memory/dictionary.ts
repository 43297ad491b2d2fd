import { DeadlineHeap } from './deadline-heap.ts';
import { HashTable } from './hash-table.ts';
import { invariant } from './invariant.ts';
import { deadlineOf, type Lifetime } from './lifetime.ts';
import type { PagedDoubles, PagedInts } from './paged-array.ts';
import type { RecordId, Records } from './records.ts';
import type { Slice } from './slice.ts';
import { STEP_ITEMS, type Steps } from './steps.ts';

type Visit = (id: RecordId) => void;

/** Copying this many bytes costs about as much as reaching one more record. */
const ITEM_BYTES = 1024;

const PREFETCH_BUCKETS = 32;

/**
 * Records indexed by name and by deadline: the keys of one database, or the elements of one large collection. `save`
 * takes an exact snapshot while the dictionary goes on changing.
 */
export class Dictionary {
  readonly table: HashTable;
  readonly heap: DeadlineHeap;
  /** For another index that refers to the records. The old block has been freed by then. */
  onMove: ((old: RecordId, moved: RecordId) => void) | undefined = undefined;
  /** The mark of records that no save is waiting for. Flipping it makes every record unsaved at once. */
  private savedMark = 0;
  private unsavedCount = 0;
  private saveRecord: Visit | undefined = undefined;

  constructor(
    readonly records: Records,
    maxSpareBuckets = 0,
  ) {
    this.table = new HashTable(records, maxSpareBuckets);
    this.heap = new DeadlineHeap(records);
  }

  get count(): number {
    return this.table.count;
  }

  find(name: Slice): RecordId {
    return this.table.find(name);
  }

  /** Adds a record for a name that is not yet in the dictionary. The caller fills in the value's bytes. */
  add(name: Slice, valueLength: number, hasLifetime = false): RecordId {
    const id = this.records.create(name, valueLength, this.savedMark, hasLifetime);
    this.table.add(id);
    return id;
  }

  /** Call this before any change to a record, so that a save in progress can store the record as it was. */
  beforeChange(id: RecordId): void {
    if (this.unsavedCount === 0 || this.records.mark(id) === this.savedMark) return;
    this.records.flipMark(id);
    this.unsavedCount--;
    (this.saveRecord as Visit)(id);
  }

  resize(id: RecordId, valueLength: number, hasLifetime?: boolean): RecordId {
    return this.follow(id, this.records.resize(id, valueLength, hasLifetime));
  }

  /**
   * A record without room for a lifetime has its deadline in the heap alone, and in its flag who set that deadline. A record
   * needs that room only if the heap may hold an earlier deadline for it.
   */
  lifetimeOf(id: RecordId): Lifetime {
    const { records } = this;
    if (records.hasLifetime(id)) return records.lifetime(id);
    return records.flag(id) ? -this.heap.deadlineOf(id) : this.heap.deadlineOf(id);
  }

  /** If the record has room for the lifetime, the caller must update the heap. */
  setLifetime(id: RecordId, lifetime: Lifetime): void {
    const { records } = this;
    if (records.hasLifetime(id)) records.setLifetime(id, lifetime);
    else {
      records.setFlag(id, lifetime < 0);
      this.heap.set(id, deadlineOf(lifetime));
    }
  }

  remove(id: RecordId): void {
    this.beforeChange(id);
    this.heap.set(id, Infinity);
    this.table.remove(id);
    this.records.free(id);
  }

  /** Visits all records at once. The visitor must not add or remove any. */
  forEach(visit: Visit): void {
    for (let bucket = 0; bucket < this.table.bucketCount; bucket++) this.table.visitBucket(bucket, visit);
  }

  /**
   * Calls `saveRecord` exactly once for each current record, with the record as it is now: either when the returned
   * steps reach it, or just before it changes. The steps must be run to their end before the next save.
   */
  save(saveRecord: Visit): Steps {
    invariant(this.unsavedCount === 0, 'one save at a time');
    this.savedMark ^= 1;
    this.unsavedCount = this.count;
    this.saveRecord = saveRecord;
    return this.saveRest();
  }

  /**
   * Moves the records out of draining pages. If the table shrinks meanwhile, some records may be missed, and stay put.
   */
  *evacuate(visit?: Visit): Steps {
    for (const array of this.arrays()) yield* array.evacuate();
    yield* this.walk((id) => {
      const moved = this.follow(id, this.records.evacuate(id));
      visit?.(moved);
    });
  }

  /** Frees a dictionary that nobody uses any more. */
  *free(visit?: Visit): Steps {
    yield* this.walk((id) => {
      visit?.(id);
      this.records.free(id);
    });
    for (const array of this.arrays()) array.free();
  }

  /** For tests: checks the table, and the heap against `dueMs`. Returns the dictionary's size in the arena. */
  check(dueMs: (id: RecordId) => number): number {
    let sizeBytes = this.arrays().reduce((sum, array) => sum + array.sizeBytes, 0);
    let count = 0;
    let timedCount = 0;
    this.heap.check();
    this.forEach((id) => {
      invariant(this.find(this.records.name(id)) === id, 'a record is found by its name');
      invariant(this.heap.deadlineOf(id) === dueMs(id), 'the index has the earliest deadline of each record');
      sizeBytes += this.records.sizeBytes(id);
      count++;
      if (dueMs(id) !== Infinity) timedCount++;
    });
    invariant(count === this.count && timedCount === this.heap.count, 'the table and the index hold nothing else');
    return sizeBytes;
  }

  private *saveRest(): Steps {
    // A shrinking table can move a record into a bucket that was already walked, so walk again until none is left.
    while (this.unsavedCount > 0) {
      for (const step of this.walk((id) => this.beforeChange(id))) {
        if (this.unsavedCount === 0) break;
        yield step;
      }
    }
    this.saveRecord = undefined;
  }

  private *walk(visit: Visit): Steps {
    let workBytes = 0;
    const weigh = (id: RecordId): void => {
      workBytes += this.records.sizeBytes(id);
      visit(id);
    };
    for (let bucket = 0; bucket < this.table.bucketCount; bucket++) {
      if (bucket % PREFETCH_BUCKETS === 0) this.table.prefetchChains(bucket, bucket + PREFETCH_BUCKETS);
      this.table.visitBucket(bucket, weigh);
      workBytes += ITEM_BYTES;
      if (workBytes < STEP_ITEMS * ITEM_BYTES) continue;
      workBytes = 0;
      yield;
    }
  }

  private follow(old: RecordId, id: RecordId): RecordId {
    if (id !== old) {
      this.table.replace(old, id);
      this.heap.replace(id);
      this.onMove?.(old, id);
    }
    return id;
  }

  private arrays(): (PagedInts<RecordId> | PagedDoubles)[] {
    return [this.table.buckets, this.heap.deadlines, this.heap.ids];
  }
}
