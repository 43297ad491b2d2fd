import { type Entry, type Keyspace, MISSING } from '../../engine/keyspace.ts';
import type { Effect, Kind } from '../../engine/kind.ts';
import { NEVER } from '../../engine/lifetimes.ts';
import { EventClass } from '../../engine/observer.ts';
import { afterRead, afterWrite } from '../../engine/rules.ts';
import { deadlineOf, type Lifetime, UNSET } from '../../memory/lifetime.ts';
import type { Slice } from '../../memory/slice.ts';
import { STEP_ITEMS } from '../../memory/steps.ts';
import type { Element, ElementView } from './element.ts';
import { type CollectionSaver, ElementTable } from './element-table.ts';
import { EMPTY_PACK, PackedElements } from './packed-elements.ts';

export interface CollectionSpec {
  readonly id: number;
  readonly name: string;
  /** What its commands and events begin with. */
  readonly letter: string;
  readonly eventClass: EventClass;
  readonly setEvent: string;
  readonly deleteEvent: string;
}

/** A kind of value whose elements have names, values and lifetimes: its effects, their mutators and its expiry. */
export class Collection {
  readonly kind: Kind;
  readonly effects: readonly Effect[];
  private readonly putEffect: Effect;
  private readonly lifetimeEffect: Effect;
  private readonly deleteEffect: Effect;
  private readonly saver: CollectionSaver;

  constructor(readonly spec: CollectionSpec) {
    const code = spec.id * 32;
    // Only checkpoints hold it, since only they have a collection before its first element.
    const createEffect: Effect = { code, replay: (db, key, input) => db.endChange(this.create(db, key, input.time())) };
    this.putEffect = {
      code: code + 1,
      replay: (db, key, input) =>
        this.put(db, key, db.stored(key), { name: input.slice(), value: input.slice(), lifetime: input.time() }),
    };
    this.lifetimeEffect = {
      code: code + 2,
      replay: (db, key, input) => this.adjust(db, db.existing(key, this.kind), input.slice(), input.time()),
    };
    this.deleteEffect = {
      code: code + 3,
      replay: (db, key, input) => this.delete(db, db.existing(key, this.kind), input.slice()),
    };
    this.effects = [createEffect, this.putEffect, this.lifetimeEffect, this.deleteEffect];
    this.saver = {
      begin: (image) => void image.record(createEffect).time(image.lifetime),
      element: (image, { name, value, lifetime }) =>
        void image.record(this.putEffect).slice(name).slice(value).time(lifetime),
    };
    this.kind = {
      id: spec.id,
      name: spec.name,
      elements: {
        nextDeadline: (db, entry) => formOf(db, entry).earliestMs,
        endDue: (db, entry, untilMs, limit) => this.endDue(db, entry, untilMs, limit),
        revise: (db, entry, cursor, revise) => this.revise(db, entry, cursor, revise),
      },
      encoding(db, entry) {
        if (db.large(entry) !== undefined) return 'hashtable';
        return formOf(db, entry).earliestMs === NEVER ? 'listpack' : 'listpackex';
      },
      saveInline: (value, image) => {
        this.saver.begin(image);
        new PackedElements(value).forEach((element) => void this.saver.element(image, element));
      },
      describe(db, entry, add) {
        let wantsMore = true;
        let cursor = 0;
        do {
          cursor = formOf(db, entry).scan(cursor, STEP_ITEMS, ({ name, value }) => {
            wantsMore &&= add(name, value);
          });
        } while (cursor !== 0 && wantsMore);
      },
    };
  }

  /** A missing key reads as a collection with no elements. */
  view(db: Keyspace, entry: Entry): ElementView {
    return entry === MISSING ? new PackedElements(EMPTY_PACK) : formOf(db, entry);
  }

  /** Adds or replaces an element, and creates the key if `found` is missing. */
  put(db: Keyspace, key: Slice, found: Entry, given: Element): Entry {
    const entry = found === MISSING ? this.create(db, key, UNSET) : found;
    const element = db.governor === undefined ? given : governed(db, key, entry, given);
    db.record(this.putEffect, entry)?.slice(element.name).slice(element.value).time(element.lifetime);
    db.beginChange(entry);
    const changed = this.store(db, entry, element);
    db.endChange(changed);
    return changed;
  }

