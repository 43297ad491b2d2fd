import { ByteWriter } from '../memory/byte-writer.ts';
import { Slice } from '../memory/slice.ts';
import type { Steps } from '../memory/steps.ts';
import { encodeBlock } from '../storage/block-codec.ts';
import type { StoredBlock } from '../storage/segment.ts';
import type { Engine } from './engine.ts';
import { type Entry, type Keyspace, MISSING } from './keyspace.ts';
import { NEVER } from './lifetimes.ts';
import { STUB_BYTES } from './spills.ts';

/** A shorter value takes little more than what would stand in for it. */
const MIN_SPILLED_BYTES = 2 * STUB_BYTES;

/** These blocks are read for one value, so they are smaller than a stream's. */
const BLOCK_SHARE = 1 / 4;

const KEPT_BYTES = 4 * 1024 * 1024;

interface Copied {
  readonly db: Keyspace;
  readonly key: Slice;
  readonly kindId: number;
  readonly start: number;
  readonly end: number;
}

/** The bytes that spilling the entry would move to disk, if it can be spilled. */
export function spillable(db: Keyspace, entry: Entry): Slice | undefined {
  if (db.engine.spills.has(entry)) return undefined;
  const large = db.large(entry);
  const value = large === undefined ? db.inline(entry) : large.flat;
  return value !== undefined && value.length >= MIN_SPILLED_BYTES ? value : undefined;
}

/** Copies values into blocks, writes those, and then lets go of the values that have not changed meanwhile. */
export class SpillWriter {
  private readonly out = new ByteWriter();
  /** The values of each block. */
  private bundles: Copied[][] = [];

  constructor(private readonly engine: Engine) {}

  get sizeBytes(): number {
    return this.out.length;
  }

  /** The entry must be `spillable`. */
  add(db: Keyspace, entry: Entry): void {
    const { out, bundles } = this;
    const start = out.length;
    out.raw(spillable(db, entry) as Slice);
    const copied = { db, key: db.nameOf(entry).clone(), kindId: db.kindOf(entry).id, start, end: out.length };
    const last = bundles.at(-1);
    if (last !== undefined && out.length - last[0].start <= this.engine.tuning.blockBytes * BLOCK_SHARE)
      last.push(copied);
    else bundles.push([copied]);
  }

  *flush(): Steps {
    const { engine, out, bundles } = this;
    if (bundles.length === 0) return;
    const encodings: Promise<Buffer>[] = [];
    for (const bundle of bundles) {
      encodings.push(encodeBlock(out.bytes.subarray(bundle[0].start, bundle[bundle.length - 1].end)));
      yield;
    }
    let blocks: StoredBlock[] = [];
    engine.space.spend(out.length);
    yield Promise.all(encodings)
      .then(async (payloads) => {
        blocks = await engine.segments.append(payloads);
      })
      .catch((error) => engine.stopped ?? engine.fail(error));
    for (const [index, block] of blocks.entries()) {
      this.replaceValues(bundles[index], block);
      engine.segments.release(block);
      yield;
    }
    this.bundles = [];
    out.consume(out.length, KEPT_BYTES);
  }

  private replaceValues(bundle: readonly Copied[], block: StoredBlock): void {
    const first = bundle[0].start;
    const blockBytes = bundle[bundle.length - 1].end - first;
    for (const { db, key, kindId, start, end } of bundle) {
      const entry = db.stored(key);
      if (entry === MISSING || db.kindOf(entry).id !== kindId) continue;
      if (!spillable(db, entry)?.equals(new Slice(this.out.bytes, start, end))) continue;
      const elementsMs = db.elementsOf(entry)?.nextDeadline(db, entry) ?? NEVER;
      block.ownerCount++;
      this.engine.spills.put(db, entry, { block, blockBytes, offset: start - first, length: end - start }, elementsMs);
    }
  }
}
