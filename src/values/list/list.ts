import { type Entry, type Keyspace, MISSING } from '../../engine/keyspace/keyspace.ts';
import type { Effect, Kind } from '../../engine/keyspace/kind.ts';
import type { ByteReader } from '../../memory/byte-reader.ts';
import { type Lifetime, UNSET } from '../../memory/lifetime.ts';
import { Slice } from '../../memory/slice.ts';
import { ListCursor } from './cursor.ts';
import { COUNT_BYTES, PackedList, pack } from './packed-list.ts';
import { type ListSaver, PagedList } from './paged-list.ts';
import { contentOf, type End, framedBytes, type Run, spliced, without } from './run.ts';

// The list kind, its effects and their mutators. A short list is a `PackedList`, and a long list is a `PagedList`.

export const listKind: Kind = {
  id: 4,
  name: 'list',
  encoding: (db, entry) => (db.large(entry) === undefined ? 'listpack' : 'quicklist'),
  describe(db, entry, add) {
    let index = 0;
    for (const item of itemsOf(db, entry)) if (!add(Slice.of(String(index++)), item)) return;
  },
  *describeLarge(value, add) {
    let index = 0;
    for (let page: Run | undefined = (value as PagedList).head; page !== undefined; page = page.next) {
      const cursor = new ListCursor({ count: page.count, head: page, tail: page }, 0);
      for (let left = page.count; left > 0; left--) add(Slice.of(String(index++)), cursor.next());
      yield;
    }
  },
  saveInline(value, image) {
    const list = new PackedList(value);
    image.record(WHOLE).slice(contentOf(list)).varint(list.count).time(image.lifetime);
  },
};

const saver: ListSaver = {
  begin: (image, pageCount) => void image.record(BEGIN).time(image.lifetime).varint(pageCount),
  page: (image, index, run) => void image.record(PAGE).varint(index).slice(contentOf(run)).varint(run.count),
};

export function listOf(db: Keyspace, entry: Entry): PagedList | PackedList {
  return (db.large(entry) as PagedList | undefined) ?? new PackedList(db.inline(entry));
}

/**
 * Yields the items from left to right. The list must not change during the iteration, and a change invalidates the
 * slices.
 */
export function* itemsOf(db: Keyspace, entry: Entry): Generator<Slice, void, void> {
  const list = listOf(db, entry);
  const cursor = new ListCursor(list, 0);
  for (let index = 0; index < list.count; index++) yield cursor.next();
}

const WHOLE: Effect = {
  code: 128,
  keepsData: true,
  ignoresValue: true,
  replay: (db, key, input) => setList(db, key, db.stored(key), input.slice(), input.varint(), input.time()),
};

/**
 * Stores a list whose items are the run `content`. `replaced` is the key's current entry, which may be missing or of
 * any kind.
 */
export function setList(
  db: Keyspace,
  key: Slice,
  replaced: Entry,
  content: Slice,
  count: number,
  lifetime: Lifetime,
): void {
  const entry = store(db, db.create(key, replaced, listKind, COUNT_BYTES, lifetime), content, count);
  db.record(WHOLE, entry)?.slice(content).varint(count).time(lifetime);
  db.endChange(entry);
}

// These two effects occur only in checkpoints. BEGIN creates a large list, and its pages follow in any order.

const BEGIN: Effect = {
  code: 129,
  keepsData: true,
  replay: (db, key, input) =>
    db.endChange(db.enlarge(create(db, key, input.time()), new PagedList(db.engine, saver, input.varint()))),
};

const PAGE: Effect = {
  code: 130,
  keepsData: true,
  replay: (db, key, input) =>
    (db.large(db.existing(key, listKind)) as PagedList).load(input.varint(), input.slice(), input.varint()),
};

const readItems = (input: ByteReader): Slice[] => input.list(() => input.slice());

const PUSH_LEFT: Effect = {
  code: 131,
  keepsData: true,
  replay: (db, key, input) => pushItems(db, key, db.stored(key), 'left', readItems(input)),
};

const PUSH_RIGHT: Effect = {
  code: 132,
  keepsData: true,
  replay: (db, key, input) => pushItems(db, key, db.stored(key), 'right', readItems(input)),
};

/**
 * Pushes one or more items in turn, and creates the key if `found` is missing. The items must not point into the list's
 * own memory, which a push may move.
 */
export function pushItems(db: Keyspace, key: Slice, found: Entry, end: End, items: readonly Slice[]): Entry {
  let entry = found === MISSING ? create(db, key, UNSET) : found;
  const out = db.record(end === 'left' ? PUSH_LEFT : PUSH_RIGHT, entry)?.varint(items.length);
  db.beginChange(entry);
  for (let index = 0; index < items.length; index++) {
    out?.slice(items[index]);
    entry = push(db, entry, end, items[index]);
  }
  db.endChange(entry);
  return entry;
}

const TRIM: Effect = {
  code: 133,
  replay: (db, key, input) => trimItems(db, db.existing(key, listKind), input.varint(), input.varint()),
};

