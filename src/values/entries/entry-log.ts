import type { EngineCore } from '../../engine/keyspace/engine-core.ts';
import { appended } from '../../memory/appended.ts';
import { ArenaBytes } from '../../memory/arena-bytes.ts';
import type { ByteReader } from '../../memory/byte-reader.ts';
import type { ByteWriter } from '../../memory/byte-writer.ts';
import { HEAP_BYTES } from '../../memory/heap-costs.ts';
import { invariant } from '../../memory/invariant.ts';
import { PartSaver } from '../../memory/parts.ts';
import { searchFirst } from '../../memory/search.ts';
import type { Slice } from '../../memory/slice.ts';
import type { Steps } from '../../memory/steps.ts';
import type { Uint64 } from '../../requests/integers.ts';
import { Chunk } from './chunk.ts';
import { PackedChunks } from './packed-chunks.ts';
import type { Place, Rows } from './rows.ts';
import type { Sealer } from './sealer.ts';
import { compareIds, type StreamId } from './stream-id.ts';

/** Finding an entry scans its chunk's rows from the start, so the number of rows in a chunk is bounded. */
const MAX_CHUNK_ROWS = 768;

/**
 * Which entries a trim removes. The oldest entry is removed for as long as `maxLength`, `maxBytes` or `minId` is
 * violated, up to `limit` entries in all.
 */
export interface CutRule {
  readonly maxLength?: number;
  readonly maxBytes?: number;
  readonly minId?: StreamId;
  readonly limit?: number;
}

export interface Cut {
  readonly count: number;
  readonly sizeBytes: number;
}

/**
 * An ordered log of entries, stored as a sequence of chunks. It holds a stream's entries or a queue's messages. No
 * chunk is empty.
 */
export class EntryLog {
  length = 0;
  /** The total size of the entries' fields. */
  sizeBytes = 0;
  /** The last chunks. These are all of the chunks, unless `earlier` is set. */
  unpackedChunks: Chunk[] = [];
  private earlier: PackedChunks | undefined = undefined;
  /** How many pieces of background work keep this object between their steps. The log is not packed meanwhile. */
  userCount = 0;
  private isPacked = false;
  readonly saver = new PartSaver<Chunk>();
  readonly engine: EngineCore;

  constructor(readonly sealer: Sealer) {
    this.engine = sealer.engine;
  }

  get chunks(): Chunk[] {
    if (this.earlier !== undefined) {
      this.unpackedChunks = this.earlier.unpack(this).concat(this.unpackedChunks);
      this.earlier = undefined;
    }
    return this.unpackedChunks;
  }

  get chunkCount(): number {
    return this.unpackedChunks.length + (this.earlier?.count ?? 0);
  }

  get lastChunk(): Chunk | undefined {
    return this.unpackedChunks.at(-1);
  }

  /**
   * An empty log counts as having one chunk already, so that a message sent to many empty queues cannot overrun the
   * heap budget.
   */
  get heapBytes(): number {
    return HEAP_BYTES.log + Math.max(this.chunkCount, 1) * HEAP_BYTES.chunk;
  }

  /** Whether background work refers to the log or a chunk. The sealer refers to each closed chunk until it is sealed. */
  get isInUse(): boolean {
    return this.userCount > 0 || this.unpackedChunks.some(({ body, isOpen }) => !isOpen && body instanceof ArenaBytes);
  }

  /** Hands the chunks over to `unpack`, which gives them to another object. The log must not be in use or being saved. */
  pack(out: ByteWriter): void {
    const { lastChunk, unpackedChunks } = this;
    if (unpackedChunks.length > 1) {
      this.earlier ??= PackedChunks.empty(this.engine.arena, this.firstMs as Uint64);
      this.earlier.add(this, unpackedChunks.slice(0, -1));
    }
    out.byte(Math.min(this.chunkCount, 2)).varint(this.length).varint(this.sizeBytes);
    lastChunk?.pack(out, this.sealer.blockNumbers);
    this.earlier?.write(out);
    this.earlier = undefined;
    unpackedChunks.length = 0;
    this.isPacked = true;
  }

  unpack(input: ByteReader): void {
    const leastChunkCount = input.byte();
    this.length = input.varint();
    this.sizeBytes = input.varint();
    if (leastChunkCount > 0) this.unpackedChunks = [Chunk.unpack(this, input, this.sealer.blockNumbers)];
    if (leastChunkCount > 1) this.earlier = PackedChunks.read(this.engine.arena, input);
  }

  /** The time in the first entry's id. */
  get firstMs(): Uint64 | undefined {
    return this.earlier === undefined ? this.first()?.ms : this.earlier.firstMs;
  }

