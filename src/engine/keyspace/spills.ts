import type { ByteReader } from '../../memory/byte-reader.ts';
import { HEAP_BYTES } from '../../memory/heap-costs.ts';
import { ScratchSpace } from '../../memory/scratch-space.ts';
import { Slice } from '../../memory/slice.ts';
import type { BlockPart, StoredBlock } from '../../storage/segment.ts';
import { isSparse } from '../../storage/segment-compactor.ts';
import type { EngineCore } from './engine-core.ts';
import { IS_SPILLED } from './entry-tag.ts';
import { type Entry, type Keyspace, MISSING } from './keyspace.ts';
import type { Effect, Elements, KeyImage } from './kind.ts';
import { NEVER } from './lifetimes.ts';
import { RecentReads } from './recent-reads.ts';

// A spilled key's record holds a stub in place of its value. The stub has the slot of the value's block, the value's
// offset and length in that block, the earliest deadline inside the value, and the checksum of its `BlockPart`.
const [SLOT, OFFSET, LENGTH, ELEMENTS_MS, CHECKSUM] = [0, 4, 8, 12, 20];
const STUB_BYTES = 24;

/** Spilling a shorter value would save little, since its stub stays in memory. */
const MIN_SPILLED_BYTES = 40;

const SCRATCH_BYTES = 512 * 1024;

/** A block that holds the values of several keys. Each of those keys counts as an owner of the block. */
interface Bundle {
  readonly block: StoredBlock;
  readonly slot: number;
  readonly sizeBytes: number;
  liveBytes: number;
}

/** Where a value is in a block. */
export interface Spot extends BlockPart {
  readonly blockBytes: number;
}

/** A key's value at some earlier moment, and the place on disk that holds the same bytes. */
interface Copy {
  readonly db: Keyspace;
  readonly key: Slice;
  readonly kindId: number;
  readonly value: Slice;
  readonly spot: Spot;
}

/** The bytes that spilling the entry would move to disk, if it can be spilled. */
export function spillable(db: Keyspace, entry: Entry): Slice | undefined {
  if (db.engine.spills.has(entry) || db.kindOf(entry).staysInMemory) return undefined;
  const large = db.large(entry);
  const value =
    large === undefined ? (db.kindOf(entry).expandInline?.(db, db.inline(entry)) ?? db.inline(entry)) : large.flat;
  return value !== undefined && value.length >= MIN_SPILLED_BYTES ? value : undefined;
}

// Only checkpoints hold these effects. Spilling and loading a value are not journalled.
const SPILLED: Effect = { code: 7, replay: (db, key, input) => db.engine.spills.restore(db, key, input, 0) };
const SPILLED_WITH_CHECKSUM: Effect = {
  code: 13,
  replay: (db, key, input) => db.engine.spills.restore(db, key, input, input.varint()),
};

export const spillEffects: readonly Effect[] = [SPILLED, SPILLED_WITH_CHECKSUM];

/**
 * Tracks spilled values, which are on disk while their keys and deadlines stay in memory. Spilling or loading a value
 * does not count as a change to its key.
 */
export class Spills {
  count = 0;
  liveBytes = 0;
  /** The bytes that no key needs, in blocks that other keys still need. */
  deadBytes = 0;
  private readonly slots: (Bundle | undefined)[] = [];
  private readonly vacant: number[] = [];
  private readonly bundles = new Map<StoredBlock, Bundle>();
  private readonly recentReads = new RecentReads();
  /** Values that were loaded for one piece of work, and that may be unloaded again. Each keeps its block alive. */
  private readonly temporary: Copy[] = [];
  /** Holds the values that `loadKeys` reads, for as long as `temporary` refers to them. */
  private readonly scratch = new ScratchSpace(SCRATCH_BYTES);

  /** Replaces the kind's `elements` while a value is spilled, and loads the value when an element must change. */
  readonly elements: Elements = {
    nextDeadline: (_db, entry) => this.elementsMsOf(entry),
    endDue: (db, entry, untilMs, limit) =>
      this.whenLoaded(db, entry, limit, (elements, loaded) =>
        Math.max(elements.endDue(db, loaded, untilMs, limit), limit >> 2),
      ),
    revise: (db, entry, cursor, revise) =>
      this.whenLoaded(db, entry, 0, (elements, loaded) => elements.revise?.(db, loaded, cursor, revise) ?? 0),
  };

  constructor(private readonly engine: EngineCore) {}

  get heapBytes(): number {
    return this.bundles.size * HEAP_BYTES.bundle;
  }

  has(entry: Entry): boolean {
    return this.count > 0 && (this.engine.records.tag(entry) & IS_SPILLED) !== 0;
  }

  blockOf(entry: Entry): StoredBlock {
    return this.bundleOf(entry).block;
  }

  lengthOf(entry: Entry): number {
    return this.wordOf(entry, LENGTH);
  }

