import { byClient } from '../../memory/lifetime.ts';
import { Slice } from '../../memory/slice.ts';
import { TieKind } from '../../memory/tie-index.ts';
import { err } from '../../requests/errors.ts';
import { Contents } from './contents.ts';
import { adjustLifetime, LIFETIME, originOf, rehome } from './governance.ts';
import type { GoneReason } from './key-events.ts';
import { EventClass } from './key-events.ts';
import { type Entry, type Keyspace, MISSING } from './keyspace.ts';
import type { Effect, LargeValue } from './kind.ts';
import { NEVER } from './lifetimes.ts';
import { CLIENT_KINDS, checkOwnerCount, link, linksOf, renameOwner } from './ties.ts';

/** Caps the table that `KEY_COUNT` allocates, so that a wrong count costs at most 256 MiB. The table can still grow. */
const MAX_EXPECTED_KEYS = 2 ** 25;

// The changes that are the same for every kind of value. Live commands and replay call the same function for each
// change, so that the two cannot drift apart.

const DELETE: Effect = { code: 1, ignoresValue: true, replay: (db, key) => deleteKey(db, db.existing(key)) };

export function deleteKey(db: Keyspace, entry: Entry, reason: GoneReason = 'deleted'): void {
  db.record(DELETE, entry);
  db.remove(entry, reason);
}

/** Deletes a key for a client's command, and sends the `del` notification. */
export function discardKey(db: Keyspace, key: Slice, entry: Entry): void {
  deleteKey(db, entry);
  db.announce(EventClass.generic, 'del', key);
}

/**
 * Gives a key the deadline that a client asked for. `NEVER` removes the deadline, except under `max-ttl`. A deadline in
 * the past counts as a deletion, not as an expiry. Returns whether anything changed.
 */
export function giveDeadline(db: Keyspace, key: Slice, entry: Entry, deadlineMs: number): boolean {
  if (deadlineMs <= db.engine.nowMs) {
    discardKey(db, key, entry);
    return true;
  }
  if (deadlineMs === NEVER && db.rulesFor(key).maxTtlMs !== Infinity) return false;
  const isChange = deadlineMs !== NEVER || db.deadlineOf(entry) !== NEVER;
  // Even if the key had no deadline to remove, the client's choice is stored, so that it overrides a later policy.
  adjustLifetime(db, entry, byClient(deadlineMs));
  if (!isChange) return false;
  db.endChange(entry);
  db.announce(EventClass.generic, deadlineMs === NEVER ? 'persist' : 'expire', key);
  return true;
}

const MOVE: Effect = {
  code: 3,
  replay: (db, key, input) => moveKey(db, db.existing(key), db.engine.database(input.varint()), input.slice()),
};

/** Gives a key another name or database, with all its deadlines, in place of any other key that is there. */
export function moveKey(db: Keyspace, entry: Entry, target: Keyspace, name: Slice): void {
  placeTwin(MOVE, db, entry, target, name, () => db.extract(entry, 'renamed'));
}

const COPY: Effect = {
  code: 4,
  keepsData: true,
  replay: (db, key, input) => copyKey(db, db.existing(key), db.engine.keyspace(input.varint()), input.slice()),
};

/** Copies a key, with all its deadlines, in place of any other key that is there. */
export function copyKey(db: Keyspace, entry: Entry, target: Keyspace, name: Slice): void {
  const { whyNoCopy } = db.kindOf(entry);
  if (whyNoCopy !== undefined) throw err(whyNoCopy);
  placeTwin(COPY, db, entry, target, name, () => db.large(entry)?.clone());
}

function placeTwin(
  effect: Effect,
  db: Keyspace,
  entry: Entry,
  target: Keyspace,
  name: Slice,
  takeLarge: () => LargeValue | undefined,
): void {
  const kind = db.kindOf(entry);
  target.admit(name, kind);
  const replaced = target.stored(name);
  // The new key has the ties of the key that it overwrites, and those of its source that no policy made.
  const links = [
    ...(target === db ? linksOf(db, entry, CLIENT_KINDS) : []),
    ...(replaced === MISSING ? [] : linksOf(target, replaced)),
  ];
  if (replaced !== MISSING)
    checkOwnerCount(links.filter(({ kinds }) => kinds !== TieKind.policy).map(({ owner }) => owner));
  const oldName =
    effect === MOVE && target === db && db.contents.ties !== undefined ? db.nameOf(entry).clone() : undefined;
  db.record(effect, entry)?.varint(target.index).slice(name);
  const origin = (db.governor ?? target.governor) && originOf(db, db.nameOf(entry));
  const value = db.inline(entry);
  if (replaced !== MISSING) target.remove(replaced, 'replaced');
  const twin = target.create(name, MISSING, kind, value.length, db.lifetimeOf(entry));
  target.records.write(twin, 0, value);
  const large = takeLarge();
  const placed = large === undefined ? twin : target.enlarge(twin, large);
  for (const each of links) link(target, placed, each);
  if (oldName !== undefined) renameOwner(db, oldName, name);
  kind.arrived?.(target, placed);
  target.endChange(placed);
  if (origin !== undefined) rehome(target, name, origin);
}

const FLUSH: Effect = { code: 5, ignoresValue: true, replay: (db) => flushKeys(db) };

export function flushKeys(db: Keyspace): void {
  const { engine, contents } = db;
  if (contents.keys.count === 0) return;
  engine.gate.record(FLUSH, db.index, Slice.EMPTY);
  engine.observer.changedAll(db);
  engine.keyEvents.allGone(db, 'flushed');
  engine.waiting.changedAll();
  db.contents = new Contents(engine);
  engine.reclaimer.dispose(contents);
}

const SWAP: Effect = {
  code: 6,
  keepsData: true,
  ignoresValue: true,
  replay: (db, _key, input) => swapKeys(db, db.engine.database(input.varint())),
};

export function swapKeys(a: Keyspace, b: Keyspace): void {
  const { gate, keyEvents, observer, waiting } = a.engine;
  gate.record(SWAP, a.index, Slice.EMPTY)?.varint(b.index);
  for (const db of [a, b]) observer.changedAll(db);
  for (const db of [a, b]) keyEvents.allGone(db, 'swapped');
  [a.contents, b.contents] = [b.contents, a.contents];
  for (const db of [a, b]) observer.changedAll(db);
  waiting.changedAll();
}

/** Only checkpoints hold this effect. It says how many keys follow, so that their table is allocated once. */
export const KEY_COUNT: Effect = {
  code: 8,
  ignoresValue: true,
  replay: (db, _key, input) => db.contents.keys.table.expect(Math.min(input.varint(), MAX_EXPECTED_KEYS)),
};

export const keyEffects: readonly Effect[] = [DELETE, LIFETIME, MOVE, COPY, FLUSH, SWAP, KEY_COUNT];
