import type { Steps } from '../memory/steps.ts';
import type { Engine } from './engine.ts';
import type { Entry } from './keyspace.ts';
import { Walks } from './reclaimer.ts';

/** Moves what is left in sparse pages of the arena, so that those pages go back to the system. */
export class Compactor {
  private isRunning = false;
  private freedBytesAtLastRun = 0;

  constructor(private readonly engine: Engine) {}

  /** Starts once a third of the memory in use is holes, so that the walk over all keys is paid for. */
  consider(): void {
    const { arena, reclaimer, scheduler } = this.engine;
    const holeBytes = Math.min(arena.touchedBytes - arena.liveBytes, arena.freedBytes - this.freedBytesAtLastRun);
    if (this.isRunning || !reclaimer.isIdle || holeBytes < Math.max(arena.pageBytes, arena.liveBytes / 2)) return;
    this.isRunning = true;
    void scheduler.run(this.compact());
  }

  private *compact(): Steps {
    const { arena, keyspaces, largeValues, reclaimer } = this.engine;
    const walks = new Walks(reclaimer);
    const visit = (entry: Entry): void => {
      const large = largeValues.of(entry);
      if (large !== undefined) walks.add(large, large.evacuate());
    };
    const freedBytesAtStart = arena.freedBytes;
    let movedBytes = 0;
    arena.beginDrain();
    for (const { contents } of keyspaces) walks.add(contents, contents.keys.evacuate(visit));
    while (!walks.isDone) {
      const before = arena.freedBytes;
      const wait = walks.step();
      movedBytes += arena.freedBytes - before;
      yield wait;
    }
    arena.endDrain();
    // What clients and the sweep freed meanwhile counts toward the next run.
    this.freedBytesAtLastRun = freedBytesAtStart + movedBytes;
    this.isRunning = false;
  }
}
