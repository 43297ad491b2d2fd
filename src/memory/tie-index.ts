import { DeadlineHeap } from './deadline-heap.ts';
import { Dictionary } from './dictionary.ts';
import { invariant } from './invariant.ts';
import type { PagedDoubles, PagedInts } from './paged-array.ts';
import { NO_RECORD, type RecordId, type Records } from './records.ts';
import type { Slice } from './slice.ts';
import { STEP_ITEMS, type Steps } from './steps.ts';
import { NO_TIE, type Tie, TieTable } from './tie-table.ts';

/** Why a key is tied to a name, as bits, since a key may be tied to one name in several ways. They are stored. */
export const TieKind = { tie: 1, tag: 2, policy: 4 } as const;
const KIND_MASK = 7;
const POSITION_SHIFT = 3;

/** An owner's value is the number of the save during which the owner ended, and then its ties, in 32 bits each. */
const SLOT_BYTES = 4;

/** How an owner has ended. */
export interface OwnerEnding {
  readonly atMs: number;
  readonly isExpiry: boolean;
}

/** One tie of a key, apart from the index. */
export interface Link {
  readonly owner: Slice;
  readonly kinds: number;
  readonly ending?: OwnerEnding | undefined;
}

/** Sums over all indexes of an engine. */
export interface TieTotals {
  count: number;
  /** The length of the owner's name, for each tie. The index holds a name once, but a checkpoint repeats it. */
  nameBytes: number;
}

/**
 * The ties of one database, in the arena. Each owner is a record with the owner's name and an array of its ties, and each
 * tie is a row of a `TieTable`. An owner's record exists only while it has ties.
 *
 * When an owner ends, its record just moves from the table of names to the heap `ended`, whatever its size. Its keys are
 * removed later, and a key that is tied to the same name meanwhile gets a new record.
 */
export class TieIndex {
  readonly table: TieTable;
  /** The owners that have ended and still have keys, by the time of the ending. */
  readonly ended: DeadlineHeap;
  private readonly owners: Dictionary;
  private readonly records: Records;
  private nameBytes = 0;
  private saveNumber = 0;
  /** While a checkpoint loads, lets the keys of one ended owner share a record again. */
  private readonly loaded = new Map<string, RecordId>();

  constructor(
    keys: Dictionary,
    private readonly totals: TieTotals,
  ) {
    this.records = keys.records;
    this.table = new TieTable(keys.records);
    this.ended = new DeadlineHeap(this.records);
    this.owners = new Dictionary(this.records);
    this.owners.onMove = (_, moved) => this.repoint(moved);
    keys.onMove = (old, moved) => this.table.replaceKey(old, moved);
  }

  get ownerCount(): number {
    return this.owners.count;
  }

  /** A key of the owner that ended first. There must be such an owner. */
  get firstEndedKey(): RecordId {
    const { first } = this.ended;
    return this.keyAt(first, this.keyCountOf(first) - 1);
  }

  /** The record of the owner with this name, if the name has keys and has not ended since they were tied. */
  findOwner(name: Slice): RecordId {
    return this.owners.count === 0 ? NO_RECORD : this.owners.find(name);
  }

  keyCountOf(owner: RecordId): number {
    return owner === NO_RECORD ? 0 : this.records.tag(owner);
  }

  /** A removal moves the last key into the gap. So a walk from the last position down misses no key that stays. */
  keyAt(owner: RecordId, position: number): RecordId {
    return this.table.keyOf(this.slot(owner, position));
  }

  /** A view into the owner's record. */
  ownerNameOf(tie: Tie): Slice {
    const owner = this.table.ownerOf(tie);
    const name = this.records.name(owner);
    name.hash = this.records.hash(owner);
    return name;
  }

  kindsOf(tie: Tie): number {
    return this.table.detailOf(tie) & KIND_MASK;
  }

  /** `undefined` unless the tie's owner has ended. */
  endingOf(tie: Tie): OwnerEnding | undefined {
    const owner = this.table.ownerOf(tie);
    const atMs = this.ended.deadlineOf(owner);
    return atMs === Infinity ? undefined : { atMs, isExpiry: this.records.flag(owner) };
  }

