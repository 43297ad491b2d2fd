import type { ByteWriter } from '../../memory/byte-writer.ts';
import { invariant } from '../../memory/invariant.ts';
import { deadlineOf, type Lifetime, UNSET } from '../../memory/lifetime.ts';
import { NO_RECORD, type RecordId, type Records } from '../../memory/records.ts';
import type { Slice } from '../../memory/slice.ts';
import { errors } from '../../requests/errors.ts';
import { earliestEndOf, firstDueOf } from './ancestry.ts';
import { Contents } from './contents.ts';
import type { EngineCore } from './engine-core.ts';
import {
  countedUp,
  FIRST_FREQUENCY,
  frequency,
  HAS_ELEMENT_DEADLINES,
  IS_LARGE,
  IS_SPILLED,
  IS_TIED,
  idleSeconds,
  KIND_BITS,
  MAX_FREQUENCY,
  withFrequency,
  withUse,
} from './entry-tag.ts';
import { governRead, governWork, governWrite } from './governance.ts';
import type { GoneReason } from './key-events.ts';
import { EventClass } from './key-events.ts';
import type { Effect, Elements, Kind, LargeValue } from './kind.ts';
import { SLOT_BYTES } from './large-values.ts';
import { NEVER } from './lifetimes.ts';
import { type Governor, NO_RULES, type Rules } from './rules.ts';
import type { Shedding } from './shedding.ts';
import { endOwner, tieByPolicy } from './ties.ts';

/**
 * The id of a key's record. It is valid only during one command. A function that may move the record returns the new
 * id.
 */
export type Entry = RecordId;

export const MISSING = NO_RECORD;

/** The keyspace of the state that is not a user's key, such as policies. No command that takes keys can reach it. */
export const HIDDEN_INDEX = 127;

/**
 * One numbered database. Commands look keys up here, and a lookup first expires whatever is due in the key.
 *
 * Every change begins with `create` or `beginChange`, and ends with `endChange`. Those calls keep the deadline index,
 * the counts and a running checkpoint correct.
 */
export class Keyspace {
  contents: Contents;
  readonly records: Records;
  /** Set only while the database has policies, or has keys that the removal of a policy has yet to reach. */
  governor: Governor | undefined = undefined;
  /** Set after a split, while the database still has keys that belong to another shard. */
  shedding: Shedding | undefined = undefined;
  /** The lifetime of the key that `create` is replacing. It is kept until `endChange`. */
  private replacedLifetime = UNSET;

  constructor(
    readonly engine: EngineCore,
    readonly index: number,
  ) {
    this.records = engine.records;
    this.contents = new Contents(engine);
  }

  /** Looks a key up for a command that may change it. Throws WRONGTYPE if the key is not of `kind`. */
  find(key: Slice, kind?: Kind): Entry {
    return this.use(this.locate(key, kind));
  }

  /** Looks a key up for a command that reads its value. Under `refresh access` this restarts the key's lifetime. */
  read(key: Slice, kind?: Kind): Entry {
    const entry = this.use(this.peek(key, kind));
    if (entry === MISSING || !this.engine.runner.marksUse) return entry;
    if (this.governor !== undefined) governRead(this, key, entry);
    else this.engine.following?.onRead?.(this, key);
    return entry;
  }

  /** Whether a read could restart a lifetime: here, or on the owner that this follower reports its reads to. */
  get hearsReads(): boolean {
    return this.governor !== undefined || this.engine.isFollower;
  }

  /** A command has read these elements of a key. Returns the rules if the read is to restart their lifetimes here. */
  noteElementReads(key: Slice, names: readonly Slice[]): Rules | undefined {
    if (!this.engine.runner.marksUse) return undefined;
    this.engine.following?.onRead?.(this, key, names);
    const rules = this.rulesFor(key);
    return rules.refresh === 'access' ? rules : undefined;
  }

  /** Looks a key up for a command that only asks about it. This counts a hit or a miss, but not a use of the key. */
  peek(key: Slice, kind?: Kind): Entry {
    const entry = this.locate(key, kind);
    if (entry === MISSING) {
      this.engine.stats.misses++;
      this.announce(EventClass.miss, 'keymiss', key);
    } else {
      this.engine.stats.hits++;
    }
    return entry;
  }

