import type { Entry, Keyspace } from '../../engine/keyspace.ts';
import { NEVER } from '../../engine/lifetimes.ts';
import type { Random } from '../../host/random.ts';
import { Slice } from '../../memory/slice.ts';
import type { Field, Fields } from './fields.ts';

// A byte that counts the fields and one that counts those with deadlines, then the fields in the order
// of their creation. Each is 16 bits of name length, 16 bits of twice the value's length plus one if it
// has a deadline, the name, the value, and then any deadline in 48 bits.
export const EMPTY_PACK = Slice.of(Buffer.alloc(2));
const FIELD_HEADER_BYTES = 4;
const DEADLINE_BYTES = 6;

/** A small hash, inside its key's record. A change moves the record, after which this view is of no use. */
export class PackedFields implements Fields {
  private readonly bytes: Buffer;
  private readonly start: number;
  private readonly end: number;

  constructor({ bytes, start, end }: Slice) {
    this.bytes = bytes;
    this.start = start;
    this.end = end;
  }

  get count(): number {
    return this.bytes[this.start];
  }

  get earliestMs(): number {
    return this.bytes[this.start + 1] === 0 ? NEVER : this.deadlineAt(this.earliestOffset());
  }

  get(name: Slice): Field | undefined {
    const at = this.offsetOf(name);
    return at === this.end ? undefined : this.fieldAt(at);
  }

  earliest(): Field {
    return this.fieldAt(this.earliestOffset());
  }

  forEach(visit: (field: Field) => void): void {
    for (let at = this.first; at < this.end; at = this.after(at)) visit(this.fieldAt(at));
  }

  scan(_cursor: number, _count: number, visit: (field: Field) => void): number {
    this.forEach(visit);
    return 0;
  }

  pick(random: Random): Field {
    let at = this.first;
    for (let skipped = random.below(this.count); skipped > 0; skipped--) at = this.after(at);
    return this.fieldAt(at);
  }

  /**
   * Adds or replaces a field, whose bytes lie elsewhere. `undefined`, with nothing changed, if the hash would
   * then be too large to stay packed.
   */
  put(db: Keyspace, entry: Entry, { name, value, deadlineMs }: Field): Entry | undefined {
    const { packedBytes, packedCount } = db.engine.tuning;
    const at = this.offsetOf(name);
    const isNew = at === this.end;
    const timed = deadlineMs === NEVER ? 0 : 1;
    const oldBytes = isNew ? 0 : this.after(at) - at;
    const newBytes = FIELD_HEADER_BYTES + name.length + value.length + timed * DEADLINE_BYTES;
    if ((isNew && this.count >= packedCount) || this.end - this.start - oldBytes + newBytes > packedBytes)
      return undefined;
    this.bytes[this.start] += isNew ? 1 : 0;
    this.bytes[this.start + 1] += timed - (isNew ? 0 : this.timedAt(at));
    const changed = splice(db, entry, at - this.start, oldBytes, newBytes);
    const { bytes, start } = db.inline(changed);
    const to = start + at - this.start;
    bytes.writeUInt16LE(name.length, to);
    bytes.writeUInt16LE(value.length * 2 + timed, to + 2);
    name.copyTo(bytes, to + FIELD_HEADER_BYTES);
    value.copyTo(bytes, to + FIELD_HEADER_BYTES + name.length);
    if (timed === 1) bytes.writeUIntLE(deadlineMs, to + newBytes - DEADLINE_BYTES, DEADLINE_BYTES);
    return changed;
  }

  /** The field must be there. */
  delete(db: Keyspace, entry: Entry, name: Slice): Entry {
    const at = this.offsetOf(name);
    this.bytes[this.start]--;
    this.bytes[this.start + 1] -= this.timedAt(at);
    return splice(db, entry, at - this.start, this.after(at) - at, 0);
  }

  private get first(): number {
    return this.start + EMPTY_PACK.length;
  }

  /** The end of the pack if no field has this name. */
  private offsetOf(name: Slice): number {
    let at = this.first;
    while (at < this.end && !(this.shortAt(at) === name.length && name.isAt(this.bytes, at + FIELD_HEADER_BYTES))) {
      at = this.after(at);
    }
    return at;
  }

  private earliestOffset(): number {
    let earliest = this.first;
    let earliestMs = NEVER;
    for (let at = earliest; at < this.end; at = this.after(at)) {
      const deadlineMs = this.deadlineAt(at);
      if (deadlineMs >= earliestMs) continue;
      earliest = at;
      earliestMs = deadlineMs;
    }
    return earliest;
  }

  private fieldAt(at: number): Field {
    const valueStart = at + FIELD_HEADER_BYTES + this.shortAt(at);
    return {
      name: new Slice(this.bytes, at + FIELD_HEADER_BYTES, valueStart),
      value: new Slice(this.bytes, valueStart, valueStart + (this.shortAt(at + 2) >> 1)),
      deadlineMs: this.deadlineAt(at),
    };
  }

  private deadlineAt(at: number): number {
    if (this.timedAt(at) === 0) return NEVER;
    const from = this.after(at) - DEADLINE_BYTES;
    return this.shortAt(from) + this.shortAt(from + 2) * 2 ** 16 + this.shortAt(from + 4) * 2 ** 32;
  }

  private after(at: number): number {
    return at + FIELD_HEADER_BYTES + this.shortAt(at) + (this.shortAt(at + 2) >> 1) + this.timedAt(at) * DEADLINE_BYTES;
  }

  private timedAt(at: number): number {
    return this.bytes[at + 2] & 1;
  }

  private shortAt(at: number): number {
    return this.bytes[at] | (this.bytes[at + 1] << 8);
  }
}

/** Replaces `oldBytes` of an inline value, at `offset`, with room for `newBytes`. */
function splice(db: Keyspace, entry: Entry, offset: number, oldBytes: number, newBytes: number): Entry {
  if (oldBytes === newBytes) return entry;
  const { length } = db.inline(entry);
  const grown = newBytes > oldBytes ? db.resize(entry, length - oldBytes + newBytes) : entry;
  const { bytes, start } = db.inline(grown);
  if (offset + oldBytes < length)
    bytes.copyWithin(start + offset + newBytes, start + offset + oldBytes, start + length);
  return db.resize(grown, length - oldBytes + newBytes);
}
