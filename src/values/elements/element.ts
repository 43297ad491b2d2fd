import type { Random } from '../../host/random.ts';
import type { Lifetime } from '../../memory/lifetime.ts';
import type { Slice } from '../../memory/slice.ts';

/** Its slices are valid until the collection changes. */
export interface Element {
  readonly name: Slice;
  readonly value: Slice;
  readonly lifetime: Lifetime;
}

/** An element that a view has given out. Until the collection changes, it spares a change to it a second lookup. */
export interface Found extends Element {
  /** Means something only to the view. */
  readonly place: number;
}

/** How a collection is read, in either of its forms. */
export interface ElementView {
  readonly count: number;
  /** Those that have a deadline. */
  readonly timedCount: number;
  /** `Infinity` if no element has a deadline. */
  readonly earliestMs: number;
  get(name: Slice): Found | undefined;
  /** The element that `earliestMs` belongs to. */
  earliest(): Found;
  forEach(visit: (element: Element) => void): void;
  /** Like `forEach`, but stops once `visit` returns false, and then returns that. */
  every(visit: (element: Element) => boolean): boolean;
  /** Visits about `count` elements, and returns the next cursor. */
  scan(cursor: number, count: number, visit: (element: Element) => void): number;
  pick(random: Random): Found;
}
