import { ArenaBytes } from '../../memory/arena-bytes.ts';
import type { ByteWriter } from '../../memory/byte-writer.ts';
import { Slice } from '../../memory/slice.ts';
import { StoredBlock } from '../../storage/segment.ts';
import { Chunk } from '../entries/chunk.ts';

/** Fewer small neighbours than this are not worth reading again. */
const MIN_MERGED_CHUNKS = 4;

/** A merged chunk may have more rows than one that was appended to, but not many more. */
const MAX_MERGED_ROWS = 1024;

/** Less than this share of a block is never worth a rewrite. */
const MIN_WASTE_SHARE = 1 / 32;

interface Owner {
  readonly rowScratch: ByteWriter;
  adopt(chunk: Chunk): void;
}

/** Whether most of its body is dead. The oldest chunk soon goes by itself, unless the stream is smaller than the waste. */
export function isWasteful({ bodyBytes, liveBytes, log, last }: Chunk): boolean {
  const isOldest = log.chunks[0]?.last === last;
  const allowedBytes = Math.max(isOldest ? log.sizeBytes : liveBytes, log.engine.tuning.blockBytes * MIN_WASTE_SHARE);
  return bodyBytes - liveBytes > allowedBytes;
}

/** Rewrites a chunk without its deleted entries, and with its small neighbours, if that is worth it. */
export function repack(chunk: Chunk, owner: Owner): Promise<void> | undefined {
  const run = runAround(chunk);
  if (run.length === 0 || (run.length < MIN_MERGED_CHUNKS && !isWasteful(chunk))) return undefined;
  const blocks = run.map(({ body }) => body).filter((body) => body instanceof StoredBlock);
  // A damaged block stays as it is, for the reads that need it to report.
  return chunk.log.engine.blocks.read(blocks).then(
    (contents) => merge(run, contents, owner),
    () => {},
  );
}

/** A neighbour joins only if it is not much larger than the rest, so that no entry is rewritten often. */
function runAround(chunk: Chunk): Chunk[] {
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
function merge(run: readonly Chunk[], contents: ReadonlyMap<StoredBlock, Buffer>, owner: Owner): void {
  const { log } = run[0];
  const index = log.indexFor(run[0].last);
  const isIntact = (chunk: Chunk, offset: number): boolean =>
    log.chunks[index + offset] === chunk && (chunk.body instanceof ArenaBytes || contents.has(chunk.body));
  if (log.engine.stopped !== undefined || !run.every(isIntact)) return;
  let merged: Chunk | undefined;
  for (const chunk of run) {
    const { body } = chunk;
    const bytes = body instanceof ArenaBytes ? body.content(log.engine.arena) : Slice.of(contents.get(body) as Buffer);
    for (const rows = chunk.rows(); rows.next(); ) {
      merged ??= Chunk.empty(log, rows);
      merged.append(rows.place(), bytes.part(rows.offset, rows.offset + rows.sizeBytes), owner.rowScratch);
    }
  }
  log.replace(index, run.length, merged);
  owner.adopt(merged as Chunk);
}
