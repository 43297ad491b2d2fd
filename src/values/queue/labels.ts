import { NEVER } from '../../engine/keyspace/lifetimes.ts';
import { Dictionary } from '../../memory/dictionary.ts';
import { HEAP_BYTES } from '../../memory/heap-costs.ts';
import { invariant } from '../../memory/invariant.ts';
import { NO_RECORD, type RecordId, type Records } from '../../memory/records.ts';
import { Slice } from '../../memory/slice.ts';
import { inTurn, type Steps } from '../../memory/steps.ts';

/** What a queue stores beside one message. A part that the message lacks is empty. */
export interface Label {
  readonly id: number;
  /** The `UNIQUE` name that the message was pushed with. A later message may have taken the name since. */
  readonly name: Slice;
  readonly error: Slice;
}

/** Says which message a `UNIQUE` name stands for. */
export interface Claim {
  readonly name: Slice;
  readonly id: number;
  /** Until this time, the claim outlives its message. With `NEVER`, the claim ends with its message. */
  readonly keptUntilMs: number;
}

/** A label's record holds the length of the name, the name, and the error. */
const LENGTH_BYTES = 2;

/** A claim's record holds the message's id, as a double. */
const ID_BYTES = 8;

/** Roughly what a record takes beyond its name and value: its header, its bucket and its slot in the heap. */
const RECORD_OVERHEAD_BYTES = 48;

const keyOf = (id: number): Slice => Slice.of(String(id));

/**
 * The unique names and the last errors of one queue's messages, in the arena. Every slice that this class returns is
 * valid until the next change.
 *
 * A purge removes any number of messages at once, and leaves their labels behind as orphans. The queue is then due, so
 * the sweep removes the orphans in slices before any command sees the queue again.
 */
export class Labels {
  /** While this is above 0, the labels up to this id may be orphans. */
  purgedThroughId = 0;
  /** The labels by id. The heap is ordered by id too, in place of a deadline, so that orphans are found without a scan. */
  private readonly labels: Dictionary;
  /** The claims by name. The heap holds the ends of their `KEEP`s. */
  private readonly claims: Dictionary;
  /** The messages that a purge has spared. Their labels stay out of the heap until the search for orphans is over. */
  private sparedIds: number[] = [];
  private contentBytes = 0;

  constructor(private readonly records: Records) {
    this.labels = new Dictionary(records);
    this.claims = new Dictionary(records);
  }

  get claimCount(): number {
    return this.claims.count;
  }

  get isEmpty(): boolean {
    return this.labels.count + this.claims.count + this.purgedThroughId === 0;
  }

  /** When the earliest `KEEP` ends, or `NEVER` if there is none. */
  get keptUntilMs(): number {
    return this.claims.heap.earliestMs;
  }

  get memoryBytes(): number {
    return this.contentBytes + (this.labels.count + this.claims.count) * RECORD_OVERHEAD_BYTES;
  }

  get heapBytes(): number {
    return 2 * HEAP_BYTES.table;
  }

  labelOf(id: number): Label | undefined {
    const record = this.labels.count === 0 ? NO_RECORD : this.labels.find(keyOf(id));
    return record === NO_RECORD ? undefined : this.readLabel(record);
  }

  claimOn(name: Slice): Claim | undefined {
    const record = this.claims.find(name);
    return record === NO_RECORD ? undefined : this.readClaim(record);
  }

  /** The claim that this message holds, if any. */
  claimBy(id: number): Claim | undefined {
    const name = this.labelOf(id)?.name;
    const claim = name === undefined || name.length === 0 ? undefined : this.claimOn(name);
    return claim?.id === id ? claim : undefined;
  }

  forEachClaim(visit: (claim: Claim) => void): void {
    this.claims.forEach((record) => void visit(this.readClaim(record)));
  }

  /** The claim that `keptUntilMs` belongs to. */
  earliestClaim(): Claim {
    return this.readClaim(this.claims.heap.first);
  }

  setLabel({ id, name, error }: Label): void {
    // The value is built first, since `name` may point into the record that is about to move.
    const value = Buffer.concat([Buffer.alloc(LENGTH_BYTES), name.view(), error.view()]);
    value.writeUInt16LE(name.length);
    this.labels.heap.set(this.put(this.labels, keyOf(id), value), id);
  }

