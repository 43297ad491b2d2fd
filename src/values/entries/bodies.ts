import type { EngineCore } from '../../engine/keyspace/engine-core.ts';
import { ArenaBytes } from '../../memory/arena-bytes.ts';
import { invariant } from '../../memory/invariant.ts';
import { Slice } from '../../memory/slice.ts';
import { StoredBlock } from '../../storage/segment.ts';
import type { Chunk } from './chunk.ts';
import type { Rows } from './rows.ts';

// Access to chunks' bodies, which are in the arena until they are sealed, and in blocks on disk afterwards.

/** The contents of the blocks that have been read from disk. */
export type Contents = ReadonlyMap<StoredBlock, Buffer>;

/** The blocks of the sealed chunks among `chunks`, without duplicates. */
export function blocksOf(chunks: readonly Chunk[]): StoredBlock[] {
  return [...new Set(chunks.map(({ body }) => body))].filter((body) => body instanceof StoredBlock);
}

/**
 * Reads the blocks that `bodyOf` needs for these chunks. This may park the command. An unreadable block fails the
 * command. `isBorrowed` is as for `Blocks.require`.
 */
export function requireContents({ blocks }: EngineCore, chunks: readonly Chunk[], isBorrowed = false): Contents {
  const stored = blocksOf(chunks);
  return new Map(blocks.require(stored, isBorrowed).map((content, index) => [stored[index], content]));
}

export function hasBody({ body }: Chunk, contents: Contents): boolean {
  return body instanceof ArenaBytes || contents.has(body);
}

/** The chunk's body, which is valid until the chunk changes. */
export function bodyOf({ body, log }: Chunk, contents: Contents): Slice {
  if (body instanceof ArenaBytes) return body.content(log.engine.arena);
  const content = contents.get(body);
  invariant(content !== undefined, 'a sealed body has been read');
  return Slice.of(content);
}

/**
 * Visits every entry of the chunks in order. A command parks once, before the first visit, until all blocks are loaded.
 * Any other caller reads one block at a time, since the entries may not fit in memory.
 */
export function visitEntries(
  engine: EngineCore,
  chunks: readonly Chunk[],
  visit: (rows: Rows, fields: Slice) => void,
): void {
  const all = engine.runner.mayPark ? requireContents(engine, chunks) : undefined;
  for (const chunk of chunks) {
    const body = bodyOf(chunk, all ?? requireContents(engine, [chunk]));
    for (const rows = chunk.rows(); rows.next(); ) visit(rows, rows.fieldsIn(body));
  }
}
