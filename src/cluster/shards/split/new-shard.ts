import type { Topic } from '../../../commands/clients/sharding.ts';
import type { Engine } from '../../../engine/engine.ts';
import type { Journal } from '../../../storage/journal.ts';
import { roomIn } from '../../waits.ts';
import type { Exchange } from '../exchange.ts';

/** Gives the new shard some of its parent's batches, joined into one. Answers once they are in its own journal, durably. */
export const FEED: Topic<Uint8Array, void> = { name: 'feed' };

/**
 * A shard that a split is making. It starts from a checkpoint of its parent, as a follower that expires nothing, and writes
 * the parent's later changes to a journal of its own. It is born when the map has it, which is after the parent's cut.
 */
export class NewShard {
  bear: () => void = () => {};
  private readonly born = new Promise<void>((resolve) => (this.bear = resolve));
  private open: () => void = () => {};
  private readonly opened = new Promise<void>((resolve) => (this.open = resolve));

  constructor(engine: Engine, exchange: Exchange, journal: Journal) {
    exchange.answer(FEED, async ({ buffer, byteOffset, length }) => {
      await this.opened;
      const [sequence, payload] = [engine.gate.sequence + 1, Buffer.from(buffer, byteOffset, length)];
      await journal.append(sequence, payload);
      engine.following?.apply(sequence, payload);
      await journal.sync(sequence, true);
      if (!engine.memory.isWithinLimit) await roomIn(engine);
    });
  }

  /** Call this once the copy may write its journal. Resolves when the copy must take over. */
  followParent(): Promise<void> {
    this.open();
    return this.born;
  }
}
