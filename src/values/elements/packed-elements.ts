import type { Entry, Keyspace } from '../../engine/keyspace/keyspace.ts';
import { NEVER } from '../../engine/keyspace/lifetimes.ts';
import type { Random } from '../../host/random.ts';
import { deadlineOf, type Lifetime, PERSISTED, UNSET } from '../../memory/lifetime.ts';
import { NOT_SHARED, type SharedNames } from '../../memory/shared-names.ts';
import { Slice } from '../../memory/slice.ts';
import type { Element, ElementView, Found } from './element.ts';

// A pack begins with two bytes: the number of elements, and the number of elements that have a lifetime. The elements
// follow, in the order that `offsetFor` gives. Each element is 16 bits for the name's length; 16 bits for twice the
// value's length, plus 1 if the element has a lifetime; the name; the value; and 48 bits for the lifetime, if there is
// one. If the first 16 bits have `IS_SHARED`, the rest of them is the number of a shared name, and no name follows.
export const EMPTY_PACK = Slice.of(Buffer.alloc(2));
const ELEMENT_HEADER_BYTES = 4;
const LIFETIME_BYTES = 6;
const IS_SHARED = 0x8000;

/**
 * An element's deadline is below 2^46, so higher 48-bit numbers are free to encode `PERSISTED` and a policy's
 * deadlines.
 */
const PACKED_PERSISTED = 2 ** 46;
const PACKED_BY_POLICY = 2 ** 47;

/**
 * A view of a small collection, packed inside its key's record. A change may move the record, and invalidates the view.
 */
export class PackedElements implements ElementView {
  protected readonly bytes: Buffer;
  private readonly start: number;
  protected readonly end: number;

  /** With `names`, the pack shares the names that are frequent. */
  constructor(
    { bytes, start, end }: Slice,
    private readonly names?: SharedNames,
  ) {
    this.bytes = bytes;
    this.start = start;
    this.end = end;
  }

  get count(): number {
    return this.bytes[this.start];
  }

  get timedCount(): number {
    let count = 0;
    this.forEach(({ lifetime }) => {
      if (deadlineOf(lifetime) !== NEVER) count++;
    });
    return count;
  }

  get earliestMs(): number {
    return this.bytes[this.start + 1] === 0 ? NEVER : deadlineOf(this.lifetimeAt(this.earliestOffset()));
  }

  get(name: Slice): Found | undefined {
    const at = this.offsetOf(name);
    return at === this.end ? undefined : this.elementAt(at);
  }

  countDue(untilMs: number): number {
    let count = 0;
    this.forEach(({ lifetime }) => {
      if (deadlineOf(lifetime) <= untilMs) count++;
    });
    return count;
  }

  earliest(): Found {
    return this.elementAt(this.earliestOffset());
  }

  forEach(visit: (element: Element) => void): void {
    for (let at = this.first; at < this.end; at = this.after(at)) visit(this.elementAt(at));
  }

  every(visit: (element: Element) => boolean): boolean {
    for (let at = this.first; at < this.end; at = this.after(at)) if (!visit(this.elementAt(at))) return false;
    return true;
  }

  scan(_cursor: number, _count: number, visit: (element: Element) => void): number {
    this.forEach(visit);
    return 0;
  }

  pick(random: Random): Found {
    return this.at(random.below(this.count));
  }

  at(index: number): Found {
    return this.elementAt(this.offsetAt(index));
  }

  /**
   * Adds an element, or overwrites `replaced`, and returns the key's entry. The element's slices must not point into
   * this pack. If the collection would become too large to stay packed, changes nothing and returns `undefined`.
   */
  put(db: Keyspace, entry: Entry, element: Element, replaced: Found | undefined): Entry | undefined {
    const { packedBytes, packedCount } = db.engine.tuning;
    const { name, value, lifetime } = element;
    if (name.length > packedBytes) return undefined;
    const isNew = replaced === undefined;
    const oldAt = isNew ? this.end : replaced.place;
    const timed = lifetime === UNSET ? 0 : 1;
    const oldBytes = isNew ? 0 : this.after(oldAt) - oldAt;
    // Overwriting one hash's field again and again does not make the name frequent.
    const head = isNew ? this.headFor(name) : this.shortAt(oldAt);
    const newBytes = ELEMENT_HEADER_BYTES + nameBytesOf(head) + value.length + timed * LIFETIME_BYTES;
    if ((isNew && this.count >= packedCount) || this.end - this.start - oldBytes + newBytes > packedBytes)
      return undefined;
    this.bytes[this.start] += isNew ? 1 : 0;
    this.bytes[this.start + 1] += timed - (isNew ? 0 : this.timedAt(oldAt));
    const at = this.moveGap(oldAt, oldBytes, this.offsetFor(element, oldAt));
    const changed = splice(db, entry, at - this.start, oldBytes, newBytes);
    const { bytes, start } = db.inline(changed);
    const end = writeElement(bytes, start + at - this.start, head, name, value, timed);
    if (timed === 1) bytes.writeUIntLE(pack(lifetime), end, LIFETIME_BYTES);
    return changed;
  }

