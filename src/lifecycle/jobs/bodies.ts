import type { Slice } from '../../memory/slice.ts';
import { StoredBlock } from '../../storage/segment.ts';
import { bodyOf, type Contents, hasBody } from '../../values/entries/bodies.ts';
import type { Chunk } from '../../values/entries/chunk.ts';
import type { EntryLog } from '../../values/entries/entry-log.ts';

/** How far a job reads ahead in a long stream. This is about one read from the disk. */
const AHEAD_BYTES = 256 * 1024;
const AHEAD_CHUNKS = 32;

/**
 * Loads and holds the entries' fields for the part of a stream that a job is working on. Blocks never change, so what
 * was read stays valid.
 */
export class Bodies {
  /** The size of the chunks that are held or being read. */
  sizeBytes = 0;
  /** The read that is under way. It never rejects. */
  reading: Promise<void> | undefined = undefined;
  failure: Error | undefined = undefined;
  private contents: Contents = new Map();

  constructor(
    private readonly log: EntryLog,
    private readonly isWanted: () => boolean,
  ) {}

  /** The body of a chunk for which `require` has just returned true. It is valid for one step. */
  of(chunk: Chunk): Slice {
    return bodyOf(chunk, this.contents);
  }

  /**
   * Whether the chunks from `first` to `last` are in memory. If they are not, this starts to read them, and reads ahead
   * up to the ordinal `to`. The stream's chunks may have changed by the time the read is done.
   */
  require(first: number, last: number, to: number): boolean {
    const { chunks, engine } = this.log;
    if (chunks.slice(first, last + 1).every((chunk) => hasBody(chunk, this.contents))) return true;
    const kept = new Map<StoredBlock, Buffer>();
    const missing: StoredBlock[] = [];
    this.sizeBytes = 0;
    for (const [offset, { body, bodyBytes, last: end }] of chunks.slice(first, last + AHEAD_CHUNKS).entries()) {
      if (first + offset > last && this.sizeBytes + bodyBytes > AHEAD_BYTES) break;
      this.sizeBytes += bodyBytes;
      if (body instanceof StoredBlock) {
        const content = this.contents.get(body) ?? engine.blocks.readIfQuick(body);
        if (content === undefined) missing.push(body);
        else kept.set(body, content);
      }
      if (first + offset >= last && end.ordinal + 1 >= to) break;
    }
    this.contents = kept;
    if (missing.length === 0) return true;
    this.reading = engine.blocks.read(missing, { isWanted: this.isWanted }).then(
      (read) => {
        for (const [block, content] of read) kept.set(block, content);
        this.reading = undefined;
      },
      (error: Error) => {
        this.failure = error;
        this.reading = undefined;
      },
    );
    return false;
  }
}
