import {
  add,
  and,
  assemble,
  assign,
  atMost,
  below,
  type Code,
  call,
  copy,
  give,
  int,
  load,
  not,
  shiftRight,
  store,
  subtract,
  variable,
  when,
} from './assembler.ts';

// Lua's allocator. A script makes hundreds of small strings, tables and closures that die with it, and C's `malloc` and
// `free` spend much of their time on splitting and merging such blocks. So a running script gets its small blocks from
// a _nursery_: a fixed number of pages, each of which is filled from front to back and only counts its live blocks. A
// page is used again once all of its blocks are free. When no page is empty, `malloc` takes over, so blocks that live
// long can waste no more than the nursery.
//
// Lists of free blocks would be simpler, but they scatter a script's objects, and the processor's cache misses then cost
// more than `malloc` does. The allocator is WebAssembly because a call into JavaScript would also cost more.

const PAGE_SHIFT = 12;
const PAGE_BYTES = 1 << PAGE_SHIFT;
const PAGE_COUNT = 256;
const NURSERY_BYTES = PAGE_COUNT * PAGE_BYTES;
const MAX_SMALL_BYTES = 512;
const ALIGNMENT_BYTES = 8;

/**
 * The offsets of the allocator's state, which a record for each page and then the pages follow. `position` and `end` are
 * the room in the page that is being filled. `empty` is the record of the first empty page, or 0.
 */
const State = { maxSmallBytes: 0, position: 4, end: 8, filling: 12, empty: 16, records: 24 } as const;

/** A page that is being filled counts one more block than it has. `next` links the records of the empty pages. */
const Page = { blockCount: 0, next: 4, start: 8, sizeShift: 4 } as const;

const FIRST_PAGE = State.records + (PAGE_COUNT << Page.sizeShift);

const IMPORTS = {
  realloc: { parameterCount: 2, hasResult: true },
  free: { parameterCount: 1, hasResult: false },
};
const [REALLOC, FREE] = [0, 1];

const [state, block, oldBytes, newBytes, result, page] = [0, 1, 2, 3, 4, 5].map(variable);

const blockOffset = subtract(block, add(state, int(FIRST_PAGE)));
const recordOffset = shiftRight(and(blockOffset, int(NURSERY_BYTES - PAGE_BYTES)), int(PAGE_SHIFT - Page.sizeShift));
const newEnd = add(
  load(state, State.position),
  and(add(newBytes, int(ALIGNMENT_BYTES - 1)), int(2 ** 31 - ALIGNMENT_BYTES)),
);

const countDown: Code[] = [
  store(page, Page.blockCount, subtract(load(page, Page.blockCount), int(1))),
  when(
    not(load(page, Page.blockCount)),
    store(page, Page.next, load(state, State.empty)),
    store(state, State.empty, page),
  ),
];

const releaseBlock: Code[] = [assign(page, add(add(state, int(State.records)), recordOffset)), ...countDown];

const startEmptyPage: Code[] = [
  assign(page, load(state, State.filling)),
  ...countDown,
  assign(page, load(state, State.empty)),
  store(state, State.empty, load(page, Page.next)),
  store(state, State.filling, page),
  store(page, Page.blockCount, int(1)),
  store(state, State.position, load(page, Page.start)),
  store(state, State.end, add(load(page, Page.start), int(PAGE_BYTES))),
];

const allocateSmall: Code[] = [
  when(below(load(state, State.end), newEnd), when(load(state, State.empty), ...startEmptyPage)),
  when(
    atMost(newEnd, load(state, State.end)),
    assign(result, load(state, State.position)),
    store(state, State.position, newEnd),
    assign(page, load(state, State.filling)),
    store(page, Page.blockCount, add(load(page, Page.blockCount), int(1))),
    give(result),
  ),
];

/** A block that is resized is likely to be resized again, so it leaves the nursery. */
const moveOut: Code[] = [
  assign(result, call(REALLOC, int(0), newBytes)),
  when(not(result), give(int(0))),
  when(below(newBytes, oldBytes), assign(oldBytes, newBytes)),
  copy(result, block, oldBytes),
];

/** A module whose function is a `lua_Alloc`. It has no loop, so the time limit need not count anything in it. */
export function allocatorModule(): Buffer {
  return assemble(IMPORTS, {
    parameterCount: 4,
    hasResult: true,
    variableCount: 2,
    body: [
      when(below(blockOffset, int(NURSERY_BYTES)), when(newBytes, ...moveOut), ...releaseBlock, give(result)),
      when(not(newBytes), when(block, call(FREE, block)), give(int(0))),
      when(not(block), when(atMost(newBytes, load(state, State.maxSmallBytes)), ...allocateSmall)),
      call(REALLOC, block, newBytes),
    ],
  });
}

/** The allocator's state and pages, in the memory of one machine. */
export class Nursery {
  readonly address: number;

  constructor(
    private readonly memory: { readonly words: Int32Array },
    malloc: (sizeBytes: number) => number,
  ) {
    this.address = malloc(FIRST_PAGE + NURSERY_BYTES);
    const recordOf = (index: number): number => State.records + (index << Page.sizeShift);
    for (let index = 0; index < PAGE_COUNT; index++) {
      this.set(recordOf(index) + Page.blockCount, index === 0 ? 1 : 0);
      this.set(recordOf(index) + Page.next, index + 1 < PAGE_COUNT ? this.address + recordOf(index + 1) : 0);
      this.set(recordOf(index) + Page.start, this.address + FIRST_PAGE + index * PAGE_BYTES);
    }
    this.set(State.filling, this.address + recordOf(0));
    this.set(State.empty, this.address + recordOf(1));
    this.set(State.position, this.address + FIRST_PAGE);
    this.set(State.end, this.address + FIRST_PAGE + PAGE_BYTES);
    this.close();
  }

  /** Open the nursery only while a script runs. The libraries and compiled code live long, and would hold its pages. */
  open(): void {
    this.set(State.maxSmallBytes, MAX_SMALL_BYTES);
  }

  close(): void {
    this.set(State.maxSmallBytes, 0);
  }

  private set(offset: number, value: number): void {
    this.memory.words[(this.address + offset) >> 2] = value;
  }
}