  /** Whether `append` may take these pairs of name and value: each name is new, and the pack has room for them all. */
  canAppend(db: Keyspace, pairs: readonly Slice[]): boolean {
    const { packedBytes, packedCount } = db.engine.tuning;
    if (this.count + pairs.length / 2 > packedCount || this.end - this.start + bytesOf(pairs) > packedBytes)
      return false;
    for (let index = 0; index < pairs.length; index += 2) {
      if (this.offsetOf(pairs[index]) !== this.end) return false;
      for (let earlier = 0; earlier < index; earlier += 2) if (pairs[earlier].equals(pairs[index])) return false;
    }
    return true;
  }

  /** Adds elements without lifetimes at the end, whatever `offsetFor` says, and returns the key's entry. */
  append(db: Keyspace, entry: Entry, pairs: readonly Slice[]): Entry {
    const oldBytes = this.end - this.start;
    const heads: number[] = [];
    let newBytes = oldBytes + bytesOf(pairs);
    for (let index = 0; index < pairs.length; index += 2) {
      const head = this.headFor(pairs[index]);
      heads.push(head);
      newBytes -= pairs[index].length - nameBytesOf(head);
    }
    const changed = db.resize(entry, newBytes);
    const { bytes, start } = db.inline(changed);
    bytes[start] += pairs.length / 2;
    for (let index = 0, at = start + oldBytes; index < pairs.length; index += 2)
      at = writeElement(bytes, at, heads[index >> 1], pairs[index], pairs[index + 1], 0);
    return changed;
  }

  /** The pack with each shared name written out, as a file must have it. */
  expanded(): Slice {
    const { bytes, end, first, start } = this;
    let addedBytes = 0;
    for (let at = first; at < end; at = this.after(at))
      if (this.shortAt(at) >= IS_SHARED) addedBytes += this.nameAt(at).length;
    if (addedBytes === 0) return new Slice(bytes, start, end);
    const out = Buffer.allocUnsafe(end - start + addedBytes);
    let to = bytes.copy(out, 0, start, first);
    for (let at = first; at < end; at = this.after(at)) {
      const name = this.nameAt(at);
      // The lifetime follows the value, so the two are copied together. The second length is then put right.
      const next = writeElement(out, to, name.length, name, new Slice(bytes, this.valueOffset(at), this.after(at)), 0);
      out.writeUInt16LE(this.shortAt(at + 2), to + 2);
      to = next;
    }
    return Slice.of(out);
  }

  delete(db: Keyspace, entry: Entry, { place: at }: Found): Entry {
    this.bytes[this.start]--;
    this.bytes[this.start + 1] -= this.timedAt(at);
    return splice(db, entry, at - this.start, this.after(at) - at, 0);
  }

  /**
   * The offset before which an element belongs. `oldAt` is its current offset, or the end of the pack for a new
   * element. By default, elements stay in the order in which they were added.
   */
  protected offsetFor(_element: Element, oldAt: number): number {
    return oldAt;
  }

  protected offsetAt(index: number): number {
    let at = this.first;
    for (let skipped = 0; skipped < index; skipped++) at = this.after(at);
    return at;
  }

  protected valueOffset(at: number): number {
    return at + ELEMENT_HEADER_BYTES + nameBytesOf(this.shortAt(at));
  }

  protected nameAt(at: number): Slice {
    const head = this.shortAt(at);
    if (head >= IS_SHARED) return (this.names as SharedNames).nameOf(head - IS_SHARED);
    return new Slice(this.bytes, at + ELEMENT_HEADER_BYTES, at + ELEMENT_HEADER_BYTES + head);
  }

  /** The first 16 bits of a new element. */
  private headFor(name: Slice): number {
    const number = this.names?.note(name) ?? NOT_SHARED;
    return number === NOT_SHARED ? name.length : IS_SHARED + number;
  }

