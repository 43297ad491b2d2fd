import type { Steps } from './steps.ts';

/** One piece of a large structure, small enough to be saved in one step. */
export interface Part {
  /** The last save that has it, or that began before it was made. */
  savedRound: number;
}

/** Lets a structure that is made of parts be saved exactly as it is at one moment while it goes on changing. */
export class PartSaver<Each extends Part> {
  /** A new part starts with this. */
  round = 0;
  private savePart: ((part: Each) => void) | undefined = undefined;

  /** Gives `savePart` each of the parts once: when the returned steps reach it, or just before it changes. */
  save(parts: readonly Each[], savePart: (part: Each) => void): Steps {
    this.round++;
    this.savePart = savePart;
    return this.saveRest([...parts]);
  }

  /** Must come before a part is changed or freed. */
  beforeChange(part: Each): void {
    if (part.savedRound === this.round) return;
    part.savedRound = this.round;
    this.savePart?.(part);
  }

  /** For parts that had left the structure before the next save began. They are in no save but the current one. */
  beforeFreeing(part: Each, roundOfRemoval: number): void {
    if (roundOfRemoval === this.round) this.beforeChange(part);
  }

  private *saveRest(parts: readonly Each[]): Steps {
    for (const part of parts) {
      this.beforeChange(part);
      yield;
    }
    this.savePart = undefined;
  }
}
