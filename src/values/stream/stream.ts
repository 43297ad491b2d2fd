import type { EngineCore } from '../../engine/keyspace/engine-core.ts';
import type { KeyImage, LargeValue } from '../../engine/keyspace/kind.ts';
import type { ByteReader } from '../../memory/byte-reader.ts';
import type { ByteWriter } from '../../memory/byte-writer.ts';
import { HEAP_BYTES } from '../../memory/heap-costs.ts';
import { invariant } from '../../memory/invariant.ts';
import type { Slice } from '../../memory/slice.ts';
import { NO_STEPS, type Steps } from '../../memory/steps.ts';
import { type Cut, type CutRule, EntryLog } from '../entries/entry-log.ts';
import { compareIds, idAfter, MIN_ID, readId, type StreamId, writeId } from '../entries/stream-id.ts';
import { byName, Group } from './group.ts';
import { type Kept, KeptList } from './kept-list.ts';
import { type Mark, readMark, writeMark } from './mark.ts';
import type { Producers } from './producers.ts';
import { streamsOf } from './streams.ts';

const NO_MARKS: readonly Mark[] = [];

/** A read makes an object for each chunk, so a stream with more chunks is not packed. */
const MAX_PACKED_CHUNKS = 32;

/** What a stream remembers about its entries even after they are deleted. */
export interface Counters {
  lastId: StreamId;
  maxDeletedId: StreamId;
  nextOrdinal: number;
  /** The same as `nextOrdinal`, unless XSETID has changed it. */
  entriesAdded: number;
}

/** A stream: the log of its entries, its consumer groups, and the progress of the jobs that thin it. */
export class Stream implements LargeValue, Counters {
  lastId = MIN_ID;
  maxDeletedId = MIN_ID;
  nextOrdinal = 0;
  entriesAdded = 0;
  /**
   * The lower of `ownMaxAgeMs` and a policy's `max-age`. It is stored, so that replay can index the stream's next
   * deadline.
   */
  maxAgeMs = Infinity;
  /** A maximum age that was set for this stream alone, such as by AMQP's `x-max-age`. */
  ownMaxAgeMs = Infinity;
  /**
   * How far each job has got with the stream. The array is replaced and never changed, so a copy of the stream can
   * share it.
   */
  marks = NO_MARKS;
  readonly log: EntryLog;
  /** The expired values that were too large for their entries. Only a feed has any. */
  kept: KeptList | undefined = undefined;
  /** Set once an idempotent XADD or XCFGSET has needed it. */
  producers: Producers | undefined = undefined;
  /** The stream's slot in `LargeValues`, while a key holds the stream. */
  slot: number | undefined = undefined;
  /** Set by code that keeps this object for an unknown time. */
  staysUnpacked = false;
  private groupBytes = 0;
  private groupsByName: Map<string, Group> | undefined = undefined;

  constructor(
    private readonly engine: EngineCore,
    private readonly saveStream: (stream: Stream, image: KeyImage) => Steps,
  ) {
    this.log = new EntryLog(streamsOf(engine).sealer);
  }

  get contentBytes(): number {
    return this.log.sizeBytes + (this.kept?.sizeBytes ?? 0);
  }

  get heapBytes(): number {
    let sizeBytes = HEAP_BYTES.stream + this.log.heapBytes + this.groupBytes + (this.kept?.heapBytes ?? 0);
    for (const { gaps } of this.marks) sizeBytes += HEAP_BYTES.mark + gaps.length * HEAP_BYTES.markGap;
    return sizeBytes + (this.producers?.heapBytes ?? 0);
  }

  /** Whether `pack` can write all that the stream has. */
  get isPackable(): boolean {
    const isPlain = this.groupsByName === undefined && this.kept === undefined && this.producers === undefined;
    return isPlain && !this.staysUnpacked && this.log.chunkCount <= MAX_PACKED_CHUNKS;
  }

  movedToSlot(slot: number | undefined): void {
    const { packer } = streamsOf(this.engine);
    if (slot === undefined) packer.remove(this, this.slot as number);
    else packer.add(slot);
    this.slot = slot;
  }

  /** Hands the stream over to `unpack`. This object must not be used afterwards. */
  pack(out: ByteWriter): void {
    writeId(writeId(out, this.lastId), this.maxDeletedId).varint(this.nextOrdinal);
    // The form of a time holds any whole number, and XSETID can make this one larger than a varint allows.
    out.time(this.entriesAdded).time(this.maxAgeMs).time(this.ownMaxAgeMs).varint(this.marks.length);
    for (const mark of this.marks) writeMark(out, mark);
    this.log.pack(out);
  }

  unpack(input: ByteReader): void {
    this.lastId = readId(input);
    this.maxDeletedId = readId(input);
    this.nextOrdinal = input.varint();
    this.entriesAdded = input.time();
    this.maxAgeMs = input.time();
    this.ownMaxAgeMs = input.time();
    for (let left = input.varint(); left > 0; left--) this.marks = this.marks.concat(readMark(input));
    this.log.unpack(input);
  }

