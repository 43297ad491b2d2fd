import type { Alarm } from '../../host/clock.ts';
import { invariant } from '../../memory/invariant.ts';
import { PREFETCH_COUNT, Prefetcher } from '../../memory/prefetcher.ts';
import type { Slice } from '../../memory/slice.ts';
import { STEP_ITEMS, type Steps } from '../../memory/steps.ts';
import { type CommandError, errors } from '../../requests/errors.ts';
import { Park } from '../work/park.ts';
import { endedOwnerOf, endingOf, firstDueOf } from './ancestry.ts';
import type { EngineCore } from './engine-core.ts';
import { reviseKey } from './governance.ts';
import { deleteKey } from './key-effects.ts';
import { EventClass } from './key-events.ts';
import { type Entry, type Keyspace, MISSING } from './keyspace.ts';
import { NEVER } from './lifetimes.ts';
import { PostponedEndings, sweepPastPostponed } from './postponing.ts';
import type { Ended } from './rules.ts';
import { endOwner } from './ties.ts';

/** A step with this much work takes some milliseconds. Only copying a large value into a feed's entry does that. */
const LONG_STEP_ITEMS = 32 * STEP_ITEMS;

/** How many items a command expires by itself, in about a millisecond, before it waits for the sweep instead. */
const SETTLE_ITEMS = 1024;

function earliestIn({ contents: { keys, ties }, engine }: Keyspace): number {
  if (ties === undefined || ties.ended.count === 0) return keys.heap.earliestMs;
  return Math.min(keys.heap.earliestMs, ties.ended.earliestMs, engine.nowMs);
}

const earliestOf = (db: Keyspace, key: Slice) => (): number => {
  const entry = db.stored(key);
  if (entry === MISSING) return NEVER;
  return db.isTied(entry)
    ? Math.min(firstDueOf(db, entry)?.atMs ?? NEVER, db.isDue(entry) ? db.engine.nowMs : NEVER)
    : db.contents.keys.heap.deadlineOf(entry);
};

/** The key that is due first, by a deadline or because its owner has ended. Something must be due. */
function firstIn({ contents: { keys, ties }, engine }: Keyspace): Entry {
  if (ties === undefined || keys.heap.earliestMs <= Math.min(ties.ended.earliestMs, engine.nowMs))
    return keys.heap.first;
  return ties.firstEndedKey;
}

/**
 * Expires keys and elements. The sweep does so in the background when the alarm for the earliest deadline rings. A
 * command that meets a passed deadline before the sweep does handles that deadline itself.
 */
export class Sweeper {
  readonly postponed: PostponedEndings;
  /** Runs before each expiry. It may change only hidden keys that have no deadline. */
  beforeEnding: ((db: Keyspace) => void) | undefined = undefined;
  /** While elements are being expired: the deadline of the latest. A key that goes with that element has ended at that time. */
  elementDeadlineMs: number | undefined = undefined;
  private alarm: Alarm | undefined = undefined;
  /** When the alarm will ring. It is minus infinity before the start and during a sweep, when no alarm is needed. */
  private alarmMs = -Infinity;
  private sweeping: Promise<void> | undefined = undefined;
  /** Commands waiting for the sweep. They resume when every deadline up to `untilMs` has been handled. */
  private parked: { readonly untilMs: number; readonly wakes: (() => void)[] } | undefined = undefined;
  /** Commands waiting for a single key. The sweep may be far behind, so it serves these keys between its own steps. */
  private readonly awaited: { readonly db: Keyspace; readonly key: Slice; readonly wake: () => void }[] = [];
  /** The listeners for expired hidden keys, by the prefix of the key's name. */
  private readonly hiddenEndings = new Map<string, (name: string) => void>();

  private readonly prefetcher = new Prefetcher();

  constructor(private readonly engine: EngineCore) {
    this.postponed = new PostponedEndings(engine, () => this.wake());
  }

  /** The earliest deadline in any database. Hidden keys do not count. */
  get earliestMs(): number {
    return Math.min(...this.engine.databases.map(earliestIn));
  }

