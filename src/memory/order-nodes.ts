import type { Arena, Block } from './arena.ts';
import type { RecordId, Records } from './records.ts';
import { capacityOf, sizeClassOf } from './size-class.ts';
import type { Slice } from './slice.ts';

// A node is two 32-bit words, followed by columns of `capacity` slots. A leaf has only record ids, since each record holds
// its own score. A branch has four columns: the id of each child's first record, the children, the scores of those
// records (doubles), and the number of records under each child.
const LENGTH = 0;
/** 0 for a leaf. */
const HEIGHT = 1;
const HEADER_WORDS = 2;

/** Where each column begins after the header, in multiples of `capacity` words. */
const IDS = 0;
const CHILDREN = 1;
const SCORES = 2;
const COUNTS = 4;
const BRANCH_END = 5;

/** Compares names byte by byte. A prefix sorts before the longer name. */
export function compareNames(a: Slice, b: Slice): number {
  const length = Math.min(a.length, b.length);
  for (let at = 0; at < length; at++) {
    const difference = a.bytes[a.start + at] - b.bytes[b.start + at];
    if (difference !== 0) return difference;
  }
  return a.length - b.length;
}

/** The layout of the nodes of an `OrderTree`. */
export class OrderNodes {
  private readonly arena: Arena;

  constructor(
    private readonly records: Records,
    private readonly scoreOf: (id: RecordId) => number,
    readonly capacity: number,
  ) {
    this.arena = records.arena;
  }

  create(height: number): Block {
    const node = this.arena.allocate(this.bytesAt(height));
    this.setWord(node, LENGTH, 0);
    this.setWord(node, HEIGHT, height);
    return node;
  }

  free(node: Block): void {
    this.arena.free(node, this.bytesAt(this.height(node)));
  }

  evacuate(node: Block): Block {
    return this.arena.evacuate(node, this.bytesAt(this.height(node)));
  }

  /** What the node takes of the arena. */
  sizeBytes(node: Block): number {
    return capacityOf(sizeClassOf(this.bytesAt(this.height(node))));
  }

  length(node: Block): number {
    return this.word(node, LENGTH);
  }

  height(node: Block): number {
    return this.word(node, HEIGHT);
  }

  score(node: Block, slot: number): number {
    if (this.height(node) === 0) return this.scoreOf(this.id(node, slot));
    return this.arena.pageOf(node).doubles[this.scoresAt(node) + slot];
  }

  id(node: Block, slot: number): RecordId {
    return this.word(node, this.column(IDS) + slot) as RecordId;
  }

  setKey(node: Block, slot: number, score: number, id: RecordId): void {
    if (this.height(node) > 0) this.arena.pageOf(node).doubles[this.scoresAt(node) + slot] = score;
    this.setWord(node, this.column(IDS) + slot, id);
  }

  child(node: Block, slot: number): Block {
    return this.word(node, this.column(CHILDREN) + slot) as Block;
  }

  /** Sets a slot's child and count, and copies the child's first score and record into the slot. */
  setChild(node: Block, slot: number, child: Block, count: number): void {
    this.setKey(node, slot, this.score(child, 0), this.id(child, 0));
    this.setWord(node, this.column(CHILDREN) + slot, child);
    this.setWord(node, this.column(COUNTS) + slot, count);
  }

  /** How many records a branch's child holds. */
  count(node: Block, slot: number): number {
    return this.word(node, this.column(COUNTS) + slot);
  }

  addCount(node: Block, slot: number, added: number): void {
    this.arena.pageOf(node).words[(this.arena.offsetOf(node) >> 2) + this.column(COUNTS) + slot] += added;
  }

  /** How many records the slots before `end` stand for. */
  countBefore(node: Block, end: number): number {
    if (this.height(node) === 0) return end;
    const { words } = this.arena.pageOf(node);
    const counts = (this.arena.offsetOf(node) >> 2) + this.column(COUNTS);
    let count = 0;
    for (let slot = 0; slot < end; slot++) count += words[counts + slot];
    return count;
  }

