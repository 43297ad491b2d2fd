import type { KeyImage, LargeValue } from '../../engine/kind.ts';
import { scanTable } from '../../engine/scan.ts';
import type { Random } from '../../host/random.ts';
import { Dictionary } from '../../memory/dictionary.ts';
import { deadlineOf, type Lifetime } from '../../memory/lifetime.ts';
import { NO_RECORD, type RecordId, type Records } from '../../memory/records.ts';
import type { Slice } from '../../memory/slice.ts';
import type { Steps } from '../../memory/steps.ts';
import type { Element, ElementView } from './element.ts';

/** How a collection records itself. */
export interface CollectionSaver {
  /** Creates the key, with no elements. */
  begin(image: KeyImage): void;
  element(image: KeyImage, element: Element): void;
}

/** A large collection: a record for each element, with a deadline heap of its own. */
export class ElementTable implements ElementView, LargeValue {
  contentBytes = 0;
  private readonly dictionary: Dictionary;

  constructor(
    private readonly records: Records,
    private readonly saver: CollectionSaver,
    source: ElementView,
  ) {
    this.dictionary = new Dictionary(records);
    source.forEach((element) => {
      this.put(element);
    });
  }

  get count(): number {
    return this.dictionary.count;
  }

  get earliestMs(): number {
    return this.dictionary.heap.earliestMs;
  }

  get(name: Slice): Element | undefined {
    const id = this.dictionary.find(name);
    return id === NO_RECORD ? undefined : this.elementOf(id);
  }

  earliest(): Element {
    return this.elementOf(this.dictionary.heap.first);
  }

  forEach(visit: (element: Element) => void): void {
    this.dictionary.forEach((id) => {
      visit(this.elementOf(id));
    });
  }

  scan(cursor: number, count: number, visit: (element: Element) => void): number {
    return scanTable(this.dictionary.table, cursor, count, (id) => visit(this.elementOf(id)));
  }

  pick(random: Random): Element {
    return this.elementOf(this.dictionary.table.pick(random));
  }

  /** Adds or replaces an element, whose bytes lie elsewhere. */
  put({ name, value, lifetime }: Element): void {
    const { dictionary } = this;
    let id = dictionary.find(name);
    if (id === NO_RECORD) {
      id = dictionary.add(name, value.length);
      this.contentBytes += name.length + value.length;
    } else {
      dictionary.beforeChange(id);
      this.contentBytes += value.length - this.records.value(id).length;
      id = dictionary.resize(id, value.length);
    }
    this.records.write(id, 0, value);
    this.schedule(id, lifetime);
  }

  /** The element must be there. */
  setLifetime(name: Slice, lifetime: Lifetime): void {
    const id = this.dictionary.find(name);
    this.dictionary.beforeChange(id);
    this.schedule(id, lifetime);
  }

  /** The element must be there. */
  delete(name: Slice): void {
    const id = this.dictionary.find(name);
    this.contentBytes -= name.length + this.records.value(id).length;
    this.dictionary.remove(id);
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
    return new ElementTable(this.records, this.saver, this);
  }

  check(): number {
    return this.dictionary.check((id) => this.records.deadline(id));
  }

  private schedule(id: RecordId, lifetime: Lifetime): void {
    this.records.setLifetime(id, lifetime);
    this.dictionary.heap.set(id, deadlineOf(lifetime));
  }

  private elementOf(id: RecordId): Element {
    return { name: this.records.name(id), value: this.records.value(id), lifetime: this.records.lifetime(id) };
  }
}
