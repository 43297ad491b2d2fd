import { EventClass } from '../../engine/keyspace/key-events.ts';
import { type Entry, type Keyspace, MISSING } from '../../engine/keyspace/keyspace.ts';
import type { Effect, Kind } from '../../engine/keyspace/kind.ts';
import { afterRead, afterWrite } from '../../engine/keyspace/rules.ts';
import { invariant } from '../../memory/invariant.ts';
import { deadlineOf, type Lifetime, UNSET } from '../../memory/lifetime.ts';
import type { Records } from '../../memory/records.ts';
import type { SharedNames } from '../../memory/shared-names.ts';
import { Slice } from '../../memory/slice.ts';
import { STEP_ITEMS } from '../../memory/steps.ts';
import type { Element, ElementView, Found } from './element.ts';
import { type CollectionSaver, ElementTable } from './element-table.ts';
import { isCompactInRedis } from './pack-scan.ts';
import { EMPTY_PACK, type PackedElements } from './packed-elements.ts';

/** What distinguishes hashes, sets and sorted sets from each other. */
export interface CollectionSpec<Packed, Table> {
  readonly id: number;
  readonly name: string;
  /** The first letter of the kind's commands and events, such as the `h` of HSCAN and `hexpired`. */
  readonly letter: string;
  readonly eventClass: EventClass;
  readonly setEvent: string;
  readonly deleteEvent: string;
  readonly Packed: new (value: Slice, names?: SharedNames) => Packed;
  /** Whether small values of the kind tend to have the same names, as the fields of hashes do. */
  readonly sharesNames?: true;
  readonly Table: new (records: Records, saver: CollectionSaver) => Table;
  /** What OBJECT ENCODING answers. */
  encoding(elements: ElementView, isCompact: boolean): string;
  /** An element's value as feeds and scans show it, or `undefined` if the kind's elements have none. */
  show(value: Slice): Slice | undefined;
}

/**
 * A kind of value whose elements have names, values and lifetimes: a hash, a set or a sorted set. It provides the
 * kind's effects, their mutators, and the expiry of elements.
 *
 * A small collection is `Packed` inside its key's record, and becomes a `Table` when it outgrows the pack. A mutator
 * may move the record, so it returns the key's new entry.
 */
export class Collection<Packed extends PackedElements = PackedElements, Table extends ElementTable = ElementTable> {
  readonly kind: Kind;
  readonly effects: readonly Effect[];
  private readonly createEffect: Effect;
  private readonly putEffect: Effect;
  private readonly lifetimeEffect: Effect;
  private readonly deleteEffect: Effect;
  private readonly saver: CollectionSaver;

  constructor(readonly spec: CollectionSpec<Packed, Table>) {
    const code = spec.id * 32;
    this.createEffect = {
      code,
      keepsData: true,
      ignoresValue: true,
      replay: (db, key, input) => this.restart(db, key, input.time()),
    };
    this.putEffect = {
      code: code + 1,
      // `write` notes the element that it overwrites.
      keepsData: true,
      replay: (db, key, input) =>
        this.put(db, key, db.stored(key), { name: input.slice(), value: input.slice(), lifetime: input.time() }),
    };
    this.lifetimeEffect = {
      code: code + 2,
      keepsData: true,
      replay: (db, key, input) => this.adjust(db, db.existing(key, this.kind), input.slice(), input.time()),
    };
    this.deleteEffect = {
      code: code + 3,
      replay: (db, key, input) => {
        const entry = db.existing(key, this.kind);
        const element = this.view(db, entry).get(input.slice());
        invariant(element !== undefined, 'an effect finds its element');
        this.delete(db, entry, element);
      },
    };
    this.effects = [this.createEffect, this.putEffect, this.lifetimeEffect, this.deleteEffect];
    this.saver = {
      begin: (image) => void image.record(this.createEffect).time(image.lifetime),
      element: (image, { name, value, lifetime }) =>
        void image.record(this.putEffect).slice(name).slice(value).time(lifetime),
    };
    const shown = (value: Slice): Slice => spec.show(value) ?? Slice.EMPTY;
    this.kind = {
      id: spec.id,
      name: spec.name,
      elements: {
        nextDeadline: (db, entry) => this.view(db, entry).earliestMs,
        endDue: (db, entry, untilMs, limit) => this.endDue(db, entry, untilMs, limit),
        countDue: (db, entry, untilMs, limit) => this.view(db, entry).countDue(untilMs, limit),
        revise: (db, entry, cursor, revise) => this.revise(db, entry, cursor, revise),
      },
      encoding: (db, entry) => {
        const form = this.view(db, entry);
        return spec.encoding(form, !(form instanceof ElementTable) && isCompactInRedis(form));
      },
      expandInline: spec.sharesNames && ((db, value) => this.packOf(db, value).expanded()),
      saveInline: (value, image, db) => {
        this.saver.begin(image);
        this.packOf(db, value).forEach((element) => void this.saver.element(image, element));
      },
      describe: (db, entry, add, element) => {
        const view = this.view(db, entry);
        if (element === undefined) view.every(({ name, value }) => add(name, shown(value)));
        else add(undefined, shown((view.get(element) as Found).value));
      },
      describeLarge: (table, add) => (table as Table).inSteps(({ name, value }) => add(name, shown(value))),
    };
  }

