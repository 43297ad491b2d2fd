import { World } from './world.ts';

const nothing = async () => {};

/** A world on its owner's clock, which gets the owner's `batches` when the test says so. */
export class Follower extends World {
  constructor(owner, batches, options) {
    super(options);
    this.clock = owner.clock;
    this.batches = batches;
  }

  /** It starts with all the batches that there are. */
  boot(parts) {
    const recover = async (afterSequence, apply) => {
      const { length } = this.batches;
      for (const batch of this.batches.slice(afterSequence)) await apply(batch);
      return length;
    };
    const journal = { recover, append: nothing, sync: nothing, trim: nothing, close: nothing, holdUntil() {} };
    return super.boot({ journal, ...parts });
  }

  deliver(count = Infinity) {
    const { following, gate } = this.engine;
    for (const batch of this.batches.slice(gate.sequence, gate.sequence + count))
      following.apply(gate.sequence + 1, batch);
  }
}