  first(): Rows | undefined {
    const rows = this.chunks.at(0)?.rows();
    rows?.next();
    return rows;
  }

  last(): Place | undefined {
    return this.lastChunk?.lastPlace();
  }

  /** The first chunk that may have an entry at or after `id`. */
  indexFor(id: StreamId): number {
    return searchFirst(this.chunks.length, (index) => compareIds(this.chunks[index].last, id) >= 0);
  }

  /** Finds the entry with this id, and returns its chunk and a cursor at the entry. */
  find(id: StreamId): { readonly chunk: Chunk; readonly rows: Rows } | undefined {
    const chunk = this.chunks.at(this.indexFor(id));
    const rows = chunk?.rows();
    return chunk !== undefined && rows?.seek(id) && compareIds(rows, id) === 0 ? { chunk, rows } : undefined;
  }

  countAfter(id: StreamId): number {
    const first = this.indexFor(id);
    let count = 0;
    for (const rows = this.chunks.at(first)?.rows(); rows?.next(); ) if (compareIds(rows, id) > 0) count++;
    for (let index = first + 1; index < this.chunks.length; index++) count += this.chunks[index].count;
    return count;
  }

  append(place: Place, fields: Slice): void {
    let chunk = this.lastChunk;
    // XSETID can set the last id to before a deleted entry. Rows must stay in order, so the deleted rows are dropped.
    if (chunk !== undefined && compareIds(place, chunk.last) <= 0) {
      this.saver.beforeChange(chunk);
      if (chunk.isOpen) this.sealer.close(chunk);
      chunk.dropDeletedTail();
    }
    if (chunk === undefined || !chunk.isOpen) {
      invariant(!this.isPacked, 'a log that was packed is looked up again');
      chunk = Chunk.empty(this, place);
      this.unpackedChunks = appended(this.unpackedChunks, chunk);
      this.sealer.open(chunk);
    }
    this.saver.beforeChange(chunk);
    chunk.append(place, fields, this.sealer.rowScratch);
    this.length++;
    this.sizeBytes += fields.length;
    this.sealer.grew(chunk, fields.length, chunk.count >= MAX_CHUNK_ROWS);
  }

  /** The entry must exist. */
  delete(id: StreamId): void {
    const found = this.find(id);
    invariant(found !== undefined, 'a deleted entry was there');
    const { chunk, rows } = found;
    if (chunk.count === 1) {
      this.replace(this.indexFor(id), 1, undefined);
      return;
    }
    this.saver.beforeChange(chunk);
    chunk.delete(rows);
    this.length--;
    this.sizeBytes -= rows.sizeBytes;
    this.sealer.thinned(chunk);
  }

  /**
   * Deletes the entries of the chunk at `index` for which `shouldDelete` returns true. It is called for each entry in
   * order.
   */
  deleteWhere(index: number, shouldDelete: (rows: Rows) => boolean): void {
    const chunk = this.chunks[index];
    this.saver.beforeChange(chunk);
    this.tally(chunk, -1);
    for (const rows = chunk.rows(); rows.next(); ) if (shouldDelete(rows)) chunk.delete(rows);
    this.tally(chunk, 1);
    if (chunk.count === 0) this.replace(index, 1, undefined);
    else this.sealer.thinned(chunk);
  }

  measure({ maxLength = Infinity, maxBytes = Infinity, minId, limit = Infinity }: CutRule): Cut {
    const excessCount = this.length - maxLength;
    const excessBytes = this.sizeBytes - maxBytes;
    const isOld = (id: StreamId): boolean => minId !== undefined && compareIds(id, minId) < 0;
    let count = 0;
    let sizeBytes = 0;
    if (excessCount <= 0 && excessBytes <= 0 && minId === undefined) return { count, sizeBytes };
    for (const chunk of this.chunks) {
      const goesWhole =
        count + chunk.count <= excessCount || sizeBytes + chunk.liveBytes <= excessBytes || isOld(chunk.last);
      if (goesWhole && count + chunk.count <= limit) {
        count += chunk.count;
        sizeBytes += chunk.liveBytes;
        continue;
      }
      for (const rows = chunk.rows(); rows.next(); count++) {
        if (count === limit || !(count < excessCount || sizeBytes < excessBytes || isOld(rows)))
          return { count, sizeBytes };
        sizeBytes += rows.sizeBytes;
      }
    }
    return { count, sizeBytes };
  }

  /** Drops the oldest entries. */
  dropFirst(count: number): void {
    invariant(count <= this.length, 'trimmed entries were there');
    let rest = count;
    let wholeCount = 0;
    while (wholeCount < this.chunks.length && this.chunks[wholeCount].count <= rest)
      rest -= this.chunks[wholeCount++].count;
    if (wholeCount > 0) this.replace(0, wholeCount, undefined);
    if (rest === 0) return;
    const [chunk] = this.chunks;
    this.saver.beforeChange(chunk);
    this.tally(chunk, -1);
    chunk.dropFirst(rest);
    this.tally(chunk, 1);
    this.sealer.thinned(chunk);
  }

