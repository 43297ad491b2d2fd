import type { Slice } from '../../memory/slice.ts';
import { KIND_BITS } from './entry-tag.ts';
import type { Entry, Keyspace } from './keyspace.ts';

/** The classes of keyspace notification, by their letters in `notify-keyspace-events`. */
export const EventClass = {
  generic: 'g',
  string: '$',
  list: 'l',
  set: 's',
  hash: 'h',
  sortedSet: 'z',
  evicted: 'e',
  stream: 't',
  expired: 'x',
  miss: 'm',
  new: 'n',
} as const;

export type EventClass = (typeof EventClass)[keyof typeof EventClass];

/** Passes changes to WATCH, client tracking and keyspace notifications. No observer is set during recovery. */
export interface Observer {
  /** The key was created or changed, or is about to be removed. */
  changed(db: Keyspace, entry: Entry): void;
  /** Every key that the database now holds is about to leave it, or has just entered it. */
  changedAll(db: Keyspace): void;
  announce(db: Keyspace, eventClass: EventClass, event: string, key: Slice): void;
}

export const noObserver: Observer = { changed() {}, changedAll() {}, announce() {} };

/**
 * Why a key goes away. A renamed key goes from its old name or database. A replaced key loses only its value, as in
 * SET or INCR, and exists afterwards. A shed key lives on in another shard, after a split. The journal stores no reason
 * for a deletion, so in replay and on a follower, keys that expire, are evicted or are shed are reported as `deleted`.
 */
export type GoneReason = 'deleted' | 'expired' | 'evicted' | 'replaced' | 'renamed' | 'flushed' | 'swapped' | 'shed';

/** Passed in place of an entry when a flush or a swap takes all keys at once. Naming each key would take too long. */
export const EVERY_KEY = 'every key';

/** The hooks by which a module hears about keys, and protects keys from eviction. */
export interface KeyHooks {
  /** The ids of the kinds of value for which `keyGone` is called. The default is all kinds. */
  readonly goneKinds?: readonly number[];
  /**
   * Called just before a key goes away, whatever its kind or size, hidden keys included. The key can still be read,
   * but is in the middle of a change. So this hook may change only hidden keys, and must pass any other work to
   * `runner.addConsequence`. That work needs a copy of the key's name, since the record is freed before the work runs.
   *
   * Recovery and followers call this hook too. The journal already holds what followed from the key's going, so until
   * the module's `load` has run, neither the hook nor its consequence may change any key.
   */
  keyGone?(db: Keyspace, entry: Entry | typeof EVERY_KEY, reason: GoneReason): void;
  /** COPY has made this key. The hook's own changes are journalled, so replay does not call it. */
  keyCopied?(db: Keyspace, entry: Entry): void;
  /** Whether eviction must spare the key. */
  needsKey?(db: Keyspace, entry: Entry): boolean;
}

/** Passes the keyspace's events to the modules that have hooks for them. */
export class KeyEvents {
  private readonly all: KeyHooks[] = [];
  /** By kind, so that overwriting a string calls no module that only cares for queues. */
  private readonly goneByKind: KeyHooks[][] = Array.from({ length: KIND_BITS + 1 }, () => []);

  add(hooks: KeyHooks): void {
    this.all.push(hooks);
    if (hooks.keyGone === undefined) return;
    for (const id of hooks.goneKinds ?? this.goneByKind.keys()) this.goneByKind[id].push(hooks);
  }

  gone(db: Keyspace, entry: Entry, kindId: number, reason: GoneReason): void {
    const listeners = this.goneByKind[kindId];
    for (let index = 0; index < listeners.length; index++) listeners[index].keyGone?.(db, entry, reason);
  }

  allGone(db: Keyspace, reason: 'flushed' | 'swapped'): void {
    for (const hooks of this.all) hooks.keyGone?.(db, EVERY_KEY, reason);
  }

  copied(db: Keyspace, entry: Entry): void {
    for (const hooks of this.all) hooks.keyCopied?.(db, entry);
  }

  isNeeded(db: Keyspace, entry: Entry): boolean {
    return this.all.some((hooks) => hooks.needsKey?.(db, entry));
  }
}
