import { matchOne, pieceAt, STAR } from './glob-items.ts';
import { matchesAfterStar } from './glob-search.ts';
import { Slice } from './slice.ts';

/** Going back to the last star needs no tables, and so is quickest until it has gone over the text this many times. */
const MAX_PASSES = 4;

/** Looking for items with `?` or a set among them costs a step for each 32, at each byte of the text. */
const MAX_SOUGHT_ITEMS = 1024;

/**
 * Redis's glob: `*`, `?`, `[a-c]`, `[^a]` and `\` to quote. For a pattern that `globProblem` passes, the time is linear
 * in the two lengths together.
 */
export function matchesGlob(pattern: Slice, text: Slice): boolean {
  let at = pattern.start;
  let position = text.start;
  let afterStar = -1;
  let starPosition = 0;
  let stepsLeft = MAX_PASSES * (text.length + pattern.length);
  while (position < text.end) {
    if (at < pattern.end && pattern.bytes[at] === STAR) {
      afterStar = ++at;
      if (afterStar === pattern.end) return true;
      starPosition = position;
      continue;
    }
    const next = at < pattern.end ? matchOne(pattern, at, text.bytes[position]) : -at;
    if (next > 0) {
      at = next;
      position++;
      continue;
    }
    if (afterStar === -1) return false;
    stepsLeft -= -next - afterStar;
    at = afterStar;
    position = ++starPosition;
    if (stepsLeft < 0)
      return matchesAfterStar(new Slice(pattern.bytes, at, pattern.end), new Slice(text.bytes, position, text.end));
  }
  while (at < pattern.end && pattern.bytes[at] === STAR) at++;
  return at === pattern.end;
}

/** Why a client's pattern is refused, if it is. */
export function globProblem(pattern: Slice): string | undefined {
  if (pattern.length <= MAX_SOUGHT_ITEMS) return undefined;
  for (let at = pieceAt(pattern, pattern.start).end + 1; at < pattern.end; ) {
    const { end, itemCount, isLiteral } = pieceAt(pattern, at);
    if (end < pattern.end && !isLiteral && itemCount > MAX_SOUGHT_ITEMS)
      return `between two stars, a part of a pattern that has ? or [ stands for at most ${MAX_SOUGHT_ITEMS} bytes`;
    at = end + 1;
  }
  return undefined;
}

/** Whether its sets are closed and not empty, and no backslash comes last. As in Redis, any byte may end a range, even `]`. */
export function isWholeGlob(pattern: string): boolean {
  return /^(?:[^\\[]|\\.|\[(?:\^|(?!\^))(?:\\.|[^\\\]](?:-.|(?!-)))+\])*$/s.test(pattern);
}

/** The pattern that matches this text alone. */
export function literalGlob(text: string): string {
  return text.replace(/[*?[\\]/g, '\\$&');
}
