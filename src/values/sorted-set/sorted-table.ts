import { HEAP_BYTES } from '../../memory/heap-costs.ts';
import { invariant } from '../../memory/invariant.ts';
import { compareNames } from '../../memory/order-nodes.ts';
import { OrderTree } from '../../memory/order-tree.ts';
import type { RecordId } from '../../memory/records.ts';
import type { Slice } from '../../memory/slice.ts';
import type { Steps } from '../../memory/steps.ts';
import type { Element, Found } from '../elements/element.ts';
import { ElementTable } from '../elements/element-table.ts';
import { decodeScore } from './score.ts';
import type { SortedView } from './sorted-view.ts';

/** Roughly how many bytes a member takes in the tree, whose leaves are five sixths full on average. */
const ORDER_BYTES = 5;

/**
 * A large sorted set: a hash table of the members, and a tree that orders their records by score. A record's tag holds
 * the id under which the tree has the record, so that the tree can be updated when compaction moves the record.
 */
export class SortedTable extends ElementTable implements SortedView {
  private readonly order = new OrderTree(this.records, (id) => this.scoreOf(id));

  override get memoryBytes(): number {
    return super.memoryBytes + this.count * ORDER_BYTES;
  }

  override get heapBytes(): number {
    return super.heapBytes + HEAP_BYTES.orderTree;
  }

  at(rank: number): Found {
    return this.elementOf(this.order.at(rank));
  }

  rankOf({ value, place }: Found): number {
    return this.order.rankOf(decodeScore(value), place as RecordId);
  }

  countScoresBelow(score: number, orEqual: boolean): number {
    return this.order.countWhile((other) => (orEqual ? other <= score : other < score));
  }

  countNamesBelow(name: Slice, orEqual: boolean): number {
    return this.order.countWhile((_score, id) => compareNames(this.records.name(id), name) < (orEqual ? 1 : 0));
  }

  walk(from: number, to: number, isReversed: boolean, visit: (member: Element) => boolean): boolean {
    return this.order.walk(from, to, isReversed, (id) => visit(this.elementOf(id)));
  }

  override every(visit: (member: Element) => boolean): boolean {
    return this.walk(0, this.count, false, visit);
  }

  override *inSteps(visit: (member: Element) => unknown): Steps {
    for (let rank = 0; rank < this.count; rank++) yield void visit(this.at(rank));
  }

  override put(member: Element, replaced: Found | undefined): RecordId {
    if (replaced?.value.equals(member.value)) return super.put(member, replaced);
    if (replaced !== undefined) this.order.remove(decodeScore(replaced.value), replaced.place as RecordId);
    const id = super.put(member, replaced);
    this.records.setTag(id, id);
    this.order.insert(decodeScore(member.value), id);
    return id;
  }

  override delete(member: Found): void {
    this.order.remove(decodeScore(member.value), member.place as RecordId);
    super.delete(member);
  }

  override *evacuate(): Steps {
    yield* this.order.evacuate();
    yield* this.dictionary.evacuate((id) => {
      const old = this.records.tag(id) as RecordId;
      if (old === id) return;
      this.order.replace(this.scoreOf(id), old, id);
      this.records.setTag(id, id);
    });
  }

  override *free(): Steps {
    yield* this.order.free();
    yield* super.free();
  }

  override clone(): SortedTable {
    return new SortedTable(this.records, this.saver).fill(this);
  }

  override check(): number {
    const isOwn = (id: RecordId): boolean => this.dictionary.find(this.records.name(id)) === id;
    invariant(
      this.order.count === this.count && this.order.walk(0, this.count, false, isOwn),
      "the tree has the table's records",
    );
    return super.check() + this.order.check();
  }

  private scoreOf(id: RecordId): number {
    return decodeScore(this.records.value(id));
  }
}
