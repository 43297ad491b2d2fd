import type { Block } from './arena.ts';
import { invariant } from './invariant.ts';
import { compareNames, OrderNodes } from './order-nodes.ts';
import type { RecordId, Records } from './records.ts';
import { searchFirst } from './search.ts';
import type { Slice } from './slice.ts';
import type { Steps } from './steps.ts';

/** With this many slots, both a leaf and a branch just fill a size class. */
const NODE_CAPACITY = 62;

const NO_NODE = 0 as Block;

/** A B+tree of records, ordered by score and then by name. Branches count the records below them, which gives ranks. */
export class OrderTree {
  count = 0;
  private readonly nodes: OrderNodes;
  private root: Block;

  constructor(
    private readonly records: Records,
    /** Reads a record's score, which must not change while the record is in the tree. */
    private readonly scoreOf: (id: RecordId) => number,
    nodeCapacity = NODE_CAPACITY,
  ) {
    this.nodes = new OrderNodes(records, scoreOf, nodeCapacity);
    this.root = this.nodes.create(0);
  }

  /** The tree must not hold the record's name. */
  insert(score: number, id: RecordId): void {
    const { nodes, root } = this;
    const twin = this.insertIn(root, score, this.records.name(id), id, true);
    this.count++;
    if (twin === NO_NODE) return;
    this.root = nodes.create(nodes.height(root) + 1);
    for (const [slot, child] of [root, twin].entries()) {
      nodes.open(this.root, slot);
      nodes.setChild(this.root, slot, child, this.total(child));
    }
  }

  /** The tree must hold the record with this score. The same goes for `replace` and `rankOf`. */
  remove(score: number, id: RecordId): void {
    const { nodes } = this;
    this.removeFrom(this.root, score, this.records.name(id), id);
    this.count--;
    while (nodes.height(this.root) > 0 && nodes.length(this.root) === 1) {
      const only = nodes.child(this.root, 0);
      nodes.free(this.root);
      this.root = only;
    }
  }

  /** Updates the tree after a record has moved in the arena. The old block is not read. */
  replace(score: number, old: RecordId, moved: RecordId): void {
    const { nodes } = this;
    const name = this.records.name(moved);
    for (let node = this.root; node !== NO_NODE; ) {
      const slot = nodes.locate(node, score, name, old);
      if (nodes.id(node, slot) === old) nodes.setKey(node, slot, score, moved);
      node = this.below(node, slot);
    }
  }

  rankOf(score: number, id: RecordId): number {
    const name = this.records.name(id);
    return this.rankBy((node) => this.nodes.locate(node, score, name, id));
  }

  /** Counts the records for which `isBefore` is true. It must be true up to some rank, and false from there on. */
  countWhile(isBefore: (score: number, id: RecordId) => boolean): number {
    const { nodes } = this;
    return this.rankBy((node) => {
      const end = searchFirst(nodes.length(node), (slot) => !isBefore(nodes.score(node, slot), nodes.id(node, slot)));
      return nodes.height(node) === 0 ? end : Math.max(end - 1, 0);
    });
  }

  at(rank: number): RecordId {
    const { nodes } = this;
    let node = this.root;
    let rest = rank;
    while (nodes.height(node) > 0) {
      let slot = 0;
      while (rest >= nodes.count(node, slot)) rest -= nodes.count(node, slot++);
      node = nodes.child(node, slot);
    }
    return nodes.id(node, rest);
  }

