import { crc32 } from 'node:zlib';
import { ByteWriter } from '../../memory/byte-writer.ts';
import { Slice } from '../../memory/slice.ts';
import type { Steps } from '../../memory/steps.ts';
import { BlockEncoder, isPlain } from '../../storage/block-codec.ts';
import type { StoredBlock } from '../../storage/segment.ts';
import type { EngineCore } from '../keyspace/engine-core.ts';
import type { Entry, Keyspace } from '../keyspace/keyspace.ts';
import { spillable } from '../keyspace/spills.ts';

/** A compressed block is read whole for the sake of one value, so spill blocks have this share of a stream block's size. */
const BLOCK_SHARE = 1 / 2;

const KEPT_BYTES = 4 * 1024 * 1024;

/** Room for the encoded blocks of a usual batch. */
const ENCODED_BYTES = 1280 * 1024;

interface Copied {
  readonly db: Keyspace;
  readonly key: Slice;
  readonly kindId: number;
  readonly start: number;
  readonly end: number;
}

/**
 * Spills a batch of values: copies them into blocks, writes the blocks, and frees the values that are still unchanged.
 */
export class SpillWriter {
  private readonly out = new ByteWriter();
  private readonly encoder = new BlockEncoder(ENCODED_BYTES);
  /** The values of each block. */
  private bundles: Copied[][] = [];
  private endWrite: (() => void) | undefined = undefined;

  constructor(private readonly engine: EngineCore) {}

  get sizeBytes(): number {
    return this.out.length;
  }

  /** The entry must be `spillable`. */
  add(db: Keyspace, entry: Entry): void {
    const { out, bundles } = this;
    this.endWrite ??= this.engine.segments.beginWrite();
    const start = out.length;
    out.raw(spillable(db, entry) as Slice);
    const copied = { db, key: db.nameOf(entry).clone(), kindId: db.kindOf(entry).id, start, end: out.length };
    const last = bundles.at(-1);
    if (last !== undefined && out.length - last[0].start <= this.engine.tuning.blockBytes * BLOCK_SHARE)
      last.push(copied);
    else bundles.push([copied]);
  }

  *flush(): Steps {
    const { encoder, engine, out, bundles } = this;
    if (bundles.length === 0) return;
    const encodings: Promise<Buffer>[] = [];
    const contents = bundles.map((bundle) => out.bytes.subarray(bundle[0].start, bundle[bundle.length - 1].end));
    // The largest block tells whether compressing the batch is worth the effort.
    const largest = contents.reduce((most, content) => (content.length > most.length ? content : most));
    const trial = encoder.encode(largest);
    let isCompressible = true;
    yield trial.then((block) => (isCompressible = !isPlain(block)));
    for (const content of contents) {
      if (content === largest) encodings.push(trial);
      else encodings.push(isCompressible ? encoder.encode(content) : Promise.resolve(encoder.plain(content)));
      yield;
    }
    let blocks: StoredBlock[] = [];
    let arePlain: boolean[] = [];
    engine.space.spend(out.length);
    yield Promise.all(encodings)
      .then(async (payloads) => {
        arePlain = payloads.map(isPlain);
        blocks = await engine.segments.append(payloads);
      })
      .catch((error) => engine.stopped ?? engine.fail(error));
    for (const [index, block] of blocks.entries()) {
      this.replaceValues(bundles[index], block, arePlain[index]);
      engine.segments.release(block);
      yield;
    }
    this.endWrite?.();
    this.endWrite = undefined;
    this.bundles = [];
    encoder.clear();
    out.consume(out.length, KEPT_BYTES);
  }

  private replaceValues(bundle: readonly Copied[], block: StoredBlock, isBlockPlain: boolean): void {
    const first = bundle[0].start;
    const blockBytes = bundle[bundle.length - 1].end - first;
    for (const { db, key, kindId, start, end } of bundle) {
      const value = new Slice(this.out.bytes, start, end);
      const checksum = isBlockPlain ? crc32(value.view()) : 0;
      const spot = { block, blockBytes, offset: start - first, length: end - start, checksum };
      this.engine.spills.replace({ db, key, kindId, value, spot });
    }
  }
}