  get isSweeping(): boolean {
    return this.sweeping !== undefined;
  }

  start(): void {
    this.alarm = this.engine.host.clock.alarm({
      wake: () => this.wake().then(() => this.postponed.relieved()),
      settle: () => this.settle(),
    });
    void this.wake();
  }

  stop(): void {
    this.alarm?.close();
    this.postponed.stop();
    this.alarmMs = -Infinity;
  }

  /** The keyspace reports each deadline that it puts into an index. */
  expect(deadlineMs: number): void {
    if (deadlineMs >= this.alarmMs) return;
    this.alarmMs = deadlineMs;
    if (deadlineMs <= this.engine.nowMs) void this.wake();
    else this.alarm?.set(deadlineMs);
  }

  wake(): Promise<void> {
    this.alarmMs = -Infinity;
    this.sweeping ??= this.engine.scheduler.run(this.sweep(), true);
    return this.sweeping;
  }

  async settle(): Promise<void> {
    await this.sweeping;
    await this.postponed.relieved();
    await this.engine.gate.committed();
  }

  /** Calls `ended`, in the same commit, when a hidden key with this prefix has expired. The name has no prefix. */
  onHiddenEnding(prefix: string, ended: (name: string) => void): void {
    this.hiddenEndings.set(prefix, ended);
  }

  /**
   * Expires whatever is due first in a key: the key itself, or some elements with earlier deadlines. Every expiry
   * passes here. Returns the work done, in items, which is at least 1.
   */
  endDue(db: Keyspace, entry: Entry): number {
    const { following, runner } = this.engine;
    if (following !== undefined) throw following.wait(earliestOf(db, db.nameOf(entry).clone()));
    if (db.shedding?.includes(entry)) {
      db.shedding.remove(entry);
      return 1;
    }
    const count = runner.runAs('upkeep', () => {
      this.beforeEnding?.(db);
      if (db.isTied(entry)) return this.endTied(db, entry);
      // Nothing may expire by a policy that has since been lengthened or deleted.
      if (db.governor?.isChanging) reviseKey(db, entry);
      return this.end(db, entry, NEVER);
    });
    return count + runner.drainConsequences();
  }

  /**
   * Like `endDue`, for a background walk, which cannot wait. Returns false on a follower, since only the owner expires.
   */
  tryEndDue(db: Keyspace, entry: Entry): boolean {
    return !this.engine.isFollower && this.endDue(db, entry) > 0;
  }

  /**
   * A kind's `endDue` calls this for each element with a lifetime of its own, before it removes the element.
   * Returns the work that the element's feed entry adds, in items.
   */
  noteEnded(db: Keyspace, entry: Entry, element: Ended): number {
    const { nowMs, stats } = this.engine;
    this.elementDeadlineMs = Math.max(this.elementDeadlineMs ?? 0, element.deadlineMs);
    stats.expiredElements++;
    stats.lateness.record(nowMs - element.deadlineMs);
    return db.governor?.ending(entry, element) ?? 0;
  }

  /** Leaves nothing due in the key, or parks the command until the sweep has ended its backlog. */
  settleKey(db: Keyspace, key: Slice): void {
    for (let total = 0; total < SETTLE_ITEMS || !this.engine.runner.mayPark; ) {
      const entry = db.stored(key);
      if (entry === MISSING || !db.isDue(entry) || this.postponed.hides(db, entry)) return;
      if (this.postponed.blocks(db, entry)) throw this.untilRoom();
      total += this.endDue(db, entry);
    }
    const own = key.clone();
    throw this.park((wake) => this.awaited.push({ db, key: own, wake }));
  }