  /** A missing key reads as a collection with no elements. */
  view(db: Keyspace, entry: Entry): Packed | Table {
    if (entry === MISSING) return this.packOf(db, EMPTY_PACK);
    return (db.large(entry) as Table | undefined) ?? this.packOf(db, db.inline(entry));
  }

  private packOf({ engine }: Keyspace, value: Slice): Packed {
    return new this.spec.Packed(value, this.spec.sharesNames && engine.sharedNames);
  }

  /** Calls `use` with a temporary table, in which to build a result such as a union. The table is freed afterwards. */
  withDraft(db: Keyspace, use: (draft: Table) => void): void {
    const draft = new this.spec.Table(db.engine.records, this.saver);
    try {
      use(draft);
    } finally {
      // Free the table in one go, which costs less than filling it did.
      Array.from(draft.free());
    }
  }

  /** Replaces the key's value with an empty collection. The caller must add an element before the command ends. */
  restart(db: Keyspace, key: Slice, lifetime: Lifetime): Entry {
    const entry = this.create(db, key, db.stored(key), lifetime);
    db.record(this.createEffect, entry)?.time(lifetime);
    db.endChange(entry);
    return entry;
  }

  /** Adds or replaces an element, and creates the key if `found` is missing. */
  put(db: Keyspace, key: Slice, found: Entry, given: Element): Entry {
    return this.write(db, key, found, given, this.view(db, found).get(given.name));
  }

  /** Like `put`, for a caller that has already looked up the element to be replaced. */
  write(db: Keyspace, key: Slice, found: Entry, given: Element, replaced: Found | undefined): Entry {
    const entry = found === MISSING ? this.create(db, key, MISSING, UNSET) : found;
    const element = db.governor === undefined ? given : governed(db, key, given, replaced);
    if (replaced !== undefined) db.engine.noteEnding();
    db.record(this.putEffect, entry)?.slice(element.name).slice(element.value).time(element.lifetime);
    db.beginChange(entry);
    const changed = this.store(db, entry, element, replaced);
    db.endChange(changed);
    return changed;
  }

  /**
   * Like a `put` for each pair of name and value, but moves the record only once. This suits only a kind whose pack keeps
   * the order of addition. Returns `undefined`, and changes nothing, unless every name is new, all fit in the pack, and
   * no policy could give them lifetimes.
   */
  putNew(db: Keyspace, key: Slice, found: Entry, pairs: readonly Slice[]): Entry | undefined {
    const form = this.view(db, found);
    if (db.governor !== undefined || form instanceof ElementTable || !form.canAppend(db, pairs)) return undefined;
    const entry = found === MISSING ? this.create(db, key, MISSING, UNSET) : found;
    for (let index = 0; index < pairs.length; index += 2)
      db.record(this.putEffect, entry)
        ?.slice(pairs[index])
        .slice(pairs[index + 1])
        .time(UNSET);
    db.beginChange(entry);
    const changed = form.append(db, entry, pairs);
    db.endChange(changed);
    return changed;
  }

  /**
   * Like `write`, for an element whose value is unchanged. The write is skipped unless it could change the element's
   * lifetime or the key's.
   */
  rewrite(db: Keyspace, key: Slice, entry: Entry, given: Element, replaced: Found): Entry {
    const { lifetime } = db.governor === undefined ? given : governed(db, key, given, replaced);
    const isIdle = lifetime === replaced.lifetime && db.rulesFor(key).ttlMs === Infinity;
    return isIdle ? entry : this.write(db, key, entry, given, replaced);
  }

  /**
   * Changes the lifetime of an existing element. This counts as a write only if the caller then calls `db.endChange`.
   */
  adjust(db: Keyspace, entry: Entry, name: Slice, lifetime: Lifetime): Entry {
    const form = this.view(db, entry);
    let changed = entry;
    db.record(this.lifetimeEffect, entry)?.slice(name).time(lifetime);
    db.beginChange(entry);
    if (form instanceof ElementTable) form.setLifetime(name, lifetime);
    else {
      const element = form.get(name) as Found;
      changed = this.store(db, entry, { name: name.clone(), value: element.value.clone(), lifetime }, element);
    }
    db.reindex(changed);
    return changed;
  }

