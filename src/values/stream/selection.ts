import type { EngineCore } from '../../engine/keyspace/engine-core.ts';
import { ByteReader } from '../../memory/byte-reader.ts';
import { invariant } from '../../memory/invariant.ts';
import type { Slice } from '../../memory/slice.ts';
import { err } from '../../requests/errors.ts';
import type { Int64 } from '../../requests/integers.ts';
import { MAX_REPLY_BYTES } from '../../requests/limits.ts';
import type { Reply } from '../../requests/reply.ts';
import { blocksOf, bodyOf, type Contents, requireContents } from '../entries/bodies.ts';
import type { Chunk } from '../entries/chunk.ts';
import type { EntryLog } from '../entries/entry-log.ts';
import type { Place, Rows } from '../entries/rows.ts';
import { compareIds, type StreamId } from '../entries/stream-id.ts';
import type { EntryWriter } from './entry-writer.ts';
import { streamsOf } from './streams.ts';

/** The least that an entry adds to a reply beyond its fields. */
const ENTRY_OVERHEAD_BYTES = 24;

/** Limits reading ahead to about a megabyte for each reader. */
const MAX_AHEAD_CHUNKS = 16;

/** `Reply.entries` has a cost of its own, which fewer entries than this do not repay. */
const MIN_BULK_ENTRIES = 8;

/** Consecutive entries of one chunk. */
interface Run {
  readonly chunk: Chunk;
  readonly first: Rows;
  readonly count: number;
}

type WriteEntry = (id: StreamId, fields: ByteReader | undefined) => void;

/**
 * The entries that a command will answer with. A selection is used in three stages: the entries are chosen from the
 * chunks' directories, which are in memory; then their fields are loaded, which may park the command; and then they are
 * written to the reply. The stream must not change in between.
 */
export class Selection {
  count = 0;
  /** About how many bytes the entries take in a reply. */
  sizeBytes = 0;
  /** A bare id stands for an entry that no longer exists. */
  private readonly items: (Run | StreamId)[] = [];
  private readonly chunks: Chunk[] = [];
  /** The chunks to read ahead, because a client that is paging through the stream will ask for them next. */
  private following: readonly Chunk[] = [];
  /** Gives the numbers that follow an entry's fields in the reply, from the entry's place in the selection. */
  extras: ((index: number) => readonly Int64[]) | undefined = undefined;
  private loaded: { readonly contents: Contents; readonly writer: EntryWriter } | undefined = undefined;

  constructor(private readonly isReverse = false) {}

  static range(log: EntryLog, start: StreamId, end: StreamId, limit: number, isReverse = false): Selection {
    const selection = new Selection(isReverse);
    const { chunks } = log;
    const first = log.indexFor(start);
    const last = Math.min(log.indexFor(end), chunks.length - 1);
    let step = 0;
    for (; step <= last - first && selection.count < limit; step++)
      selection.addPart(chunks[isReverse ? last - step : first + step], start, end, limit - selection.count);
    if (!isReverse && selection.count > 1) {
      const next = first + step;
      selection.following = chunks.slice(next, Math.min(next + Math.min(4 * step, MAX_AHEAD_CHUNKS), last + 1));
    }
    return selection;
  }

  /** Selects entries by id, in the order given. An entry that no longer exists is answered as its id and nil. */
  static of(log: EntryLog, ids: readonly StreamId[]): Selection {
    const selection = new Selection();
    for (const id of ids) {
      const found = log.find(id);
      selection.add(found ? { chunk: found.chunk, first: found.rows, count: 1 } : id, found?.rows.sizeBytes ?? 0);
    }
    return selection;
  }

