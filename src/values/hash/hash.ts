import { type Entry, type Keyspace, MISSING } from '../../engine/keyspace.ts';
import type { Effect, Kind } from '../../engine/kind.ts';
import { NEVER } from '../../engine/lifetimes.ts';
import { EventClass } from '../../engine/observer.ts';
import type { Slice } from '../../memory/slice.ts';
import { FieldTable, type HashSaver } from './field-table.ts';
import type { Field, Fields } from './fields.ts';
import { EMPTY_PACK, PackedFields } from './packed-fields.ts';

export const hashKind: Kind = {
  id: 2,
  name: 'hash',
  elements: { nextDeadline: (db, entry) => formOf(db, entry).earliestMs, endDue: endDueFields },
  encoding(db, entry) {
    if (db.large(entry) !== undefined) return 'hashtable';
    return formOf(db, entry).earliestMs === NEVER ? 'listpack' : 'listpackex';
  },
  saveInline(value, image) {
    saver.begin(image);
    new PackedFields(value).forEach((field) => {
      saver.field(image, field);
    });
  },
};

const saver: HashSaver = {
  begin: (image) => void image.record(CREATE).time(image.deadlineMs),
  field: (image, { name, value, deadlineMs }) => void image.record(SET_FIELD).slice(name).slice(value).time(deadlineMs),
};

/** A missing key reads as a hash with no fields. */
export function fieldsOf(db: Keyspace, entry: Entry): Fields {
  return entry === MISSING ? new PackedFields(EMPTY_PACK) : formOf(db, entry);
}

function formOf(db: Keyspace, entry: Entry): FieldTable | PackedFields {
  return (db.large(entry) as FieldTable | undefined) ?? new PackedFields(db.inline(entry));
}

/** Only checkpoints hold it, since only they have a hash before its first field. */
const CREATE: Effect = { code: 64, replay: (db, key, input) => db.endChange(createHash(db, key, input.time())) };

function createHash(db: Keyspace, key: Slice, deadlineMs: number): Entry {
  const entry = db.create(key, MISSING, hashKind, EMPTY_PACK.length, deadlineMs);
  db.records.write(entry, 0, EMPTY_PACK);
  return entry;
}

const SET_FIELD: Effect = {
  code: 65,
  replay: (db, key, input) =>
    setField(db, key, db.stored(key), { name: input.slice(), value: input.slice(), deadlineMs: input.time() }),
};

/** Adds or replaces a field, and creates the hash if `found` is missing. */
export function setField(db: Keyspace, key: Slice, found: Entry, field: Field): Entry {
  const entry = found === MISSING ? createHash(db, key, NEVER) : found;
  db.record(SET_FIELD, entry)?.slice(field.name).slice(field.value).time(field.deadlineMs);
  db.beginChange(entry);
  const changed = put(db, entry, field);
  db.endChange(changed);
  return changed;
}

function put(db: Keyspace, entry: Entry, field: Field): Entry {
  const form = formOf(db, entry);
  if (form instanceof PackedFields) {
    return form.put(db, entry, field) ?? put(db, db.enlarge(entry, new FieldTable(db.records, saver, form)), field);
  }
  form.put(field);
  return entry;
}

const FIELD_DEADLINE: Effect = {
  code: 66,
  replay: (db, key, input) => setFieldDeadline(db, db.existing(key, hashKind), input.slice(), input.time()),
};

/** The field must be there. */
export function setFieldDeadline(db: Keyspace, entry: Entry, name: Slice, deadlineMs: number): Entry {
  const form = formOf(db, entry);
  let changed = entry;
  db.record(FIELD_DEADLINE, entry)?.slice(name).time(deadlineMs);
  db.beginChange(entry);
  if (form instanceof FieldTable) form.setDeadline(name, deadlineMs);
  else changed = put(db, entry, { name, value: (form.get(name) as Field).value.clone(), deadlineMs });
  db.endChange(changed);
  return changed;
}

const DELETE_FIELD: Effect = {
  code: 67,
  replay: (db, key, input) => deleteField(db, db.existing(key, hashKind), input.slice()),
};

/** The field must be there. The last one takes the key with it, and the result is then `MISSING`. */
export function deleteField(db: Keyspace, entry: Entry, name: Slice): Entry {
  const form = formOf(db, entry);
  let changed = entry;
  db.record(DELETE_FIELD, entry)?.slice(name);
  if (form.count === 1) {
    db.remove(entry);
    return MISSING;
  }
  db.beginChange(entry);
  if (form instanceof FieldTable) form.delete(name);
  else changed = form.delete(db, entry, name);
  db.endChange(changed);
  return changed;
}

function endDueFields(db: Keyspace, first: Entry, untilMs: number, limit: number): number {
  const { stats, nowMs } = db.engine;
  let count = 0;
  db.announce(EventClass.hash, 'hexpired', db.nameOf(first));
  for (let entry = first; entry !== MISSING && count < limit; count++) {
    const form = formOf(db, entry);
    if (form.earliestMs > untilMs) break;
    const field = form.earliest();
    stats.lateness.record(nowMs - field.deadlineMs);
    if (form.count === 1) db.announce(EventClass.generic, 'del', db.nameOf(entry));
    entry = deleteField(db, entry, field.name);
  }
  return count;
}

export const hashEffects: readonly Effect[] = [CREATE, SET_FIELD, FIELD_DEADLINE, DELETE_FIELD];
