import type { Entry, Keyspace } from '../../engine/keyspace/keyspace.ts';
import type { Slice } from '../../memory/slice.ts';
import type { ListView } from './cursor.ts';
import { type End, framedBytes, itemAfter, offsetOf, type Run, writeItem } from './run.ts';

/**
 * A packed list begins with its item count. Two bytes are enough, because a pack is small and an item takes at least
 * two bytes.
 */
export const COUNT_BYTES = 2;

/**
 * A view of a short list, which is a single run inside its key's record. A change may move the record, so each change
 * returns the new entry and invalidates this view.
 */
export class PackedList implements Run, ListView {
  readonly bytes: Buffer;
  readonly start: number;
  readonly end: number;
  readonly count: number;
  readonly previous = undefined;
  readonly next = undefined;

  constructor({ bytes, start, end }: Slice) {
    this.bytes = bytes;
    this.start = start + COUNT_BYTES;
    this.end = end;
    this.count = bytes[start] | (bytes[start + 1] << 8);
  }

  get head(): Run {
    return this;
  }

  get tail(): Run {
    return this;
  }

  get sizeBytes(): number {
    return this.end - this.start;
  }

  push(db: Keyspace, entry: Entry, end: End, item: Slice): Entry {
    const addedBytes = framedBytes(item);
    const resized = resize(db, entry, this.sizeBytes + addedBytes, this.count + 1);
    const { bytes, start } = db.inline(resized);
    const first = start + COUNT_BYTES;
    if (end === 'left') bytes.copyWithin(first + addedBytes, first, first + this.sizeBytes);
    writeItem(bytes, end === 'left' ? first : first + this.sizeBytes, item);
    return resized;
  }

  trim(db: Keyspace, entry: Entry, leftCount: number, rightCount: number): Entry {
    const { bytes, start, end, count } = this;
    const from = offsetOf(bytes, start, end, count, leftCount);
    const to = offsetOf(bytes, start, end, count, count - rightCount);
    if (from > start) bytes.copyWithin(start, from, to);
    return resize(db, entry, to - from, count - leftCount - rightCount);
  }

  removeAt(db: Keyspace, entry: Entry, index: number): Entry {
    const { bytes, start, end, count } = this;
    const at = offsetOf(bytes, start, end, count, index);
    const removedBytes = framedBytes(itemAfter(bytes, at));
    bytes.copyWithin(at, at + removedBytes, end);
    return resize(db, entry, this.sizeBytes - removedBytes, count - 1);
  }
}

/** Makes a run's content the key's whole value. The content must not point into the key's record, which may move. */
export function pack(db: Keyspace, entry: Entry, content: Slice, count: number): Entry {
  const resized = resize(db, entry, content.length, count);
  db.records.write(resized, COUNT_BYTES, content);
  return resized;
}

function resize(db: Keyspace, entry: Entry, sizeBytes: number, count: number): Entry {
  const resized = db.resize(entry, COUNT_BYTES + sizeBytes);
  const { bytes, start } = db.inline(resized);
  bytes[start] = count;
  bytes[start + 1] = count >> 8;
  return resized;
}