  spotOf(entry: Entry): Spot {
    const { bytes, start } = this.engine.records.value(entry);
    const { block, sizeBytes } = this.slots[bytes.readUInt32LE(start + SLOT)] as Bundle;
    return {
      block,
      blockBytes: sizeBytes,
      offset: bytes.readUInt32LE(start + OFFSET),
      length: bytes.readUInt32LE(start + LENGTH),
      checksum: bytes.readUInt32LE(start + CHECKSUM),
    };
  }

  /** The mostly dead blocks, with the size of their live values. Moving those values would free the blocks. */
  sparseBlocks(isCramped: boolean): { readonly block: StoredBlock; readonly liveBytes: number }[] {
    return [...this.bundles.values()].filter(({ liveBytes, sizeBytes }) => isSparse(liveBytes, sizeBytes, isCramped));
  }

  /**
   * Replaces the key's value with a stub that points to the copy, unless the value has changed since it was copied.
   * Returns whether it has done so.
   */
  replace({ db, key, kindId, value, spot }: Copy): boolean {
    const entry = db.stored(key);
    if (entry === MISSING || db.kindOf(entry).id !== kindId || !spillable(db, entry)?.equals(value)) return false;
    spot.block.ownerCount++;
    this.put(db, entry, spot, db.elementsOf(entry)?.nextDeadline(db, entry) ?? NEVER);
    return true;
  }

  /** Returns the value, and leaves it spilled. If the block's `content` is not given, the disk may be read synchronously. */
  read(entry: Entry, content?: Buffer): Slice {
    if (content === undefined) return Slice.of(this.engine.blocks.requirePartNow(this.partToRead(entry)));
    const { offset, length } = this.spotOf(entry);
    return new Slice(content, offset, offset + length);
  }

  /** Brings the value back into memory. Without `mayStay`, the value is unloaded again unless the work changes it. */
  load(db: Keyspace, entry: Entry, value: Slice = this.read(entry), mayStay = true): Entry {
    if (!mayStay || !this.engine.memory.isWithinLimit) this.noteTemporary(db, entry, value);
    this.release(entry);
    let loaded = db.kindOf(entry).loadLarge?.(db, entry, value);
    if (loaded === undefined) {
      loaded = db.resize(entry, value.length);
      db.records.write(loaded, 0, value);
    }
    db.reindex(loaded);
    return loaded;
  }

  /**
   * Runs after each piece of work. Unloads the values that the work only read, so that reads cannot outrun spilling.
   */
  unloadTemporary(): void {
    if (this.temporary.length === 0) return;
    for (const copy of this.temporary) {
      const { block, length, offset } = copy.spot;
      // A checkpoint may have saved the value while it was in memory. Erasure would then take the value's place for dead.
      if (this.replace(copy)) this.engine.segments.liveMap?.add(block, [offset, offset + length]);
    }
    this.keepTemporary();
  }

  /** Leaves the temporarily loaded values in memory. */
  keepTemporary(): void {
    for (const { spot } of this.temporary.splice(0)) this.engine.segments.release(spot.block);
  }

  /** Loads the values of those keys that are spilled. If the command may park, it does so while the blocks are read. */
  loadKeys(db: Keyspace, keys: readonly Slice[]): void {
    const spilledEntry = (key: Slice): Entry => {
      const entry = db.stored(key);
      return entry !== MISSING && this.has(entry) ? entry : MISSING;
    };
    const spilled = keys.filter((key) => spilledEntry(key) !== MISSING);
    if (spilled.length === 0) return;
    if (this.temporary.length === 0) this.scratch.clear();
    const parts = spilled.map((key) => this.partToRead(db.stored(key)));
    const values = this.engine.blocks.requireParts(parts, false, this.scratch);
    for (const [index, key] of spilled.entries()) {
      const entry = spilledEntry(key);
      if (entry !== MISSING) this.load(db, entry, Slice.of(values[index]), this.deservesMemory(entry));
    }
  }

  /** For a key that is losing its value: if the value is spilled, gives up the key's share of the block. */
  release(entry: Entry): void {
    if (!this.has(entry)) return;
    const { records, segments } = this.engine;
    const bundle = this.bundleOf(entry);
    this.tally(bundle, this.lengthOf(entry), -1);
    records.setTag(entry, records.tag(entry) & ~IS_SPILLED);
    segments.release(bundle.block);
    if (bundle.liveBytes > 0) return;
    this.deadBytes -= bundle.sizeBytes;
    this.slots[bundle.slot] = undefined;
    this.vacant.push(bundle.slot);
    this.bundles.delete(bundle.block);
  }

