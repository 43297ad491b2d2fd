import type { Chunk } from './chunk.ts';

/**
 * Open chunks, the oldest first, linked through the chunks themselves. A chunk of a packed stream joins and leaves with
 * each command, and a `Set` would keep all of those objects alive in its outgrown tables until a full garbage collection.
 */
export class OpenChunks {
  oldest: Chunk | undefined = undefined;
  private newest: Chunk | undefined = undefined;

  add(chunk: Chunk): void {
    chunk.older = this.newest;
    if (this.newest === undefined) this.oldest = chunk;
    else this.newest.newer = chunk;
    this.newest = chunk;
  }

  /** The chunk must be in the list. */
  delete(chunk: Chunk): void {
    const { newer, older } = chunk;
    if (older === undefined) this.oldest = newer;
    else older.newer = newer;
    if (newer === undefined) this.newest = older;
    else newer.older = older;
    chunk.older = chunk.newer = undefined;
  }
}
