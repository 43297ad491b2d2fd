import type { KeyImage, LargeValue } from '../../engine/kind.ts';
import { scanTable } from '../../engine/scan.ts';
import type { Random } from '../../host/random.ts';
import { Dictionary } from '../../memory/dictionary.ts';
import { NO_RECORD, type RecordId, type Records } from '../../memory/records.ts';
import type { Slice } from '../../memory/slice.ts';
import type { Steps } from '../../memory/steps.ts';
import type { Field, Fields } from './fields.ts';

/** How a hash records itself. */
export interface HashSaver {
  /** Creates the key, with no fields. */
  begin(image: KeyImage): void;
  field(image: KeyImage, field: Field): void;
}

/** A large hash: a record for each field, with a deadline heap of its own. */
export class FieldTable implements Fields, LargeValue {
  private readonly dictionary: Dictionary;

  constructor(
    private readonly records: Records,
    private readonly saver: HashSaver,
    source: Fields,
  ) {
    this.dictionary = new Dictionary(records);
    source.forEach((field) => {
      this.put(field);
    });
  }

  get count(): number {
    return this.dictionary.count;
  }

  get earliestMs(): number {
    return this.dictionary.heap.earliestMs;
  }

  get(name: Slice): Field | undefined {
    const id = this.dictionary.find(name);
    return id === NO_RECORD ? undefined : this.fieldOf(id);
  }

  earliest(): Field {
    return this.fieldOf(this.dictionary.heap.first);
  }

  forEach(visit: (field: Field) => void): void {
    this.dictionary.forEach((id) => {
      visit(this.fieldOf(id));
    });
  }

  scan(cursor: number, count: number, visit: (field: Field) => void): number {
    return scanTable(this.dictionary.table, cursor, count, (id) => visit(this.fieldOf(id)));
  }

  pick(random: Random): Field {
    return this.fieldOf(this.dictionary.table.pick(random));
  }

  /** Adds or replaces a field, whose bytes lie elsewhere. */
  put({ name, value, deadlineMs }: Field): void {
    const { dictionary } = this;
    let id = dictionary.find(name);
    if (id === NO_RECORD) {
      id = dictionary.add(name, value.length);
    } else {
      dictionary.beforeChange(id);
      id = dictionary.resize(id, value.length);
    }
    this.records.write(id, 0, value);
    this.schedule(id, deadlineMs);
  }

  /** The field must be there. */
  setDeadline(name: Slice, deadlineMs: number): void {
    const id = this.dictionary.find(name);
    this.dictionary.beforeChange(id);
    this.schedule(id, deadlineMs);
  }

  /** The field must be there. */
  delete(name: Slice): void {
    this.dictionary.remove(this.dictionary.find(name));
  }

  save(image: KeyImage): Steps {
    this.saver.begin(image);
    return this.dictionary.save((id) => this.saver.field(image, this.fieldOf(id)));
  }

  evacuate(): Steps {
    return this.dictionary.evacuate();
  }

  free(): Steps {
    return this.dictionary.free();
  }

  clone(): FieldTable {
    return new FieldTable(this.records, this.saver, this);
  }

  check(): number {
    return this.dictionary.check((id) => this.records.deadline(id));
  }

  private schedule(id: RecordId, deadlineMs: number): void {
    this.records.setDeadline(id, deadlineMs);
    this.dictionary.heap.set(id, deadlineMs);
  }

  private fieldOf(id: RecordId): Field {
    return { name: this.records.name(id), value: this.records.value(id), deadlineMs: this.records.deadline(id) };
  }
}