  /**
   * Moves the space of a replaced element to just before the element at `before`, and returns the space's new offset.
   */
  private moveGap(at: number, gapBytes: number, before: number): number {
    if (gapBytes === 0 || before === at) return before;
    if (before < at) this.bytes.copyWithin(before + gapBytes, before, at);
    else this.bytes.copyWithin(at, at + gapBytes, before);
    return before < at ? before : before - gapBytes;
  }

  protected get first(): number {
    return this.start + EMPTY_PACK.length;
  }

  /** The offset of the element with this name, or the end of the pack if there is no such element. */
  private offsetOf(name: Slice): number {
    let at = this.first;
    for (; at < this.end; at = this.after(at)) {
      const head = this.shortAt(at);
      if (
        head >= IS_SHARED
          ? this.nameAt(at).equals(name)
          : head === name.length && name.isAt(this.bytes, at + ELEMENT_HEADER_BYTES)
      )
        break;
    }
    return at;
  }

  private earliestOffset(): number {
    let earliest = this.first;
    let earliestMs = NEVER;
    for (let at = earliest; at < this.end; at = this.after(at)) {
      const deadlineMs = deadlineOf(this.lifetimeAt(at));
      if (deadlineMs >= earliestMs) continue;
      earliest = at;
      earliestMs = deadlineMs;
    }
    return earliest;
  }

  protected elementAt(at: number): Found {
    const valueStart = this.valueOffset(at);
    return {
      name: this.nameAt(at),
      value: new Slice(this.bytes, valueStart, valueStart + (this.shortAt(at + 2) >> 1)),
      lifetime: this.lifetimeAt(at),
      place: at,
    };
  }

  private lifetimeAt(at: number): Lifetime {
    if (this.timedAt(at) === 0) return UNSET;
    const from = this.after(at) - LIFETIME_BYTES;
    const packed = this.shortAt(from) + this.shortAt(from + 2) * 2 ** 16 + this.shortAt(from + 4) * 2 ** 32;
    return packed < PACKED_PERSISTED ? packed : packed === PACKED_PERSISTED ? PERSISTED : PACKED_BY_POLICY - packed;
  }

  protected after(at: number): number {
    return this.valueOffset(at) + (this.shortAt(at + 2) >> 1) + this.timedAt(at) * LIFETIME_BYTES;
  }

  private timedAt(at: number): number {
    return this.bytes[at + 2] & 1;
  }

  private shortAt(at: number): number {
    return this.bytes[at] | (this.bytes[at + 1] << 8);
  }
}

/** How many bytes of an element are its name, given the element's first 16 bits. */
const nameBytesOf = (head: number): number => (head < IS_SHARED ? head : 0);

/** Writes an element up to its lifetime, and returns the offset after the value. `timed` is 1 if a lifetime follows. */
function writeElement(bytes: Buffer, at: number, head: number, name: Slice, value: Slice, timed: number): number {
  bytes[at] = head;
  bytes[at + 1] = head >> 8;
  bytes[at + 2] = value.length * 2 + timed;
  bytes[at + 3] = value.length >> 7;
  const valueAt = at + ELEMENT_HEADER_BYTES + nameBytesOf(head);
  if (head < IS_SHARED) name.copyTo(bytes, at + ELEMENT_HEADER_BYTES);
  value.copyTo(bytes, valueAt);
  return valueAt + value.length;
}

function bytesOf(pairs: readonly Slice[]): number {
  let sizeBytes = (pairs.length / 2) * ELEMENT_HEADER_BYTES;
  for (let index = 0; index < pairs.length; index++) sizeBytes += pairs[index].length;
  return sizeBytes;
}

function pack(lifetime: Lifetime): number {
  return lifetime > 0 ? lifetime : lifetime === PERSISTED ? PACKED_PERSISTED : PACKED_BY_POLICY - lifetime;
}

/** Replaces `oldBytes` of an inline value, at `offset`, with room for `newBytes`. */
function splice(db: Keyspace, entry: Entry, offset: number, oldBytes: number, newBytes: number): Entry {
  if (oldBytes === newBytes) return entry;
  const { length } = db.inline(entry);
  const grown = newBytes > oldBytes ? db.resize(entry, length - oldBytes + newBytes) : entry;
  const { bytes, start } = db.inline(grown);
  if (offset + oldBytes < length)
    bytes.copyWithin(start + offset + newBytes, start + offset + oldBytes, start + length);
  return newBytes > oldBytes ? grown : db.resize(grown, length - oldBytes + newBytes);
}
