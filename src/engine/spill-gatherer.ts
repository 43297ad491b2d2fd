import type { Slice } from '../memory/slice.ts';
import type { Steps } from '../memory/steps.ts';
import type { StoredBlock } from '../storage/segment.ts';
import type { Engine } from './engine.ts';
import { KeyHand } from './key-hand.ts';
import { type Keyspace, MISSING } from './keyspace.ts';

/** Brings back the spilled values whose blocks are mostly dead, so that those go. They are still cold, and spill again. */
export class SpillGatherer {
  private isRunning = false;
  private deadBytesAtLastRun = 0;

  constructor(private readonly engine: Engine) {}

  consider(): void {
    const { scheduler, spills, tuning } = this.engine;
    this.deadBytesAtLastRun = Math.min(this.deadBytesAtLastRun, spills.deadBytes);
    const newDeadBytes = spills.deadBytes - this.deadBytesAtLastRun;
    if (this.isRunning || newDeadBytes <= Math.max(spills.liveBytes, tuning.segmentBytes)) return;
    this.isRunning = true;
    void scheduler.run(this.gather());
  }

  private *gather(): Steps {
    const { blocks, memory, spills } = this.engine;
    const hand = new KeyHand(this.engine);
    for (let steps = hand.roundSteps; steps > 0 && memory.isWithinLimit; steps--) {
      const found: { readonly db: Keyspace; readonly key: Slice; readonly block: StoredBlock }[] = [];
      hand.step((db, entry) => {
        if (spills.has(entry) && spills.isWasteful(entry))
          found.push({ db, key: db.nameOf(entry).clone(), block: spills.blockOf(entry) });
      });
      let contents = new Map<StoredBlock, Buffer>();
      const read = async (): Promise<void> => {
        contents = await blocks.read(found.map(({ block }) => block));
      };
      yield found.length === 0 ? undefined : read();
      for (const { db, key, block } of found) {
        const entry = db.stored(key);
        const content = contents.get(block);
        if (content && entry !== MISSING && spills.has(entry) && spills.blockOf(entry) === block)
          spills.load(db, entry, content);
      }
      memory.consider();
      while (!memory.isWithinLimit && memory.running !== undefined) yield memory.running;
    }
    this.deadBytesAtLastRun = spills.deadBytes;
    this.isRunning = false;
  }
}