  /** Deletes the entries up to and including `last`, except the ids in `spared`, which must be sorted. */
  deleteThrough(last: StreamId, spared: readonly StreamId[]): void {
    const { chunks } = this;
    const end = this.indexFor(last);
    const edges = new Set([...spared.map((id) => this.indexFor(id)), end]);
    const isSpared = (id: StreamId): boolean => {
      const next = spared.at(searchFirst(spared.length, (index) => compareIds(spared[index], id) >= 0));
      return compareIds(id, last) > 0 || (next !== undefined && compareIds(next, id) === 0);
    };
    // Work from the back, so that removing chunks does not shift the indexes still to come. The chunks between two
    // edges have no spared entry, and are removed whole.
    const descending = [...edges].sort((a, b) => b - a);
    for (const [at, index] of descending.entries()) {
      if (index < chunks.length) this.deleteWhere(index, (rows) => !isSpared(rows));
      const first = (descending.at(at + 1) ?? -1) + 1;
      this.replace(first, index - first, undefined);
    }
  }

  /**
   * Removes `count` chunks, and optionally puts `chunk` in their place. Several removed chunks are freed in background
   * steps. A running checkpoint that still needs a removed chunk saves it first.
   */
  replace(index: number, count: number, chunk: Chunk | undefined): void {
    const removed = chunk === undefined ? this.chunks.splice(index, count) : this.chunks.splice(index, count, chunk);
    if (chunk !== undefined) this.tally(chunk, 1);
    for (const each of removed) this.tally(each, -1);
    if (removed.length === 0) return;
    const steps = this.freeChunks(removed, this.saver.round);
    if (removed.length === 1) steps.next();
    else this.engine.reclaimer.dispose({ free: () => steps });
  }

  /**
   * Adds a chunk at its place in id order. It comes from a checkpoint, whose chunks are in any order, or from a copied
   * log.
   */
  insert(chunk: Chunk): void {
    this.replace(this.indexFor(chunk.last), 0, chunk);
    this.sealer.adopt(chunk, true);
  }

  save(record: () => ByteWriter): Steps {
    return this.saver.save(this.chunks, (chunk) => chunk.save(record()));
  }

  *evacuate(): Steps {
    for (const chunk of [...this.chunks]) {
      if (!chunk.isFreed) chunk.evacuate();
      yield;
    }
  }

  free(): Steps {
    return this.freeChunks(this.chunks.splice(0), this.saver.round);
  }

  /** For tests: checks the order and the counts, and returns how many bytes the log takes in the arena. */
  check(): number {
    let before: Place | undefined;
    let length = 0;
    let sizeBytes = 0;
    for (const chunk of this.chunks) {
      const [lengthBefore, bytesBefore] = [length, sizeBytes];
      for (const rows = chunk.rows(); rows.next(); before = rows.place()) {
        invariant(!before || (compareIds(before, rows) < 0 && before.ordinal < rows.ordinal), 'entries are in order');
        length++;
        sizeBytes += rows.sizeBytes;
      }
      invariant(chunk.count > 0 && chunk.count === length - lengthBefore, "a chunk's count is right");
      invariant(chunk.liveBytes === sizeBytes - bytesBefore && !chunk.isFreed, "a chunk's size is right");
      invariant(!chunk.isOpen || chunk === this.lastChunk, 'only the last chunk is open');
    }
    invariant(length === this.length && sizeBytes === this.sizeBytes, "a stream's totals are its chunks'");
    return this.chunks.reduce((sum, chunk) => sum + chunk.arenaBytes, 0);
  }

  private tally(chunk: Chunk, sign: 1 | -1): void {
    this.length += sign * chunk.count;
    this.sizeBytes += sign * chunk.liveBytes;
  }

  private *freeChunks(chunks: readonly Chunk[], roundOfRemoval: number): Steps {
    for (const chunk of chunks) {
      this.saver.beforeFreeing(chunk, roundOfRemoval);
      this.sealer.forget(chunk);
      chunk.free();
      yield;
    }
  }
}

/** About how much of V8's heap a log takes once this many entries, of this total size, have been appended. */
export function estimateLogHeap({ tuning }: EngineCore, count: number, sizeBytes: number): number {
  const chunkCount = Math.min(count, Math.ceil(count / MAX_CHUNK_ROWS + sizeBytes / tuning.blockBytes));
  return HEAP_BYTES.log + chunkCount * HEAP_BYTES.chunk;
}