  setClaim({ name, id, keptUntilMs }: Claim): void {
    const value = Buffer.allocUnsafe(ID_BYTES);
    value.writeDoubleLE(id);
    this.claims.heap.set(this.put(this.claims, name, value), keptUntilMs);
  }

  deleteClaim(name: Slice): void {
    this.delete(this.claims, name);
  }

  /** Removes the label of a message that has gone, and the message's claim unless a `KEEP` is running. */
  forget(id: number): void {
    if (this.labels.count === 0) return;
    const claim = this.claimBy(id);
    if (claim?.keptUntilMs === NEVER) this.deleteClaim(claim.name);
    this.delete(this.labels, keyOf(id));
  }

  /** Starts a search for orphans up to this id. With 0, ends the search. */
  setPurged(throughId: number): void {
    for (const id of this.sparedIds) {
      const record = this.labels.find(keyOf(id));
      if (record !== NO_RECORD) this.labels.heap.set(record, id);
    }
    this.sparedIds = [];
    this.purgedThroughId = throughId;
  }

  /** The lowest id whose label may be an orphan. The caller must `forget` or `spare` that id. */
  nextSuspect(): number | undefined {
    const id = this.labels.heap.earliestMs;
    return id <= this.purgedThroughId ? id : undefined;
  }

  spare(id: number): void {
    this.labels.heap.set(this.labels.find(keyOf(id)), NEVER);
    this.sparedIds.push(id);
  }

  save(saveLabel: (label: Label) => void, saveClaim: (claim: Claim) => void): Steps {
    return inTurn([
      this.labels.save((record) => saveLabel(this.readLabel(record))),
      this.claims.save((record) => saveClaim(this.readClaim(record))),
    ]);
  }

  evacuate(): Steps {
    return inTurn([this.labels.evacuate(), this.claims.evacuate()]);
  }

  free(): Steps {
    return inTurn([this.labels.free(), this.claims.free()]);
  }

  clone(): Labels {
    const copy = new Labels(this.records);
    copy.purgedThroughId = this.purgedThroughId;
    this.labels.forEach((record) => void copy.setLabel(this.readLabel(record)));
    this.forEachClaim((claim) => copy.setClaim(claim));
    return copy;
  }

  /** For tests: checks that nothing has outlived its message for no reason. Returns the bytes taken in the arena. */
  check(hasMessage: (id: number) => boolean): number {
    const spared = new Set(this.sparedIds);
    const labelBytes = this.labels.check((record) => {
      const { id } = this.readLabel(record);
      invariant(hasMessage(id) || id <= this.purgedThroughId, 'a label has its message');
      return spared.has(id) && this.labels.heap.deadlineOf(record) === NEVER ? NEVER : id;
    });
    const claimBytes = this.claims.check((record) => {
      const { id, keptUntilMs, name } = this.readClaim(record);
      invariant(keptUntilMs !== NEVER || this.labelOf(id)?.name.equals(name), 'a claim is kept, or has its message');
      return keptUntilMs;
    });
    return labelBytes + claimBytes;
  }

  private readLabel(record: RecordId): Label {
    const value = this.records.value(record);
    const errorAt = LENGTH_BYTES + value.bytes.readUInt16LE(value.start);
    const id = Number(this.records.name(record).toString('latin1'));
    return { id, name: value.part(LENGTH_BYTES, errorAt), error: value.part(errorAt) };
  }

  private readClaim(record: RecordId): Claim {
    const { bytes, start } = this.records.value(record);
    const keptUntilMs = this.claims.heap.deadlineOf(record);
    return { name: this.records.name(record), id: bytes.readDoubleLE(start), keptUntilMs };
  }

  private put(dictionary: Dictionary, name: Slice, value: Buffer): RecordId {
    let record = dictionary.find(name);
    if (record === NO_RECORD) {
      this.contentBytes += name.length + value.length;
      record = dictionary.add(name, value.length);
    } else {
      dictionary.beforeChange(record);
      this.contentBytes += value.length - this.records.value(record).length;
      record = dictionary.resize(record, value.length);
    }
    this.records.write(record, 0, Slice.of(value));
    return record;
  }

  private delete(dictionary: Dictionary, name: Slice): void {
    const record = dictionary.find(name);
    if (record === NO_RECORD) return;
    this.contentBytes -= name.length + this.records.value(record).length;
    dictionary.remove(record);
  }
}
