import type { ByteWriter } from '../../memory/byte-writer.ts';
import type { Steps } from '../../memory/steps.ts';
import { blocksOf, bodyOf, type Contents, hasBody } from './bodies.ts';
import { Chunk } from './chunk.ts';

/** Fewer small neighbours than this are not worth reading again. */
const MIN_MERGED_CHUNKS = 4;

/** A merged chunk may have more rows than one that was appended to, but not many more. */
const MAX_MERGED_ROWS = 1024;

/** Less than this share of a block is never worth a rewrite. */
const MIN_WASTE_SHARE = 1 / 32;

interface Owner {
  readonly rowScratch: ByteWriter;
  adopt(chunk: Chunk, mayOpen: boolean): void;
}

/** Neighbouring chunks of one log, which are to become one. */
type Run = readonly Chunk[];

/** Whether most of its body is dead. The oldest chunk soon goes by itself, unless the stream is smaller than the waste. */
export function isWasteful({ bodyBytes, liveBytes, log, last }: Chunk): boolean {
  const isOldest = log.chunks[0]?.last === last;
  const allowedBytes = Math.max(isOldest ? log.sizeBytes : liveBytes, log.engine.tuning.blockBytes * MIN_WASTE_SHARE);
  return bodyBytes - liveBytes > allowedBytes;
}

/** The chunk and its small neighbours, if it is worth rewriting them without their deleted entries. Else none. */
export function runToRepack(chunk: Chunk): Run {
  const run = runAround(chunk);
  return run.length >= MIN_MERGED_CHUNKS || isWasteful(chunk) ? run : [];
}

/** Streams that are written in turn have their blocks side by side, so all are read together, in the disk's order. */
export function* repack(runs: readonly Run[], owner: Owner): Steps {
  const blocks = blocksOf(runs.flat()).sort((a, b) => a.segment.number - b.segment.number || a.offset - b.offset);
  let contents: Contents | undefined;
  yield runs[0][0].log.engine.blocks.read(blocks).then((read) => (contents = read));
  for (const run of runs) {
    // A damaged block stays as it is, for the reads that need it to report, and holds up no other run.
    if (contents !== undefined) merge(run, contents, owner);
    else if (runs.length > 1) yield* repack([run], owner);
    yield;
  }
}

/** A neighbour joins only if it is not much larger than the rest, so that no entry is rewritten often. */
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

/** Does nothing if the run is no longer as it was chosen. */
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
  // Opening what had been sealed would push other streams' chunks out of memory while they are still small.
  owner.adopt(merged, isOpen);
}