  /**
   * Like `settleKey`, for a whole database. For a command that only looks, expired keys may remain: see `hasExpired`.
   */
  settleKeyspace(db: Keyspace): void {
    const { following } = this.engine;
    if (following !== undefined && db.hasDue) throw following.wait(() => earliestIn(db));
    if (db.shedding !== undefined && this.engine.runner.mayPark) throw Park.until(db.shedding.done);
    db.shedding?.finishNow();
    for (let total = 0; total < SETTLE_ITEMS || !this.engine.runner.mayPark; total += this.endFirst(db)) {
      if (!db.hasDue) return;
      if (!this.postponed.includes(db, firstIn(db))) continue;
      if (this.engine.runner.onPostponed === 'looks' && this.postponed.mustRefuse) return;
      throw this.untilRoom();
    }
    throw this.untilSwept();
  }

  /** Runs after each turn. Resumes the sweep once the postponed expiries have room, or their keys are gone. */
  consider(): void {
    if (!this.postponed.areWaiting || this.sweeping !== undefined) return;
    if (!this.earliestKeyspace().hasDue || this.engine.gate.mayRewrite(0)) void this.wake();
  }

  private untilRoom(): Park | CommandError {
    return this.postponed.mustRefuse ? errors.expiryWaits() : this.untilSwept();
  }

  private untilSwept(): Park {
    return this.park((wake) => {
      this.parked ??= { untilMs: this.engine.nowMs, wakes: [] };
      this.parked.wakes.push(wake);
    });
  }

  /** Begins at the key above, or in this key, where something is due first, and follows an ending down to this key. */
  private endTied(db: Keyspace, entry: Entry): number {
    const due = firstDueOf(db, entry);
    if (due === undefined) return 1;
    const { atMs, nextMs, path } = due;
    const isChanging = db.governor?.isChanging === true;
    if (isChanging) reviseKey(db, path[0]);
    let count = this.end(db, path[0], Math.max(atMs, nextMs - 1));
    for (let index = 1; index < path.length && !isChanging; index++) {
      if ((endedOwnerOf(db, path[index])?.atMs ?? NEVER) > atMs) break;
      count += this.end(db, path[index], atMs);
    }
    return count;
  }

  /** Ends the elements that are due before the key ends, but none after `untilMs`. If there are none, ends the key if that is due. */
  private end(db: Keyspace, entry: Entry, untilMs: number): number {
    const { nowMs, stats } = this.engine;
    const { atMs, isExpiry, owner } = endingOf(db, entry);
    const elementsMs = Math.min(nowMs, untilMs, isExpiry ? atMs - 1 : atMs);
    if (db.contents.keys.heap.deadlineOf(entry) <= elementsMs) {
      const limit = db.governor !== undefined && this.postponed.isNear ? 1 : STEP_ITEMS;
      const count = db.elementsOf(entry)?.endDue(db, entry, elementsMs, limit);
      this.elementDeadlineMs = undefined;
      invariant(count, 'a value ends what it said was due');
      return count;
    }
    if (owner === undefined && atMs > nowMs) return 1;
    if (db === this.engine.hidden) return this.endHidden(entry);
    const { retention, work } = db.kindOf(entry);
    if (work?.isPending(db, entry)) work.countDropped(db, entry);
    retention?.countUnread?.(db, entry);
    if (owner !== undefined) stats.endedWithOwner++;
    if (db.contents.ties !== undefined) endOwner(db, db.hashedNameOf(entry), { atMs, isExpiry });
    if (!isExpiry) {
      db.announce(EventClass.generic, 'del', db.nameOf(entry));
      deleteKey(db, entry);
      return 1;
    }
    stats.expiredKeys++;
    stats.lateness.record(Math.max(nowMs - atMs, 0));
    const feedItems = db.governor?.ending(entry, undefined, owner) ?? 0;
    db.announce(EventClass.expired, 'expired', db.nameOf(entry));
    deleteKey(db, entry, 'expired');
    return 1 + feedItems;
  }

  /** A hidden key is a feature's timer, so users are not notified. The feature's handler is counted as a whole step. */
  private endHidden(entry: Entry): number {
    const { hidden } = this.engine;
    const key = hidden.nameOf(entry).toString();
    deleteKey(hidden, entry, 'expired');
    for (const [prefix, ended] of this.hiddenEndings) if (key.startsWith(prefix)) ended(key.slice(prefix.length));
    return STEP_ITEMS;
  }