  /** Deletes an element. Deleting the last element deletes the key and returns `MISSING`. */
  delete(db: Keyspace, entry: Entry, element: Found): Entry {
    const form = this.view(db, entry);
    let changed = entry;
    db.record(this.deleteEffect, entry)?.slice(element.name);
    if (form.count === 1) {
      db.remove(entry, 'deleted');
      return MISSING;
    }
    db.beginChange(entry);
    if (form instanceof ElementTable) form.delete(element);
    else changed = form.delete(db, entry, element);
    db.endChange(changed);
    return changed;
  }

  /**
   * Renews the lifetimes of elements that a command has read by name, if a policy has `refresh access`. Call this last
   * in the command, because it may move the key's record.
   */
  noteReads(db: Keyspace, key: Slice, names: readonly Slice[]): void {
    const rules = db.noteElementReads(key, names);
    if (rules === undefined) return;
    let entry = db.locate(key);
    for (const name of names) {
      const element = this.view(db, entry).get(name);
      const lifetime = element && afterRead(rules, 'elementTtlMs', db.engine.nowMs, element.lifetime);
      if (lifetime !== undefined && lifetime !== element?.lifetime) entry = this.adjust(db, entry, name, lifetime);
    }
  }

  private create(db: Keyspace, key: Slice, replaced: Entry, lifetime: Lifetime): Entry {
    const entry = db.create(key, replaced, this.kind, EMPTY_PACK.length, lifetime);
    db.records.write(entry, 0, EMPTY_PACK);
    return entry;
  }

  private store(db: Keyspace, entry: Entry, element: Element, replaced: Found | undefined): Entry {
    const form = this.view(db, entry);
    if (form instanceof ElementTable) {
      form.put(element, replaced);
      return entry;
    }
    const changed = form.put(db, entry, element, replaced);
    if (changed !== undefined) return changed;
    const table = new this.spec.Table(db.engine.records, this.saver).fill(form);
    table.put(element, table.get(element.name));
    return db.enlarge(entry, table);
  }

  private endDue(db: Keyspace, first: Entry, untilMs: number, limit: number): number {
    const revise = db.governor?.reviser(db.nameOf(first), 'elementTtlMs');
    let hasAnnounced = false;
    let count = 0;
    for (let entry = first; entry !== MISSING && count < limit; count++) {
      const form = this.view(db, entry);
      if (form.earliestMs > untilMs) break;
      const element = form.earliest();
      const { name, value, lifetime } = element;
      const revised = revise?.(lifetime) ?? lifetime;
      if (revised !== lifetime) {
        entry = this.adjust(db, entry, name, revised);
        continue;
      }
      if (!hasAnnounced) db.announce(this.spec.eventClass, `${this.spec.letter}expired`, db.nameOf(entry));
      hasAnnounced = true;
      const ended = { name, value: this.spec.show(value), deadlineMs: deadlineOf(lifetime) };
      count += db.engine.sweeper.noteEnded(db, entry, ended);
      if (form.count === 1) db.announce(EventClass.generic, 'del', db.nameOf(entry));
      entry = this.delete(db, entry, element);
    }
    return count;
  }

  private revise(
    db: Keyspace,
    first: Entry,
    cursor: number,
    revise: (lifetime: Lifetime, sizeBytes: number) => Lifetime,
  ): number {
    const changes: [Slice, Lifetime][] = [];
    const isPacked = db.large(first) === undefined;
    const next = this.view(db, first).scan(cursor, STEP_ITEMS, ({ name, value, lifetime }) => {
      const revised = revise(lifetime, name.length + value.length);
      if (revised !== lifetime) changes.push([isPacked ? name.clone() : name, revised]);
    });
    let entry = first;
    for (const [name, lifetime] of changes) entry = this.adjust(db, entry, name, lifetime);
    return next;
  }
}

/** Returns the element with the lifetime that the key's policies give it on a write. */
function governed(
  db: Keyspace,
  key: Slice,
  { name, value, lifetime }: Element,
  replaced: Element | undefined,
): Element {
  const { nowMs } = db.engine;
  return {
    name,
    value,
    lifetime: afterWrite(db.rulesFor(key), 'elementTtlMs', nowMs, lifetime, replaced?.lifetime ?? UNSET),
  };
}