  /**
   * Looks a key up after expiring whatever is due in it, and counts neither a hit nor a use. If `kind` is given, a
   * spilled value is loaded into memory.
   */
  locate(key: Slice, kind?: Kind): Entry {
    let entry = this.stored(key);
    while (entry !== MISSING && this.isDue(entry)) {
      if (this.engine.sweeper.postponed.hides(this, entry)) return MISSING;
      this.engine.sweeper.endDue(this, entry);
      entry = this.stored(key);
    }
    if (kind === undefined || entry === MISSING) return entry;
    const tag = this.records.tag(entry);
    if ((tag & KIND_BITS) !== kind.id) throw errors.wrongType();
    if ((tag & IS_SPILLED) === 0) return entry;
    this.engine.spills.load(this, entry);
    return this.locate(key);
  }

  /** Looks a key up without expiring anything, so the key may be past its deadline. For replay and background work. */
  stored(key: Slice): Entry {
    return this.contents.keys.find(key);
  }

  /** For replay: the existing key, if any, that an effect is about to replace. */
  replaced(key: Slice): Entry {
    return this.engine.isLoadingImage ? MISSING : this.stored(key);
  }

  /** For replay: a key that an earlier effect made. */
  existing(key: Slice, kind?: Kind): Entry {
    const entry = this.stored(key);
    invariant(entry !== MISSING && (kind === undefined || this.kindOf(entry) === kind), 'an effect finds its key');
    return entry;
  }

  get hasDue(): boolean {
    const { keys, ties } = this.contents;
    return keys.heap.earliestMs <= this.engine.nowMs || (ties !== undefined && ties.ended.count > 0);
  }

  /** Whether the key, something in it, or something that may end one of its owners is due. */
  isDue(entry: Entry): boolean {
    if (this.shedding?.includes(entry)) return true;
    if (!this.hasDue) return false;
    if (this.contents.keys.heap.deadlineOf(entry) <= this.engine.nowMs) return true;
    return this.isTied(entry) && firstDueOf(this, entry) !== undefined;
  }

  /** Whether the key has ended, by its own deadline or with an owner, and only waits to be removed. */
  hasExpired(entry: Entry): boolean {
    return this.shedding?.includes(entry) || (this.hasDue && this.endMsOf(entry) <= this.engine.nowMs);
  }

  /** When the key will end, by its own deadline or that of an owner at any depth. */
  endMsOf(entry: Entry): number {
    return this.isTied(entry) ? earliestEndOf(this, entry) : this.deadlineOf(entry);
  }

  isTied(entry: Entry): boolean {
    return (this.records.tag(entry) & IS_TIED) !== 0;
  }

  kindOf(entry: Entry): Kind {
    return this.engine.kinds[this.records.tag(entry) & KIND_BITS];
  }

  elementsOf(entry: Entry): Elements | undefined {
    const { elements } = this.kindOf(entry);
    return elements !== undefined && this.engine.spills.has(entry) ? this.engine.spills.elements : elements;
  }

  /** Whether the key holds pending work, which neither `ttl` nor eviction may take. */
  hasWork(entry: Entry): boolean {
    return this.kindOf(entry).work?.isPending(this, entry) === true;
  }

  /** A view into the key's record. Clone it to keep it past a change to the key. */
  nameOf(entry: Entry): Slice {
    return this.records.name(entry);
  }

  /** The same, for a lookup in another table, which need not compute the hash again. */
  hashedNameOf(entry: Entry): Slice {
    const name = this.records.name(entry);
    name.hash = this.records.hash(entry);
    return name;
  }

  deadlineOf(entry: Entry): number {
    return deadlineOf(this.contents.keys.lifetimeOf(entry));
  }

  lifetimeOf(entry: Entry): Lifetime {
    return this.contents.keys.lifetimeOf(entry);
  }

  rulesFor(key: Slice): Rules {
    return this.governor === undefined ? NO_RULES : this.governor.rulesFor(key);
  }

  /** Refuses to let a key be of this kind if a policy needs it to be of another. */
  admit(key: Slice, kind: Kind): void {
    const { namedAs, onlyKind } = this.rulesFor(key);
    if (onlyKind !== 0 && onlyKind !== kind.id) throw errors.policyType(this.engine.kinds[onlyKind].name, namedAs);
  }

