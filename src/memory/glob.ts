import type { Slice } from './slice.ts';

const [STAR, QUESTION, BACKSLASH, OPEN, CLOSE, CARET, DASH] = Buffer.from('*?\\[]^-');

/** Redis's glob: `*`, `?`, `[a-c]`, `[^a]` and `\` to quote. It never goes back further than the last star. */
export function matchesGlob(pattern: Slice, text: Slice): boolean {
  let at = pattern.start;
  let position = text.start;
  let afterStar = -1;
  let starPosition = 0;
  while (position < text.end) {
    if (at < pattern.end && pattern.bytes[at] === STAR) {
      afterStar = ++at;
      if (afterStar === pattern.end) return true;
      starPosition = position;
      continue;
    }
    const next = at < pattern.end ? matchOne(pattern, at, text.bytes[position]) : -1;
    if (next !== -1) {
      at = next;
      position++;
    } else if (afterStar === -1) {
      return false;
    } else {
      at = afterStar;
      position = ++starPosition;
    }
  }
  while (at < pattern.end && pattern.bytes[at] === STAR) at++;
  return at === pattern.end;
}

/** Where the pattern goes on if its item at `at` takes `byte`, else -1. */
export function matchOne(pattern: Slice, at: number, byte: number): number {
  const item = pattern.bytes[at];
  if (item === QUESTION) return at + 1;
  if (item === OPEN) return matchSet(pattern, at + 1, byte);
  const literal = item === BACKSLASH && at + 1 < pattern.end ? at + 1 : at;
  return pattern.bytes[literal] === byte ? literal + 1 : -1;
}

/** A set that is never closed runs to the end of the pattern, as in Redis. */
function matchSet({ bytes, end }: Slice, start: number, byte: number): number {
  const isNegated = start < end && bytes[start] === CARET;
  let isMember = false;
  let at = isNegated ? start + 1 : start;
  while (at < end && bytes[at] !== CLOSE) {
    const isQuoted = bytes[at] === BACKSLASH && at + 1 < end;
    if (isQuoted) at++;
    const last = !isQuoted && at + 2 < end && bytes[at + 1] === DASH ? at + 2 : at;
    isMember ||= byte >= Math.min(bytes[at], bytes[last]) && byte <= Math.max(bytes[at], bytes[last]);
    at = last + 1;
  }
  return isMember === isNegated ? -1 : Math.min(at + 1, end);
}

/** Whether its sets are closed and not empty, and no backslash comes last. As in Redis, any byte may end a range, even `]`. */
export function isWholeGlob(pattern: string): boolean {
  return /^(?:[^\\[]|\\.|\[(?:\^|(?!\^))(?:\\.|[^\\\]](?:-.|(?!-)))+\])*$/s.test(pattern);
}
