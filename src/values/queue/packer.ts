import type { Contents } from '../../engine/keyspace/contents.ts';
import type { EngineCore } from '../../engine/keyspace/engine-core.ts';
import { type Entry, type Keyspace, MISSING } from '../../engine/keyspace/keyspace.ts';
import { ByteWriter } from '../../memory/byte-writer.ts';
import { HEAP_BYTES } from '../../memory/heap-costs.ts';
import type { Lifetime } from '../../memory/lifetime.ts';
import type { Slice } from '../../memory/slice.ts';
import { errors } from '../../requests/errors.ts';
import { State } from './message-page.ts';
import { fitsPacked, hasIdleMs, MAX_PACKED_MESSAGES, packedSummary, readPacked, writePacked } from './packed.ts';
import type { Queue } from './queue.ts';
import { saveQueue } from './queue-effects.ts';
import { QUEUE_KIND_ID, type QueueRegistry } from './registry.ts';
import { WorkingSet } from './working-set.ts';

const SMALL_QUEUE_BYTES = HEAP_BYTES.queue + HEAP_BYTES.queuePage + HEAP_BYTES.log + HEAP_BYTES.chunk;

/** The share of `maxmemory` that recently used queues may take by staying unpacked. */
const RECENT_SHARE = 1 / 32;

/** A turn may always unpack this many queues, so that consumers can go on while the heap is full. */
const ADMITTED_QUEUES = 1024;

/** Whether a connection holds a message of the queue, or a dead letter is waiting to leave. */
const hasHeld = ({ roster }: Queue): boolean =>
  roster.waitingCount < roster.count && roster.inFlight().some(({ state }) => state === State.held);

/** The totals of one database's packed queues, which no list holds. */
export class PackedTotals {
  queueCount = 0;
  count = 0;
  readyCount = 0;
  delayedCount = 0;
  /** The queues without messages, and those with `idleMs`. A consumer suspends the lifetimes of only these queues. */
  emptyCount = 0;
  idleTimedCount = 0;
  /** How many queues have each number of ready messages. */
  private readonly byReadyCount = new Array<number>(MAX_PACKED_MESSAGES + 1).fill(0);

  /** The most ready messages in one queue. */
  get longest(): number {
    const last = this.byReadyCount.findLastIndex((queueCount) => queueCount > 0);
    return Math.max(last, 0);
  }

  tally(packed: Slice, sign: 1 | -1): void {
    const summary = packedSummary(packed);
    const { count, delayedCount, readyCount } = summary;
    this.queueCount += sign;
    this.count += sign * count;
    this.readyCount += sign * readyCount;
    this.delayedCount += sign * delayedCount;
    this.byReadyCount[readyCount] += sign;
    if (count === 0) this.emptyCount += sign;
    if (hasIdleMs(summary)) this.idleTimedCount += sign;
  }
}

/**
 * Moves queues between their two forms. Queue logic works on a `Queue`, so a packed queue is unpacked for any use but a
 * plain push. A small queue is packed again once enough other queues have been used after it. Neither move is a change to the
 * key, so the journal has no record of them, and each node of a cluster decides for itself.
 */
export class Packer {
  /** For building one packed queue. */
  readonly scratch = new ByteWriter();
  /** The queues that have been used since they were last considered for packing, in the order of that first use. */
  private readonly recent = new Set<Queue>();
  /** Kept by `Contents`, so that the totals follow a flush or a swap. */
  private readonly totals = new WeakMap<Contents, PackedTotals>();
  private readonly workingSet: WorkingSet;
  private isScheduled = false;

  constructor(
    private readonly engine: EngineCore,
    private readonly queues: QueueRegistry,
  ) {
    this.workingSet = new WorkingSet(engine.tuning.unpackedQueues);
  }

  totalsOf({ contents }: Keyspace): PackedTotals {
    let totals = this.totals.get(contents);
    if (totals === undefined) {
      totals = new PackedTotals();
      this.totals.set(contents, totals);
    }
    return totals;
  }

  /** A packed queue has entered the database (`sign` is 1), or is about to leave it (`sign` is -1). */
  tally(db: Keyspace, entry: Entry, sign: 1 | -1): void {
    this.totalsOf(db).tally(db.inline(entry), sign);
  }

