import type { Slice } from '../../memory/slice.ts';
import { type End, framedBytes, itemAfter, itemBefore, offsetOf, type Run } from './run.ts';

/** A list in either of its forms, for reading. It has at least one item. */
export interface ListView {
  readonly count: number;
  readonly head: Run;
  readonly tail: Run;
}

/** A place between two items. It and its slices last until the list changes. The caller must stay within the list. */
export class ListCursor {
  run: Run;
  at: number;

  /** Before the item at `index`, and in that item's run. With the list's count, after the last item. */
  constructor(list: ListView, index: number) {
    let run = list.head;
    let first = 0;
    if (index * 2 < list.count) {
      for (; index >= first + run.count; run = run.next as Run) first += run.count;
    } else {
      run = list.tail;
      for (first = list.count - run.count; index < first; first -= run.count) run = run.previous as Run;
    }
    this.run = run;
    this.at = offsetOf(run.bytes, run.start, run.end, run.count, index - first);
  }

  static atEnd(list: ListView, end: End): ListCursor {
    return new ListCursor(list, end === 'left' ? 0 : list.count);
  }

  /** Passes one item, moving away from `end`. */
  stepFrom(end: End): Slice {
    return end === 'left' ? this.next() : this.previous();
  }

  next(): Slice {
    if (this.at === this.run.end) {
      this.run = this.run.next as Run;
      this.at = this.run.start;
    }
    const item = itemAfter(this.run.bytes, this.at);
    this.at += framedBytes(item);
    return item;
  }

  private previous(): Slice {
    if (this.at === this.run.start) {
      this.run = this.run.previous as Run;
      this.at = this.run.end;
    }
    const item = itemBefore(this.run.bytes, this.at);
    this.at -= framedBytes(item);
    return item;
  }
}
