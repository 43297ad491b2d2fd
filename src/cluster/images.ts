import { createHash } from 'node:crypto';
import type { HeldFiles } from '../admin/backup/held-files.ts';
import { CHECKPOINT_NAME } from '../storage/checkpoint.ts';
import { SYNC_EVERY_BYTES, UNPUBLISHED } from '../storage/frame-writer.ts';
import type { LiveMap } from '../storage/live-map.ts';
import { segmentNumber } from '../storage/segment.ts';
import type { Backend, ObjectStore, Pieces, StoredObject } from './backend.ts';
import { type Coverage, coverageOf, covers } from './coverage.ts';
import { UnavailableError } from './failures.ts';
import type { Lineage } from './lineage.ts';
import { readEntry } from './log-search.ts';
import type { NodeDirectory } from './node-directory.ts';

/** Lists the objects of an image, by file name. An image is an uploaded checkpoint and the segments that it names. */
export interface Manifest {
  readonly sequence: number;
  /** The lineage at the time of the upload. Release 0.1.0 stored none. */
  readonly lineage?: Lineage;
  readonly files: Readonly<Record<string, StoredObject>>;
}

export interface Image {
  /** The payload of the journal's `image` entry, which locates the manifest. */
  readonly reference: Buffer;
  /** The objects that can be removed once the journal holds `reference`. */
  readonly garbage: readonly string[];
}

/** The journal's latest image, as one message describes it. */
export interface LatestImage extends Manifest {
  /** No ending whose remains the image's segments hold is older than this. */
  readonly firstEndingMs: number | undefined;
}

export interface UploadOptions {
  /** The checkpoint's map, with which `held` leaves out the segments' dead bytes. */
  readonly liveMap?: LiveMap;
  /** Whether to replace each uploaded segment in which something has died since its upload. */
  readonly erases?: boolean;
}

interface UploadedSegment {
  readonly object: StoredObject;
  /** The digest of the object's bytes. */
  readonly digest: string;
  /** The bytes of the segment that the object has, or `undefined` if it was uploaded without a map. */
  coverage: Coverage | undefined;
}

/** Moves checkpoints and their segments between one instance's directory and the object store. */
export class Images {
  private readonly store: ObjectStore;
  /**
   * The segments that are already uploaded, by file name. An instance never gives one name to two segments. Objects
   * that another node uploaded are never reused, because a deposed owner may still be removing them.
   */
  private segments = new Map<string, UploadedSegment>();
  /** Whether this node is sure that no other node has become the owner. */
  isLeased = (): boolean => true;

  constructor(
    private readonly backend: Backend,
    private readonly signal: AbortSignal,
  ) {
    this.store = backend.objects;
  }

  /** Uploads the checkpoint, the segments that are not uploaded yet, and a manifest. */
  async upload(held: HeldFiles, sequence: number, lineage: Lineage, options: UploadOptions = {}): Promise<Image> {
    const files: Record<string, StoredObject> = {};
    for (const [index, { name }] of held.files.entries()) {
      const pieces = (): AsyncGenerator<Buffer> => held.piecesOf(index);
      files[name] = await (name === CHECKPOINT_NAME ? this.put(name, pieces) : this.putSegment(name, pieces, options));
    }
    this.segments = new Map([...this.segments].filter(([name]) => name in files));
    const manifest = await this.put('manifest.json', () => [toJson({ sequence, lineage, files } satisfies Manifest)]);
    const kept = [manifest, ...Object.values(files)];
    const garbage = await this.backend.link.persist(() => this.store.allBut(kept), this.signal);
    return { reference: toJson(manifest), garbage };
  }

  async remove(garbage: readonly string[]): Promise<void> {
    for (const each of garbage) await this.backend.link.persist(() => this.store.remove(each), this.signal);
  }