  private park(enlist: (wake: () => void) => void): Park {
    return new Park((wake) => {
      enlist(wake);
      void this.wake();
      return undefined;
    });
  }

  private endIn(db: Keyspace, key: Slice): number {
    const entry = db.stored(key);
    return entry !== MISSING && db.isDue(entry) ? this.endDue(db, entry) : 0;
  }

  private serveAwaited(): void {
    for (let count = 0; count < STEP_ITEMS; ) {
      const first = this.awaited.shift();
      if (first === undefined) return;
      const ended = this.endIn(first.db, first.key);
      if (ended === 0) first.wake();
      else this.awaited.push(first);
      count += ended || 1;
    }
  }

  private *sweep(): Steps {
    const { engine } = this;
    let nextMs = NEVER;
    for (yield* this.sweepInOrder(); this.earliestKeyspace().hasDue; yield* this.sweepInOrder()) {
      nextMs = NEVER;
      for (const db of engine.keyspaces) yield* sweepPastPostponed(db, (eachMs) => (nextMs = Math.min(nextMs, eachMs)));
      yield engine.gate.committed();
      if (!engine.gate.mayRewrite(0)) break;
    }
    this.sweeping = undefined;
    if (this.earliestKeyspace().hasDue) this.postpone(nextMs);
    else this.rest();
  }

  /** Ends what is due, the earliest first, until nothing is left or the next ending must be postponed. */
  private *sweepInOrder(): Steps {
    const { gate } = this.engine;
    for (let db = this.earliestKeyspace(); db.hasDue; db = this.earliestKeyspace()) {
      // When the disk is far from full, one check of its room is enough for the whole step.
      const isShort = this.postponed.isNear;
      let count = 0;
      for (; count < STEP_ITEMS && db.hasDue; count += this.endFirst(db)) {
        if (isShort && this.postponed.includes(db, firstIn(db))) return;
        if (count % PREFETCH_COUNT !== 1) continue;
        const { keys, ties } = db.contents;
        if (ties === undefined || ties.ended.count === 0) this.prefetcher.fetchDoomed(keys);
        else this.prefetcher.fetchEnded(keys, ties);
      }
      if (!isShort) this.serveAwaited();
      if (this.parked !== undefined && earliestIn(this.earliestKeyspace()) > this.parked.untilMs) this.wakeParked();
      // A commit takes several turns of the event loop, and a long step in each turn would add up for the clients.
      // The first commit is the step's own, and the second has the requests that came during the step.
      if (count > LONG_STEP_ITEMS) yield gate.committed().then(() => gate.committed());
      else yield gate.isCongested ? gate.committed() : undefined;
    }
  }

  /** Ends a sweep that had to postpone expiries. `nextMs` is the next deadline in the future. */
  private postpone(nextMs: number): void {
    this.alarmMs = nextMs;
    this.alarm?.set(nextMs);
    // If there is no checkpoint to wait for, the parked commands are woken so that they fail.
    if (!this.postponed.begin()) this.wakeAll();
  }

  private rest(): void {
    this.postponed.end();
    this.wakeAll();
    this.alarmMs = NEVER;
    this.expect(earliestIn(this.earliestKeyspace()));
  }

  private wakeAll(): void {
    this.wakeParked();
    for (const { wake } of this.awaited.splice(0)) wake();
  }

  private endFirst(db: Keyspace): number {
    return db.hasDue ? this.endDue(db, firstIn(db)) : 0;
  }

  private wakeParked(): void {
    for (const wake of this.parked?.wakes ?? []) wake();
    this.parked = undefined;
  }

  private earliestKeyspace(): Keyspace {
    let [first] = this.engine.keyspaces;
    for (const db of this.engine.keyspaces) if (earliestIn(db) < earliestIn(first)) first = db;
    return first;
  }
}
