import type { Arena } from '../../memory/arena.ts';
import { ArenaBytes } from '../../memory/arena-bytes.ts';
import { ByteReader } from '../../memory/byte-reader.ts';
import type { ByteWriter } from '../../memory/byte-writer.ts';
import { Slice } from '../../memory/slice.ts';
import type { Uint64 } from '../../requests/integers.ts';
import { Chunk } from './chunk.ts';
import type { EntryLog } from './entry-log.ts';

/**
 * The chunks of a packed log, all but the last. They stay packed when the log is unpacked, until something needs them.
 * So an append costs the same however many chunks the log has.
 */
export class PackedChunks {
  constructor(
    private readonly bytes: ArenaBytes,
    public count: number,
    /** The time in the id of the first entry. Each change of a log with a `max-age` asks for it. */
    readonly firstMs: Uint64,
  ) {}

  static empty(arena: Arena, firstMs: Uint64): PackedChunks {
    return new PackedChunks(new ArenaBytes(arena, Slice.EMPTY), 0, firstMs);
  }

  /** Reads what `write` wrote. */
  static read(arena: Arena, input: ByteReader): PackedChunks {
    return new PackedChunks(new ArenaBytes(arena, input), input.varint() | 0, input.uint64());
  }

  write(out: ByteWriter): void {
    this.bytes.pack(out);
    out.varint(this.count).uint64(this.firstMs);
  }

  /** Packs more chunks, after those that are here. */
  add({ engine, sealer }: EntryLog, chunks: readonly Chunk[]): void {
    const out = sealer.rowScratch;
    out.length = 0;
    for (const chunk of chunks) chunk.pack(out, sealer.blockNumbers);
    this.bytes.append(engine.arena, new Slice(out.bytes, 0, out.length));
    this.bytes.trim(engine.arena);
    this.count += chunks.length;
  }

  /** Returns the chunks, and frees their packed form. */
  unpack(log: EntryLog): Chunk[] {
    const { arena } = log.engine;
    const chunks: Chunk[] = [];
    for (const input = new ByteReader(this.bytes.content(arena)); !input.isDone; )
      chunks.push(Chunk.unpack(log, input, log.sealer.blockNumbers));
    this.bytes.free(arena);
    return chunks;
  }
}
