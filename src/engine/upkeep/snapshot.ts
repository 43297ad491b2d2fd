import type { ByteWriter } from '../../memory/byte-writer.ts';
import type { Lifetime } from '../../memory/lifetime.ts';
import { Slice } from '../../memory/slice.ts';
import type { Steps } from '../../memory/steps.ts';
import type { Link } from '../../memory/tie-index.ts';
import { EffectLog } from '../commit/effect-log.ts';
import type { Contents } from '../keyspace/contents.ts';
import type { EngineCore } from '../keyspace/engine-core.ts';
import { KEY_COUNT } from '../keyspace/key-effects.ts';
import type { Entry, Keyspace } from '../keyspace/keyspace.ts';
import type { Effect, KeyImage } from '../keyspace/kind.ts';
import { saveLinks } from '../keyspace/ties.ts';
import { Walks } from '../resources/reclaimer.ts';

/** Small enough that computing a part's checksum does not stall clients. */
const PART_BYTES = 1024 * 1024;

/** The C library returns a freed buffer of this size to the system. Smaller buffers would stay behind as holes in its heap. */
const BACKLOG_BYTES = 32 * 1024 * 1024;

/** A finished part, and the log that holds its bytes unless they have been moved. */
interface Part {
  readonly payload: Buffer;
  readonly log?: EffectLog;
}

/**
 * A point-in-time copy of all keys, as the effects that would rebuild them. It is produced in parts while the keys go
 * on changing. It must be read to its end, even if the parts are thrown away, because it pins the data that it walks.
 */
export class Snapshot {
  private readonly walks: Walks;
  private readonly full: Part[] = [];
  private filling = new EffectLog();
  private spare: EffectLog | undefined = undefined;
  /** Unused room for parts that must wait. Writes to many unsaved keys can fill parts much faster than the disk takes them. */
  private backlogRoom: Buffer = Buffer.alloc(0);

  constructor(private readonly engine: EngineCore) {
    this.walks = new Walks(engine.reclaimer);
    for (const db of engine.keyspaces) {
      if (db.contents.keys.count > 0) this.record(KEY_COUNT, db.index, Slice.EMPTY).varint(db.contents.keys.count);
      const { contents } = db;
      contents.ties?.beginSave();
      this.walks.add(
        contents,
        contents.keys.save((entry) => this.saveKey(db, contents, entry)),
      );
    }
  }

  /** Each part is valid until the next is asked for. */
  async *parts(): AsyncGenerator<Buffer> {
    for (;;) {
      await this.engine.scheduler.run(this.fill());
      this.engine.assertRunning();
      const part = this.full.shift();
      if (part === undefined) return;
      yield part.payload;
      part.log?.clear();
      this.spare ??= part.log;
    }
  }

  record(effect: Effect, database: number, key: Slice): ByteWriter {
    if (this.filling.sizeBytes >= PART_BYTES) this.endPart();
    return this.filling.record(effect, database, key);
  }

  private *fill(): Steps {
    while (this.full.length === 0 && !this.walks.isDone) yield this.walks.step();
    if (this.full.length === 0 && this.filling.sizeBytes > 0) this.endPart();
  }

  private endPart(): void {
    const payload = this.filling.payload();
    if (this.full.length > 0) {
      this.full.push({ payload: this.copyToBacklog(payload) });
      this.filling.clear();
    } else {
      this.full.push({ payload, log: this.filling });
      this.filling = this.spare ?? new EffectLog();
      this.spare = undefined;
    }
  }

  private copyToBacklog(payload: Buffer): Buffer {
    const { length } = payload;
    const room =
      length <= this.backlogRoom.length ? this.backlogRoom : Buffer.allocUnsafeSlow(Math.max(length, BACKLOG_BYTES));
    this.backlogRoom = room.subarray(length);
    return room.subarray(0, payload.copy(room));
  }

  /** `db` is where the key was at the snapshot's moment, whatever has been flushed or swapped since. */
  private saveKey(db: Keyspace, { keys, ties }: Contents, entry: Entry): void {
    const large = db.large(entry);
    const key = large === undefined ? db.nameOf(entry) : db.nameOf(entry).clone();
    const image = new SnapshotKey(this, db.index, key, keys.lifetimeOf(entry));
    if (this.engine.spills.has(entry)) this.engine.spills.save(db, entry, image);
    else if (large === undefined) db.kindOf(entry).saveInline?.(db.inline(entry), image, db);
    const links = db.isTied(entry) ? ties?.linksOf(entry, true) : undefined;
    if (large !== undefined)
      this.walks.add(large, links === undefined ? large.save(image) : thenLinks(large.save(image), links, image));
    else if (links !== undefined) saveLinks(links, image);
  }
}

function* thenLinks(steps: Steps, links: readonly Link[], image: KeyImage): Steps {
  yield* steps;
  saveLinks(links, image);
}

class SnapshotKey implements KeyImage {
  constructor(
    private readonly snapshot: Snapshot,
    private readonly database: number,
    private readonly key: Slice,
    readonly lifetime: Lifetime,
  ) {}

  record(effect: Effect): ByteWriter {
    return this.snapshot.record(effect, this.database, this.key);
  }
}
