import type { Engine } from '../../../engine/engine.ts';
import type { DiskFile } from '../../../host/disk.ts';
import { UNPUBLISHED } from '../../../storage/frame-writer.ts';

/** A start removes a file with such a name. */
const NAME = `split.ebb${UNPUBLISHED}`;

/** Batches are joined up to this size, so that the new shard needs far fewer appends than its parent, and catches up. */
const PIECE_BYTES = 256 * 1024;

/** The batches that the new shard has yet to get. They are on disk, since copying and loading a large shard takes long. */
export class Spool {
  /** The sizes of the pieces that wait, the oldest first. */
  private readonly pieces: number[] = [];
  private readOffset = 0;
  private writeOffset = 0;

  private constructor(
    private readonly engine: Engine,
    private readonly file: DiskFile,
  ) {}

  static async create(engine: Engine): Promise<Spool> {
    return new Spool(engine, await engine.disk.create(NAME));
  }

  get sizeBytes(): number {
    return this.writeOffset - this.readOffset;
  }

  /** Calls must not overlap. */
  async add(payload: Buffer): Promise<void> {
    const { engine, pieces } = this;
    if (engine.space.room() < payload.length) throw new Error('the disk is nearly full');
    engine.space.spend(payload.length);
    await this.file.write(this.writeOffset, [payload]);
    this.writeOffset += payload.length;
    if (pieces.length > 0 && pieces[pieces.length - 1] < PIECE_BYTES) pieces[pieces.length - 1] += payload.length;
    else pieces.push(payload.length);
  }

  /** The oldest batches, as one payload. Something must be waiting. */
  take(): Promise<Buffer> {
    const sizeBytes = this.pieces.shift() as number;
    this.readOffset += sizeBytes;
    return this.file.read(this.readOffset - sizeBytes, sizeBytes);
  }

  async remove(): Promise<void> {
    await Promise.allSettled([this.file.close(), this.engine.disk.remove(NAME)]);
  }
}
