import { type Entry, type Keyspace, MISSING } from '../../engine/keyspace/keyspace.ts';
import type { Effect, KeyImage, Kind } from '../../engine/keyspace/kind.ts';
import { type Lifetime, UNSET } from '../../memory/lifetime.ts';
import { Slice } from '../../memory/slice.ts';
import { parseInt64 } from '../../requests/integers.ts';
import { LargeString, type StringSaver } from './large-string.ts';

// The string kind, its effects and their mutators. A short string lies in its key's record, and a long string is a
// `LargeString`.

/** The longest string that Redis calls `embstr`. */
const EMBEDDED_BYTES = 44;
/** How many bytes of a large string one background step copies. */
const PIECE_BYTES = 64 * 1024;

export const stringKind: Kind = {
  id: 1,
  name: 'string',
  encoding(db, entry) {
    const value = stringOf(db, entry);
    if (parseInt64(value) !== undefined) return 'int';
    return value.length <= EMBEDDED_BYTES ? 'embstr' : 'raw';
  },
  loadLarge: (db, entry, value) =>
    value.length > db.engine.tuning.inlineStringBytes
      ? db.enlarge(entry, largeString(db, value, value.length))
      : undefined,
  describe: (db, entry, add) => void add(undefined, stringOf(db, entry)),
  *describeLarge(value, add) {
    const large = value as LargeString;
    for (let offset = 0; offset < large.contentBytes; offset += PIECE_BYTES) {
      add(undefined, large.flat.part(offset, Math.min(offset + PIECE_BYTES, large.contentBytes)));
      yield;
    }
  },
  saveInline: saveWhole,
};

function saveWhole(value: Slice, image: KeyImage): void {
  image.record(SET).slice(value).time(image.lifetime);
}

const saver: StringSaver = {
  begin(image, length) {
    saveWhole(Slice.EMPTY, image);
    saver.piece(image, length, Slice.EMPTY);
  },
  piece: (image, offset, content) => void image.record(WRITE).varint(offset).slice(content),
};

export function stringOf(db: Keyspace, entry: Entry): Slice {
  return (db.large(entry) as LargeString | undefined)?.flat ?? db.inline(entry);
}

/** Returns `undefined` for a missing key, which `reply.bulk` answers as nil. */
export function stringOrNil(db: Keyspace, entry: Entry): Slice | undefined {
  return entry === MISSING ? undefined : stringOf(db, entry);
}

export const SET: Effect = {
  code: 32,
  keepsData: true,
  ignoresValue: true,
  replay: (db, key, input) => setString(db, key, db.replaced(key), input.slice(), input.time()),
};

/** Stores a string under the key. `replaced` is the key's current entry, which may be missing or of any kind. */
export function setString(db: Keyspace, key: Slice, replaced: Entry, value: Slice, lifetime: Lifetime): void {
  const isLarge = value.length > db.engine.tuning.inlineStringBytes;
  let entry = db.create(key, replaced, stringKind, isLarge ? 0 : value.length, lifetime);
  if (isLarge) entry = db.enlarge(entry, largeString(db, value, value.length));
  else db.records.write(entry, 0, value);
  db.record(SET, entry)?.slice(value).time(lifetime);
  db.endChange(entry);
}

/** Replaces a string's value and keeps its lifetime. A missing key is created without a lifetime. */
export function updateString(db: Keyspace, key: Slice, entry: Entry, value: Slice): void {
  setString(db, key, entry, value, entry === MISSING ? UNSET : db.lifetimeOf(entry));
}

const WRITE: Effect = {
  code: 33,
  replay: (db, key, input) => writeString(db, key, db.stored(key), input.varint(), input.slice()),
};

/** Overwrites part of a string, which is created or padded with zeros as needed. Returns its new length. */
export function writeString(db: Keyspace, key: Slice, found: Entry, offset: number, content: Slice): number {
  let entry = found === MISSING ? db.create(key, MISSING, stringKind, 0, UNSET) : found;
  const old = stringOf(db, entry);
  const length = Math.max(old.length, offset + content.length);
  db.beginChange(entry);
  const large = db.large(entry) as LargeString | undefined;
  if (large !== undefined) large.open(offset, offset + content.length);
  else if (length > db.engine.tuning.inlineStringBytes) entry = db.enlarge(entry, largeString(db, old, length));
  else entry = db.resize(entry, length);
  const { bytes, start } = stringOf(db, entry);
  if (offset > old.length) bytes.fill(0, start + old.length, start + offset);
  content.copyTo(bytes, start + offset);
  db.record(WRITE, entry)?.varint(offset).slice(content);
  db.endChange(entry);
  return length;
}

function largeString({ engine }: Keyspace, beginning: Slice, length: number): LargeString {
  const large = new LargeString(engine.arena, engine.tuning.inlineStringBytes, saver, length);
  beginning.copyTo(large.flat.bytes, large.flat.start);
  return large;
}

export const stringEffects: readonly Effect[] = [SET, WRITE];