  /**
   * Downloads an image into an empty directory. The checkpoint gets its real name last, so that an interrupted download
   * is never taken for a whole checkpoint.
   */
  async download({ sequence, files, firstEndingMs }: LatestImage, directory: NodeDirectory): Promise<void> {
    const { disk } = directory;
    for (const [name, object] of Object.entries(files)) {
      // The names come from the network and become paths here, so each name is checked.
      if (name !== CHECKPOINT_NAME && segmentNumber(name) === undefined)
        throw new Error('the object store lists a file that is no part of a checkpoint');
      const file = await disk.create(name === CHECKPOINT_NAME ? name + UNPUBLISHED : name);
      try {
        let [offset, syncedBytes] = [0, 0];
        for await (const chunk of this.store.get(object, this.signal)) {
          await file.write(offset, [chunk]);
          offset += chunk.length;
          if (offset - syncedBytes < SYNC_EVERY_BYTES) continue;
          await file.sync();
          syncedBytes = offset;
        }
        await file.sync();
      } finally {
        await file.close();
      }
    }
    const nowMs = this.backend.link.host.clock.now();
    await directory.startPastAt(sequence, nowMs, firstEndingMs ?? nowMs);
    await disk.syncNames();
    await disk.rename(CHECKPOINT_NAME + UNPUBLISHED, CHECKPOINT_NAME);
    await disk.syncNames();
    await directory.startJournalAfter(sequence);
  }

  async latest(): Promise<LatestImage> {
    const { journal } = this.backend;
    const { imageIndex, firstEndingMs } = await readEntry(journal, (await journal.extent()).lastIndex);
    if (imageIndex === 0) throw new UnavailableError('the journal names no checkpoint');
    return { ...(await this.namedAt(imageIndex)), firstEndingMs };
  }

  /** The image that the journal's message at this index names. */
  async namedAt(imageIndex: number): Promise<Manifest & { readonly reference: Buffer }> {
    const reference = (await readEntry(this.backend.journal, imageIndex)).payload;
    const chunks: Buffer[] = [];
    for await (const chunk of this.store.get(JSON.parse(reference.toString()), this.signal)) chunks.push(chunk);
    return { ...JSON.parse(Buffer.concat(chunks).toString()), reference };
  }

  private async putSegment(
    name: string,
    pieces: () => AsyncGenerator<Buffer>,
    { liveMap, erases }: UploadOptions,
  ): Promise<StoredObject> {
    const known = this.segments.get(name);
    const live = liveMap?.segments.get(segmentNumber(name) as number);
    const coverage = live && coverageOf(live);
    if (known?.coverage !== undefined && coverage !== undefined) {
      // A block that was written while an earlier checkpoint ran was not in that checkpoint's map, so the object lacks it.
      if (covers(known.coverage, coverage) && (!erases || covers(coverage, known.coverage))) return known.object;
    }
    // Two maps may describe the same bytes in different ways, so the bytes decide when the maps differ.
    if (known !== undefined && known.digest === (await digestOf(pieces()))) {
      known.coverage = coverage;
      return known.object;
    }
    let digest = '';
    const object = await this.put(name, async function* () {
      const hash = createHash('sha256');
      for await (const piece of pieces()) {
        hash.update(piece);
        yield piece;
      }
      digest = hash.digest('hex');
    });
    this.segments.set(name, { object, digest, coverage });
    return object;
  }

  private put(label: string, pieces: () => Pieces): Promise<StoredObject> {
    return this.backend.link.persist(() => this.store.put(label, this.ifLeased(pieces), this.signal), this.signal);
  }

  /**
   * Keeps a deposed owner from adding what its successor has just erased. The store asks for the first piece after it
   * has chosen the object's place, and the upload fails if another node writes there, so one check is enough.
   */
  private async *ifLeased(pieces: () => Pieces): AsyncGenerator<Buffer> {
    if (!this.isLeased()) throw new UnavailableError('an upload waits for the lease to be renewed');
    yield* pieces();
  }
}

async function digestOf(pieces: AsyncIterable<Buffer>): Promise<string> {
  const hash = createHash('sha256');
  for await (const piece of pieces) hash.update(piece);
  return hash.digest('hex');
}

const toJson = (value: unknown): Buffer => Buffer.from(JSON.stringify(value));