  find(key: RecordId, owner: Slice): Tie {
    let tie = this.table.firstOf(key);
    while (tie !== NO_TIE && !this.ownerNameOf(tie).equals(owner)) tie = this.table.after(tie);
    return tie;
  }

  /** The key's ties, with copies of the names. With `asSaved`, as they were at the last `beginSave`. */
  linksOf(key: RecordId, asSaved = false): Link[] {
    const links: Link[] = [];
    for (let tie = this.table.firstOf(key); tie !== NO_TIE; tie = this.table.after(tie)) {
      const hasEndedSince = asSaved && this.slot(this.table.ownerOf(tie), -1) === this.saveNumber;
      const ending = hasEndedSince ? undefined : this.endingOf(tie);
      links.push({ owner: this.ownerNameOf(tie).clone(), kinds: this.kindsOf(tie), ending });
    }
    return links;
  }

  /** A snapshot begins. An owner's ending changes none of its keys, so the snapshot must be able to ignore later endings. */
  beginSave(): void {
    this.saveNumber++;
  }

  /** Ties a key, or adds kinds to its tie of that name. A key that has no tie yet is spared the search. */
  add(key: RecordId, { ending, kinds, owner: name }: Link, hasTies: boolean): void {
    const { table } = this;
    const known = hasTies ? this.find(key, name) : NO_TIE;
    if (known !== NO_TIE) {
      table.setDetail(known, table.detailOf(known) | kinds);
      return;
    }
    const owner = ending === undefined ? this.ownerWithRoom(name) : this.endedWithRoom(name, ending);
    const position = this.records.tag(owner);
    this.records.setTag(owner, position + 1);
    this.setSlot(owner, position, table.add(key, owner, (position << POSITION_SHIFT) | kinds));
    this.count(name.length, 1);
  }

  /** Takes kinds away from a tie, and removes the tie with its last kind. */
  remove(tie: Tie, kinds: number = KIND_MASK): void {
    const { records, table } = this;
    const detail = table.detailOf(tie) & ~kinds;
    table.setDetail(tie, detail);
    if ((detail & KIND_MASK) !== 0) return;
    const owner = table.ownerOf(tie);
    const count = records.tag(owner) - 1;
    const last = this.slot(owner, count);
    records.setTag(owner, count);
    this.setSlot(owner, detail >>> POSITION_SHIFT, last);
    table.setDetail(last, detail | this.kindsOf(last));
    if (table.remove(tie)) this.setSlot(table.ownerOf(tie), table.detailOf(tie) >>> POSITION_SHIFT, tie);
    this.count(records.name(owner).length, -1);
    if (records.heapSlot(owner) !== 0) {
      if (count === 0) this.freeEnded(owner);
    } else if (count === 0) this.owners.remove(owner);
    else if (count * 4 <= this.capacityOf(owner)) this.owners.resize(owner, SLOT_BYTES * (1 + count * 2));
  }

  removeAll(key: RecordId): void {
    for (let tie = this.table.firstOf(key); tie !== NO_TIE; tie = this.table.firstOf(key)) this.remove(tie);
  }

  end(owner: RecordId, { atMs, isExpiry }: OwnerEnding): void {
    this.owners.table.remove(owner);
    this.ended.set(owner, atMs);
    this.records.setFlag(owner, isExpiry);
    this.setSlot(owner, -1, this.saveNumber);
  }

  /** The records of ended owners stay where they are, since they will soon be freed. */
  *evacuate(): Steps {
    for (const array of this.arrays()) yield* array.evacuate();
    yield* this.owners.evacuate();
  }

  /** Frees the index of keys that have all been dropped. */
  *free(): Steps {
    this.totals.count -= this.table.count;
    this.totals.nameBytes -= this.nameBytes;
    for (let count = 1; this.ended.count > 0; count++) {
      this.freeEnded(this.ended.fromEnd(0));
      if (count % STEP_ITEMS === 0) yield;
    }
    yield* this.owners.free();
    for (const array of this.arrays()) array.free();
  }

