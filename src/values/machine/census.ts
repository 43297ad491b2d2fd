import type { Contents } from '../../engine/contents.ts';
import type { Engine, Part } from '../../engine/engine.ts';
import type { Entry, Keyspace } from '../../engine/keyspace.ts';
import { ByteWriter } from '../../memory/byte-writer.ts';
import { Slice } from '../../memory/slice.ts';
import { Flag, isUnfinished, type Packed } from './packed.ts';
import { Tags } from './tags.ts';

export interface Usage {
  unfinished: number;
  failed: number;
}

interface Roll {
  /** By the tag of a definition. */
  readonly usages: Map<string, Usage>;
  /** The names of the busy instances, by id. As text, since a small `Buffer` would keep its whole pool alive. */
  readonly busy: Map<string, string>;
}

export interface Home {
  readonly db: Keyspace;
  readonly key: Slice;
}

/**
 * How many unfinished instances each definition has, and where the busy ones are. Mutators keep it, so it is right
 * after replay. It goes by a database's contents, so a flush or a swap needs no word to it.
 */
export class Census implements Part {
  /** For building one instance's bytes, and its tail. */
  readonly scratch = new ByteWriter();
  readonly tailScratch = new ByteWriter();
  readonly tags = new Tags();
  private readonly rolls = new WeakMap<Contents, Roll>();

  constructor(private readonly engine: Engine) {}

  tidy(): void {}

  /** Counts an instance in, with 1, or out, with -1. */
  tally(db: Keyspace, entry: Entry, packed: Packed, sign: 1 | -1): void {
    if (!isUnfinished(packed)) return;
    const { usages, busy } = this.rollOf(db);
    const tag = this.tags.textOf(packed.tag);
    const usage = usages.get(tag) ?? { unfinished: 0, failed: 0 };
    usage.unfinished += sign;
    if (packed.flags & Flag.failed) usage.failed += sign;
    usages.set(tag, usage);
    if ((packed.flags & Flag.busy) === 0) return;
    if (sign === 1) busy.set(packed.id.toString(), db.nameOf(entry).toString('latin1'));
    else busy.delete(packed.id.toString());
  }

  /** Over all databases, by tag, of the definitions that have unfinished instances. */
  usages(): Map<string, Usage> {
    const total = new Map<string, Usage>();
    for (const db of this.engine.databases) {
      for (const [tag, { unfinished, failed }] of this.rollOf(db).usages) {
        const sum = total.get(tag) ?? { unfinished: 0, failed: 0 };
        if (unfinished > 0) total.set(tag, { unfinished: sum.unfinished + unfinished, failed: sum.failed + failed });
      }
    }
    return total;
  }

  busyIds(): string[] {
    return this.engine.databases.flatMap((db) => [...this.rollOf(db).busy.keys()]);
  }

  /** Where a busy instance is now. */
  homeOf(id: string): Home | undefined {
    for (const db of this.engine.databases) {
      const name = this.rolls.get(db.contents)?.busy.get(id);
      if (name !== undefined) return { db, key: Slice.of(Buffer.from(name, 'latin1')) };
    }
    return undefined;
  }

  private rollOf({ contents }: Keyspace): Roll {
    let roll = this.rolls.get(contents);
    if (roll === undefined) {
      roll = { usages: new Map(), busy: new Map() };
      this.rolls.set(contents, roll);
    }
    return roll;
  }
}
