import type { Entry } from '../../engine/keyspace.ts';
import { NEVER } from '../../engine/lifetimes.ts';
import type { DatabasePolicies } from '../policies/database-policies.ts';
import { add, bytesOfKey, lastingShare, nothing, scaled } from './weigh.ts';

/** What expires in each of a row of equal steps. */
class Horizon {
  private readonly keys: Float64Array;
  private readonly bytes: Float64Array;

  constructor(
    private readonly stepMs: number,
    stepCount: number,
  ) {
    this.keys = new Float64Array(stepCount);
    this.bytes = new Float64Array(stepCount);
  }

  /** Returns whether it reaches that far. A step includes its end, when what expires then is gone. */
  add(afterMs: number, sizeBytes: number): boolean {
    const step = Math.max(Math.ceil(afterMs / this.stepMs) - 1, 0);
    if (step >= this.keys.length) return false;
    this.keys[step]++;
    this.bytes[step] += sizeBytes;
    return true;
  }

  show(factor: number) {
    const scale = (value: number): number => Math.round(value * factor);
    return { stepMs: this.stepMs, keys: Array.from(this.keys, scale), bytes: Array.from(this.bytes, scale) };
  }
}

/** Adds up when keys will expire, and those that will not. */
export class ForecastTally {
  private readonly fromMs: number;
  private readonly minute = new Horizon(1000, 60);
  private readonly hour = new Horizon(60_000, 60);
  private readonly day = new Horizon(1_800_000, 48);
  private readonly month = new Horizon(86_400_000, 30);
  private readonly later = nothing();
  private readonly within = nothing();
  private readonly never = nothing();

  constructor(private readonly policies: DatabasePolicies) {
    this.fromMs = policies.db.engine.nowMs;
  }

  add(entry: Entry): void {
    const { db } = this.policies;
    const sizeBytes = bytesOfKey(db, entry);
    const afterMs = db.deadlineOf(entry) - this.fromMs;
    if (afterMs === NEVER) {
      const share = lastingShare(this.policies, entry);
      add(this.never, share > 0 ? 1 : 0, sizeBytes * share);
      add(this.within, share > 0 ? 0 : 1, sizeBytes * (1 - share));
    } else if (!this.month.add(afterMs, sizeBytes)) add(this.later, 1, sizeBytes);
    else if (this.day.add(afterMs, sizeBytes) && this.hour.add(afterMs, sizeBytes)) this.minute.add(afterMs, sizeBytes);
  }

  /** `factor` scales a sample up to the whole. */
  show(factor: number) {
    const { minute, hour, day, month } = this;
    return {
      from: this.fromMs,
      horizons: {
        minute: minute.show(factor),
        hour: hour.show(factor),
        day: day.show(factor),
        month: month.show(factor),
      },
      later: scaled(this.later, factor),
      within: scaled(this.within, factor),
      never: scaled(this.never, factor),
    };
  }
}
