import type { Context } from '../../engine/command.ts';
import { deleteKey } from '../../engine/keyspace/key-effects.ts';
import { EventClass } from '../../engine/keyspace/key-events.ts';
import { type Entry, type Keyspace, MISSING } from '../../engine/keyspace/keyspace.ts';
import { NEVER } from '../../engine/keyspace/lifetimes.ts';
import { byClient, clientDeadlineOf, deadlineOf, type Lifetime, PERSISTED, UNSET } from '../../memory/lifetime.ts';
import type { Slice } from '../../memory/slice.ts';
import type { Collection } from './collection.ts';
import type { Found } from './element.ts';
import { ElementTable } from './element-table.ts';
import type { PackedElements } from './packed-elements.ts';

/**
 * One command's changes to one collection. It tracks the key's record, which a change may move, and remembers which key
 * events to send when the command calls `announce`.
 */
export class CollectionEdit<Packed extends PackedElements = PackedElements, Table extends ElementTable = ElementTable> {
  private readonly db: Keyspace;
  private entry: Entry;
  private hasSet = false;
  private hasDeleted = false;
  private deadlineEvent: 'expire' | 'persist' | undefined = undefined;

  constructor(
    private readonly collection: Collection<Packed, Table>,
    { args, db }: Context,
    private readonly key: Slice = args.at(1),
  ) {
    this.db = db;
    this.entry = db.find(key, collection.kind);
  }

  /** The collection's elements. The view is valid until the next change. */
  get view(): Packed | Table {
    return this.collection.view(this.db, this.entry);
  }

  get count(): number {
    return this.entry === MISSING ? 0 : this.view.count;
  }

  /** Looks up an element. `name` must be one of the command's arguments, because its hash is cached on the slice. */
  get(name: Slice): Found | undefined {
    const { view } = this;
    // Cache the hash, so that adding the element afterwards does not hash the name again.
    if (view instanceof ElementTable) name.hash = this.db.records.hashName(name);
    return view.get(name);
  }

  /** Stores an element. `replaced` must be what `get` has just returned for the name. */
  set(name: Slice, value: Slice, lifetime: Lifetime, replaced: Found | undefined): void {
    this.entry = this.collection.write(this.db, this.key, this.entry, { name, value, lifetime }, replaced);
    this.hasSet = true;
  }

  /** Stores pairs of name and value in one step if `Collection.putNew` can, and returns whether it did. */
  setNew(pairs: readonly Slice[]): boolean {
    const changed = this.collection.putNew(this.db, this.key, this.entry, pairs);
    if (changed === undefined) return false;
    this.entry = changed;
    this.hasSet = true;
    return true;
  }

  /**
   * Stores an element as SADD and ZADD do: storing the value that the element already has sends no `sadd` or `zadd`
   * event. Returns whether the element is new or its value changed.
   */
  add(name: Slice, value: Slice, lifetime: Lifetime, replaced: Found | undefined): boolean {
    const deadlineMs = clientDeadlineOf(lifetime);
    if (deadlineMs !== clientDeadlineOf(replaced?.lifetime ?? UNSET)) {
      this.deadlineEvent = deadlineMs === NEVER ? 'persist' : 'expire';
    }
    if (replaced === undefined || !replaced.value.equals(value)) {
      this.set(name, value, lifetime, replaced);
      return true;
    }
    this.entry = this.collection.rewrite(this.db, this.key, this.entry, { name, value, lifetime }, replaced);
    return false;
  }

  /**
   * Stores an element as HSETEX does. If the deadline has already passed, the element counts as set and then deleted.
   */
  setWithDeadline(name: Slice, value: Slice, deadlineMs: number, replaced: Found | undefined): void {
    if (deadlineMs > this.db.engine.nowMs) {
      this.set(name, value, deadlineMs, replaced);
      this.deadlineEvent = 'expire';
    } else {
      if (replaced !== undefined) this.delete(replaced);
      this.hasSet = true;
      this.hasDeleted = true;
    }
  }

  /**
   * Sets a client's deadline on an existing element, or removes the deadline if given `NEVER`. If the deadline has
   * already passed, deletes the element and returns false.
   */
  giveDeadline(element: Found, name: Slice, deadlineMs: number): boolean {
    const { lifetime } = element;
    if (deadlineMs <= this.db.engine.nowMs) {
      this.delete(element);
      return false;
    }
    if (deadlineMs === NEVER && lifetime === PERSISTED) return true;
    // Record the client's choice even if there was no deadline to remove, so that a later policy does not override it.
    this.entry = this.collection.adjust(this.db, this.entry, name, byClient(deadlineMs));
    if (deadlineMs === NEVER && deadlineOf(lifetime) === NEVER) return true;
    this.db.endChange(this.entry);
    this.deadlineEvent = deadlineMs === NEVER ? 'persist' : 'expire';
    return true;
  }

  delete(element: Found): void {
    this.entry = this.collection.delete(this.db, this.entry, element);
    this.hasDeleted = true;
  }

  /** Deletes the key, which must exist. The cost to the command does not depend on the collection's size. */
  deleteAll(): void {
    deleteKey(this.db, this.entry);
    this.entry = MISSING;
    this.hasDeleted = true;
  }

  /** Sends the key events for the changes made. `event` replaces the usual name of the set or delete event. */
  announce(event?: string): void {
    const { db, key } = this;
    const { setEvent, deleteEvent, eventClass, letter } = this.collection.spec;
    if (this.hasSet) db.announce(eventClass, event ?? setEvent, key);
    if (this.deadlineEvent !== undefined) db.announce(eventClass, letter + this.deadlineEvent, key);
    if (this.hasDeleted) db.announce(eventClass, event ?? deleteEvent, key);
    if (this.hasDeleted && this.entry === MISSING) db.announce(EventClass.generic, 'del', key);
  }
}
