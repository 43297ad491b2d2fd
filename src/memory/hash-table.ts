import type { Random } from '../host/random.ts';
import { invariant } from './invariant.ts';
import { PagedInts } from './paged-array.ts';
import { NO_RECORD, type RecordId, type Records } from './records.ts';
import type { Slice } from './slice.ts';

/** A table shrinks once it has this many buckets for each record. */
const SPARSE = 4;

/** Longer chains are so rare that a random pick may treat them as this long. */
const FAIR_CHAIN_LENGTH = 6;

/** Records are prefetched for this many buckets at a time, before the buckets are split one by one. */
const AHEAD_BUCKETS = 32;

/** A scan should call `prefetchScan` once for this many buckets. */
export const SCAN_AHEAD = 16;

/** A table with fewer records fits in the processor's cache. */
const CACHED_RECORDS = 4096;

/**
 * A chained hash table of records that uses linear hashing. It grows and shrinks one bucket at a time, so there is
 * never a full rehash or a second table. Splitting a bucket adds its twin above `mask`. The buckets below `split`, and
 * their twins, use one more bit of the hash than the others.
 */
export class HashTable {
  count = 0;
  readonly buckets: PagedInts<RecordId>;
  private mask = 0;
  private split = 0;

  /** Up to `maxSpareBuckets`, the table has two buckets for each record. Beyond that it gains one for each record. */
  constructor(
    private readonly records: Records,
    private readonly maxSpareBuckets = 0,
  ) {
    this.buckets = new PagedInts(records.arena);
    this.buckets.reserve(1);
    this.buckets.set(0, NO_RECORD);
  }

  get bucketCount(): number {
    return this.mask + 1 + this.split;
  }

  find(name: Slice): RecordId {
    const hash = this.records.hashName(name);
    return this.records.search(this.firstFor(hash), name, hash);
  }

  prefetchBucket(hash: number): void {
    this.buckets.prefetch(hash & this.maskFor(hash), this.records.loads);
  }

  /** Fetches the first two records in each of a run of buckets. */
  prefetchChains(from: number, to: number): void {
    const { records } = this;
    for (let link = 0; link < 2; link++) {
      for (let bucket = from; bucket < Math.min(to, this.bucketCount); bucket++)
        this.prefetchLink(this.buckets.get(bucket), link);
      records.loads.run();
    }
  }

  /** The start of the chain that has this hash. */
  firstFor(hash: number): RecordId {
    return this.buckets.get(hash & this.maskFor(hash));
  }

  /** Grows the table to hold `count` records. Growing by a lot at once is quick only while the table is empty. */
  expect(count: number): void {
    while (this.bucketCount < count + Math.min(count, this.maxSpareBuckets)) this.splitBucket();
  }

  /** The table must not hold the record's name. */
  add(id: RecordId): void {
    const hash = this.records.hash(id);
    this.prepend(hash & this.maskFor(hash), id);
    this.expect(++this.count);
  }

  remove(id: RecordId): void {
    this.relink(this.records.hash(id), id, this.records.next(id));
    this.count--;
    while (this.mask > 0 && this.count * SPARSE < this.bucketCount) this.mergeBucket();
  }

  /** Updates the table after a record has moved in the arena. The old block is not read. */
  replace(old: RecordId, moved: RecordId): void {
    this.relink(this.records.hash(moved), old, moved);
  }

  /** Visits one bucket. The visitor may move or free the record that it is given, and change nothing else. */
  visitBucket(bucket: number, visit: (id: RecordId) => void): void {
    for (let id = this.buckets.get(bucket); id !== NO_RECORD; ) {
      const next = this.records.next(id);
      visit(id);
      id = next;
    }
  }

  /**
   * Visits the bucket at `cursor` and returns the next cursor, 0 after the last. Cursors count with their
   * bits reversed, in which order a bucket and its twin are neighbours. So however the table grows or
   * shrinks between calls, a record that stays in it is visited at least once.
   */
  scan(cursor: number, visit: (id: RecordId) => void): number {
    this.visitBucket(cursor & this.maskFor(cursor), visit);
    return this.cursorAfter(cursor);
  }