  /** The groups, sorted by name as Redis lists them. */
  get groups(): Group[] {
    return this.groupsByName === undefined ? [] : byName(this.groupsByName.values());
  }

  /** How many of the oldest `count` entries some group has yet to read. */
  countUnread(count: number): number {
    let slowest: StreamId | undefined;
    for (const { lastId } of this.groupsByName?.values() ?? [])
      if (slowest === undefined || compareIds(lastId, slowest) < 0) slowest = lastId;
    const minId = slowest && idAfter(slowest);
    return minId === undefined ? 0 : count - this.log.measure({ minId, limit: count }).count;
  }

  /** The total of the groups' pending entries. An entry counts once for each group in which it is pending. */
  get pendingCount(): number {
    let count = 0;
    for (const { pending } of this.groupsByName?.values() ?? []) count += pending.count;
    return count;
  }

  group(name: Slice): Group | undefined {
    return this.groupsByName?.get(name.id());
  }

  /** Returns the group with this name, and creates the group if it is new. */
  ensureGroup(name: Slice): Group {
    return this.group(name) ?? this.addGroup(new Group(this.engine.arena, name));
  }

  dropGroup(group: Group): void {
    this.groupsByName?.delete(group.name.id());
    this.engine.reclaimer.dispose(group.pending);
    this.groupBytes -= group.countedBytes;
  }

  /**
   * Call this after each change of a group. It keeps a running total, so that `heapBytes` need not visit every group.
   */
  recount(group: Group): void {
    this.groupBytes += group.heapBytes - group.countedBytes;
    group.countedBytes = group.heapBytes;
  }

  /** The id that `*` stands for, or `undefined` if the last possible id has been used. */
  nextId(nowMs: number): StreamId | undefined {
    return nowMs > this.lastId.ms ? { ms: nowMs, seq: 0 } : idAfter(this.lastId);
  }

  append(id: StreamId, fields: Slice): void {
    this.log.append({ ms: id.ms, seq: id.seq, ordinal: this.nextOrdinal++ }, fields);
    this.lastId = id;
    this.entriesAdded++;
  }

  keep(kept: Kept): void {
    this.kept ??= new KeptList(this.log, this.engine.reclaimer);
    this.kept.add(kept);
  }

  /** Measures the oldest entries that the rule would drop. An entry's size includes any contents kept beside it. */
  measure(rule: CutRule): Cut {
    return (this.kept ?? this.log).measure(rule);
  }

  save(image: KeyImage): Steps {
    return this.walk(this.saveStream(this, image));
  }

  evacuate(): Steps {
    return this.walk(this.evacuateParts());
  }

  *free(): Steps {
    this.kept?.free();
    yield* this.log.free();
    for (const { pending } of this.groups) yield* pending.free();
  }

  clone(): Stream {
    const { lastId, maxDeletedId, nextOrdinal, entriesAdded, maxAgeMs, ownMaxAgeMs, marks } = this;
    const copy = new Stream(this.engine, this.saveStream);
    Object.assign(copy, { lastId, maxDeletedId, nextOrdinal, entriesAdded, maxAgeMs, ownMaxAgeMs, marks });
    for (const chunk of this.log.chunks) copy.log.insert(chunk.cloneInto(copy.log));
    for (const group of this.groups) copy.addGroup(group.clone(this.engine.arena));
    for (const kept of this.kept?.all ?? []) copy.keep({ ...kept, contents: kept.contents.clone() });
    copy.producers = this.producers?.clone();
    return copy;
  }

  check(): number {
    const kept = this.kept?.all ?? [];
    invariant(
      kept.every(({ id }) => this.log.find(id) !== undefined),
      'kept contents go with their entry',
    );
    const parts = [this.log, ...this.groups.map(({ pending }) => pending), ...kept.map(({ contents }) => contents.log)];
    return parts.reduce((sum, part) => sum + part.check(), 0);
  }

  /**
   * The stream cannot be packed while a walk over it is unfinished. Writers make a checkpoint begin with every stream
   * that they change, faster than its steps go on. So a stream that is about to be packed is walked in one go.
   */
  private walk(steps: Steps): Steps {
    if (this.isPackable && !this.log.isInUse && streamsOf(this.engine).packer.hasMany) {
      while (!steps.next().done);
      return NO_STEPS;
    }
    this.log.userCount++;
    return this.thenRelease(steps);
  }

  private *thenRelease(steps: Steps): Steps {
    yield* steps;
    this.log.userCount--;
  }

  private *evacuateParts(): Steps {
    yield* this.log.evacuate();
    for (const { contents } of [...(this.kept?.all ?? [])]) yield* contents.log.evacuate();
    for (const { pending } of this.groups) yield* pending.evacuate();
  }

  private addGroup(group: Group): Group {
    this.groupsByName ??= new Map();
    this.groupsByName.set(group.name.id(), group);
    this.recount(group);
    return group;
  }
}
