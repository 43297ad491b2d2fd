import type { Arena, Block } from '../../memory/arena.ts';
import type { Part } from '../../memory/parts.ts';
import { capacityOf, sizeClassOf } from '../../memory/size-class.ts';

/**
 * `ready` and `delayed` messages are called waiting. The others are in flight: `popped` until a time, and `held` by a
 * connection.
 */
export const State = { ready: 0, delayed: 1, popped: 2, held: 3 } as const;

export type State = (typeof State)[keyof typeof State];

/** The sets of states by which messages are listed. */
export const Listed = {
  ready: [State.ready],
  delayed: [State.delayed],
  waiting: [State.ready, State.delayed],
  inflight: [State.popped, State.held],
} as const;

export type Listing = keyof typeof Listed;

/** What a queue keeps in memory about one message. */
export interface Row {
  readonly id: number;
  readonly bodyBytes: number;
  readonly priority: number;
  state: State;
  deliveries: number;
  /** When the message's delay or its visibility timeout ends. */
  dueMs: number;
  /** When the message's own lifetime ends. */
  readonly expiresMs: number;
  /** When the message first became ready, or will. It is 0 if that was before the queue's `message-ttl` was set. */
  readonly readyMs: number;
}

/** Pages are small because a change to a row rereads all the rows of its page. */
export const MAX_ROWS = 128;

/** The delivery count stops rising here, since a row has 22 bits for it. */
export const MAX_DELIVERIES = 2 ** 22 - 1;

/**
 * The three orders in which a queue keeps its pages. A page's rank in an order is the least value among its rows: of
 * the delivery rank, of the row's own next deadline, or of the time when the row became ready.
 */
export const Order = { delivery: 0, ownTime: 1, readyTime: 2 } as const;

export type Order = (typeof Order)[keyof typeof Order];

/** Higher than any id. A queue that took a million messages a second would reach it after a year. */
export const ID_LIMIT = 2 ** 45;

/** A message with a lower rank is delivered first. */
export const rankOf = (priority: number, id: number): number => (255 - priority) * ID_LIMIT + id;

// A row starts with a double for the id, and two 32-bit words. The first word is the body's size, and the second packs
// deliveries, priority and state. Each of the three times adds a double to every row only once some row of the page
// needs it, so a plain message costs 16 bytes.
const BASE_DOUBLES = 2;

/** The rows of neighbouring messages, in the order of their ids, in one block of the arena. */
export class MessagePage implements Part {
  count = 0;
  firstId = 0;
  lastId = 0;
  readyCount = 0;
  delayedCount = 0;
  waitingBytes = 0;
  bodyBytes = 0;
  /** The page's rank in each `Order`. `Infinity` keeps the page out of that order's heap. */
  readonly ranks = [Infinity, Infinity, Infinity];
  /** The page's position in each order's heap, or -1. */
  readonly slots = [-1, -1, -1];
  private block: Block;
  private capacity = 1;
  private stride = BASE_DOUBLES;
  /** The offset of each time within a row, in doubles. It is 0 while the page has no column for that time. */
  private dueAt = 0;
  private expiresAt = 0;
  private readyAt = 0;

  constructor(
    private readonly arena: Arena,
    public savedRound: number,
  ) {
    this.block = arena.allocate(this.blockBytes);
  }

  get waitingCount(): number {
    return this.readyCount + this.delayedCount;
  }

  /** The bytes that the page takes in the arena. */
  get arenaBytes(): number {
    return capacityOf(sizeClassOf(this.blockBytes));
  }

  /** Returns -1 if the page has no such message. */
  indexOf(id: number): number {
    const { doubles } = this.arena.pageOf(this.block);
    const base = this.base;
    // Ids rise by at least one from row to row, so the row cannot be further in than `id - firstId`.
    for (let index = Math.min(id - this.firstId, this.count - 1); index >= 0; index--) {
      const each = doubles[base + index * this.stride];
      if (each <= id) return each === id ? index : -1;
    }
    return -1;
  }

