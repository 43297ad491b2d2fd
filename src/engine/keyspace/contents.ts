import { Dictionary } from '../../memory/dictionary.ts';
import type { Steps } from '../../memory/steps.ts';
import type { TieIndex } from '../../memory/tie-index.ts';
import type { Garbage } from '../resources/reclaimer.ts';
import type { EngineCore } from './engine-core.ts';
import { NEVER } from './lifetimes.ts';

/** The sum of the deadlines is kept in two parts, each of which a double holds exactly. */
const SUM_UNIT_MS = 2 ** 24;
const MAX_SUMMED_MS = 2 ** 48;

/** Shorter chains make a lookup among a million keys 5% quicker. For more keys than this, memory counts for more. */
const MAX_SPARE_BUCKETS = 2 ** 20;

/** The keys of one database, with their counts. FLUSHDB replaces this object, and SWAPDB exchanges two of them. */
export class Contents implements Garbage {
  /**
   * The dictionary's heap is the deadline index. It orders keys by the earliest deadline of the key or its elements.
   */
  readonly keys: Dictionary;
  /** Made with the first tie, so that a database without ties pays nothing for them. */
  ties: TieIndex | undefined = undefined;
  /** Keys that have a deadline of their own. */
  timedCount = 0;
  /** Keys whose value holds an element with a deadline. */
  elementTimedCount = 0;
  private sumHigh = 0;
  private sumLow = 0;

  constructor(private readonly engine: EngineCore) {
    this.keys = new Dictionary(engine.records, MAX_SPARE_BUCKETS);
  }

  /** The mean of the keys' own deadlines, or 0 if no key has a deadline. */
  get meanDeadlineMs(): number {
    return this.timedCount === 0 ? 0 : (this.sumHigh * SUM_UNIT_MS + this.sumLow) / this.timedCount;
  }

  /** Adds a key's own deadline to the counts (`sign` is 1), or removes it (`sign` is -1). */
  tally(deadlineMs: number, sign: 1 | -1): void {
    if (deadlineMs === NEVER) return;
    const summedMs = Math.min(deadlineMs, MAX_SUMMED_MS);
    const high = Math.floor(summedMs / SUM_UNIT_MS);
    this.timedCount += sign;
    this.sumHigh += sign * high;
    this.sumLow += sign * (summedMs - high * SUM_UNIT_MS);
  }

  *free(): Steps {
    if (this.ties !== undefined) yield* this.ties.free();
    yield* this.keys.free((entry) => {
      this.engine.largeValues.dispose(entry);
      this.engine.spills.release(entry);
    });
  }
}
