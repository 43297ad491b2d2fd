import { CommandError } from '../../engine/errors.ts';
import type { Slice } from '../../memory/slice.ts';

/** What one name's objects take of the heap beyond its bytes, with some to spare. */
const OVERHEAD_BYTES = 1024;

/** A name is kept as bytes, and as the key of a `Map`. */
const costOf = (name: Slice): number => 2 * name.length + OVERHEAD_BYTES;

/** Bounds the channels and keys that clients subscribe to and watch. They are on V8's heap, whose end is the process's. */
export class NameBudget {
  leftBytes = 2 * 1024 * 1024 * 1024;

  /** Throws unless all of them could be added. */
  admit(names: readonly Slice[]): void {
    if (names.reduce((sum, name) => sum + costOf(name), 0) > this.leftBytes)
      throw new CommandError('OOM the server holds too many subscriptions and watched keys');
  }

  add(name: Slice): void {
    this.leftBytes -= costOf(name);
  }

  remove(name: Slice): void {
    this.leftBytes += costOf(name);
  }
}
