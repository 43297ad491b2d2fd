import type { Engine } from '../../engine/engine.ts';
import { ArenaBytes } from '../../memory/arena-bytes.ts';
import { invariant } from '../../memory/invariant.ts';
import { Slice } from '../../memory/slice.ts';
import { StoredBlock } from '../../storage/segment.ts';
import type { Chunk } from './chunk.ts';

/** What has been read from the disk. */
export type Contents = ReadonlyMap<StoredBlock, Buffer>;

/** The blocks of those that are sealed, each once. */
export function blocksOf(chunks: readonly Chunk[]): StoredBlock[] {
  return [...new Set(chunks.map(({ body }) => body))].filter((body) => body instanceof StoredBlock);
}

/** What `bodyOf` needs for these chunks. It may park the command, and a block that cannot be read is its error. */
export function requireContents({ blocks }: Engine, chunks: readonly Chunk[]): Contents {
  const stored = blocksOf(chunks);
  return new Map(blocks.require(stored).map((content, index) => [stored[index], content]));
}

export function hasBody({ body }: Chunk, contents: Contents): boolean {
  return body instanceof ArenaBytes || contents.has(body);
}

/** Valid until the chunk changes. */
export function bodyOf({ body, log }: Chunk, contents: Contents): Slice {
  if (body instanceof ArenaBytes) return body.content(log.engine.arena);
  const content = contents.get(body);
  invariant(content !== undefined, 'a sealed body has been read');
  return Slice.of(content);
}
