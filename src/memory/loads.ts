import type { Arena, Block } from './arena.ts';

const CAPACITY = 128;
const LINE_WORDS = 16;
const NO_WORDS = new Int32Array(1);

/**
 * Prefetches memory into the processor's cache. JavaScript has no prefetch instruction, but the processor overlaps
 * independent loads that are close together in the code. So `add` collects addresses, and `run` loads them in a loop
 * that does nothing else.
 */
export class Loads {
  private readonly arrays: Int32Array[] = Array.from({ length: CAPACITY }, () => NO_WORDS);
  private readonly indexes = new Int32Array(CAPACITY);
  private count = 0;

  constructor(private readonly arena: Arena) {}

  /** The offset may be past the block's end. */
  add(block: Block, offset: number): void {
    if (this.count === CAPACITY) this.run();
    const { words } = this.arena.pageOf(block);
    this.arrays[this.count] = words;
    this.indexes[this.count++] = Math.min((this.arena.offsetOf(block) + offset) >> 2, words.length - 1);
  }

  /** Adds the first 64 bytes of a record, which mostly lie in two cache lines. */
  addRecord(block: Block): void {
    if (this.count >= CAPACITY - 1) this.run();
    const { arrays, count, indexes } = this;
    const { words } = this.arena.pageOf(block);
    const at = this.arena.offsetOf(block) >> 2;
    arrays[count] = arrays[count + 1] = words;
    indexes[count] = at;
    indexes[count + 1] = Math.min(at + LINE_WORDS - 1, words.length - 1);
    this.count += 2;
  }

  run(): void {
    const { arrays, indexes, count } = this;
    // Storing the result keeps the compiler from dropping the load.
    for (let i = 0; i < count; i++) indexes[i] = arrays[i][indexes[i]];
    // A page that has been released must not be kept alive from here.
    for (let i = 0; i < count; i++) arrays[i] = NO_WORDS;
    this.count = 0;
  }
}