  /** Begins the change that creates a packed queue under a missing key. */
  create(db: Keyspace, key: Slice, packed: Slice, lifetime: Lifetime): Entry {
    const entry = db.create(key, MISSING, this.engine.kinds[QUEUE_KIND_ID], packed.length, lifetime);
    db.records.write(entry, 0, packed);
    this.totalsOf(db).tally(packed, 1);
    return entry;
  }

  /** Replaces the bytes of a packed queue, and returns the entry, which may have moved. */
  rewrite(db: Keyspace, entry: Entry, packed: Slice): Entry {
    this.tally(db, entry, -1);
    return this.store(db, entry, packed);
  }

  /**
   * Throws a `CommandError` if the heap cannot take another unpacked queue. Only work that uses very many queues before
   * any can be packed again, such as a script, gets this far.
   */
  admitUnpacking(): void {
    if (this.recent.size >= ADMITTED_QUEUES && this.engine.heap.wouldOverrun()) throw errors.heapFull();
  }

  /** The record keeps its length and so does not move, which makes this safe in the middle of any work on the key. */
  unpack(db: Keyspace, entry: Entry): Queue {
    const { largeValues } = this.engine;
    const queue = readPacked(this.engine, db.inline(entry), saveQueue);
    this.tally(db, entry, -1);
    queue.setKey(db, db.nameOf(entry));
    largeValues.attach(entry, queue);
    largeValues.recount(entry);
    this.workingSet.noteUnpacked(queue.nonce);
    return queue;
  }

  /** Call this for a queue that may have become fit for packing. */
  noteUse(queue: Queue): void {
    if (queue.isRecent) return;
    queue.isRecent = true;
    this.recent.add(queue);
    this.consider();
  }

  forget(queue: Queue): void {
    if (queue.isRecent) this.recent.delete(queue);
  }

  /**
   * Packing waits for the end of the turn, when no work has an entry or a `Queue` in hand. It is not cut into slices,
   * which could fall behind the clients: a turn packs about as many queues as it has unpacked.
   */
  consider(): void {
    if (this.isScheduled || this.recent.size <= this.recentLimit) return;
    this.isScheduled = true;
    this.engine.gate.beforeCommit(() => this.packOldest());
  }

  private get recentLimit(): number {
    const { isLoadingImage, memory } = this.engine;
    // A checkpoint brings an unpacked queue in pieces, between those of other keys.
    if (isLoadingImage) return Infinity;
    if (!memory.isWithinLimit) return 0;
    return memory.within(this.workingSet.size * SMALL_QUEUE_BYTES, RECENT_SHARE) / SMALL_QUEUE_BYTES;
  }

  private packOldest(): void {
    const { engine, recent, recentLimit } = this;
    this.isScheduled = false;
    // After a failure, a key may be in the middle of a change.
    if (engine.failure !== undefined) return;
    for (const queue of recent) {
      if (recent.size <= recentLimit) break;
      recent.delete(queue);
      queue.isRecent = false;
      if (fitsPacked(queue) && !this.isNeeded(queue)) this.pack(queue);
    }
  }

  /**
   * Whether a connection refers to the `Queue`, or a takeover must find the queue. What an MQTT session has in flight
   * belongs to no connection.
   */
  private isNeeded(queue: Queue): boolean {
    if (queue.consumers !== undefined || this.queues.staysUnpacked(queue)) return true;
    return queue.db !== this.engine.hidden && hasHeld(queue);
  }

  private store(db: Keyspace, entry: Entry, packed: Slice): Entry {
    const resized = db.resize(entry, packed.length);
    db.records.write(resized, 0, packed);
    this.totalsOf(db).tally(packed, 1);
    return resized;
  }

  private pack(queue: Queue): void {
    const { db, entry } = queue;
    if (entry === MISSING) return;
    const { largeValues, reclaimer } = this.engine;
    const packed = writePacked(this.scratch, queue);
    largeValues.detach(entry);
    this.store(db, entry, packed);
    this.workingSet.notePacked(queue.nonce);
    queue.isReplacedByPacked = true;
    reclaimer.disposeSmall(queue);
  }
}
