import { type Entry, type Keyspace, MISSING } from '../../engine/keyspace.ts';
import type { Ended } from '../../engine/rules.ts';
import { Slice } from '../../memory/slice.ts';
import { encodeFields } from '../../values/stream/entry-writer.ts';
import { appendEntry, createStream, streamKind, streamOf } from '../../values/stream/stream-effects.ts';

/** An entry with more contents than this has `truncated 1` in their place. */
const MAX_CONTENT_BYTES = 1024 * 1024;

const [KEY, TYPE, DEADLINE, ELEMENT, VALUE, ITEM, TRUNCATED, ONE] = 'key type deadline element value item: truncated 1'
  .split(' ')
  .map((word) => Slice.of(word));

/** Writes one database's expiries to their feeds. */
export class FeedWriter {
  /** Entries are made before what they describe is removed, and appended after, since the feed may be that key. */
  private readonly waiting: { readonly feed: Slice; readonly fields: Slice }[] = [];
  private isFlushing = false;

  constructor(private readonly db: Keyspace) {}

  prepare(feed: Slice, entry: Entry, element: Ended | undefined): void {
    const { db } = this;
    const kind = db.kindOf(entry);
    const deadlineMs = element?.deadlineMs ?? db.deadlineOf(entry);
    const head = [KEY, db.nameOf(entry), TYPE, Slice.of(kind.name), DEADLINE, Slice.of(String(deadlineMs))];
    const contents: Slice[] = [];
    let contentBytes = 0;
    const add = (name: Slice | undefined, value: Slice): boolean => {
      contentBytes += (name?.length ?? 0) + value.length;
      if (contentBytes > MAX_CONTENT_BYTES) return false;
      contents.push(name === undefined ? VALUE : Slice.of(Buffer.concat([ITEM.bytes, name.view()])), value.clone());
      return true;
    };
    if (element !== undefined) head.push(ELEMENT, element.name);
    else if (db.engine.spills.isReadable(entry)) kind.describe?.(db, entry, add);
    else contentBytes = Infinity;
    if (element?.value !== undefined) add(undefined, element.value);
    const items = head.concat(contentBytes > MAX_CONTENT_BYTES ? [TRUNCATED, ONE] : contents);
    this.waiting.push({ feed, fields: encodeFields(db.engine, items).clone() });
  }

  /** Returns the bytes that it appended. */
  flush(): number {
    if (this.isFlushing || this.waiting.length === 0) return 0;
    this.isFlushing = true;
    // Looking a feed up may end it or its entries, which adds to the list and calls this again.
    for (const { feed, fields } of this.waiting) this.db.engine.runAs('consequence', () => this.append(feed, fields));
    this.isFlushing = false;
    return this.waiting.splice(0).reduce((sum, { fields }) => sum + fields.length, 0);
  }

  /** It asks for no room, since an expiry can be neither refused nor put off. */
  private append(feed: Slice, fields: Slice): void {
    const { db } = this;
    const found = db.locate(feed);
    const entry = found === MISSING ? createStream(db, feed) : found;
    const id = db.kindOf(entry) === streamKind ? streamOf(db, entry).nextId(db.engine.nowMs) : undefined;
    if (id === undefined) db.engine.host.log.warn('a feed can take no more entries, and an expiry is missing from it');
    else appendEntry(db, entry, id, fields);
  }
}