  save(db: Keyspace, entry: Entry, image: KeyImage): void {
    const { checksum, length, offset } = this.spotOf(entry);
    const { block, liveBytes, sizeBytes } = this.bundleOf(entry);
    const { liveMap } = this.engine.segments;
    liveMap?.add(block, liveMap.trustsCounts && liveBytes === sizeBytes ? undefined : [offset, offset + length]);
    const out = checksum === 0 ? image.record(SPILLED) : image.record(SPILLED_WITH_CHECKSUM).varint(checksum);
    this.engine.segments.name(block, out.varint(db.kindOf(entry).id).time(image.lifetime));
    out.varint(sizeBytes).varint(offset).varint(length).time(this.elementsMsOf(entry));
  }

  /** Reads what `save` wrote. */
  restore(db: Keyspace, key: Slice, input: ByteReader, checksum: number): void {
    const entry = db.create(key, MISSING, this.engine.kinds[input.varint()], STUB_BYTES, input.time());
    const block = this.engine.segments.adopt(input);
    db.reindex(
      this.put(
        db,
        entry,
        { block, blockBytes: input.varint(), offset: input.varint(), length: input.varint(), checksum },
        input.time(),
      ),
    );
  }

  /** Whether the value can be read. A failure is logged, because background work has no client to report it to. */
  isReadable(entry: Entry): boolean {
    try {
      if (this.has(entry)) this.read(entry);
      return true;
    } catch (error) {
      this.engine.host.log.warn(`a spilled value cannot be read: ${(error as Error).message}`);
      return false;
    }
  }

  /** While all spilled values fit in the cache, whole blocks are read, since their other values then cost nothing. */
  private partToRead(entry: Entry): BlockPart {
    const spot = this.spotOf(entry);
    return this.liveBytes + this.deadBytes > this.engine.blocks.maxCachedBytes ? spot : { ...spot, checksum: 0 };
  }

  /**
   * In crowded memory, keeping a value means spilling another. That is worth a write only for a value that is read again
   * and again, so a scan leaves the values in memory alone.
   */
  private deservesMemory(entry: Entry): boolean {
    return !this.engine.memory.isCrowded || this.recentReads.repeats(this.spotOf(entry));
  }

  /** Replaces the entry's value with a stub. The caller has already counted the key as an owner of the block. */
  private put(db: Keyspace, entry: Entry, spot: Spot, elementsMs: number): Entry {
    const { block, blockBytes, checksum, length, offset } = spot;
    const { largeValues, records } = this.engine;
    const bundle = this.bundles.get(block) ?? this.addBundle(block, blockBytes);
    largeValues.dispose(entry);
    const spilled = db.resize(entry, STUB_BYTES);
    const { bytes, start } = records.value(spilled);
    bytes.writeUInt32LE(bundle.slot, start + SLOT);
    bytes.writeUInt32LE(offset, start + OFFSET);
    bytes.writeUInt32LE(length, start + LENGTH);
    bytes.writeDoubleLE(elementsMs, start + ELEMENTS_MS);
    bytes.writeUInt32LE(checksum, start + CHECKSUM);
    records.setTag(spilled, records.tag(spilled) | IS_SPILLED);
    this.tally(bundle, length, 1);
    return spilled;
  }

  private noteTemporary(db: Keyspace, entry: Entry, value: Slice): void {
    const spot = this.spotOf(entry);
    spot.block.ownerCount++;
    this.temporary.push({ db, key: db.nameOf(entry).clone(), kindId: db.kindOf(entry).id, value, spot });
  }

  /**
   * Loads the value and calls `use`. If the value is unreadable, its elements leave the deadline index until a read
   * works.
   */
  private whenLoaded(
    db: Keyspace,
    entry: Entry,
    otherwise: number,
    use: (elements: Elements, loaded: Entry) => number,
  ): number {
    if (!this.isReadable(entry)) {
      this.engine.records.value(entry).view().writeDoubleLE(NEVER, ELEMENTS_MS);
      db.reindex(entry);
      return otherwise;
    }
    const loaded = this.load(db, entry);
    return use(db.kindOf(loaded).elements as Elements, loaded);
  }

  private addBundle(block: StoredBlock, sizeBytes: number): Bundle {
    const bundle = { block, slot: this.vacant.pop() ?? this.slots.length, sizeBytes, liveBytes: 0 };
    this.slots[bundle.slot] = bundle;
    this.bundles.set(block, bundle);
    this.deadBytes += sizeBytes;
    return bundle;
  }

  private tally(bundle: Bundle, length: number, sign: 1 | -1): void {
    this.count += sign;
    bundle.liveBytes += sign * length;
    this.liveBytes += sign * length;
    this.deadBytes -= sign * length;
  }

  private bundleOf(entry: Entry): Bundle {
    return this.slots[this.wordOf(entry, SLOT)] as Bundle;
  }

  private wordOf(entry: Entry, field: number): number {
    const { bytes, start } = this.engine.records.value(entry);
    return bytes.readUInt32LE(start + field);
  }

  private elementsMsOf(entry: Entry): number {
    const { bytes, start } = this.engine.records.value(entry);
    return bytes.readDoubleLE(start + ELEMENTS_MS);
  }
}
