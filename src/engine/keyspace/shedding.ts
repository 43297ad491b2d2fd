import { STEP_ITEMS, type Steps } from '../../memory/steps.ts';
import { scanTable } from '../../requests/scan.ts';
import { type SlotRange, slotOf } from '../../requests/slots.ts';
import { deleteKey } from './key-effects.ts';
import type { Entry, Keyspace } from './keyspace.ts';

/**
 * After a split, both shards have all of the keys, and each sheds those of the other. Such a key counts as due until it
 * is removed, so nothing reads it. It lives on in the other shard, so its removal is no expiry and has no consequence.
 */
export class Shedding {
  /** Resolves when no key of another shard is left, or the engine has stopped. */
  readonly done: Promise<void>;
  private readonly steps = this.walk();

  /** `kept` are the slots that stay. */
  constructor(
    private readonly db: Keyspace,
    private readonly kept: SlotRange,
  ) {
    db.shedding = this;
    this.done = db.engine.scheduler.run(this.steps);
  }

  includes(entry: Entry): boolean {
    const slot = slotOf(this.db.nameOf(entry));
    return slot < this.kept[0] || slot > this.kept[1];
  }

  remove(entry: Entry): void {
    this.db.engine.runner.runAs('upkeep', () => deleteKey(this.db, entry, 'shed'));
  }

  /** For a transaction or a script that needs all keys, and cannot wait. */
  finishNow(): void {
    while (!this.steps.next().done);
  }

  private *walk(): Steps {
    const { db } = this;
    const { gate } = db.engine;
    let cursor = 0;
    do {
      const foreign: Entry[] = [];
      cursor = scanTable(db.contents.keys.table, cursor, STEP_ITEMS, (entry) => {
        if (this.includes(entry)) foreign.push(entry);
      });
      // A scan may meet a key twice, and the second removal would free a record that is already free.
      for (const entry of new Set(foreign)) this.remove(entry);
      yield gate.isCongested ? gate.committed() : undefined;
    } while (cursor !== 0);
    db.shedding = undefined;
  }
}
