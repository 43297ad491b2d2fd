import type { Context } from '../../engine/command.ts';
import { type Entry, type Keyspace, MISSING } from '../../engine/keyspace.ts';
import { NEVER } from '../../engine/lifetimes.ts';
import { EventClass } from '../../engine/observer.ts';
import type { Slice } from '../../memory/slice.ts';
import type { Field } from './fields.ts';
import { deleteField, fieldsOf, hashKind, setField, setFieldDeadline } from './hash.ts';

/** One command's changes to the hash at argument 1: follows its record as it moves, and announces them at the end. */
export class HashEdit {
  private readonly db: Keyspace;
  private readonly key: Slice;
  private entry: Entry;
  private hasSet = false;
  private hasDeleted = false;
  private deadlineEvent: 'hexpire' | 'hpersist' | undefined = undefined;

  constructor({ args, db }: Context) {
    this.db = db;
    this.key = args.at(1);
    this.entry = db.find(this.key, hashKind);
  }

  get count(): number {
    return fieldsOf(this.db, this.entry).count;
  }

  get(name: Slice): Field | undefined {
    return fieldsOf(this.db, this.entry).get(name);
  }

  set(name: Slice, value: Slice, deadlineMs: number): void {
    this.entry = setField(this.db, this.key, this.entry, { name, value, deadlineMs });
    this.hasSet = true;
  }

  /** Sets a field as HSETEX does: with a deadline that has already passed, it counts as set and then deleted. */
  setWithDeadline(name: Slice, value: Slice, deadlineMs: number): void {
    if (deadlineMs > this.db.engine.nowMs) {
      this.set(name, value, deadlineMs);
      this.deadlineEvent = 'hexpire';
    } else {
      if (this.get(name) !== undefined) this.delete(name);
      this.hasSet = true;
      this.hasDeleted = true;
    }
  }

  /** The field must be there. Returns false if the deadline has already passed, which deletes the field. */
  giveDeadline(name: Slice, deadlineMs: number): boolean {
    if (deadlineMs <= this.db.engine.nowMs) {
      this.delete(name);
      return false;
    }
    this.entry = setFieldDeadline(this.db, this.entry, name, deadlineMs);
    this.deadlineEvent = deadlineMs === NEVER ? 'hpersist' : 'hexpire';
    return true;
  }

  /** The field must be there. */
  delete(name: Slice): void {
    this.entry = deleteField(this.db, this.entry, name);
    this.hasDeleted = true;
  }

  announce(setEvent = 'hset'): void {
    const { db, key } = this;
    if (this.hasSet) db.announce(EventClass.hash, setEvent, key);
    if (this.deadlineEvent !== undefined) db.announce(EventClass.hash, this.deadlineEvent, key);
    if (this.hasDeleted) db.announce(EventClass.hash, 'hdel', key);
    if (this.hasDeleted && this.entry === MISSING) db.announce(EventClass.generic, 'del', key);
  }
}
