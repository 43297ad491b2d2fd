import type { ByteReader } from '../../memory/byte-reader.ts';
import type { ByteWriter } from '../../memory/byte-writer.ts';
import type { Lifetime } from '../../memory/lifetime.ts';
import type { Slice } from '../../memory/slice.ts';
import type { Steps } from '../../memory/steps.ts';
import type { EffectCode } from '../commit/effect-log.ts';
import type { Garbage } from '../resources/reclaimer.ts';
import type { Entry, Keyspace } from './keyspace.ts';
import type { Rules } from './rules.ts';

/** One kind of change, as the journal and checkpoints hold it. docs/formats/effects.md lists them. */
export interface Effect extends EffectCode {
  /** Set if the effect replaces the value or leaves it alone, so that replay need not load a spilled value. */
  readonly ignoresValue?: true;
  /** Reads the effect's arguments and calls the mutator that recorded it. */
  replay(db: Keyspace, key: Slice, input: ByteReader): void;
}

/** Where a value writes the effects that would rebuild it, as for a checkpoint. The first effect creates the key. */
export interface KeyImage {
  readonly lifetime: Lifetime;
  record(effect: Effect): ByteWriter;
}

/** A value that lives outside its key's record, so that saving, moving and freeing it can be done in small steps. */
export interface LargeValue extends Garbage {
  /** The size of what the user has stored in it. */
  readonly contentBytes: number;
  /** Roughly how much memory the value takes, if that differs much from `contentBytes`. */
  readonly memoryBytes?: number;
  /** How much of V8's heap the value's objects take. This is read after each change, so it must be cheap. */
  readonly heapBytes: number;
  /** How many elements or items it has, if it is a collection or a list. */
  readonly count?: number;
  /** The value's bytes, if the value is a single run of bytes. Only such a large value can be spilled. */
  readonly flat?: Slice;
  /** Records the value as it is at this call, whatever changes before the steps have run. */
  save(image: KeyImage): Steps;
  /** Moves the value's blocks out of the arena pages that are being emptied. */
  evacuate(): Steps;
  clone(): LargeValue;
  /** Tells the value its slot in `LargeValues` when a key gets the value, and `undefined` when the key loses it. */
  movedToSlot?(slot: number | undefined): void;
  /** For tests: checks its own structure, and returns what it takes of the arena. */
  check(): number;
}

/** For a kind whose values hold deadlines of their own, such as those of a hash's fields. */
export interface Elements {
  /** Set if handling a deadline stores more than it frees, as a state machine's step does. */
  readonly addsData?: true;
  nextDeadline(db: Keyspace, entry: Entry): number;
  /** Handles about `limit` of the deadlines up to `untilMs`, and at least one. Returns how many it handled. */
  endDue(db: Keyspace, entry: Entry, untilMs: number, limit: number): number;
  /** Only for a kind whose elements have lifetimes of their own: how many end by `untilMs`, counted up to about `limit`. */
  countDue?(db: Keyspace, entry: Entry, untilMs: number, limit: number): number;
  /**
   * Only for a kind that `element-ttl` governs. Gives one step's worth of elements the lifetimes that `revise`
   * returns, without that counting as a write. Cursors are as in SCAN. The entry may move.
   */
  revise?(
    db: Keyspace,
    entry: Entry,
    cursor: number,
    revise: (lifetime: Lifetime, sizeBytes: number) => Lifetime,
  ): number;
}

/** For a kind that `max-age`, `max-length` and `max-bytes` govern. */
export interface Retention {
  /** Makes the key follow the rules from now on, and drops whatever exceeds them. The entry does not move. */
  enforce(db: Keyspace, entry: Entry, rules: Rules): void;
  /** What `enforce` would drop, or `undefined` if it would change nothing. */
  preview(db: Keyspace, entry: Entry, rules: Rules): { readonly count: number; readonly sizeBytes: number } | undefined;
  /** Called when the whole key expires or is evicted. Counts the items that its readers had yet to handle. */
  countUnread?(db: Keyspace, entry: Entry): void;
}

/** For a kind whose keys can hold work that somebody still has to do, such as a queue's messages. */
export interface PendingWork {
  isPending(db: Keyspace, entry: Entry): boolean;
  /** The key is expiring with work in it, by a client's lifetime or by `max-ttl`. Counts the loss. */
  countDropped(db: Keyspace, entry: Entry): void;
}

/** Receives one item of a value. A string's bytes come without a name. Both slices are valid only during the call. */
export type AddContent = (name: Slice | undefined, value: Slice) => boolean;

/** All that the engine knows of a kind of value. */
export interface Kind {
  /** From 1 to 15. */
  readonly id: number;
  /** What TYPE answers. */
  readonly name: string;
  readonly elements?: Elements;
  readonly retention?: Retention;
  readonly work?: PendingWork;
  /** Its inline values are never spilled. */
  readonly staysInMemory?: true;
  /** If set, COPY refuses keys of this kind with this message. */
  readonly whyNoCopy?: string;
  /** The key has just got its value by a rename, a move or a copy. Replay calls this too. */
  arrived?(db: Keyspace, entry: Entry): void;
  /** What OBJECT ENCODING answers. */
  encoding(db: Keyspace, entry: Entry): string;
  /**
   * Restores a spilled value as a large value, and returns the entry. Returns `undefined` if the value belongs inline.
   */
  loadLarge?(db: Keyspace, entry: Entry, value: Slice): Entry | undefined;
  /** Records a value that is inside its key's record, if the kind has such values. */
  saveInline?(value: Slice, image: KeyImage, db: Keyspace): void;
  /** For an inline value that may refer to `engine.sharedNames`: the same value in a form that can go to disk. */
  expandInline?(db: Keyspace, value: Slice): Slice;
  /** Lists an expired key's content, or one element's, for an expiry feed. It may stop once `add` returns false. */
  describe?(db: Keyspace, entry: Entry, add: AddContent, element?: Slice): void;
  /**
   * Like `describe`, but in steps, for a large value whose key is gone. A string comes in pieces. The value's blocks
   * may move between steps. If a kind lacks this method, a feed's entry holds the whole value, whatever its size.
   */
  describeLarge?(value: LargeValue, add: AddContent): Steps;
}

/** What a module registers for a kind of value. */
export interface ValueType {
  readonly kind: Kind;
  readonly effects: readonly Effect[];
  /**
   * State that all keys of the kind share. The kind's functions, which get only a keyspace, find it with
   * `engine.stateOf`.
   */
  readonly state?: object;
}
