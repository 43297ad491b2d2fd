import type { Random } from '../../host/random.ts';
import type { Slice } from '../../memory/slice.ts';

/** Its slices are valid until the hash changes. */
export interface Field {
  readonly name: Slice;
  readonly value: Slice;
  readonly deadlineMs: number;
}

/** How a hash is read, in either of its forms. */
export interface Fields {
  readonly count: number;
  /** `Infinity` if no field has a deadline. */
  readonly earliestMs: number;
  get(name: Slice): Field | undefined;
  /** The field that `earliestMs` belongs to. */
  earliest(): Field;
  forEach(visit: (field: Field) => void): void;
  /** Visits about `count` fields, and returns the next cursor. */
  scan(cursor: number, count: number, visit: (field: Field) => void): number;
  pick(random: Random): Field;
}