/**
 * Removes items from both ends, and returns the key's entry. Removing every item deletes the key and returns `MISSING`.
 */
export function trimItems(db: Keyspace, entry: Entry, leftCount: number, rightCount: number): Entry {
  const list = listOf(db, entry);
  db.record(TRIM, entry)?.varint(leftCount).varint(rightCount);
  if (leftCount + rightCount === list.count) return removeKey(db, entry);
  db.beginChange(entry);
  if (list instanceof PackedList) return finish(db, list.trim(db, entry, leftCount, rightCount));
  if (leftCount > 0) list.trim('left', leftCount);
  if (rightCount > 0) list.trim('right', rightCount);
  return finish(db, entry);
}

const SPLICE: Effect = {
  code: 134,
  replay: (db, key, input) => spliceItem(db, db.existing(key, listKind), input.varint(), input.varint(), input.slice()),
};

/** With a `replacedCount` of 1, replaces the item at `index`. With 0, inserts the new item before that index. */
export function spliceItem(db: Keyspace, entry: Entry, index: number, replacedCount: number, item: Slice): Entry {
  db.record(SPLICE, entry)?.varint(index).varint(replacedCount).slice(item);
  db.beginChange(entry);
  const cursor = new ListCursor(listOf(db, entry), index);
  const { run, at } = cursor;
  if (replacedCount > 0) cursor.next();
  return finish(db, replace(db, entry, run, spliced(run, at, cursor.at, item), run.count + 1 - replacedCount));
}

const REMOVE: Effect = {
  code: 135,
  replay: (db, key, input) =>
    removeItems(db, db.existing(key, listKind), input.varint(), input.varint(), input.slice()),
};

/**
 * Removes the first `count` items that equal `item`, of which the first is at `index`. There must be that many. Returns the key's
 * entry, or `MISSING` if no item is left.
 */
export function removeItems(db: Keyspace, entry: Entry, index: number, count: number, item: Slice): Entry {
  const list = listOf(db, entry);
  db.record(REMOVE, entry)?.varint(index).varint(count).slice(item);
  if (count === list.count) return removeKey(db, entry);
  db.beginChange(entry);
  if (count === 1 && list instanceof PackedList) return finish(db, list.removeAt(db, entry, index));
  let changed = entry;
  let { run, at } = new ListCursor(list, index);
  for (let left = count; ; at = run.start) {
    const { next } = run;
    const rest = without(run, at, item, left);
    if (rest !== undefined) {
      changed = replace(db, changed, run, rest.content, run.count - rest.removedCount);
      left -= rest.removedCount;
    }
    if (left === 0) return finish(db, changed);
    run = next as Run;
  }
}

export const listEffects: readonly Effect[] = [WHOLE, BEGIN, PAGE, PUSH_LEFT, PUSH_RIGHT, TRIM, SPLICE, REMOVE];

function create(db: Keyspace, key: Slice, lifetime: Lifetime): Entry {
  return pack(db, db.create(key, MISSING, listKind, COUNT_BYTES, lifetime), Slice.EMPTY, 0);
}

function removeKey(db: Keyspace, entry: Entry): Entry {
  db.remove(entry, 'deleted');
  return MISSING;
}

function push(db: Keyspace, entry: Entry, end: End, item: Slice): Entry {
  const list = listOf(db, entry);
  if (list instanceof PagedList) {
    list.push(end, item);
    return entry;
  }
  if (list.sizeBytes + framedBytes(item) <= db.engine.tuning.packedBytes) return list.push(db, entry, end, item);
  return push(db, enlarge(db, entry, contentOf(list), list.count), end, item);
}

function replace(db: Keyspace, entry: Entry, run: Run, content: Slice, count: number): Entry {
  const list = db.large(entry) as PagedList | undefined;
  if (list === undefined) return store(db, entry, content, count);
  list.replace(run, content, count);
  return entry;
}

/** Stores `content` in a key that has no large value: packed if the content is small enough, and otherwise paged. */
function store(db: Keyspace, entry: Entry, content: Slice, count: number): Entry {
  return (content.length <= db.engine.tuning.packedBytes ? pack : enlarge)(db, entry, content, count);
}

function enlarge(db: Keyspace, entry: Entry, content: Slice, count: number): Entry {
  const list = new PagedList(db.engine, saver);
  list.append(content, count);
  return db.enlarge(entry, list);
}

/**
 * Ends a change. A paged list is packed again only when it has shrunk to half the limit, so that a list near the limit
 * does not keep switching forms.
 */
function finish(db: Keyspace, entry: Entry): Entry {
  const list = db.large(entry) as PagedList | undefined;
  let changed = entry;
  if (list !== undefined && list.contentBytes * 2 <= db.engine.tuning.packedBytes) {
    const content = Slice.of(Buffer.concat(list.pages().map((page) => contentOf(page).view())));
    db.engine.largeValues.dispose(entry);
    changed = pack(db, entry, content, list.count);
  }
  db.endChange(changed);
  return changed;
}