  idleSecondsOf(entry: Entry): number {
    return idleSeconds(this.records.tag(entry), this.engine.nowSeconds);
  }

  /** The key's use count. It has meaning only under an LFU eviction policy. */
  frequencyOf(entry: Entry): number {
    return frequency(this.records.tag(entry), this.engine.nowSeconds);
  }

  /** Higher for a key that is less likely to be needed. */
  coldnessOf(entry: Entry): number {
    return this.engine.memory.countsUses ? MAX_FREQUENCY - this.frequencyOf(entry) : this.idleSecondsOf(entry);
  }

  /**
   * The value that is stored inside the key's record. It may be changed only if the key was looked up with its kind.
   */
  inline(entry: Entry): Slice {
    return this.engine.spills.has(entry) ? this.engine.spills.read(entry) : this.records.value(entry);
  }

  large(entry: Entry): LargeValue | undefined {
    return this.engine.largeValues.of(entry);
  }

  /** The size of the user's data in the key, whether that is in memory or on disk. */
  contentBytesOf(entry: Entry): number {
    if (this.engine.spills.has(entry)) return this.engine.spills.lengthOf(entry);
    return this.large(entry)?.contentBytes ?? this.inline(entry).length;
  }

  /** Roughly how much memory the key's large value takes, or 0 if the key has none. */
  largeBytesOf(entry: Entry): number {
    const large = this.large(entry);
    return large === undefined ? 0 : (large.memoryBytes ?? large.contentBytes) + large.heapBytes;
  }

  announce(eventClass: EventClass, event: string, key: Slice): void {
    if (this.index !== HIDDEN_INDEX) this.engine.observer.announce(this, eventClass, event, key);
  }

  /**
   * Begins a change that creates a key, or overwrites `replaced` unless that is `MISSING`. The caller fills the value.
   */
  create(key: Slice, replaced: Entry, kind: Kind, valueLength: number, lifetime: Lifetime): Entry {
    const { keys } = this.contents;
    let entry: Entry;
    let tag = kind.id;
    let old = UNSET;
    // The deadline index has the earliest deadline in the key, so a key with elements must store its own.
    const hasLifetime = kind.elements !== undefined;
    if (replaced === MISSING) {
      entry = keys.add(key, valueLength, hasLifetime);
      this.announce(EventClass.new, 'new', key);
    } else {
      keys.beforeChange(replaced);
      old = this.lifetimeOf(replaced);
      if (this.governor !== undefined) this.replacedLifetime = old;
      tag |= this.records.tag(replaced) & (HAS_ELEMENT_DEADLINES | IS_TIED);
      const large = this.takeValue(replaced, 'replaced');
      if (large !== undefined) this.engine.reclaimer.dispose(large);
      entry = keys.resize(replaced, valueLength, hasLifetime);
    }
    const { memory, nowSeconds } = this.engine;
    const count = memory.countsUses && replaced !== MISSING ? this.frequencyOf(entry) : FIRST_FREQUENCY;
    this.records.setTag(entry, memory.countsUses ? withFrequency(tag, nowSeconds, count) : withUse(tag, nowSeconds));
    this.writeLifetime(entry, lifetime, old);
    return entry;
  }

  beginChange(entry: Entry): void {
    this.contents.keys.beforeChange(entry);
  }

  /** Changes the length of an inline value, and keeps its beginning. */
  resize(entry: Entry, valueLength: number): Entry {
    return this.contents.keys.resize(entry, valueLength);
  }

  /** Replaces an inline value with a large one. */
  enlarge(entry: Entry, value: LargeValue): Entry {
    const resized = this.resize(entry, SLOT_BYTES);
    this.engine.largeValues.attach(resized, value);
    return resized;
  }

  writeLifetime(entry: Entry, lifetime: Lifetime, old = this.lifetimeOf(entry)): void {
    this.contents.tally(deadlineOf(old), -1);
    this.contents.tally(deadlineOf(lifetime), 1);
    this.contents.keys.setLifetime(entry, lifetime);
  }