  read(index: number): Row {
    const { doubles, words } = this.arena.pageOf(this.block);
    const at = this.base + index * this.stride;
    const flags = words[at * 2 + 3];
    return {
      id: doubles[at],
      bodyBytes: words[at * 2 + 2],
      priority: (flags >> 2) & 255,
      state: (flags & 3) as State,
      deliveries: flags >>> 10,
      dueMs: this.dueAt === 0 ? Infinity : doubles[at + this.dueAt],
      expiresMs: this.expiresAt === 0 ? Infinity : doubles[at + this.expiresAt],
      readyMs: this.readyAt === 0 ? 0 : doubles[at + this.readyAt],
    };
  }

  rows(): Row[] {
    return Array.from({ length: this.count }, (_, index) => this.read(index));
  }

  /**
   * Adds the page's ready rows of one priority to `rows`, until `rows` has `limit` items. Returns the least rank among
   * the ready rows of lower priority that it has passed.
   */
  collectReady(priority: number, limit: number, rows: Row[]): number {
    const { doubles, words } = this.arena.pageOf(this.block);
    let nextRank = Infinity;
    for (let index = 0, at = this.base; index < this.count && rows.length < limit; index++, at += this.stride) {
      const flags = words[at * 2 + 3];
      const own = (flags >> 2) & 255;
      if ((flags & 3) !== State.ready || own > priority) continue;
      if (own === priority) rows.push(this.read(index));
      else nextRank = Math.min(nextRank, rankOf(own, doubles[at]));
    }
    return nextRank;
  }

  /** Adds the page's listed rows that have a higher id than `afterId` to `rows`, until `rows` has `limit` items. */
  collect(listing: Listing, afterId: number, limit: number, rows: Row[]): void {
    if (countOf(this, listing) === 0) return;
    const states: readonly number[] = Listed[listing];
    const { doubles, words } = this.arena.pageOf(this.block);
    for (let index = 0, at = this.base; index < this.count && rows.length < limit; index++, at += this.stride)
      if (doubles[at] > afterId && states.includes(words[at * 2 + 3] & 3)) rows.push(this.read(index));
  }

  /** The first row that gives the page its rank in one of the two orders by time. */
  earliest(order: Order): Row {
    for (let index = 0; ; index++) {
      const row = this.read(index);
      if ((order === Order.ownTime ? ownTimeOf(row) : readyTimeOf(row)) === this.ranks[order]) return row;
    }
  }

  append(row: Row): void {
    if (this.count === this.capacity) this.resize(this.capacity * 2);
    this.write(this.count, row);
    if (this.count++ === 0) this.firstId = row.id;
    this.lastId = row.id;
    this.tally(this.count - 1);
  }

  replace(index: number, row: Row): void {
    this.write(index, row);
    this.recount();
  }

  delete(index: number): void {
    const at = this.base + index * this.stride;
    this.arena.pageOf(this.block).doubles.copyWithin(at, at + this.stride, this.base + this.count * this.stride);
    if (--this.count * 4 <= this.capacity && this.count > 0) this.resize(this.capacity >> 1);
    this.recount();
  }

  evacuate(): void {
    this.block = this.arena.evacuate(this.block, this.blockBytes);
  }

  free(): void {
    this.arena.free(this.block, this.blockBytes);
    this.count = 0;
  }

  private get base(): number {
    return this.arena.offsetOf(this.block) >> 3;
  }

  private get blockBytes(): number {
    return this.capacity * this.stride * 8;
  }

  private write(index: number, row: Row): void {
    if (this.dueAt === 0 && row.dueMs !== Infinity) this.dueAt = this.widen(Infinity);
    if (this.expiresAt === 0 && row.expiresMs !== Infinity) this.expiresAt = this.widen(Infinity);
    if (this.readyAt === 0 && row.readyMs !== 0) this.readyAt = this.widen(0);
    const { doubles, words } = this.arena.pageOf(this.block);
    const at = this.base + index * this.stride;
    doubles[at] = row.id;
    words[at * 2 + 2] = row.bodyBytes;
    words[at * 2 + 3] = (row.deliveries << 10) | (row.priority << 2) | row.state;
    if (this.dueAt !== 0) doubles[at + this.dueAt] = row.dueMs;
    if (this.expiresAt !== 0) doubles[at + this.expiresAt] = row.expiresMs;
    if (this.readyAt !== 0) doubles[at + this.readyAt] = row.readyMs;
  }