  /**
   * Loads the selected entries' fields. This may park the command, so call it before changing or answering anything.
   */
  static load(engine: EngineCore, selections: readonly Selection[]): void {
    if (selections.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0) > MAX_REPLY_BYTES) {
      throw err(`the reply would be over ${MAX_REPLY_BYTES} bytes: ask for fewer entries with COUNT`);
    }
    const contents = requireContents(
      engine,
      selections.flatMap(({ chunks }) => chunks),
      true,
    );
    for (const selection of selections) {
      selection.loaded = { contents, writer: streamsOf(engine).writer };
      if (selection.following.length === 0) continue;
      engine.blocks.leaveBehind(blocksOf(selection.chunks.slice(0, -1)));
      engine.blocks.readAhead(blocksOf(selection.following));
    }
  }

  /** The ids and ordinals of the selected entries that exist. */
  places(): Place[] {
    const places: Place[] = [];
    for (const item of this.items) if ('chunk' in item) visit(item, (rows) => places.push(rows.place()));
    return places;
  }

  /** How many of the first entries it takes to reach this size. */
  countToReach(sizeBytes: number): number {
    let [count, rest] = [0, sizeBytes];
    const take = (entryBytes: number): void => {
      if (rest > 0) count++;
      rest -= entryBytes + ENTRY_OVERHEAD_BYTES;
    };
    for (const item of this.items) {
      if (rest <= 0) break;
      if ('chunk' in item) visit(item, (rows) => take(rows.sizeBytes));
      else take(0);
    }
    return count;
  }

  /** Adds the entries of another selection after these. */
  append(other: Selection): this {
    for (const item of other.items) this.add(item, 0);
    this.sizeBytes += other.sizeBytes - other.count * ENTRY_OVERHEAD_BYTES;
    this.following = other.following;
    return this;
  }

  /** Writes an array of the entries. */
  reply(reply: Reply): void {
    reply.array(this.count);
    this.replyItems(reply);
  }

  replyItems(reply: Reply): void {
    invariant(this.loaded !== undefined, 'a selection is loaded before it is written');
    const { contents, writer } = this.loaded;
    let index = 0;
    const writeEntry: WriteEntry = (id, fields) => {
      const extras = this.extras?.(index++);
      writer.replyEntry(reply, id, fields, extras?.length);
      if (extras !== undefined) for (const extra of extras) reply.integer(extra);
    };
    for (const item of this.items) {
      if (!('chunk' in item)) writeEntry(item, undefined);
      else if (
        reply.entries !== undefined &&
        item.count >= MIN_BULK_ENTRIES &&
        !this.isReverse &&
        this.extras === undefined
      )
        reply.entries(bodyOf(item.chunk, contents), item.first.clone(), item.count);
      else this.replyRun(writeEntry, item, bodyOf(item.chunk, contents));
    }
  }

  private replyRun(writeEntry: WriteEntry, run: Run, body: Slice): void {
    const fields = new ByteReader(body);
    const write = (rows: Rows): void => {
      fields.position = body.start + rows.offset;
      writeEntry(rows, fields);
    };
    if (this.isReverse) {
      const all: Rows[] = [];
      visit(run, (rows) => all.push(rows.clone()));
      all.reverse().forEach(write);
    } else {
      visit(run, write);
    }
  }

  /** Selects up to `room` of a chunk's entries within the range: the first such entries, or the last if in reverse. */
  private addPart(chunk: Chunk, start: StreamId, end: StreamId, room: number): void {
    const first = chunk.rows();
    first.next();
    let { count, liveBytes: sizeBytes } = chunk;
    if (compareIds(first, start) < 0 || compareIds(chunk.last, end) > 0 || (count > room && !this.isReverse)) {
      if (compareIds(first, start) < 0 && !first.seek(start)) return;
      const rows = first.clone();
      const most = this.isReverse ? Infinity : room;
      count = sizeBytes = 0;
      const isAllBeforeEnd = compareIds(chunk.last, end) <= 0;
      for (let has = true; has && count < most && (isAllBeforeEnd || compareIds(rows, end) <= 0); has = rows.next()) {
        count++;
        sizeBytes += rows.sizeBytes;
      }
    }
    for (; count > room; count--, first.next()) sizeBytes -= first.sizeBytes;
    if (count > 0) this.add({ chunk, first, count }, sizeBytes);
  }

  private add(item: Run | StreamId, sizeBytes: number): void {
    const count = 'chunk' in item ? item.count : 1;
    if ('chunk' in item) this.chunks.push(item.chunk);
    this.items.push(item);
    this.count += count;
    this.sizeBytes += sizeBytes + count * ENTRY_OVERHEAD_BYTES;
  }
}

function visit({ first, count }: Run, see: (rows: Rows) => void): void {
  const rows = first.clone();
  for (let seen = 0; seen < count; seen++, rows.next()) see(rows);
}
