import type { EngineCore } from '../../engine/keyspace/engine-core.ts';
import type { Block } from '../../memory/arena.ts';
import { ByteReader } from '../../memory/byte-reader.ts';
import { ByteWriter } from '../../memory/byte-writer.ts';
import { Slice } from '../../memory/slice.ts';
import type { EntryLog } from '../entries/entry-log.ts';
import type { PackedLogs, Sealer } from '../entries/sealer.ts';
import { SlotSet } from './slot-set.ts';
import type { Stream } from './stream.ts';

/** One turn of the event loop packs at most this many streams. That is more than pipelined commands unpack in a turn. */
const TURN_STREAMS = 2048;

/**
 * Packs streams while there are many of them. A packed stream has no objects on V8's heap, apart from the handles of
 * its blocks on disk. Its counters and the places of its chunks are one run of bytes in the arena. The chunks'
 * directories and bodies stay where they are, so packing copies no entry.
 *
 * Any lookup of the key's value unpacks the stream, and it is packed again in a later turn of the event loop. The
 * unpacked stream is a new object. So code that keeps a stream from one turn to the next must raise
 * its log's `userCount`, or set `staysUnpacked`.
 */
export class StreamPacker implements PackedLogs {
  /** How many keys hold a stream, and how many of those streams are packed. */
  private streamCount = 0;
  packedCount = 0;
  /** The slots of the unpacked streams that have not been found unfit for packing. */
  private readonly candidates = new Set<number>();
  /** For each slot of a packed stream: the block of its bytes, and their length. */
  private places = new Int32Array(0);
  /** The packed streams that have an open chunk. */
  private readonly opened = new SlotSet();
  /** The streams that were packed while some of their chunks were waiting to be considered for repacking. */
  private readonly untidy = new SlotSet();
  private readonly out = new ByteWriter();
  private isScheduled = false;
  private readonly engine: EngineCore;

  constructor(
    private readonly sealer: Sealer,
    private readonly newStream: () => Stream,
  ) {
    this.engine = sealer.engine;
    this.engine.largeValues.unpack = (slot) => this.unpack(slot);
    sealer.packedLogs = this;
  }

  get hasUntidy(): boolean {
    return this.untidy.count > 0;
  }

  takeOpen(): EntryLog | undefined {
    return this.logAt(this.opened.take());
  }

  takeUntidy(): EntryLog | undefined {
    return this.logAt(this.untidy.take());
  }

  /** The key with this slot has got a stream. */
  add(slot: number): void {
    this.streamCount++;
    this.candidates.add(slot);
    this.consider();
  }

  /** The key with this slot has lost the stream. */
  remove(stream: Stream, slot: number): void {
    this.streamCount--;
    this.candidates.delete(slot);
    if (this.untidy.delete(slot)) this.sealer.review(stream.log);
  }

  /** Packing runs in a turn of its own, when no command or step is using a stream. */
  consider(): void {
    if (this.isScheduled || this.candidates.size === 0 || !this.hasMany) return;
    this.isScheduled = true;
    this.engine.host.loop.soon(() => {
      this.isScheduled = false;
      if (this.engine.stopped === undefined && this.hasMany) this.packSome();
    });
  }

  get hasMany(): boolean {
    return this.streamCount > this.engine.tuning.unpackedStreams;
  }

  private logAt(slot: number | undefined): EntryLog | undefined {
    return slot === undefined ? undefined : (this.engine.largeValues.at(slot) as Stream).log;
  }

  /** A stream that is in use stays a candidate. The end of any background work starts upkeep, which tries it again. */
  private packSome(): void {
    let count = 0;
    for (const slot of this.candidates) {
      const stream = this.engine.largeValues.at(slot) as Stream;
      if (stream.isPackable) {
        if (stream.log.isInUse) continue;
        this.pack(stream, slot);
      }
      this.candidates.delete(slot);
      if (++count < TURN_STREAMS) continue;
      this.consider();
      break;
    }
    this.sealer.watchForLull();
  }

  private pack(stream: Stream, slot: number): void {
    const { arena, largeValues } = this.engine;
    const { out } = this;
    if (stream.log.lastChunk?.isOpen) this.opened.add(slot);
    if (this.sealer.suspend(stream.log)) this.untidy.add(slot);
    largeValues.letGo(slot);
    out.length = 0;
    stream.pack(out);
    const block = arena.allocate(out.length);
    new Slice(out.bytes, 0, out.length).copyTo(arena.pageOf(block).bytes, arena.offsetOf(block));
    if (2 * slot >= this.places.length) {
      const places = new Int32Array(4 * (slot + 1));
      places.set(this.places);
      this.places = places;
    }
    this.places[2 * slot] = block;
    this.places[2 * slot + 1] = out.length;
    this.packedCount++;
  }

  private unpack(slot: number): Stream {
    const { arena } = this.engine;
    const block = this.places[2 * slot] as Block;
    const length = this.places[2 * slot + 1];
    const start = arena.offsetOf(block);
    const stream = this.newStream();
    stream.unpack(new ByteReader(new Slice(arena.pageOf(block).bytes, start, start + length)));
    stream.slot = slot;
    arena.free(block, length);
    this.packedCount--;
    this.opened.delete(slot);
    this.sealer.resume(stream.log);
    this.candidates.add(slot);
    this.consider();
    return stream;
  }
}