  /**
   * Ends a change whose effect has been recorded. Applies the policies, and tells the clients that are blocked on the
   * key. WATCH and tracking are told too, unless `isOfValue` is false, as it is for a change to a stream's groups.
   */
  endChange(entry: Entry, isOfValue = true): void {
    let rules: Rules | undefined;
    if (this.governor !== undefined) {
      const { replacedLifetime } = this;
      this.replacedLifetime = UNSET;
      if (this.engine.runner.cause === 'upkeep') governWork(this, entry);
      else rules = governWrite(this, entry, replacedLifetime);
    }
    this.reindex(entry);
    if (isOfValue) this.tell(entry);
    else this.engine.waiting.changed(entry);
    if (rules !== undefined) tieByPolicy(this, entry, rules);
  }

  /**
   * Updates the key's place in the deadline index, and sets the sweep's alarm. A change that does not count as a
   * write, such as a policy's change to a lifetime, ends with this call in place of `endChange`.
   */
  reindex(entry: Entry): void {
    const elementsMs = this.elementsOf(entry)?.nextDeadline(this, entry) ?? NEVER;
    const earliestMs = Math.min(this.deadlineOf(entry), elementsMs);
    this.noteElementDeadlines(entry, elementsMs !== NEVER);
    if (this.records.hasLifetime(entry)) this.contents.keys.heap.set(entry, earliestMs);
    this.engine.sweeper.expect(earliestMs);
    this.engine.largeValues.recount(entry);
  }

  /** Removes a key, as a complete change. Returns the key's large value, which the caller must use or dispose of. */
  extract(entry: Entry, reason: GoneReason): LargeValue | undefined {
    this.beginChange(entry);
    this.tell(entry);
    const value = this.takeValue(entry, reason);
    this.writeLifetime(entry, UNSET);
    this.noteElementDeadlines(entry, false);
    if (this.contents.ties !== undefined) this.leaveTies(entry, reason);
    this.contents.keys.remove(entry);
    return value;
  }

  remove(entry: Entry, reason: GoneReason): void {
    const value = this.extract(entry, reason);
    if (value !== undefined) this.engine.reclaimer.dispose(value);
  }

  /** Starts an effect on the key, and returns the writer for its arguments, or `undefined` if nothing is journalled. */
  record(effect: Effect, entry: Entry): ByteWriter | undefined {
    return this.engine.gate.record(effect, this.index, this.records.name(entry));
  }

  /** The owner's ending is an effect of its own, since a deletion's effect says neither when nor why. */
  private leaveTies(entry: Entry, reason: GoneReason): void {
    const { isReplaying, nowMs, sweeper } = this.engine;
    if (this.isTied(entry)) this.contents.ties?.removeAll(entry);
    if (reason === 'deleted' && !isReplaying)
      endOwner(this, this.hashedNameOf(entry), { atMs: sweeper.elementDeadlineMs ?? nowMs, isExpiry: false });
  }

  private tell(entry: Entry): void {
    if (this.index === HIDDEN_INDEX) return;
    this.engine.observer.changed(this, entry);
    this.engine.waiting.changed(entry);
  }

  /**
   * Detaches a key's value and fires `keyGone`. Every removal or overwrite of one key passes here. Returns a large
   * value.
   */
  private takeValue(entry: Entry, reason: GoneReason): LargeValue | undefined {
    const { engine } = this;
    const tag = this.records.tag(entry);
    engine.noteEnding();
    engine.keyEvents.gone(this, entry, tag & KIND_BITS, reason);
    if ((tag & IS_SPILLED) !== 0) engine.spills.release(entry);
    return (tag & IS_LARGE) === 0 ? undefined : engine.largeValues.detach(entry);
  }

  private use(entry: Entry): Entry {
    const { host, memory, nowSeconds, runner } = this.engine;
    if (entry === MISSING || !runner.marksUse) return entry;
    const tag = this.records.tag(entry);
    if (memory.countsUses)
      this.records.setTag(entry, withFrequency(tag, nowSeconds, countedUp(this.frequencyOf(entry), host.random)));
    else this.records.setTag(entry, withUse(tag, nowSeconds));
    return entry;
  }

  private noteElementDeadlines(entry: Entry, hasAny: boolean): void {
    const tag = this.records.tag(entry);
    if (((tag & HAS_ELEMENT_DEADLINES) !== 0) === hasAny) return;
    this.records.setTag(entry, tag ^ HAS_ELEMENT_DEADLINES);
    this.contents.elementTimedCount += hasAny ? 1 : -1;
  }
}
