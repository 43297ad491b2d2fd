import type { EngineCore } from '../../engine/keyspace/engine-core.ts';
import { ArenaBytes } from '../../memory/arena-bytes.ts';
import type { ByteReader } from '../../memory/byte-reader.ts';
import type { ByteWriter } from '../../memory/byte-writer.ts';
import type { Part } from '../../memory/parts.ts';
import { Slice } from '../../memory/slice.ts';
import { addUint64 } from '../../requests/integers.ts';
import type { Ranges } from '../../storage/live-map.ts';
import { keepOnly } from '../../storage/live-map.ts';
import type { StoredBlock } from '../../storage/segment.ts';
import type { BlockNumbers } from './block-numbers.ts';
import type { EntryLog } from './entry-log.ts';
import { type Place, Rows, upgradeRows, writeRow } from './rows.ts';
import { readId, writeId } from './stream-id.ts';

// The flags of a saved chunk. Format 1 has no usual size, and other rows.
const [HAS_BLOCK, HAS_USUAL_SIZE] = [1, 2];

// The flags of a packed chunk.
const [IS_SEALED, IS_OPEN, IS_LAST_DELETED, IS_TRIMMED] = [1, 2, 4, 8];

/**
 * Consecutive entries of a log. The chunk's directory holds the entries' ids, ordinals and sizes. It is always in
 * memory, so that counting, trimming, deleting and replay never wait for the disk. The chunk's body holds the entries'
 * fields. It is in memory until it is sealed, which moves it into a block on disk.
 */
export class Chunk implements Part {
  savedRound: number;
  count = 0;
  /** The total size of the fields of the entries that have not been deleted or trimmed. */
  liveBytes = 0;
  /** The id and ordinal of the last row, even if that entry is deleted. */
  last: Place;
  /** Whether the last row's entry may have been deleted. */
  private isLastDeleted = false;
  /** Only an open chunk is appended to, and only a closed chunk is sealed. */
  isOpen = false;
  /** While the chunk is waiting to be sealed: the size that the sealer has counted for it. */
  queuedBytes: number | undefined = undefined;
  /** The neighbours in a `ChunkList`. */
  older: Chunk | undefined = undefined;
  newer: Chunk | undefined = undefined;
  isFreed = false;
  private readonly directory: ArenaBytes;
  /** How many bytes at the start of the directory belong to trimmed entries. */
  private startRow = 0;

  constructor(
    readonly log: EntryLog,
    /** The id and ordinal from which the first row's differences are counted. */
    private before: Place,
    /** Rows to copy and count, or for `unpack` the directory itself. */
    directory: Slice | ArenaBytes,
    /** How many bytes at the start of the body belong to trimmed entries. */
    private startOffset: number,
    public body: ArenaBytes | StoredBlock,
    public bodyBytes: number,
    /** The size that the rows' sizes are relative to. It is that of the first entry that was appended. */
    private usualBytes = 0,
  ) {
    this.directory = directory instanceof ArenaBytes ? directory : new ArenaBytes(log.engine.arena, directory);
    this.savedRound = log.saver.round;
    this.last = before;
    if (directory instanceof ArenaBytes) return;
    const rows = this.rows();
    let liveOrdinal = 0;
    for (; rows.next(); this.count++) {
      this.liveBytes += rows.sizeBytes;
      liveOrdinal = rows.ordinal;
    }
    this.last = rows.place();
    this.isLastDeleted = liveOrdinal !== rows.ordinal;
  }

  /** A chunk to which the entry at `first` is about to be appended. */
  static empty(log: EntryLog, first: Place): Chunk {
    const before = { ms: first.ms, seq: 0, ordinal: first.ordinal };
    return new Chunk(log, before, Slice.EMPTY, 0, new ArenaBytes(log.engine.arena, Slice.EMPTY), 0);
  }

