import type { Random } from '../../host/random.ts';
import type { Lifetime } from '../../memory/lifetime.ts';
import type { Slice } from '../../memory/slice.ts';

/** Its slices are valid until the collection changes. */
export interface Element {
  readonly name: Slice;
  readonly value: Slice;
  readonly lifetime: Lifetime;
}

/** How a collection is read, in either of its forms. */
export interface ElementView {
  readonly count: number;
  /** `Infinity` if no element has a deadline. */
  readonly earliestMs: number;
  get(name: Slice): Element | undefined;
  /** The element that `earliestMs` belongs to. */
  earliest(): Element;
  forEach(visit: (element: Element) => void): void;
  /** Visits about `count` elements, and returns the next cursor. */
  scan(cursor: number, count: number, visit: (element: Element) => void): number;
  pick(random: Random): Element;
}
