import { Slice } from '../memory/slice.ts';
import { Contents } from './contents.ts';
import type { Entry, Keyspace } from './keyspace.ts';
import type { Effect } from './kind.ts';
import { EventClass } from './observer.ts';

// The changes that are the same for every kind of value. Each is one mutator, which live commands and replay share.

const DELETE: Effect = { code: 1, replay: (db, key) => deleteKey(db, db.existing(key)) };

export function deleteKey(db: Keyspace, entry: Entry): void {
  db.record(DELETE, entry);
  db.remove(entry);
}

const DEADLINE: Effect = { code: 2, replay: (db, key, input) => setDeadline(db, db.existing(key), input.time()) };

export function setDeadline(db: Keyspace, entry: Entry, deadlineMs: number): void {
  db.record(DEADLINE, entry)?.time(deadlineMs);
  db.beginChange(entry);
  db.writeDeadline(entry, deadlineMs);
  db.endChange(entry);
}

/** Gives a key the deadline that a client asked for. One that has already passed is a deletion, not an expiry. */
export function giveDeadline(db: Keyspace, key: Slice, entry: Entry, deadlineMs: number): void {
  if (deadlineMs <= db.engine.nowMs) {
    deleteKey(db, entry);
    db.announce(EventClass.generic, 'del', key);
  } else {
    setDeadline(db, entry, deadlineMs);
    db.announce(EventClass.generic, Number.isFinite(deadlineMs) ? 'expire' : 'persist', key);
  }
}

const MOVE: Effect = {
  code: 3,
  replay: (db, key, input) => moveKey(db, db.existing(key), db.engine.database(input.varint()), input.slice()),
};

/** Gives a key another name or database, with all its deadlines, in place of any other key that is there. */
export function moveKey(db: Keyspace, entry: Entry, target: Keyspace, name: Slice): void {
  db.record(MOVE, entry)?.varint(target.index).slice(name);
  const moved = createTwin(db, entry, target, name);
  const large = db.extract(entry);
  target.endChange(large === undefined ? moved : target.enlarge(moved, large));
}

const COPY: Effect = {
  code: 4,
  replay: (db, key, input) => copyKey(db, db.existing(key), db.engine.database(input.varint()), input.slice()),
};

/** Copies a key, with all its deadlines, in place of any other key that is there. */
export function copyKey(db: Keyspace, entry: Entry, target: Keyspace, name: Slice): void {
  db.record(COPY, entry)?.varint(target.index).slice(name);
  const copy = createTwin(db, entry, target, name);
  const large = db.large(entry)?.clone();
  target.endChange(large === undefined ? copy : target.enlarge(copy, large));
}

function createTwin(db: Keyspace, entry: Entry, target: Keyspace, name: Slice): Entry {
  const value = db.inline(entry);
  const twin = target.create(name, target.stored(name), db.kindOf(entry), value.length, db.deadlineOf(entry));
  target.records.write(twin, 0, value);
  return twin;
}

const FLUSH: Effect = { code: 5, replay: (db) => flushKeys(db) };

export function flushKeys(db: Keyspace): void {
  const { engine, contents } = db;
  if (contents.keys.count === 0) return;
  engine.gate.record(FLUSH, db.index, Slice.EMPTY);
  engine.observer.changedAll(db);
  db.contents = new Contents(engine.records, engine.largeValues);
  engine.reclaimer.dispose(contents);
}

const SWAP: Effect = { code: 6, replay: (db, _key, input) => swapKeys(db, db.engine.database(input.varint())) };

export function swapKeys(a: Keyspace, b: Keyspace): void {
  const { gate, observer } = a.engine;
  gate.record(SWAP, a.index, Slice.EMPTY)?.varint(b.index);
  for (const db of [a, b]) observer.changedAll(db);
  [a.contents, b.contents] = [b.contents, a.contents];
  for (const db of [a, b]) observer.changedAll(db);
}

export const keyEffects: readonly Effect[] = [DELETE, DEADLINE, MOVE, COPY, FLUSH, SWAP];