  /** Reads a chunk that `save` wrote. */
  static load(log: EntryLog, input: ByteReader): Chunk {
    const { arena, segments } = log.engine;
    const before = { ...readId(input), ordinal: input.varint() };
    const rows = input.slice();
    const flags = input.byte();
    const usualBytes = flags & HAS_USUAL_SIZE ? input.varint() : 0;
    const directory = flags & HAS_USUAL_SIZE ? rows : upgradeRows(rows, log.sealer.rowScratch);
    if (flags & HAS_BLOCK)
      return new Chunk(log, before, directory, input.varint(), segments.adopt(input), input.varint(), usualBytes);
    const body = new ArenaBytes(arena, input.slice());
    return new Chunk(log, before, directory, 0, body, body.length, usualBytes);
  }

  /** Takes over the directory and the body of a chunk that `pack` wrote. `| 0` keeps the fields small integers for V8. */
  static unpack(log: EntryLog, input: ByteReader, numbers: BlockNumbers): Chunk {
    const { arena } = log.engine;
    const flags = input.byte();
    const before = { ms: input.uint64(), seq: input.uint64(), ordinal: input.varint() };
    const directory = new ArenaBytes(arena, input);
    const body = flags & IS_SEALED ? numbers.take(input.varint() | 0) : new ArenaBytes(arena, input);
    const chunk = new Chunk(log, before, directory, 0, body, input.varint() | 0, input.varint() | 0);
    chunk.liveBytes = chunk.bodyBytes - (input.varint() | 0);
    chunk.count = input.varint() | 0;
    chunk.last = {
      ms: addUint64(before.ms, input.uint64()),
      seq: input.uint64(),
      ordinal: before.ordinal + input.varint(),
    };
    chunk.isOpen = (flags & IS_OPEN) !== 0;
    chunk.isLastDeleted = (flags & IS_LAST_DELETED) !== 0;
    if (flags & IS_TRIMMED) {
      chunk.startRow = input.varint() | 0;
      chunk.startOffset = input.varint() | 0;
    }
    return chunk;
  }

  /** Writes the chunk's fields, with only the places of its directory and body. This object must not be used afterwards. */
  pack(out: ByteWriter, numbers: BlockNumbers): void {
    const { before, body, last } = this;
    const isTrimmed = this.startRow + this.startOffset > 0;
    const state = body instanceof ArenaBytes ? (this.isOpen ? IS_OPEN : 0) : IS_SEALED;
    out.byte(state | (this.isLastDeleted ? IS_LAST_DELETED : 0) | (isTrimmed ? IS_TRIMMED : 0));
    writeId(out, before).varint(before.ordinal);
    this.directory.pack(out);
    if (body instanceof ArenaBytes) body.pack(out);
    else out.varint(numbers.add(body));
    out
      .varint(this.bodyBytes)
      .varint(this.usualBytes)
      .varint(this.bodyBytes - this.liveBytes)
      .varint(this.count);
    out
      .uint64(addUint64(last.ms, -before.ms))
      .uint64(last.seq)
      .varint(last.ordinal - before.ordinal);
    if (isTrimmed) out.varint(this.startRow).varint(this.startOffset);
  }

  save(out: ByteWriter): void {
    const { segments } = this.engine;
    writeId(out, this.before).varint(this.before.ordinal).slice(this.liveDirectory());
    if (this.body instanceof ArenaBytes) {
      out.byte(HAS_USUAL_SIZE).varint(this.usualBytes).slice(this.liveBody().part(this.startOffset));
    } else {
      segments.name(
        this.body,
        out
          .byte(HAS_USUAL_SIZE | HAS_BLOCK)
          .varint(this.usualBytes)
          .varint(this.startOffset),
      );
      out.varint(this.bodyBytes);
      segments.liveMap?.add(this.body, this.liveBytes === this.bodyBytes ? undefined : this.liveRanges());
    }
  }

  /** Copies the chunk for another log. A sealed body is shared and not copied. */
  cloneInto(log: EntryLog): Chunk {
    const { arena } = this.engine;
    let { body } = this;
    if (body instanceof ArenaBytes) body = new ArenaBytes(arena, body.content(arena));
    else {
      body.ownerCount++;
      // A running checkpoint lacks the copy, and may find the original repacked. Erasure would then take the block for dead.
      this.engine.segments.liveMap?.add(body, this.liveRanges());
    }
    return new Chunk(log, this.before, this.liveDirectory(), this.startOffset, body, this.bodyBytes, this.usualBytes);
  }

