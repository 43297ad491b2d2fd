import type { Random } from '../host/random.ts';
import type { Arena, Block } from './arena.ts';
import type { Lifetime } from './lifetime.ts';
import { Loads } from './loads.ts';
import { halfSipHash } from './sip-hash.ts';
import { capacityOf, sizeClassOf } from './size-class.ts';
import { Slice } from './slice.ts';

/** A record's handle. It changes when the record is resized or evacuated. */
export type RecordId = Block & { readonly isRecord: true };

export const NO_RECORD = 0 as RecordId;

// A record is a header, then its name, then its value. The header is four 32-bit words. After them come a lifetime, as a
// double, if the record has `HAS_LIFETIME`, and then the two lengths, as words, if the record has `IS_WIDE`.
const NEXT = 0;
const SHAPE = 1;
const HEAP_SLOT = 2;
const TAG = 3;
const HEADER_BYTES = 16;

// The word `SHAPE`, from its lowest bit: four flags, 13 bits for the value's length, 7 for the name's, and the top 8 bits of
// the name's hash. Those bits let a search pass nearly all other records without reading their names.
const MARK = 1;
const FLAG = 2;
const HAS_LIFETIME = 4;
const IS_WIDE = 8;
const VALUE_SHIFT = 4;
const MAX_NARROW_VALUE = 0x1fff;
const NAME_SHIFT = 17;
/** Stands for this length or any greater. */
const LONG_NAME = 0x7f;
const HASH_BITS = 0xff << 24;

/** A command needs a record's hash soon after finding the record, and a sweep soon after prefetching it. */
const RECENT_BITS = 6;

const headerBytesOf = (shape: number): number => HEADER_BYTES + ((shape & HAS_LIFETIME) << 1) + (shape & IS_WIDE);

/** The part of `SHAPE` that is the same for equal names. */
const printOf = (hash: number, nameLength: number): number =>
  (hash & HASH_BITS) | (Math.min(nameLength, LONG_NAME) << NAME_SHIFT);
const PRINT_BITS = HASH_BITS | (LONG_NAME << NAME_SHIFT);

/** The part of `SHAPE` that changes with the value's length. */
const extentOf = (nameLength: number, valueLength: number): number =>
  nameLength < LONG_NAME && valueLength <= MAX_NARROW_VALUE ? valueLength << VALUE_SHIFT : IS_WIDE;

// `start` is the offset at which the record's name begins.
const nameLengthOf = (shape: number, words: Int32Array, start: number): number =>
  (shape & IS_WIDE) === 0 ? (shape >> NAME_SHIFT) & LONG_NAME : words[(start >> 2) - 2];
const valueLengthOf = (shape: number, words: Int32Array, start: number): number =>
  (shape & IS_WIDE) === 0 ? (shape >> VALUE_SHIFT) & MAX_NARROW_VALUE : words[(start >> 2) - 1];

const recentIndexOf = (id: RecordId): number => (Math.imul(id, 0x9e3779b1) >>> (32 - RECENT_BITS)) << 1;

/** The layout of a named value, which keys and the elements of large collections share. */
export class Records {
  readonly loads: Loads;
  /** Pairs of a record and its whole hash, which a record does not store. A block gets its pair when it becomes a record. */
  private readonly recent = new Int32Array(2 << RECENT_BITS);
  private readonly key0: number;
  private readonly key1: number;

  constructor(
    readonly arena: Arena,
    random: Random,
  ) {
    this.loads = new Loads(arena);
    // 31 bits each, which V8 keeps unboxed.
    this.key0 = random.below(2 ** 31) | 0;
    this.key1 = random.below(2 ** 31) | 0;
  }

  hashName(name: Slice): number {
    return name.hash || halfSipHash(name.bytes, name.start, name.end, this.key0, this.key1);
  }

  /** Allocates a record. The caller fills in the value's bytes, and any lifetime. */
  create(name: Slice, valueLength: number, mark: number, hasLifetime = false): RecordId {
    const hash = this.hashName(name);
    const flags = mark | (hasLifetime ? HAS_LIFETIME : 0);
    const id = this.allocate(
      printOf(hash, name.length) | extentOf(name.length, valueLength) | flags,
      name,
      valueLength,
    );
    this.remember(id, hash);
    return id;
  }