  /** Adds a column for a time to every row, and returns the column's offset. */
  private widen(initialMs: number): number {
    const { blockBytes, stride } = this;
    this.stride++;
    this.block = this.arena.resize(this.block, blockBytes, this.blockBytes);
    const { doubles } = this.arena.pageOf(this.block);
    const { base } = this;
    for (let index = this.count - 1; index >= 0; index--) {
      const [from, to] = [base + index * stride, base + index * this.stride];
      doubles.copyWithin(to, from, from + stride);
      doubles[to + stride] = initialMs;
    }
    return stride;
  }

  private resize(capacity: number): void {
    const { blockBytes } = this;
    this.capacity = capacity;
    this.block = this.arena.resize(this.block, blockBytes, this.blockBytes);
  }

  private recount(): void {
    this.readyCount = this.delayedCount = this.waitingBytes = this.bodyBytes = 0;
    this.ranks[Order.delivery] = this.ranks[Order.ownTime] = this.ranks[Order.readyTime] = Infinity;
    if (this.count === 0) return;
    const { doubles } = this.arena.pageOf(this.block);
    this.firstId = doubles[this.base];
    this.lastId = doubles[this.base + (this.count - 1) * this.stride];
    this.tally(0);
  }

  /**
   * Adds the rows from `first` on to the page's counts and ranks. It repeats the logic of `ownTimeOf` and
   * `readyTimeOf`, to avoid allocating a `Row`.
   */
  private tally(first: number): void {
    const { doubles, words } = this.arena.pageOf(this.block);
    const { count, dueAt, expiresAt, ranks, readyAt, stride } = this;
    let { bodyBytes, delayedCount, readyCount, waitingBytes } = this;
    let rank = ranks[Order.delivery];
    let ownMs = ranks[Order.ownTime];
    let readyMs = ranks[Order.readyTime];
    for (let index = first, at = this.base + first * stride; index < count; index++, at += stride) {
      const flags = words[at * 2 + 3];
      bodyBytes += words[at * 2 + 2];
      if (dueAt !== 0 && doubles[at + dueAt] < ownMs) ownMs = doubles[at + dueAt];
      if ((flags & 3) > State.delayed) continue;
      waitingBytes += words[at * 2 + 2];
      if (expiresAt !== 0 && doubles[at + expiresAt] < ownMs) ownMs = doubles[at + expiresAt];
      if (readyAt === 0) readyMs = 0;
      else if (doubles[at + readyAt] < readyMs) readyMs = doubles[at + readyAt];
      if ((flags & 3) === State.delayed) {
        delayedCount++;
        continue;
      }
      readyCount++;
      const own = rankOf((flags >> 2) & 255, doubles[at]);
      if (own < rank) rank = own;
    }
    this.bodyBytes = bodyBytes;
    this.delayedCount = delayedCount;
    this.readyCount = readyCount;
    this.waitingBytes = waitingBytes;
    ranks[Order.delivery] = rank;
    ranks[Order.ownTime] = ownMs;
    ranks[Order.readyTime] = readyMs;
  }
}

/** How many messages of a page, or of a whole roster, are in a listing. */
export function countOf(counts: Pick<MessagePage, 'count' | 'readyCount' | 'delayedCount'>, listing: Listing): number {
  const { count, delayedCount, readyCount } = counts;
  if (listing === 'ready') return readyCount;
  if (listing === 'delayed') return delayedCount;
  return listing === 'waiting' ? readyCount + delayedCount : count - readyCount - delayedCount;
}

export const isWaiting = (row: Row): boolean => row.state <= State.delayed;

/**
 * A `held` row with a due time is a dead letter that is waiting to leave at that time. Its `deliveries` field holds an
 * index into `DEATH_REASONS`.
 */
export const isDoomed = (row: Row): boolean => row.state === State.held && row.dueMs !== Infinity;

export const deliveriesOf = (row: Row): number => (isDoomed(row) ? 0 : row.deliveries);

export const isHeld = (row: Row): boolean => row.state === State.held && row.dueMs === Infinity;

/** A message in flight does not expire. */
export const ownTimeOf = (row: Row): number => (isWaiting(row) ? Math.min(row.dueMs, row.expiresMs) : row.dueMs);

const readyTimeOf = (row: Row): number => (isWaiting(row) ? row.readyMs : Infinity);