  /** For tests: checks that the owners and the rows agree. Returns the index's size in the arena. */
  check(): number {
    const { ended, records, table } = this;
    let sizeBytes = this.arrays().reduce((sum, array) => sum + array.sizeBytes, 0) + this.owners.check(() => Infinity);
    let [tieCount, nameBytes] = [0, 0];
    const checkOwner = (owner: RecordId): void => {
      invariant(this.keyCountOf(owner) > 0, 'an owner has keys');
      for (let position = 0; position < this.keyCountOf(owner); position++) {
        const tie = this.slot(owner, position);
        invariant(table.ownerOf(tie) === owner, 'a tie knows its owner');
        invariant(
          table.detailOf(tie) >>> POSITION_SHIFT === position && this.kindsOf(tie) > 0,
          'a tie knows its place',
        );
        invariant(this.find(table.keyOf(tie), records.name(owner)) === tie, 'a tie is found by its key');
        tieCount++;
        nameBytes += records.name(owner).length;
      }
    };
    this.owners.forEach(checkOwner);
    for (const owner of ended.inOrder()) {
      checkOwner(owner);
      sizeBytes += records.sizeBytes(owner);
    }
    invariant(tieCount === table.count && nameBytes === this.nameBytes, 'every tie has an owner');
    return sizeBytes;
  }

  private ownerWithRoom(name: Slice): RecordId {
    const owner = this.owners.find(name);
    if (owner === NO_RECORD) return this.owners.add(name, 2 * SLOT_BYTES);
    return this.isFull(owner) ? this.owners.resize(owner, this.grownBytes(owner)) : owner;
  }

  private endedWithRoom(name: Slice, { atMs, isExpiry }: OwnerEnding): RecordId {
    const { ended, records } = this;
    const id = `${atMs} ${isExpiry} ${name.id()}`;
    let owner = this.loaded.get(id);
    if (owner === undefined) {
      owner = records.create(name, 2 * SLOT_BYTES, 0);
      ended.set(owner, atMs);
      records.setFlag(owner, isExpiry);
      this.setSlot(owner, -1, this.saveNumber);
    } else if (this.isFull(owner)) {
      owner = records.resize(owner, this.grownBytes(owner));
      ended.replace(owner);
      this.repoint(owner);
    }
    this.loaded.set(id, owner);
    return owner;
  }

  private freeEnded(owner: RecordId): void {
    if (this.loaded.size > 0) this.loaded.clear();
    this.ended.set(owner, Infinity);
    this.records.free(owner);
  }

  private repoint(owner: RecordId): void {
    const { bytes, start } = this.records.value(owner);
    for (let position = this.keyCountOf(owner); position > 0; position--)
      this.table.setOwner(bytes.readInt32LE(start + position * SLOT_BYTES), owner);
  }

  private count(nameLength: number, sign: 1 | -1): void {
    this.nameBytes += sign * nameLength;
    this.totals.nameBytes += sign * nameLength;
    this.totals.count += sign;
  }

  private capacityOf(owner: RecordId): number {
    return this.records.value(owner).length / SLOT_BYTES - 1;
  }

  private isFull(owner: RecordId): boolean {
    return this.keyCountOf(owner) === this.capacityOf(owner);
  }

  private grownBytes(owner: RecordId): number {
    return SLOT_BYTES * (3 + Math.floor(this.keyCountOf(owner) * 1.5));
  }

  /** Position -1 is the number of the save. */
  private slot(owner: RecordId, position: number): Tie {
    const { bytes, start } = this.records.value(owner);
    return bytes.readInt32LE(start + (position + 1) * SLOT_BYTES);
  }

  private setSlot(owner: RecordId, position: number, tie: Tie): void {
    const { bytes, start } = this.records.value(owner);
    bytes.writeInt32LE(tie, start + (position + 1) * SLOT_BYTES);
  }

  private arrays(): (PagedInts<number> | PagedDoubles)[] {
    return [this.table.rows, this.table.buckets, this.ended.deadlines, this.ended.ids];
  }
}
