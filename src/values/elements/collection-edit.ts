import type { Context } from '../../engine/command.ts';
import { type Entry, type Keyspace, MISSING } from '../../engine/keyspace.ts';
import { NEVER } from '../../engine/lifetimes.ts';
import { EventClass } from '../../engine/observer.ts';
import { byClient, deadlineOf, type Lifetime, PERSISTED } from '../../memory/lifetime.ts';
import type { Slice } from '../../memory/slice.ts';
import type { Collection } from './collection.ts';
import type { Element } from './element.ts';

/** One command's changes to the key at argument 1: follows its record as it moves, and announces them at the end. */
export class CollectionEdit {
  private readonly db: Keyspace;
  private readonly key: Slice;
  private entry: Entry;
  private hasSet = false;
  private hasDeleted = false;
  private deadlineEvent: 'expire' | 'persist' | undefined = undefined;

  constructor(
    private readonly collection: Collection,
    { args, db }: Context,
  ) {
    this.db = db;
    this.key = args.at(1);
    this.entry = db.find(this.key, collection.kind);
  }

  get count(): number {
    return this.collection.view(this.db, this.entry).count;
  }

  get(name: Slice): Element | undefined {
    return this.collection.view(this.db, this.entry).get(name);
  }

  set(name: Slice, value: Slice, lifetime: Lifetime): void {
    this.entry = this.collection.put(this.db, this.key, this.entry, { name, value, lifetime });
    this.hasSet = true;
  }

  /** Sets an element as HSETEX does: with a deadline that has already passed, it counts as set and then deleted. */
  setWithDeadline(name: Slice, value: Slice, deadlineMs: number): void {
    if (deadlineMs > this.db.engine.nowMs) {
      this.set(name, value, deadlineMs);
      this.deadlineEvent = 'expire';
    } else {
      if (this.get(name) !== undefined) this.delete(name);
      this.hasSet = true;
      this.hasDeleted = true;
    }
  }

  /**
   * Gives an element that is there a client's deadline, or with `NEVER` takes it away. Returns false if the
   * deadline has already passed, which deletes the element.
   */
  giveDeadline({ lifetime }: Element, name: Slice, deadlineMs: number): boolean {
    if (deadlineMs <= this.db.engine.nowMs) {
      this.delete(name);
      return false;
    }
    if (deadlineMs === NEVER && lifetime === PERSISTED) return true;
    // Even where there was none to take away, the client's choice holds against a later policy.
    this.entry = this.collection.adjust(this.db, this.entry, name, byClient(deadlineMs));
    if (deadlineMs === NEVER && deadlineOf(lifetime) === NEVER) return true;
    this.db.endChange(this.entry);
    this.deadlineEvent = deadlineMs === NEVER ? 'persist' : 'expire';
    return true;
  }

  /** The element must be there. */
  delete(name: Slice): void {
    this.entry = this.collection.delete(this.db, this.entry, name);
    this.hasDeleted = true;
  }

  announce(setEvent: string = this.collection.spec.setEvent): void {
    const { db, key } = this;
    const { deleteEvent, eventClass, letter } = this.collection.spec;
    if (this.hasSet) db.announce(eventClass, setEvent, key);
    if (this.deadlineEvent !== undefined) db.announce(eventClass, letter + this.deadlineEvent, key);
    if (this.hasDeleted) db.announce(eventClass, deleteEvent, key);
    if (this.hasDeleted && this.entry === MISSING) db.announce(EventClass.generic, 'del', key);
  }
}