  free(id: RecordId): void {
    this.arena.free(id, this.length(id));
  }

  /** Keeps the header, the name and the start of the value. If the record gains a lifetime, the caller fills that in. */
  resize(id: RecordId, valueLength: number, hasLifetime = this.hasLifetime(id)): RecordId {
    const { words } = this.arena.pageOf(id);
    const offset = this.arena.offsetOf(id);
    const old = words[(offset >> 2) + SHAPE];
    const start = offset + headerBytesOf(old);
    const nameLength = nameLengthOf(old, words, start);
    const oldValueLength = valueLengthOf(old, words, start);
    const kept = old & (PRINT_BITS | MARK | FLAG);
    const shape = kept | extentOf(nameLength, valueLength) | (hasLifetime ? HAS_LIFETIME : 0);
    if (shape === old && valueLength === oldValueLength) return id;
    if (((shape ^ old) & (HAS_LIFETIME | IS_WIDE)) !== 0) return this.rebuild(id, shape, valueLength);
    const restBytes = start - offset + nameLength;
    const resized = this.arena.resize(id, restBytes + oldValueLength, restBytes + valueLength) as RecordId;
    this.setWord(resized, SHAPE, shape);
    if ((shape & IS_WIDE) !== 0) this.setWord(resized, (headerBytesOf(shape) >> 2) - 1, valueLength);
    return this.noteMove(id, resized);
  }

  evacuate(id: RecordId): RecordId {
    return this.noteMove(id, this.arena.evacuate(id, this.length(id)) as RecordId);
  }

  /** What the record takes of the arena. */
  sizeBytes(id: RecordId): number {
    return capacityOf(sizeClassOf(this.length(id)));
  }

  /** Follows the chain that starts at `first` to the record with this name. */
  search(first: RecordId, name: Slice, hash: number): RecordId {
    const print = printOf(hash, name.length);
    for (let id = first; id !== NO_RECORD; ) {
      const { bytes, words } = this.arena.pageOf(id);
      const offset = this.arena.offsetOf(id);
      const shape = words[(offset >> 2) + SHAPE];
      if ((shape & PRINT_BITS) === print) {
        const start = offset + headerBytesOf(shape);
        if (nameLengthOf(shape, words, start) === name.length && name.isAt(bytes, start)) {
          this.remember(id, hash);
          return id;
        }
      }
      id = words[(offset >> 2) + NEXT] as RecordId;
    }
    return NO_RECORD;
  }

  /** Whether the record's name may have this hash. One other name in 256 passes too. */
  mayHaveHash(id: RecordId, hash: number): boolean {
    return ((this.word(id, SHAPE) ^ hash) & HASH_BITS) === 0;
  }

  name(id: RecordId): Slice {
    const { bytes, words } = this.arena.pageOf(id);
    const offset = this.arena.offsetOf(id);
    const shape = words[(offset >> 2) + SHAPE];
    const start = offset + headerBytesOf(shape);
    return new Slice(bytes, start, start + nameLengthOf(shape, words, start));
  }

  value(id: RecordId): Slice {
    const { bytes, words } = this.arena.pageOf(id);
    const offset = this.arena.offsetOf(id);
    const shape = words[(offset >> 2) + SHAPE];
    const nameStart = offset + headerBytesOf(shape);
    const start = nameStart + nameLengthOf(shape, words, nameStart);
    return new Slice(bytes, start, start + valueLengthOf(shape, words, nameStart));
  }

  /** Copies `content` into the value, which has room for it. */
  write(id: RecordId, offset: number, content: Slice): void {
    const { bytes, start } = this.value(id);
    content.copyTo(bytes, start + offset);
  }

  /** Whether the record has room for a lifetime. */
  hasLifetime(id: RecordId): boolean {
    return (this.word(id, SHAPE) & HAS_LIFETIME) !== 0;
  }

  lifetime(id: RecordId): Lifetime {
    return this.arena.pageOf(id).doubles[(this.arena.offsetOf(id) + HEADER_BYTES) >> 3];
  }

  setLifetime(id: RecordId, lifetime: Lifetime): void {
    this.arena.pageOf(id).doubles[(this.arena.offsetOf(id) + HEADER_BYTES) >> 3] = lifetime;
  }

