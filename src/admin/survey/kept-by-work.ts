import type { Entry, Keyspace } from '../../engine/keyspace/keyspace.ts';
import { countsOf } from '../../values/queue/glance.ts';
import { queueKind } from '../../values/queue/queue-kind.ts';
import { add, bytesOfKey, nothing, scaled } from './weigh.ts';

/** Longer keys are cut to this length. No HTTP request can name such a key anyway. */
const MAX_KEY_BYTES = 16 * 1024;

export interface KeptKey {
  readonly key: Buffer;
  readonly type: string;
  readonly bytes: number;
  /** The number of messages if the key is a queue, and otherwise `null`. */
  readonly messages: number | null;
}

/** Adds up the keys that are exempt from a policy's `ttl` because they have pending work, and remembers the largest. */
export class KeptByWork {
  private readonly all = nothing();
  private rows: KeptKey[] = [];

  constructor(private readonly rowCount: number) {}

  add(db: Keyspace, entry: Entry, weight: number): void {
    const key = db.nameOf(entry);
    const bytes = bytesOfKey(db, entry);
    add(this.all, weight, bytes * weight);
    this.rows.push({
      key: key.part(0, Math.min(key.length, MAX_KEY_BYTES)).clone().bytes,
      type: db.kindOf(entry).name,
      bytes,
      messages: db.kindOf(entry) === queueKind ? countsOf(db, entry).count : null,
    });
    if (this.rows.length > 2 * this.rowCount) this.rows = this.largest();
  }

  /** `factor` scales a sample up to the whole. */
  show(factor: number) {
    return { ...scaled(this.all, factor), rows: this.largest() };
  }

  private largest(): KeptKey[] {
    return this.rows.toSorted((a, b) => b.bytes - a.bytes).slice(0, this.rowCount);
  }
}
