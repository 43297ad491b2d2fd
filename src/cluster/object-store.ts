import { createHash } from 'node:crypto';
import { UnavailableError } from './failures.ts';
import type { Layout } from './layout.ts';

/** Chunks that a download has asked for and not yet got. */
const READ_AHEAD = 4;

/** An object, and where its chunks lie in the bucket's stream. */
export interface StoredObject {
  /** No other object has ever had it. */
  readonly name: string;
  readonly id: string;
  readonly firstIndex: number;
  readonly chunkCount: number;
  readonly digest: string;
}

/** Base64 for URLs, but with its padding, as the object store has it. */
const base64 = (bytes: Buffer): string => bytes.toString('base64').replaceAll('+', '-').replaceAll('/', '_');

/**
 * The cluster's bucket, in the format of JetStream's object store, so NATS's own tools list and fetch what it holds.
 * NATS's client is not used for it: that purges, which `NatsStream` must not, and holds a whole download in memory.
 */
export class ObjectStore {
  constructor(private readonly layout: Layout) {}

  async put(
    label: string,
    pieces: AsyncIterable<Buffer> | Iterable<Buffer>,
    signal: AbortSignal,
  ): Promise<StoredObject> {
    const { bucket, link, objects } = this.layout;
    const { pieceBytes } = link;
    const id = Array.from({ length: 16 }, () => link.host.random.below(36).toString(36)).join('');
    const name = `${id}/${label}`;
    const [chunkSubject, metaSubject] = this.subjectsOf({ name, id });
    const firstIndex = (await objects.extent()).lastIndex + 1;
    let chunkCount = 0;
    const append = async (subject: string, bytes: Buffer): Promise<void> => {
      if (!(await objects.append(firstIndex + chunkCount, { subject, bytes }, signal)))
        throw new UnavailableError('another node is writing to the object store');
    };
    const hash = createHash('sha256');
    let size = 0;
    for await (const piece of pieces) {
      hash.update(piece);
      size += piece.length;
      for (let start = 0; start < piece.length; start += pieceBytes, chunkCount++)
        await append(chunkSubject, piece.subarray(start, start + pieceBytes));
    }
    const digest = `SHA-256=${base64(hash.digest())}`;
    const meta = { name, bucket, nuid: id, size, chunks: chunkCount, digest, options: { max_chunk_size: pieceBytes } };
    await append(metaSubject, Buffer.from(JSON.stringify(meta)));
    return { name, id, firstIndex, chunkCount, digest };
  }

  /** The object is sound only if this comes to its end. */
  async *get({ name, firstIndex, chunkCount, digest }: StoredObject, signal: AbortSignal): AsyncGenerator<Buffer> {
    const { link, objects } = this.layout;
    const hash = createHash('sha256');
    for (let done = 0; done < chunkCount; done += READ_AHEAD) {
      const reads = Array.from({ length: Math.min(READ_AHEAD, chunkCount - done) }, (_, at) =>
        link.persist(() => objects.read(firstIndex + done + at), signal),
      );
      for (const chunk of await Promise.all(reads)) {
        if (chunk === undefined) throw new UnavailableError(`the object store lacks part of ${name}`);
        hash.update(chunk);
        yield chunk;
      }
    }
    if (`SHA-256=${base64(hash.digest())}` !== digest) throw new Error(`the object ${name} on NATS is damaged`);
  }

  /** The subjects of every other object that is there now, and of what unfinished uploads have left. */
  async allBut(kept: readonly StoredObject[]): Promise<string[]> {
    const keptSubjects = new Set(kept.flatMap((object) => this.subjectsOf(object)));
    return (await this.layout.objects.subjects()).filter((subject) => !keptSubjects.has(subject));
  }

  private subjectsOf({ name, id }: Pick<StoredObject, 'name' | 'id'>): [string, string] {
    const { bucket } = this.layout;
    return [`$O.${bucket}.C.${id}`, `$O.${bucket}.M.${base64(Buffer.from(name))}`];
  }
}