  /** 32 bits that the record's owner may use as it likes. They start at zero. */
  tag(id: RecordId): number {
    return this.word(id, TAG);
  }

  setTag(id: RecordId, tag: number): void {
    this.setWord(id, TAG, tag);
  }

  next(id: RecordId): RecordId {
    return this.word(id, NEXT) as RecordId;
  }

  setNext(id: RecordId, next: RecordId): void {
    this.setWord(id, NEXT, next);
  }

  hash(id: RecordId): number {
    const at = recentIndexOf(id);
    if (this.recent[at] !== id) this.remember(id, this.hashName(this.name(id)));
    return this.recent[at + 1];
  }

  /** Adds the start of the record to `loads`. */
  prefetch(id: RecordId): void {
    if (id !== NO_RECORD) this.loads.addRecord(id);
  }

  /** One bit, which a `Dictionary` uses to tell which records a checkpoint has yet to save. */
  mark(id: RecordId): number {
    return this.word(id, SHAPE) & MARK;
  }

  flipMark(id: RecordId): void {
    this.setWord(id, SHAPE, this.word(id, SHAPE) ^ MARK);
  }

  /** One more bit for the record's owner, false at first. */
  flag(id: RecordId): boolean {
    return (this.word(id, SHAPE) & FLAG) !== 0;
  }

  setFlag(id: RecordId, flag: boolean): void {
    this.setWord(id, SHAPE, (this.word(id, SHAPE) & ~FLAG) | (flag ? FLAG : 0));
  }

  /** The record's slot in a deadline heap, or 0 if it is in none. */
  heapSlot(id: RecordId): number {
    return this.word(id, HEAP_SLOT);
  }

  setHeapSlot(id: RecordId, slot: number): void {
    this.setWord(id, HEAP_SLOT, slot);
  }

  private allocate(shape: number, name: Slice, valueLength: number): RecordId {
    const headerBytes = headerBytesOf(shape);
    const id = this.arena.allocate(headerBytes + name.length + valueLength) as RecordId;
    const { bytes, words } = this.arena.pageOf(id);
    const offset = this.arena.offsetOf(id);
    const at = offset >> 2;
    words[at + SHAPE] = shape;
    words[at + HEAP_SLOT] = 0;
    words[at + TAG] = 0;
    if ((shape & IS_WIDE) !== 0) {
      words[at + (headerBytes >> 2) - 2] = name.length;
      words[at + (headerBytes >> 2) - 1] = valueLength;
    }
    name.copyTo(bytes, offset + headerBytes);
    return id;
  }

  /** Resizes a record whose header changes its size, so that the name and the value must shift. */
  private rebuild(old: RecordId, shape: number, valueLength: number): RecordId {
    const id = this.allocate(shape, this.name(old), valueLength);
    const value = this.value(old);
    for (const index of [NEXT, HEAP_SLOT, TAG]) this.setWord(id, index, this.word(old, index));
    if (this.hasLifetime(old) && this.hasLifetime(id)) this.setLifetime(id, this.lifetime(old));
    this.write(id, 0, value.part(0, Math.min(value.length, valueLength)));
    this.free(old);
    return this.noteMove(old, id);
  }

  private remember(id: RecordId, hash: number): void {
    const at = recentIndexOf(id);
    this.recent[at] = id;
    this.recent[at + 1] = hash;
  }

  /** The new block may have been another record, whose hash is still remembered. */
  private noteMove(old: RecordId, id: RecordId): RecordId {
    const at = recentIndexOf(old);
    if (this.recent[at] === old) this.remember(id, this.recent[at + 1]);
    else this.recent[recentIndexOf(id)] = NO_RECORD;
    return id;
  }

  private length(id: RecordId): number {
    return this.value(id).end - this.arena.offsetOf(id);
  }

  private word(id: RecordId, index: number): number {
    return this.arena.pageOf(id).words[(this.arena.offsetOf(id) >> 2) + index];
  }

  private setWord(id: RecordId, index: number, value: number): void {
    this.arena.pageOf(id).words[(this.arena.offsetOf(id) >> 2) + index] = value;
  }
}
