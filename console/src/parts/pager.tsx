import type { VNode } from 'preact';
import { formatCount } from '../text/quantities.ts';

interface PagerProps {
  readonly summary: string;
  /** By their buttons' labels. One that is `false` leads nowhere from this page. */
  readonly turns: Readonly<Record<string, false | (() => void)>>;
}

export function Pager({ summary, turns }: PagerProps): VNode | null {
  if (!Object.values(turns).some(Boolean)) return null;
  return (
    <footer class="row">
      {summary}
      {Object.entries(turns).map(([label, turn]) => (
        // A button that is `disabled` would lose the focus.
        <button key={label} type="button" aria-disabled={!turn} onClick={turn || undefined}>
          {label}
        </button>
      ))}
    </footer>
  );
}

interface OrderedPagerProps {
  /** How many come before this page, how many are on it, and how many a full page has. */
  readonly offset: number;
  readonly count: number;
  readonly pageCount: number;
  readonly total: number;
  readonly onTurn: (offset: number) => void;
}

/** For rows that have an order, so that a page can begin at any of them. */
export function OrderedPager({ offset, count, pageCount, total, onTurn }: OrderedPagerProps): VNode {
  const end = offset + count;
  const lastOffset = Math.max(Math.ceil(total / pageCount) - 1, 0) * pageCount;
  return (
    <Pager
      summary={`${count === 0 ? 'None' : `${formatCount(offset + 1)} to ${formatCount(end)}`} of ${formatCount(total)}`}
      turns={{
        First: offset > 0 && (() => onTurn(0)),
        Previous: offset > 0 && (() => onTurn(Math.min(Math.max(offset - pageCount, 0), lastOffset))),
        Next: end < total && (() => onTurn(end)),
        Last: end < total && (() => onTurn(Math.max(lastOffset, end))),
      }}
    />
  );
}
