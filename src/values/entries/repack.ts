import type { ByteWriter } from '../../memory/byte-writer.ts';
import type { ScratchSpace } from '../../memory/scratch-space.ts';
import type { Steps } from '../../memory/steps.ts';
import { blocksOf, bodyOf, type Contents, hasBody } from './bodies.ts';
import { Chunk } from './chunk.ts';

// Repacking rewrites chunks without their deleted entries and merges small neighbours, to give back the space of
// deletions.

/** Merging fewer small neighbours than this is not worth reading their blocks again. */
const MIN_MERGED_CHUNKS = 4;

/**
 * A merged chunk may have somewhat more rows than appending allows. Lookups scan the rows, so there is still a bound.
 */
const MAX_MERGED_ROWS = 1024;

/** Dead bytes that are less than this share of a block are never worth a rewrite. */
const MIN_WASTE_SHARE = 1 / 32;

interface Owner {
  readonly rowScratch: ByteWriter;
  readonly blockScratch: ScratchSpace;
  adopt(chunk: Chunk, mayOpen: boolean): void;
}

/** Neighbouring chunks of one log that will be merged into one chunk. */
type Run = readonly Chunk[];

/**
 * Whether most of the chunk's body is deleted entries. The oldest chunk will probably be trimmed away soon, so it
 * counts as wasteful only if its dead bytes exceed the size of the whole log.
 */
export function isWasteful(chunk: Chunk): boolean {
  const { bodyBytes, liveBytes, log } = chunk;
  const isOldest = log.chunks[0] === chunk;
  const allowedBytes = Math.max(isOldest ? log.sizeBytes : liveBytes, log.engine.tuning.blockBytes * MIN_WASTE_SHARE);
  return bodyBytes - liveBytes > allowedBytes;
}

/** Returns the chunk and its small neighbours if rewriting them is worthwhile, and otherwise an empty run. */
export function runToRepack(chunk: Chunk): Run {
  const run = runAround(chunk);
  return run.length >= MIN_MERGED_CHUNKS || isWasteful(chunk) ? run : [];
}

/**
 * Merges each run into one chunk. The blocks of all runs are read together in disk order, because streams that are
 * written at the same time have their blocks side by side.
 */
export function* repack(runs: readonly Run[], owner: Owner): Steps {
  const blocks = blocksOf(runs.flat()).sort((a, b) => a.segment.number - b.segment.number || a.offset - b.offset);
  let contents: Contents | undefined;
  yield runs[0][0].log.engine.blocks.read(blocks, { scratch: owner.blockScratch }).then((read) => (contents = read));
  for (const run of runs) {
    // If the read failed, try each run alone, so that a damaged block holds up no other run. The damaged block stays as
    // it is, and the commands that read it report the error.
    if (contents !== undefined) merge(run, contents, owner);
    else if (runs.length > 1) yield* repack([run], owner);
    yield;
  }
}

/**
 * Extends a chunk to a run. A neighbour joins only if it is not much larger than the run so far, so that no entry is
 * rewritten often.
 */
function runAround(chunk: Chunk): Run {
  const { chunks, engine } = chunk.log;
  let first = chunk.log.indexFor(chunk.last);
  if (chunks[first] !== chunk) return [];
  let end = first + 1;
  let { count, liveBytes } = chunk;
  const joins = (other: Chunk | undefined): boolean => {
    if (other === undefined || other.isOpen || chunk.isOpen || other.liveBytes > liveBytes * 2) return false;
    if (liveBytes + other.liveBytes > engine.tuning.blockBytes || count + other.count > MAX_MERGED_ROWS) return false;
    count += other.count;
    liveBytes += other.liveBytes;
    return true;
  };
  while (joins(chunks[first - 1])) first--;
  while (joins(chunks[end])) end++;
  return chunks.slice(first, end);
}

/** Merges a run into one chunk. Does nothing if the log's chunks have changed since the run was chosen. */
function merge(run: Run, contents: Contents, owner: Owner): void {
  const [{ log, last, isOpen }] = run;
  const index = log.indexFor(last);
  if (!run.every((chunk, offset) => log.chunks[index + offset] === chunk && hasBody(chunk, contents))) return;
  const first = run[0].rows();
  first.next();
  const merged = Chunk.empty(log, first);
  for (const chunk of run) {
    const body = bodyOf(chunk, contents);
    for (const rows = chunk.rows(); rows.next(); ) merged.append(rows.place(), rows.fieldsIn(body), owner.rowScratch);
  }
  log.replace(index, run.length, merged);
  // The merged chunk is open only if the run's first chunk was. Reopening sealed data would use up the memory for open
  // chunks, and force other streams' chunks to be sealed while they are still small.
  owner.adopt(merged, isOpen);
}
