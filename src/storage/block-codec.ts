import { promisify } from 'node:util';
import zlib from 'node:zlib';
import { ScratchSpace } from '../memory/scratch-space.ts';
import { CopyWorkspace, compressByCopies, expandCopies, SLACK_BYTES } from './copy-codec.ts';

// A block as a segment holds it: a byte for the method, the content's length in 32 bits, then the bytes.

const PLAIN = 0;
const BROTLI = 1;
/** Methods 2 and 3 are those of block-slots.ts. */
const COPIES = 4;
const HEADER_BYTES = 5;

/** Where the content of an uncompressed block begins. */
export const PLAIN_CONTENT_OFFSET = HEADER_BYTES;

/** Compressing less than this costs more time than it saves space. */
const MIN_COMPRESSED_BYTES = 4096;

/** A smaller saving is not worth decompressing at every read. */
const MAX_PACKED_SHARE = 0.7;

/** If copies alone shrink a block to this share, what Brotli would save beyond that is not worth its slower reads. */
const MAX_COPIES_SHARE = 0.55;

/**
 * Blocks up to this size, which include a stream's usual block, are handled on the main thread. That costs about as
 * much as the trip to the thread pool would.
 */
const MAX_INLINE_BYTES = 80 * 1024;

/** The largest output chunk of a compression. Each chunk takes its own trip to the thread pool. */
const MAX_OUTPUT_BYTES = 256 * 1024;

/** The most that is allocated at once on the word of a block's header. Longer content is assembled from pieces. */
const MAX_CLAIMED_BYTES = 16 * 1024 * 1024;

const { BROTLI_PARAM_LGWIN, BROTLI_PARAM_QUALITY, Z_MIN_CHUNK } = zlib.constants;

/** Encodes batches of blocks in the same memory. A block is valid until `clear`. */
export class BlockEncoder {
  private readonly scratch: ScratchSpace;
  private workspace: CopyWorkspace | undefined = undefined;

  /** Blocks beyond `batchBytes` get buffers of their own. */
  constructor(batchBytes = 0) {
    this.scratch = new ScratchSpace(batchBytes);
  }

  /** Encodes a block, compressed if that pays. The caller may reuse `content` as soon as the call returns. */
  async encode(content: Buffer): Promise<Buffer> {
    if (content.length >= MIN_COMPRESSED_BYTES && content.length <= MAX_INLINE_BYTES) {
      this.workspace ??= new CopyWorkspace();
      const copies = compressByCopies(content, Math.floor(content.length * MAX_COPIES_SHARE), this.workspace);
      if (copies !== undefined) return this.withHeader(COPIES, content.length, copies);
    }
    const options = { params: { [BROTLI_PARAM_QUALITY]: 1, [BROTLI_PARAM_LGWIN]: 16 } };
    const plain = content.length > MAX_INLINE_BYTES ? Buffer.from(content) : content;
    let packed = plain;
    if (plain.length > MAX_INLINE_BYTES)
      packed = await promisify(zlib.brotliCompress)(plain, {
        ...options,
        chunkSize: Math.min(plain.length, MAX_OUTPUT_BYTES),
      });
    else if (plain.length >= MIN_COMPRESSED_BYTES) packed = zlib.brotliCompressSync(plain, options);
    return packed.length <= plain.length * MAX_PACKED_SHARE
      ? this.withHeader(BROTLI, plain.length, packed)
      : this.plain(plain);
  }

  plain(content: Buffer): Buffer {
    return this.withHeader(PLAIN, content.length, content);
  }

  clear(): void {
    this.scratch.clear();
  }

  private withHeader(method: number, contentBytes: number, bytes: Buffer): Buffer {
    const block = this.scratch.take(HEADER_BYTES + bytes.length);
    block[0] = method;
    block.writeUInt32LE(contentBytes, 1);
    block.set(bytes, HEADER_BYTES);
    return block;
  }
}

export const encodeBlock = (content: Buffer): Promise<Buffer> => new BlockEncoder().encode(content);

export const plainBlock = (content: Buffer): Buffer => new BlockEncoder().plain(content);

export function isPlain(block: Buffer): boolean {
  return block[0] === PLAIN;
}

export function contentBytesOf(block: Buffer): number {
  return block.readUInt32LE(1);
}

/** How long a `spare` must be for a decoding to use it. 0 if the decoding would use none. */
export function decodingBytesOf(block: Buffer): number {
  if (block[0] === COPIES) return Math.min(contentBytesOf(block), MAX_INLINE_BYTES) + SLACK_BYTES;
  return isPlain(block) ? block.length - HEADER_BYTES : 0;
}

/** The result never shares memory with `block`. It may be a view of `spare`. */
export function decodeBlockNow(block: Buffer, spare?: Buffer): Buffer {
  const bytes = block.subarray(HEADER_BYTES);
  if (block[0] === COPIES) return expandCopies(bytes, Math.min(contentBytesOf(block), MAX_INLINE_BYTES), spare);
  if (!isPlain(block)) return zlib.brotliDecompressSync(bytes, outputOf(block));
  return spare !== undefined && spare.length >= bytes.length
    ? spare.subarray(0, bytes.copy(spare))
    : Buffer.from(bytes);
}

export async function decodeBlock(block: Buffer, spare?: Buffer): Promise<Buffer> {
  if (isPlain(block) || contentBytesOf(block) <= MAX_INLINE_BYTES) return decodeBlockNow(block, spare);
  return promisify(zlib.brotliDecompress)(block.subarray(HEADER_BYTES), outputOf(block));
}

/** Sizes zlib's output chunk one byte larger than the content, so that the result is one buffer and is not copied. */
function outputOf(block: Buffer): zlib.BrotliOptions {
  const contentBytes = contentBytesOf(block);
  const chunkSize = Math.max(Math.min(contentBytes, MAX_CLAIMED_BYTES) + 1, Z_MIN_CHUNK);
  return { chunkSize, maxOutputLength: contentBytes };
}
