import { GlobBranch } from './glob-tree.ts';
import type { Slice } from './slice.ts';

/** Past either bound, which are some tens of megabytes, all is forgotten and made again as needed. */
const MAX_STATES = 32_768;
const MAX_ITEMS = 1_000_000;

/** Patterns by their numbers. */
type Matching = readonly number[];

interface State {
  /** How far the patterns may have come. */
  readonly branches: readonly GlobBranch[];
  /** By byte, filled in as they are met. */
  readonly next: (State | undefined)[];
  /** Those that match any text that passes through here, and those that match one that ends here. */
  readonly opened: Matching | undefined;
  readonly ended: Matching | undefined;
}

/** What has matched so far. It is kept apart from the states, which it would multiply. */
interface Found<Result> {
  readonly matching: Matching;
  readonly result: Result;
  readonly next: Map<Matching, Found<Result>>;
}

/**
 * Matches a text against many globs at once, as an automaton that is built as texts need it. Once it has been,
 * a match costs one step for each byte, however many patterns there are.
 */
export class GlobSet<Result> {
  private readonly states = new Map<string, State>();
  private readonly founds = new Map<string, Found<Result>>();
  private itemCount = 0;
  private branchCount = 0;
  private start: { readonly state: State; readonly found: Found<Result> } | undefined = undefined;

  constructor(
    private readonly patterns: readonly Slice[],
    /** Makes the result for the texts that exactly these patterns match, which are in order. */
    private readonly resolve: (matching: Matching) => Result,
  ) {}

  match({ bytes, start, end }: Slice): Result {
    this.start ??= this.begin();
    let { state, found } = this.start;
    for (let at = start; at < end && state.branches.length > 0; at++) {
      state = state.next[bytes[at]] ?? this.step(state, bytes[at]);
      if (state.opened !== undefined) found = found.next.get(state.opened) ?? this.join(found, state.opened);
    }
    if (state.ended !== undefined) found = found.next.get(state.ended) ?? this.join(found, state.ended);
    return found.result;
  }

  private begin(): { state: State; found: Found<Result> } {
    const root = new GlobBranch(this.branchCount++, false);
    for (const [index, pattern] of this.patterns.entries()) root.add(index, pattern);
    const state = this.stateOf([root]);
    return { state, found: this.foundOf(state.opened ?? []) };
  }

  private step(state: State, byte: number): State {
    this.makeRoom();
    state.next[byte] = this.stateOf(state.branches.flatMap((branch) => branch.follow(byte)));
    return state.next[byte];
  }

  private join(found: Found<Result>, more: Matching): Found<Result> {
    this.makeRoom();
    const joined = this.foundOf([...new Set([...found.matching, ...more])].sort((a, b) => a - b));
    found.next.set(more, joined);
    this.itemCount++;
    return joined;
  }

  private makeRoom(): void {
    if (this.states.size + this.founds.size < MAX_STATES && this.itemCount < MAX_ITEMS) return;
    this.states.clear();
    this.founds.clear();
    this.itemCount = 0;
    this.start = undefined;
  }

  private stateOf(reached: readonly GlobBranch[]): State {
    const all = new Set(reached);
    for (const branch of all) {
      branch.divide(() => this.branchCount++);
      // A star may match nothing.
      if (branch.afterStar !== undefined) all.add(branch.afterStar);
    }
    const branches = [...all].sort((a, b) => a.id - b.id);
    const id = branches.map((branch) => branch.id).join();
    let state = this.states.get(id);
    if (state === undefined) {
      const opened = branches.flatMap((branch) => branch.opened);
      const ended = branches.flatMap((branch) => branch.ended);
      state = { branches, next: [], opened: unlessEmpty(opened), ended: unlessEmpty(ended) };
      this.states.set(id, state);
      this.itemCount += branches.length + opened.length + ended.length;
    }
    return state;
  }

  private foundOf(matching: Matching): Found<Result> {
    const id = matching.join();
    let found = this.founds.get(id);
    if (found === undefined) {
      found = { matching, result: this.resolve(matching), next: new Map() };
      this.founds.set(id, found);
      this.itemCount += matching.length;
    }
    return found;
  }
}

const unlessEmpty = (matching: Matching): Matching | undefined => (matching.length === 0 ? undefined : matching);
