import type { Contents } from '../../engine/keyspace/contents.ts';
import type { EngineCore } from '../../engine/keyspace/engine-core.ts';
import { type Entry, type Keyspace, MISSING } from '../../engine/keyspace/keyspace.ts';
import type { KeyImage, LargeValue } from '../../engine/keyspace/kind.ts';
import { NEVER } from '../../engine/keyspace/lifetimes.ts';
import { HEAP_BYTES } from '../../memory/heap-costs.ts';
import { invariant } from '../../memory/invariant.ts';
import { Slice } from '../../memory/slice.ts';
import type { Steps } from '../../memory/steps.ts';
import { EntryLog } from '../entries/entry-log.ts';
import type { Consumers } from './consumers.ts';
import type { Labels } from './labels.ts';
import type { Links } from './links.ts';
import { isHeld, Order, type Row, State } from './message-page.ts';
import { QUEUE_KIND_ID, queuesOf } from './registry.ts';
import { Roster } from './roster.ts';
import { NO_LIMITS, NO_SETTINGS } from './settings.ts';

/** How many restored or merged payloads a queue remembers. */
export const MAX_ORIGINS = 64;

export type SaveQueue = (queue: Queue, image: KeyImage) => Steps;

const NO_ORIGINS: readonly string[] = [];

/**
 * The value of a queue key, unless the queue is packed. The object follows its key through RENAME, MOVE and SWAPDB. Once
 * the key is gone, `isLive` is false, even if another queue has taken the name.
 *
 * Packing ends the object's life too. So a `Queue` may be kept beyond a turn of the event loop only by something that
 * prevents packing: a consumer, a held message, a link, or `QueueRegistry.staysUnpacked`.
 */
export class Queue implements LargeValue {
  lastId = 0;
  /** How many messages left the queue unacknowledged and reached no other queue. Purges do not count. */
  droppedCount = 0;
  settings = NO_SETTINGS;
  /** The length of the settings as JSON. */
  settingsBytes = 0;
  limits = NO_LIMITS;
  /** The digests, in hexadecimal, of the payloads that the queue has taken in. The array is replaced and never changed. */
  origins = NO_ORIGINS;
  /** The bodies, with ids as sequence numbers. */
  readonly log: EntryLog;
  readonly roster: Roster;
  /** Set from the first unique name or last error on. */
  labels: Labels | undefined = undefined;
  /** Set from the first message whose result a state machine awaits. */
  links: Links | undefined = undefined;
  /** Set only while the queue has consumers. Consumers are not stored. */
  consumers: Consumers | undefined = undefined;
  /** Whether the `Packer` has the queue in its list. */
  isRecent = false;
  /** Whether the queue has lived on in packed form, when this object stopped being live. */
  isReplacedByPacked = false;
  key = Slice.EMPTY;
  private contents: Contents | undefined = undefined;
  private lastDb: Keyspace;

  constructor(
    readonly engine: EngineCore,
    /** A random number that tells this queue's receipts from those of an earlier queue with the same name. */
    readonly nonce: number,
    private readonly saveQueue: SaveQueue,
  ) {
    this.log = new EntryLog(queuesOf(engine).sealer);
    this.roster = new Roster(engine);
    this.lastDb = engine.hidden;
    queuesOf(engine).unpacked.add(this);
  }

  /** The database that the queue is in, or last was in. */
  get db(): Keyspace {
    if (this.lastDb.contents !== this.contents)
      this.lastDb = this.engine.keyspaces.find(({ contents }) => contents === this.contents) ?? this.lastDb;
    return this.lastDb;
  }

  /** `MISSING` unless the queue is live. */
  get entry(): Entry {
    const { db } = this;
    const entry = db.stored(this.key);
    return entry !== MISSING && db.large(entry) === this ? entry : MISSING;
  }

  get isLive(): boolean {
    return this.entry !== MISSING;
  }

  /**
   * Like `isLive`, for work that holds the queue without having looked its key up. A queue that has ended, by its
   * deadline or with an owner, stays stored until the sweep reaches it. This removes such a queue first, so it must not
   * be called in the middle of a change.
   */
  confirmLive(): boolean {
    const { db, entry } = this;
    if (entry === MISSING) return false;
    return !db.hasExpired(entry) || (db.locate(this.key) !== MISSING && this.isLive);
  }

  get contentBytes(): number {
    return this.log.sizeBytes;
  }

  get memoryBytes(): number {
    return this.contentBytes + (this.labels?.memoryBytes ?? 0) + (this.links?.memoryBytes ?? 0);
  }

  get heapBytes(): number {
    const ownBytes = HEAP_BYTES.queue + this.key.length + this.settingsBytes * HEAP_BYTES.parsedByte;
    const originBytes = this.origins.length * HEAP_BYTES.queueOrigin;
    const tableBytes = (this.labels?.heapBytes ?? 0) + (this.links?.heapBytes ?? 0);
    return ownBytes + originBytes + this.log.heapBytes + this.roster.heapBytes + tableBytes;
  }

