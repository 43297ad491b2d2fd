import { NO_STEPS, type Steps } from '../../memory/steps.ts';
import type { Scheduler } from '../work/scheduler.ts';

/** Something that may be too large to free in one go. */
export interface Garbage {
  free(): Steps;
}

/**
 * Frees deleted data in background steps. Data that a checkpoint or a compaction is still walking is pinned, and freed
 * later.
 */
export class Reclaimer {
  /** The size of evicted values that are still being freed. The memory limit counts these bytes as free already. */
  writtenOffBytes = 0;
  /** Set while the reclaimer is working. Resolves when everything that is not pinned has been freed. */
  running: Promise<void> | undefined = undefined;
  private readonly queue: Garbage[] = [];
  private readonly writtenOff = new Map<Garbage, number>();
  private readonly pins = new Map<Garbage, { count: number; isDisposed: boolean }>();

  constructor(private readonly scheduler: Scheduler) {}

  get isIdle(): boolean {
    return this.running === undefined && this.pins.size === 0;
  }

  dispose(garbage: Garbage): void {
    const pin = this.pins.get(garbage);
    if (pin !== undefined) {
      pin.isDisposed = true;
      return;
    }
    this.queue.push(garbage);
    this.running ??= this.scheduler.run(this.freeAll());
  }

  /** For garbage of a few blocks, which is freed at once unless it is pinned. */
  disposeSmall(garbage: Garbage): void {
    if (this.pins.has(garbage)) this.dispose(garbage);
    else for (const steps = garbage.free(); !steps.next().done; );
  }

  /** Counts something that is about to be disposed of in `writtenOffBytes`. */
  writeOff(garbage: Garbage, sizeBytes: number): void {
    this.writtenOff.set(garbage, sizeBytes);
    this.writtenOffBytes += sizeBytes;
  }

  pin(garbage: Garbage): void {
    const pin = this.pins.get(garbage);
    if (pin === undefined) this.pins.set(garbage, { count: 1, isDisposed: false });
    else pin.count++;
  }

  unpin(garbage: Garbage): void {
    const pin = this.pins.get(garbage);
    if (pin === undefined || --pin.count > 0) return;
    this.pins.delete(garbage);
    if (pin.isDisposed) this.dispose(garbage);
  }

  private *freeAll(): Steps {
    for (let garbage = this.queue.pop(); garbage !== undefined; garbage = this.queue.pop()) {
      yield* garbage.free();
      this.writtenOffBytes -= this.writtenOff.get(garbage) ?? 0;
      this.writtenOff.delete(garbage);
      yield;
    }
    this.running = undefined;
  }
}

/** A stack of walks over data that may be deleted meanwhile. Each walk pins its data until the walk has ended. */
export class Walks {
  private readonly stack: { readonly subject: Garbage; readonly steps: Steps }[] = [];

  constructor(private readonly reclaimer: Reclaimer) {}

  get isDone(): boolean {
    return this.stack.length === 0;
  }

  add(subject: Garbage, steps: Steps): void {
    if (steps === NO_STEPS) return;
    this.reclaimer.pin(subject);
    this.stack.push({ subject, steps });
  }

  /** Takes one step of the newest walk, which may add others. */
  step(): Promise<unknown> | undefined {
    const index = this.stack.length - 1;
    const { subject, steps } = this.stack[index];
    const step = steps.next();
    if (!step.done) return step.value;
    this.stack.splice(index, 1);
    this.reclaimer.unpin(subject);
    return undefined;
  }
}
