import type { Chunk } from './chunk.ts';

/**
 * Chunks, the oldest first, linked through the chunks themselves, so a chunk is in at most one list. The chunks of packed
 * streams are short-lived objects, and a `Set` would keep them alive in its outgrown tables until a full garbage collection.
 */
export class ChunkList {
  count = 0;
  oldest: Chunk | undefined = undefined;
  private newest: Chunk | undefined = undefined;

  add(chunk: Chunk): void {
    chunk.older = this.newest;
    if (this.newest === undefined) this.oldest = chunk;
    else this.newest.newer = chunk;
    this.newest = chunk;
    this.count++;
  }

  /** The chunk must be in the list. */
  delete(chunk: Chunk): void {
    const { newer, older } = chunk;
    if (older === undefined) this.oldest = newer;
    else older.newer = newer;
    if (newer === undefined) this.newest = older;
    else newer.older = older;
    chunk.older = chunk.newer = undefined;
    this.count--;
  }
}
