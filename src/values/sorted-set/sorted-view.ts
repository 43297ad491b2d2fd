import type { Slice } from '../../memory/slice.ts';
import type { Element, ElementView, Found } from '../elements/element.ts';

/** How a sorted set is read, in either of its forms. Members are in the order of their scores, then of their names. */
export interface SortedView extends ElementView {
  at(rank: number): Found;
  rankOf(member: Found): number;
  /** How many members have a lower score, or with `orEqual` no higher one. */
  countScoresBelow(score: number, orEqual: boolean): number;
  /** The same for names, which means something only if all scores are equal. */
  countNamesBelow(name: Slice, orEqual: boolean): number;
  /** Visits the ranks from `from` up to `to`, or the same ones from the top, for as long as `visit` returns true. */
  walk(from: number, to: number, isReversed: boolean, visit: (member: Element) => boolean): boolean;
}