  /** Fetches the next `SCAN_AHEAD` buckets of a scan, which lie far apart, and the first two records in each. */
  prefetchScan(cursor: number): void {
    if (this.count < CACHED_RECORDS) return;
    const { records } = this;
    for (let at = cursor, left = SCAN_AHEAD; left > 0; left--, at = this.cursorAfter(at)) this.prefetchBucket(at);
    records.loads.run();
    for (let link = 0; link < 2; link++) {
      for (let at = cursor, left = SCAN_AHEAD; left > 0; left--, at = this.cursorAfter(at))
        this.prefetchLink(this.firstFor(at), link);
      records.loads.run();
    }
  }

  /** The table must not be empty. */
  pick(random: Random): RecordId {
    for (;;) {
      const first = this.buckets.get(random.below(this.bucketCount));
      let length = 0;
      for (let id = first; id !== NO_RECORD; id = this.records.next(id)) length++;
      let index = length === 0 ? 0 : random.below(Math.max(length, FAIR_CHAIN_LENGTH));
      if (index >= length) continue;
      let id = first;
      for (; index > 0; index--) id = this.records.next(id);
      return id;
    }
  }

  /** Prefetches a chain's first record, or with `link` 1 its second. */
  private prefetchLink(first: RecordId, link: number): void {
    this.records.prefetch(link === 0 || first === NO_RECORD ? first : this.records.next(first));
  }

  private cursorAfter(cursor: number): number {
    const zeros = ~cursor & this.maskFor(cursor);
    if (zeros === 0) return 0;
    const highestZero = 1 << (31 - Math.clz32(zeros));
    return (cursor & (highestZero - 1)) | highestZero;
  }

  private maskFor(hash: number): number {
    return (hash & this.mask) < this.split ? this.mask * 2 + 1 : this.mask;
  }

  private prepend(bucket: number, id: RecordId): void {
    this.records.setNext(id, this.buckets.get(bucket));
    this.buckets.set(bucket, id);
  }

  /** Makes whatever points to `from` point to `to`. */
  private relink(hash: number, from: RecordId, to: RecordId): void {
    const bucket = hash & this.maskFor(hash);
    let id = this.buckets.get(bucket);
    if (id === from) {
      this.buckets.set(bucket, to);
      return;
    }
    for (let next = this.records.next(id); next !== from; next = this.records.next(id)) {
      invariant(next !== NO_RECORD, 'a record is in the chain of its hash');
      id = next;
    }
    this.records.setNext(id, to);
  }

  private splitBucket(): void {
    const bucket = this.split;
    if (bucket % AHEAD_BUCKETS === 0 && this.count > AHEAD_BUCKETS) this.prefetchChains(bucket, bucket + AHEAD_BUCKETS);
    const twin = this.bucketCount;
    const first = this.buckets.get(bucket);
    this.buckets.reserve(twin + 1);
    this.buckets.set(bucket, NO_RECORD);
    this.buckets.set(twin, NO_RECORD);
    for (let id = first; id !== NO_RECORD; ) {
      const next = this.records.next(id);
      this.prepend(this.records.hash(id) & (this.mask * 2 + 1), id);
      id = next;
    }
    if (++this.split > this.mask) {
      this.mask = this.mask * 2 + 1;
      this.split = 0;
    }
  }

  /** Moves the last bucket's chain into its twin. The table is sparse by now, so this seldom has to read a record. */
  private mergeBucket(): void {
    if (this.split === 0) {
      this.mask >>= 1;
      this.split = this.mask + 1;
    }
    const twin = --this.split;
    const first = this.buckets.get(this.bucketCount);
    this.buckets.trim(this.bucketCount);
    if (first === NO_RECORD) return;
    const rest = this.buckets.get(twin);
    this.buckets.set(twin, first);
    if (rest === NO_RECORD) return;
    let last = first;
    while (this.records.next(last) !== NO_RECORD) last = this.records.next(last);
    this.records.setNext(last, rest);
  }
}