  /** Returns the last slot that does not sort after this record, or -1. */
  search(node: Block, score: number, name: Slice, id: RecordId): number {
    const { words, doubles } = this.arena.pageOf(node);
    const at = this.arena.offsetOf(node) >> 2;
    const isLeaf = words[at + HEIGHT] === 0;
    const scores = this.scoresAt(node);
    const ids = at + this.column(IDS);
    let low = 0;
    let high = words[at + LENGTH];
    if (high > 0 && words[ids] === id) return 0;
    while (low < high) {
      const middle = (low + high) >> 1;
      const other = words[ids + middle] as RecordId;
      if (other === id) return middle;
      const otherScore = isLeaf ? this.scoreOf(other) : doubles[scores + middle];
      if (otherScore === score ? compareNames(this.records.name(other), name) < 0 : otherScore < score)
        low = middle + 1;
      else high = middle;
    }
    return low - 1;
  }

  /**
   * Like `search`, for a record that is in the tree. The record `id` is never read, so it may have moved. A leaf is searched
   * by its ids alone, because reading the other records' scores would wait for memory.
   */
  locate(node: Block, score: number, name: Slice, id: RecordId): number {
    if (this.height(node) > 0) return this.search(node, score, name, id);
    const { words } = this.arena.pageOf(node);
    const ids = (this.arena.offsetOf(node) >> 2) + this.column(IDS);
    let slot = this.length(node) - 1;
    // The first slot is tried first, since a sorted set that is a queue loses its members there.
    if (slot > 0 && words[ids] === id) return 0;
    while (slot >= 0 && words[ids + slot] !== id) slot--;
    return slot;
  }

  /** Inserts a slot at `slot`, which the caller must fill. */
  open(node: Block, slot: number): void {
    this.moveTail(node, slot, node, slot + 1);
  }

  close(node: Block, slot: number): void {
    this.moveTail(node, slot + 1, node, slot);
  }

  /**
   * Moves the slots of `source` from `from` onward to position `to` of `target`, and sets the lengths of both nodes.
   * The nodes must have the same height, and may be the same node.
   */
  moveTail(source: Block, from: number, target: Block, to: number): void {
    const count = this.length(source) - from;
    this.copy(source, from, count, target, to);
    this.setWord(source, LENGTH, from);
    this.setWord(target, LENGTH, to + count);
  }

  /** Moves slots between two neighbours, so that each has half of them. */
  even(left: Block, right: Block): void {
    const [leftLength, rightLength] = [this.length(left), this.length(right)];
    const half = (leftLength + rightLength) >> 1;
    if (half < leftLength) {
      this.copy(right, 0, rightLength, right, leftLength - half);
      this.copy(left, half, leftLength - half, right, 0);
    } else {
      this.copy(right, 0, half - leftLength, left, leftLength);
      this.copy(right, half - leftLength, leftLength + rightLength - half, right, 0);
    }
    this.setWord(left, LENGTH, half);
    this.setWord(right, LENGTH, leftLength + rightLength - half);
  }

  private copy(source: Block, from: number, count: number, target: Block, to: number): void {
    const { words } = this.arena.pageOf(source);
    const targetWords = this.arena.pageOf(target).words;
    const sourceAt = this.arena.offsetOf(source) >> 2;
    const targetAt = this.arena.offsetOf(target) >> 2;
    const end = words[sourceAt + HEIGHT] === 0 ? CHILDREN : BRANCH_END;
    for (let column = IDS, width = 1; column < end && count > 0; column += width) {
      width = column === SCORES ? 2 : 1;
      const start = sourceAt + this.column(column) + from * width;
      const targetStart = targetAt + this.column(column) + to * width;
      if (words === targetWords) words.copyWithin(targetStart, start, start + count * width);
      else targetWords.set(words.subarray(start, start + count * width), targetStart);
    }
  }

  private column(start: number): number {
    return HEADER_WORDS + start * this.capacity;
  }

  private scoresAt(node: Block): number {
    return (this.arena.offsetOf(node) >> 3) + (this.column(SCORES) >> 1);
  }

  private bytesAt(height: number): number {
    return this.column(height === 0 ? CHILDREN : BRANCH_END) * 4;
  }

  private word(node: Block, index: number): number {
    return this.arena.pageOf(node).words[(this.arena.offsetOf(node) >> 2) + index];
  }

  private setWord(node: Block, index: number, value: number): void {
    this.arena.pageOf(node).words[(this.arena.offsetOf(node) >> 2) + index] = value;
  }
}