  /** Changes the lifetime of an element that is there. It counts as a write only if `endChange` follows. */
  adjust(db: Keyspace, entry: Entry, name: Slice, lifetime: Lifetime): Entry {
    const form = formOf(db, entry);
    let changed = entry;
    db.record(this.lifetimeEffect, entry)?.slice(name).time(lifetime);
    db.beginChange(entry);
    if (form instanceof ElementTable) form.setLifetime(name, lifetime);
    else
      changed = this.store(db, entry, {
        name: name.clone(),
        value: (form.get(name) as Element).value.clone(),
        lifetime,
      });
    db.reindex(changed);
    return changed;
  }

  /** The element must be there. The last one takes the key with it, and the result is then `MISSING`. */
  delete(db: Keyspace, entry: Entry, name: Slice): Entry {
    const form = formOf(db, entry);
    let changed = entry;
    db.record(this.deleteEffect, entry)?.slice(name);
    if (form.count === 1) {
      db.remove(entry);
      return MISSING;
    }
    db.beginChange(entry);
    if (form instanceof ElementTable) form.delete(name);
    else changed = form.delete(db, entry, name);
    db.endChange(changed);
    return changed;
  }

  /** The last thing that a command does which has read these elements by name. The entry may move. */
  noteReads(db: Keyspace, key: Slice, names: readonly Slice[]): void {
    const rules = db.rulesFor(key);
    if (rules.refresh !== 'access' || !db.engine.marksUse) return;
    let entry = db.stored(key);
    for (const name of names) {
      const element = this.view(db, entry).get(name);
      const lifetime = element && afterRead(rules, 'elementTtlMs', db.engine.nowMs, element.lifetime);
      if (lifetime !== undefined && lifetime !== element?.lifetime) entry = this.adjust(db, entry, name, lifetime);
    }
  }

  private create(db: Keyspace, key: Slice, lifetime: Lifetime): Entry {
    const entry = db.create(key, MISSING, this.kind, EMPTY_PACK.length, lifetime);
    db.records.write(entry, 0, EMPTY_PACK);
    return entry;
  }

  private store(db: Keyspace, entry: Entry, element: Element): Entry {
    const form = formOf(db, entry);
    if (form instanceof PackedElements) {
      const changed = form.put(db, entry, element);
      return changed ?? this.store(db, db.enlarge(entry, new ElementTable(db.records, this.saver, form)), element);
    }
    form.put(element);
    return entry;
  }

  private endDue(db: Keyspace, first: Entry, untilMs: number, limit: number): number {
    const revise = db.governor?.reviser(db.nameOf(first), 'elementTtlMs');
    let hasAnnounced = false;
    let count = 0;
    for (let entry = first; entry !== MISSING && count < limit; count++) {
      const form = formOf(db, entry);
      if (form.earliestMs > untilMs) break;
      const { name, value, lifetime } = form.earliest();
      const revised = revise?.(lifetime) ?? lifetime;
      if (revised !== lifetime) {
        entry = this.adjust(db, entry, name, revised);
        continue;
      }
      if (!hasAnnounced) db.announce(this.spec.eventClass, `${this.spec.letter}expired`, db.nameOf(entry));
      hasAnnounced = true;
      db.engine.sweeper.noteEnded(db, entry, { name, value, deadlineMs: deadlineOf(lifetime) });
      if (form.count === 1) db.announce(EventClass.generic, 'del', db.nameOf(entry));
      entry = this.delete(db, entry, name);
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
    const next = formOf(db, first).scan(cursor, STEP_ITEMS, ({ name, value, lifetime }) => {
      const revised = revise(lifetime, name.length + value.length);
      if (revised !== lifetime) changes.push([isPacked ? name.clone() : name, revised]);
    });
    let entry = first;
    for (const [name, lifetime] of changes) entry = this.adjust(db, entry, name, lifetime);
    return next;
  }
}

function formOf(db: Keyspace, entry: Entry): ElementTable | PackedElements {
  return (db.large(entry) as ElementTable | undefined) ?? new PackedElements(db.inline(entry));
}

/** The element with the lifetime that policies give it. */
function governed(db: Keyspace, key: Slice, entry: Entry, { name, value, lifetime }: Element): Element {
  const rules = db.rulesFor(key);
  const replaced = rules.refresh === 'never' ? formOf(db, entry).get(name)?.lifetime : undefined;
  return { name, value, lifetime: afterWrite(rules, 'elementTtlMs', db.engine.nowMs, lifetime, replaced ?? UNSET) };
}