  /** Visits the ranks `from` to `to - 1`, in reverse if `isReversed`, for as long as `visit` returns true. */
  walk(from: number, to: number, isReversed: boolean, visit: (id: RecordId) => boolean): boolean {
    const { nodes } = this;
    const step = isReversed ? -1 : 1;
    const walkIn = (node: Block, start: number, end: number): boolean => {
      if (nodes.height(node) === 0) {
        const low = Math.max(from, start) - start;
        const high = Math.min(to, end) - start;
        for (let slot = isReversed ? high - 1 : low; slot >= low && slot < high; slot += step) {
          if (!visit(nodes.id(node, slot))) return false;
        }
        return true;
      }
      let edge = isReversed ? end : start;
      for (let slot = isReversed ? nodes.length(node) - 1 : 0; ; slot += step) {
        const next = edge + step * nodes.count(node, slot);
        const low = Math.min(edge, next);
        const high = Math.max(edge, next);
        if (low < to && high > from && !walkIn(nodes.child(node, slot), low, high)) return false;
        if (isReversed ? next <= Math.max(from, start) : next >= Math.min(to, end)) return true;
        edge = next;
      }
    };
    return walkIn(this.root, 0, this.count);
  }

  /**
   * Moves the nodes out of draining pages, one branch's leaves in each step. If the tree changes between steps, some
   * nodes may be missed, and stay put.
   */
  *evacuate(): Steps {
    const { nodes } = this;
    for (let rank = 0; rank < this.count; yield) {
      this.root = nodes.evacuate(this.root);
      let start = 0;
      let end = this.count;
      for (let node = this.root; nodes.height(node) > 0; ) {
        for (let slot = 0; slot < nodes.length(node); slot++) {
          nodes.setChild(node, slot, nodes.evacuate(nodes.child(node, slot)), nodes.count(node, slot));
        }
        if (nodes.height(node) === 1) break;
        let slot = 0;
        while (rank >= start + nodes.count(node, slot)) start += nodes.count(node, slot++);
        end = start + nodes.count(node, slot);
        node = nodes.child(node, slot);
      }
      rank = end;
    }
  }

  /** Frees a tree that is no longer used. The tree does not own the records, and neither reads nor frees them. */
  *free(node: Block = this.root): Steps {
    const { nodes } = this;
    const height = nodes.height(node);
    for (let slot = 0; height > 0 && slot < nodes.length(node); slot++) {
      if (height === 1) nodes.free(nodes.child(node, slot));
      else yield* this.free(nodes.child(node, slot));
    }
    nodes.free(node);
    yield;
  }

  /** For tests: checks the order and the branches. Returns the tree's size in the arena. */
  check(): number {
    const { nodes, records, scoreOf } = this;
    let last: RecordId | undefined;
    const checkIn = (node: Block, count: number): number => {
      let sizeBytes = nodes.sizeBytes(node);
      invariant(this.total(node) === count && (count > 0 || node === this.root), 'a node holds what its branch counts');
      for (let slot = 0; slot < nodes.length(node); slot++) {
        const id = nodes.id(node, slot);
        const child = this.below(node, slot);
        invariant(nodes.score(node, slot) === scoreOf(id), "a slot has its record's score");
        if (child !== NO_NODE) {
          invariant(nodes.id(child, 0) === id, "a slot has its child's first record");
          sizeBytes += checkIn(child, nodes.count(node, slot));
          continue;
        }
        const order = last && (scoreOf(last) - scoreOf(id) || compareNames(records.name(last), records.name(id)));
        invariant(order === undefined || order < 0, 'the records are in order');
        last = id;
      }
      return sizeBytes;
    };
    return checkIn(this.root, this.count);
  }

  /** Returns the node that had to be split off `node`, if any. `isLast` holds along the right edge of the tree. */
  private insertIn(node: Block, score: number, name: Slice, id: RecordId, isLast: boolean): Block {
    const { nodes } = this;
    const found = nodes.search(node, score, name, id);
    if (nodes.height(node) === 0) return this.place(node, found + 1, isLast, score, id, NO_NODE);
    const slot = Math.max(found, 0);
    if (this.makeRoom(node, slot)) return this.insertIn(node, score, name, id, isLast);
    const twin = this.insertIn(nodes.child(node, slot), score, name, id, isLast && slot === nodes.length(node) - 1);
    if (found < 0) nodes.setKey(node, 0, score, id);
    nodes.addCount(node, slot, twin === NO_NODE ? 1 : 1 - this.total(twin));
    return twin === NO_NODE ? NO_NODE : this.place(node, slot + 1, isLast, score, id, twin);
  }

