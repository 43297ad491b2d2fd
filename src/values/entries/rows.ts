import { ByteReader } from '../../memory/byte-reader.ts';
import type { ByteWriter } from '../../memory/byte-writer.ts';
import type { Slice } from '../../memory/slice.ts';
import { add, type StreamId, type Uint64 } from './stream-id.ts';

// A chunk's directory has a row of a few bytes for each entry, told as its difference from the entry before:
// eight times the size of its fields, plus these flags, and then what the flags call for.

/** The entry has been deleted, and its fields are still in the body. */
const DELETED = 1;
/** Its id is not the next in the same millisecond: the step in milliseconds and the sequence number follow. */
const NEW_ID = 2;
/** Its ordinal is not the next: the step follows. */
const GAP = 4;

/** An entry's id, and its number among all that the stream ever had, counted from 0. */
export interface Place extends StreamId {
  readonly ordinal: number;
}

export function writeRow(out: ByteWriter, before: Place, { ms, seq, ordinal }: Place, sizeBytes: number): void {
  const newId = ms === before.ms && seq === add(before.seq, 1) ? 0 : NEW_ID;
  const gap = ordinal === before.ordinal + 1 ? 0 : GAP;
  out.varint(sizeBytes * 8 + gap + newId);
  if (newId !== 0) out.uint64(add(ms, -before.ms)).uint64(seq);
  if (gap !== 0) out.varint(ordinal - before.ordinal);
}

/** Goes through the entries of a directory, past the deleted ones. It is the place of the one that it stands at. */
export class Rows implements Place {
  ms: Uint64;
  seq: Uint64;
  ordinal: number;
  /** Where the entry's fields are in the body. */
  offset: number;
  sizeBytes = 0;
  private rowAt = 0;
  private readonly input: ByteReader;

  constructor(
    private readonly directory: Slice,
    before: Place,
    offset: number,
  ) {
    this.ms = before.ms;
    this.seq = before.seq;
    this.ordinal = before.ordinal;
    this.offset = offset;
    this.input = new ByteReader(directory);
  }

  /** How much of the directory has been passed, this entry's row included. */
  get passedBytes(): number {
    return this.input.position - this.directory.start;
  }

  /** Once it has returned false, it stands at the last row, deleted or not. */
  next(): boolean {
    const { input } = this;
    while (!input.isDone) {
      this.rowAt = input.position;
      const flags = this.directory.bytes[this.rowAt];
      this.offset += this.sizeBytes;
      this.sizeBytes = Math.floor(input.varint() / 8) | 0;
      if ((flags & NEW_ID) === 0) {
        this.seq = add(this.seq, 1);
      } else {
        this.ms = add(this.ms, input.uint64());
        this.seq = input.uint64();
      }
      this.ordinal += (flags & GAP) === 0 ? 1 : input.varint();
      if ((flags & DELETED) === 0) return true;
    }
    return false;
  }

  /** Goes to the first entry at or after `id`. */
  seek(id: StreamId): boolean {
    while (this.next()) if (this.ms > id.ms || (this.ms === id.ms && this.seq >= id.seq)) return true;
    return false;
  }

  markDeleted(): void {
    this.directory.bytes[this.rowAt] |= DELETED;
  }

  /** The entry's fields, out of its chunk's body. */
  fieldsIn(body: Slice): Slice {
    return body.part(this.offset, this.offset + this.sizeBytes);
  }

  /** Another that stands at the same entry. */
  clone(): Rows {
    const copy = new Rows(this.directory, this, this.offset);
    copy.sizeBytes = this.sizeBytes;
    copy.rowAt = this.rowAt;
    copy.input.position = this.input.position;
    return copy;
  }

  place(): Place {
    return { ms: this.ms, seq: this.seq, ordinal: this.ordinal };
  }
}