  /** When the earliest `KEEP` of a unique name ends, or `NEVER` if there is none. */
  get keptUntilMs(): number {
    return this.labels?.keptUntilMs ?? NEVER;
  }

  /** A name under `KEEP` counts, because a queue that expired or was evicted would forget the name too early. */
  get hasWork(): boolean {
    return this.roster.count > 0 || this.consumers !== undefined || this.keptUntilMs !== NEVER;
  }

  get isOverLimit(): boolean {
    return this.roster.waitingCount > this.limits.maxLength || this.roster.waitingBytes > this.limits.maxBytes;
  }

  /** When the message that has been ready for longest outlives `message-ttl`. */
  get nextTtlMs(): number {
    return Math.max(this.roster.earliestMs(Order.readyTime), this.limits.ttlSinceMs) + this.limits.messageTtlMs;
  }

  /** Messages beyond the limits, and the labels of purged messages, are due at once, so that the sweep drops them. */
  get nextDeadlineMs(): number {
    if (this.isOverLimit || this.labels?.purgedThroughId) return 0;
    return Math.min(this.roster.earliestMs(Order.ownTime), this.nextTtlMs, this.keptUntilMs);
  }

  /** When a message expires: by its own lifetime or by the queue's `message-ttl`, whichever is earlier. */
  expiryOf({ expiresMs, readyMs }: Row): number {
    return Math.min(expiresMs, Math.max(readyMs, this.limits.ttlSinceMs) + this.limits.messageTtlMs);
  }

  /** Called when the queue becomes this key's value, by being unpacked, renamed or copied. */
  setKey(db: Keyspace, key: Slice): void {
    this.lastDb = db;
    this.contents = db.contents;
    this.key = key.unpooledClone();
  }

  save(image: KeyImage): Steps {
    return this.saveQueue(this, image);
  }

  *evacuate(): Steps {
    yield* this.log.evacuate();
    yield* this.roster.evacuate();
    if (this.labels !== undefined) yield* this.labels.evacuate();
    if (this.links !== undefined) yield* this.links.evacuate();
  }

  *free(): Steps {
    const { linked, packer, unpacked } = queuesOf(this.engine);
    unpacked.delete(this);
    linked.delete(this);
    packer.forget(this);
    yield* this.log.free();
    yield* this.roster.free();
    if (this.labels !== undefined) yield* this.labels.free();
    if (this.links !== undefined) yield* this.links.free();
  }

  /** Messages that connections hold in the original are ready in the copy, and no message of the copy has a link. */
  clone(): Queue {
    const { lastId, droppedCount, settings, settingsBytes, limits, origins } = this;
    const copy = Object.assign(new Queue(this.engine, this.nonce, this.saveQueue), {
      lastId,
      droppedCount,
      settings,
      settingsBytes,
      limits,
      origins,
      labels: this.labels?.clone(),
    });
    for (const chunk of this.log.chunks) copy.log.insert(chunk.cloneInto(copy.log));
    for (const rows of this.roster.pageRows())
      copy.roster.insert(rows.map((row) => (isHeld(row) ? { ...row, state: State.ready } : row)));
    return copy;
  }

  check(): number {
    invariant(this.log.length === this.roster.count, 'each message has a body');
    const labelBytes = this.labels?.check((id) => this.roster.get(id) !== undefined) ?? 0;
    return this.log.check() + this.roster.check() + labelBytes + (this.links?.check() ?? 0);
  }
}

/** The value of a queue key, or `undefined` while the queue is packed. */
export const unpackedOf = (db: Keyspace, entry: Entry): Queue | undefined => db.large(entry) as Queue | undefined;

/** Unpacks the queue if need be. The entry does not move. */
export function queueOf(db: Keyspace, entry: Entry): Queue {
  const queue = unpackedOf(db, entry) ?? queuesOf(db.engine).packer.unpack(db, entry);
  if (!queue.isRecent) queuesOf(db.engine).packer.noteUse(queue);
  return queue;
}

/** Like `queueOf`, for an entry that may be missing or of another kind. */
export function queueIn(db: Keyspace, entry: Entry): Queue | undefined {
  return entry !== MISSING && db.kindOf(entry).id === QUEUE_KIND_ID ? queueOf(db, entry) : undefined;
}

/** Like `queueIn`, for a client's lookup, before any change. Throws a `CommandError` if the heap has no room. */
export function admittedQueueIn(db: Keyspace, entry: Entry): Queue | undefined {
  if (entry === MISSING || db.kindOf(entry).id !== QUEUE_KIND_ID) return undefined;
  if (unpackedOf(db, entry) === undefined) queuesOf(db.engine).packer.admitUnpacking();
  return queueOf(db, entry);
}

/** For replay: a queue that an earlier effect made. */
export function storedQueue(db: Keyspace, key: Slice): Queue {
  return queueOf(db, db.existing(key, db.engine.kinds[QUEUE_KIND_ID]));
}
