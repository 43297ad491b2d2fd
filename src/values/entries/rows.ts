import { ByteReader } from '../../memory/byte-reader.ts';
import type { ByteWriter } from '../../memory/byte-writer.ts';
import { Slice } from '../../memory/slice.ts';
import type { Uint64 } from '../../requests/integers.ts';
import { addUint64 } from '../../requests/integers.ts';
import type { StreamId } from './stream-id.ts';

// A chunk's directory has a row of a few bytes for each entry, encoded as the difference from the previous entry. A row
// is a varint of these flags plus sixteen times the size of the entry's fields, followed by whatever the flags call for.
// That size is relative to the chunk's usual size, since the entries of one log tend to be alike.

/** The entry has been deleted, and its fields are still in the body. */
const DELETED = 1;
/** The id is not the next in the same millisecond. The difference in milliseconds and the sequence number follow. */
const NEW_ID = 2;
/** The ordinal is not the next in sequence. The difference follows. */
const GAP = 4;
/** With `NEW_ID`: the sequence number is 0, and is left out. */
const FIRST_SEQ = 8;

const MAX_QUICK_SEQ = 2 ** 30;

/** An entry's id and ordinal. The ordinal is the entry's number, from 0, among all entries that the stream ever had. */
export interface Place extends StreamId {
  readonly ordinal: number;
}

/** `extraBytes` is the entry's size minus the chunk's usual size. */
export function writeRow(out: ByteWriter, before: Place, { ms, seq, ordinal }: Place, extraBytes: number): void {
  const newId = ms === before.ms && seq === addUint64(before.seq, 1) ? 0 : NEW_ID;
  const gap = ordinal === before.ordinal + 1 ? 0 : GAP;
  const firstSeq = newId !== 0 && seq === 0 ? FIRST_SEQ : 0;
  out.varint(foldSign(extraBytes) * 16 + firstSeq + gap + newId);
  if (newId !== 0) out.uint64(addUint64(ms, -before.ms));
  if (newId !== 0 && firstSeq === 0) out.uint64(seq);
  if (gap !== 0) out.varint(ordinal - before.ordinal);
}

/** Numbers 0, -1, 1, -2 and so on from 0 up. */
const foldSign = (value: number): number => (value < 0 ? -2 * value - 1 : 2 * value);
const unfoldSign = (folded: number): number => (folded >>> 1) ^ -(folded & 1);

/** Converts a directory of format 1, whose rows have eight times the size itself, to one for a usual size of 0. */
export function upgradeRows(directory: Slice, out: ByteWriter): Slice {
  out.length = 0;
  for (const input = new ByteReader(directory); !input.isDone; ) {
    const head = input.varint();
    const flags = head % 8;
    out.varint(foldSign((head - flags) / 8) * 16 + flags);
    if ((flags & NEW_ID) !== 0) out.uint64(input.uint64()).uint64(input.uint64());
    if ((flags & GAP) !== 0) out.varint(input.varint());
  }
  return new Slice(out.bytes, 0, out.length);
}

/**
 * A cursor over a chunk's directory, which skips deleted entries. Its `ms`, `seq` and `ordinal` are the current
 * entry's.
 */
export class Rows implements Place {
  ms: Uint64;
  seq: Uint64;
  ordinal: number;
  /** The offset of the current entry's fields in the chunk's body. */
  offset: number;
  sizeBytes = 0;
  private rowAt = 0;
  private readonly input: ByteReader;

  constructor(
    private readonly directory: Slice,
    before: Place,
    offset: number,
    private readonly usualBytes: number,
  ) {
    this.ms = before.ms;
    this.seq = before.seq;
    this.ordinal = before.ordinal;
    this.offset = offset;
    this.input = new ByteReader(directory);
  }

  /** How many bytes of the directory have been read, including the current entry's row. */
  get passedBytes(): number {
    return this.input.position - this.directory.start;
  }

  /**
   * Advances to the next entry. At the end it returns false, and the cursor is then at the last row, even if that is
   * deleted.
   */
  next(): boolean {
    const { input } = this;
    while (!input.isDone) {
      this.rowAt = input.position;
      const flags = this.directory.bytes[this.rowAt];
      this.offset += this.sizeBytes;
      // Most rows of a busy stream are a zero: the next id and ordinal, and the usual size.
      if (flags === 0 && typeof this.seq === 'number' && this.seq < MAX_QUICK_SEQ) {
        input.position++;
        this.sizeBytes = this.usualBytes;
        this.seq++;
        this.ordinal++;
        return true;
      }
      this.sizeBytes = (this.usualBytes + unfoldSign(Math.floor(input.varint() / 16))) | 0;
      if ((flags & NEW_ID) === 0) {
        this.seq = addUint64(this.seq, 1);
      } else {
        this.ms = addUint64(this.ms, input.uint64());
        this.seq = (flags & FIRST_SEQ) === 0 ? input.uint64() : 0;
      }
      this.ordinal += (flags & GAP) === 0 ? 1 : input.varint();
      if ((flags & DELETED) === 0) return true;
    }
    return false;
  }

  /** Advances to the first entry at or after `id`. Returns false if the chunk has no such entry. */
  seek(id: StreamId): boolean {
    while (this.next()) if (this.ms > id.ms || (this.ms === id.ms && this.seq >= id.seq)) return true;
    return false;
  }

  markDeleted(): void {
    this.directory.bytes[this.rowAt] |= DELETED;
  }

  /** The current entry's fields, as a part of the chunk's body. */
  fieldsIn(body: Slice): Slice {
    return body.part(this.offset, this.offset + this.sizeBytes);
  }

  /** An independent cursor at the same entry. */
  clone(): Rows {
    const copy = new Rows(this.directory, this, this.offset, this.usualBytes);
    copy.sizeBytes = this.sizeBytes;
    copy.rowAt = this.rowAt;
    copy.input.position = this.input.position;
    return copy;
  }

  place(): Place {
    return { ms: this.ms, seq: this.seq, ordinal: this.ordinal };
  }
}
