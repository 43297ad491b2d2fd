import type { KeyImage, LargeValue } from '../../engine/keyspace/kind.ts';
import type { Random } from '../../host/random.ts';
import { Dictionary } from '../../memory/dictionary.ts';
import { HEAP_BYTES } from '../../memory/heap-costs.ts';
import { type Lifetime, UNSET } from '../../memory/lifetime.ts';
import { NO_RECORD, type RecordId, type Records } from '../../memory/records.ts';
import type { Slice } from '../../memory/slice.ts';
import { STEP_BYTES, type Steps } from '../../memory/steps.ts';
import { scanTable } from '../../requests/scan.ts';
import type { Element, ElementView, Found } from './element.ts';

/**
 * Roughly what an element takes beyond its content: the record's header, rounding to a size class, and a hash bucket.
 */
const ELEMENT_OVERHEAD_BYTES = 32;

/** Writes a collection into a checkpoint. */
export interface CollectionSaver {
  /** Records the creation of the key, with no elements. */
  begin(image: KeyImage): void;
  element(image: KeyImage, element: Element): void;
}

/**
 * A large collection: a hash table with a record for each element, and a heap of the elements' deadlines. The heap
 * holds only the deadline, so a record's flag holds the sign of its `Lifetime`.
 */
export class ElementTable implements ElementView, LargeValue {
  contentBytes = 0;
  /** An upper bound on the length of the elements' names. Deleting an element does not lower it. */
  longestNameBytes = 0;
  protected readonly dictionary: Dictionary;

  constructor(
    protected readonly records: Records,
    protected readonly saver: CollectionSaver,
  ) {
    this.dictionary = new Dictionary(records);
  }

  get count(): number {
    return this.dictionary.count;
  }

  get timedCount(): number {
    return this.dictionary.heap.count;
  }

  get memoryBytes(): number {
    return this.contentBytes + this.count * ELEMENT_OVERHEAD_BYTES;
  }

  get heapBytes(): number {
    return HEAP_BYTES.table;
  }

  get earliestMs(): number {
    return this.dictionary.heap.earliestMs;
  }

  get(name: Slice): Found | undefined {
    const id = this.dictionary.find(name);
    return id === NO_RECORD ? undefined : this.elementOf(id);
  }

  countDue(untilMs: number, limit: number): number {
    return this.dictionary.heap.countDue(untilMs, limit);
  }

  earliest(): Found {
    return this.elementOf(this.dictionary.heap.first);
  }

  forEach(visit: (element: Element) => void): void {
    this.every((element) => {
      visit(element);
      return true;
    });
  }

  every(visit: (element: Element) => boolean): boolean {
    const { table } = this.dictionary;
    let goesOn = true;
    const see = (id: RecordId): void => {
      goesOn &&= visit(this.elementOf(id));
    };
    for (let bucket = 0; goesOn && bucket < table.bucketCount; bucket++) table.visitBucket(bucket, see);
    return goesOn;
  }

  scan(cursor: number, count: number, visit: (element: Element) => void): number {
    return scanTable(this.dictionary.table, cursor, count, (id) => visit(this.elementOf(id)));
  }

  /** Visits each element once, a few in each step. The table must not change until the steps are done. */
  *inSteps(visit: (element: Element) => unknown): Steps {
    const { table } = this.dictionary;
    for (let bucket = 0, visitedCount = 0; bucket < table.bucketCount; yield) {
      // A bucket of large elements takes several steps. Records may move between steps, so each step reads the bucket
      // again.
      let [count, sizeBytes] = [0, 0];
      table.visitBucket(bucket, (id) => {
        if (count++ < visitedCount || sizeBytes > STEP_BYTES) return;
        const element = this.elementOf(id);
        sizeBytes += element.name.length + element.value.length;
        visitedCount++;
        visit(element);
      });
      if (visitedCount === count) [bucket, visitedCount] = [bucket + 1, 0];
    }
  }

  pick(random: Random): Found {
    return this.elementOf(this.dictionary.table.pick(random));
  }

  /** Adds all elements of `source`. None of their names may be in the table yet. */
  fill(source: ElementView): this {
    source.forEach((element) => void this.put(element, undefined));
    return this;
  }

  /**
   * Adds an element, or overwrites `replaced`. The element's slices must not point into this table, whose records may
   * move.
   */
  put({ name, value, lifetime }: Element, replaced: Found | undefined): RecordId {
    const { dictionary } = this;
    let id: RecordId;
    if (replaced === undefined) {
      id = dictionary.add(name, value.length);
      this.contentBytes += name.length + value.length;
      this.longestNameBytes = Math.max(this.longestNameBytes, name.length);
    } else {
      dictionary.beforeChange(replaced.place as RecordId);
      this.contentBytes += value.length - replaced.value.length;
      id = dictionary.resize(replaced.place as RecordId, value.length);
    }
    this.records.write(id, 0, value);
    if (lifetime !== (replaced?.lifetime ?? UNSET)) this.dictionary.setLifetime(id, lifetime);
    return id;
  }

  /** The element must exist. */
  setLifetime(name: Slice, lifetime: Lifetime): void {
    const id = this.dictionary.find(name);
    this.dictionary.beforeChange(id);
    this.dictionary.setLifetime(id, lifetime);
  }

  delete({ name, value, place }: Found): void {
    this.contentBytes -= name.length + value.length;
    this.dictionary.remove(place as RecordId);
  }

  save(image: KeyImage): Steps {
    this.saver.begin(image);
    return this.dictionary.save((id) => this.saver.element(image, this.elementOf(id)));
  }

  evacuate(): Steps {
    return this.dictionary.evacuate();
  }

  free(): Steps {
    return this.dictionary.free();
  }

  clone(): ElementTable {
    return new ElementTable(this.records, this.saver).fill(this);
  }

  check(): number {
    return this.dictionary.check((id) => this.dictionary.heap.deadlineOf(id));
  }

  protected elementOf(id: RecordId): Found {
    const { records } = this;
    const lifetime = this.dictionary.lifetimeOf(id);
    return { name: records.name(id), value: records.value(id), lifetime, place: id };
  }
}