  /** How many bytes the chunk takes in the arena. */
  get arenaBytes(): number {
    return this.directory.capacity + (this.body instanceof ArenaBytes ? this.body.capacity : 0);
  }

  /** A cursor before the first entry, valid until the chunk changes. */
  rows(): Rows {
    return new Rows(this.liveDirectory(), this.before, this.startOffset, this.usualBytes);
  }

  /** A cursor at the last entry that is not deleted. */
  lastRow(): Rows {
    const rows = this.rows();
    for (let seen = 0; seen < this.count; seen++) rows.next();
    return rows;
  }

  /** The id and ordinal of the last entry that is not deleted. */
  lastPlace(): Place {
    return this.isLastDeleted ? this.lastRow() : this.last;
  }

  /** Appends an entry. The chunk must not be sealed. */
  append(place: Place, fields: Slice, scratch: ByteWriter): void {
    const { arena } = this.engine;
    scratch.length = 0;
    if (this.directory.length === 0) this.usualBytes = fields.length;
    writeRow(scratch, this.last, place, fields.length - this.usualBytes);
    this.directory.append(arena, new Slice(scratch.bytes, 0, scratch.length));
    (this.body as ArenaBytes).append(arena, fields);
    this.bodyBytes += fields.length;
    this.liveBytes += fields.length;
    this.count++;
    this.last = place;
    this.isLastDeleted = false;
  }

  /** Deletes the entry at the cursor `rows`. */
  delete(rows: Rows): void {
    rows.markDeleted();
    this.isLastDeleted ||= rows.ordinal === this.last.ordinal;
    this.count--;
    this.liveBytes -= rows.sizeBytes;
  }

  /** Drops the first entries. */
  dropFirst(count: number): void {
    const rows = this.rows();
    for (let dropped = 0; dropped < count && rows.next(); dropped++) this.liveBytes -= rows.sizeBytes;
    this.count -= count;
    this.before = rows.place();
    this.startRow += rows.passedBytes;
    this.startOffset = rows.offset + rows.sizeBytes;
  }

  /** Removes the rows of deleted entries from the end of the directory. The chunk must not be open. */
  dropDeletedTail(): void {
    const rows = this.lastRow();
    this.directory.length = this.startRow + rows.passedBytes;
    this.last = rows.place();
    if (!(this.body instanceof ArenaBytes)) return;
    // Shorten the body too. A copy of this chunk may be opened again, and its new fields must follow the last row's.
    this.bodyBytes = rows.offset + rows.sizeBytes;
    this.body.length = this.bodyBytes;
  }

  /** A body that is still in memory, as it may be written to a file: with zeros in place of deleted and trimmed entries. */
  liveBody(): Slice {
    const body = (this.body as ArenaBytes).content(this.engine.arena);
    return this.liveBytes === this.bodyBytes ? body : Slice.of(keepOnly(body.view(), this.liveRanges()));
  }

  /** `contentBytes` is the length of what was stored. The body in memory may have lost a deleted tail since then. */
  seal(block: StoredBlock, contentBytes: number): void {
    this.bodyBytes = contentBytes;
    (this.body as ArenaBytes).free(this.engine.arena);
    this.body = block;
    this.directory.trim(this.engine.arena);
  }

  evacuate(): void {
    this.directory.evacuate(this.engine.arena);
    if (this.body instanceof ArenaBytes) this.body.evacuate(this.engine.arena);
  }

  free(): void {
    this.isFreed = true;
    this.directory.free(this.engine.arena);
    if (this.body instanceof ArenaBytes) this.body.free(this.engine.arena);
    else this.engine.segments.release(this.body);
  }

  private get engine(): EngineCore {
    return this.log.engine;
  }

  private liveRanges(): Ranges {
    const ranges: Ranges = [];
    for (const rows = this.rows(); rows.next(); ) {
      if (ranges.at(-1) === rows.offset) ranges[ranges.length - 1] += rows.sizeBytes;
      else ranges.push(rows.offset, rows.offset + rows.sizeBytes);
    }
    return ranges;
  }

  private liveDirectory(): Slice {
    return this.directory.content(this.engine.arena).part(this.startRow);
  }
}