  /**
   * If the child is a full leaf, shares its records with a neighbour that has room, and returns whether it has. Splits alone
   * leave the leaves two thirds full on average, and this makes them five sixths full.
   */
  private makeRoom(node: Block, slot: number): boolean {
    const { nodes } = this;
    if (nodes.height(node) !== 1 || nodes.count(node, slot) < nodes.capacity) return false;
    const hasRoom = (other: number): boolean =>
      other >= 0 && other < nodes.length(node) && nodes.count(node, other) <= nodes.capacity - 2;
    const first = hasRoom(slot - 1) ? slot - 1 : hasRoom(slot + 1) ? slot : -1;
    if (first === -1) return false;
    const [left, right] = [nodes.child(node, first), nodes.child(node, first + 1)];
    nodes.even(left, right);
    nodes.setChild(node, first, left, nodes.length(left));
    nodes.setChild(node, first + 1, right, nodes.length(right));
    return true;
  }

  /** Adds a record to a leaf or a child to a branch, and returns the node that had to be split off, if any. */
  private place(node: Block, slot: number, isLast: boolean, score: number, id: RecordId, child: Block): Block {
    const { nodes } = this;
    let twin = NO_NODE;
    let target = node;
    let at = slot;
    if (nodes.length(node) === nodes.capacity) {
      // An append at the right edge leaves the old node full, so that rising scores, such as times, pack densely.
      const kept = isLast && slot === nodes.capacity ? slot : nodes.capacity >> 1;
      twin = nodes.create(nodes.height(node));
      nodes.moveTail(node, kept, twin, 0);
      target = slot < kept ? node : twin;
      at = slot < kept ? slot : slot - kept;
    }
    nodes.open(target, at);
    if (child === NO_NODE) nodes.setKey(target, at, score, id);
    else nodes.setChild(target, at, child, this.total(child));
    return twin;
  }

  private removeFrom(node: Block, score: number, name: Slice, id: RecordId): void {
    const { nodes } = this;
    const slot = nodes.locate(node, score, name, id);
    const child = this.below(node, slot);
    if (child === NO_NODE) {
      invariant(slot >= 0 && nodes.id(node, slot) === id, 'a record is at the place of its score and name');
      nodes.close(node, slot);
      return;
    }
    this.removeFrom(child, score, name, id);
    if (nodes.length(child) === 0) {
      nodes.free(child);
      nodes.close(node, slot);
      return;
    }
    nodes.addCount(node, slot, -1);
    if (nodes.id(node, slot) === id) nodes.setKey(node, slot, nodes.score(child, 0), nodes.id(child, 0));
    if (nodes.length(child) * 3 <= nodes.capacity && !this.join(node, slot)) this.join(node, slot - 1);
  }

  /** Merges the children at `slot` and `slot + 1`, if both exist and fit in one node. */
  private join(node: Block, slot: number): boolean {
    const { nodes } = this;
    if (slot < 0 || slot + 1 === nodes.length(node)) return false;
    const left = nodes.child(node, slot);
    const right = nodes.child(node, slot + 1);
    if (nodes.length(left) + nodes.length(right) > nodes.capacity) return false;
    nodes.moveTail(right, 0, left, nodes.length(left));
    nodes.addCount(node, slot, nodes.count(node, slot + 1));
    nodes.free(right);
    nodes.close(node, slot + 1);
    return true;
  }

  /** The rank at which a descent through the chosen slots ends. */
  private rankBy(choose: (node: Block) => number): number {
    let rank = 0;
    for (let node = this.root; node !== NO_NODE; ) {
      const slot = choose(node);
      rank += this.nodes.countBefore(node, slot);
      node = this.below(node, slot);
    }
    return rank;
  }

  private below(node: Block, slot: number): Block {
    return this.nodes.height(node) === 0 ? NO_NODE : this.nodes.child(node, slot);
  }

  private total(node: Block): number {
    return this.nodes.countBefore(node, this.nodes.length(node));
  }
}
