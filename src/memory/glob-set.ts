import { matchOne } from './glob.ts';
import type { Slice } from './slice.ts';

const STAR = 0x2a;

/** The states that are kept. Past either bound, they are all forgotten and made again as needed. */
const MAX_STATES = 16_384;
const MAX_POSITIONS = 4_000_000;

/** A position is a pattern's number times this, plus an offset in it. No pattern may be as long. */
const STRIDE = 4096;

interface State<Result> {
  /** How far each pattern may have come, in order. */
  readonly positions: Int32Array;
  /** By byte, filled in as they are met. */
  readonly next: (State<Result> | undefined)[];
  readonly result: Result;
  /** No further byte can change which patterns match. */
  readonly isSettled: boolean;
}

/**
 * Matches a text against many globs at once, as an automaton that is built as texts need it. Once it has been,
 * a match costs one step for each byte, however many patterns there are.
 */
export class GlobSet<Result> {
  private readonly states = new Map<string, State<Result>>();
  private readonly results = new Map<string, Result>();
  private positionCount = 0;
  private start: State<Result> | undefined = undefined;

  constructor(
    private readonly patterns: readonly Slice[],
    /** Makes the result for the texts that exactly these patterns match. */
    private readonly resolve: (matching: number[]) => Result,
  ) {}

  match({ bytes, start, end }: Slice): Result {
    this.start ??= this.stateOf(this.patterns.map((_, index) => index * STRIDE));
    let state = this.start;
    for (let at = start; at < end && !state.isSettled; at++)
      state = state.next[bytes[at]] ?? this.step(state, bytes[at]);
    return state.result;
  }

  private step(state: State<Result>, byte: number): State<Result> {
    if (this.states.size >= MAX_STATES || this.positionCount >= MAX_POSITIONS) {
      this.states.clear();
      this.results.clear();
      this.positionCount = 0;
      this.start = undefined;
    }
    const reached: number[] = [];
    for (const position of state.positions) {
      const [pattern, at] = this.locate(position);
      if (at === pattern.end) continue;
      const next = pattern.bytes[at] === STAR ? at : matchOne(pattern, at, byte);
      if (next !== -1) reached.push(position + next - at);
    }
    state.next[byte] = this.stateOf(reached);
    return state.next[byte];
  }

  private stateOf(reached: readonly number[]): State<Result> {
    const all = new Set(reached);
    // A star may match nothing.
    for (const position of all) if (this.isStar(position)) all.add(position + 1);
    const positions = Int32Array.from(all).sort();
    const id = Buffer.from(positions.buffer).toString('latin1');
    let state = this.states.get(id);
    if (state === undefined) {
      const isEnd = (position: number): boolean => this.locate(position)[1] === this.locate(position)[0].end;
      const isLastStar = (position: number): boolean => this.isStar(position) && isEnd(position + 1);
      const isSettled = positions.every(
        (position) => isLastStar(position) || (isEnd(position) && all.has(position - 1) && this.isStar(position - 1)),
      );
      const matching = [...positions].filter(isEnd).map((position) => Math.floor(position / STRIDE));
      state = { positions, next: [], result: this.resultOf(matching), isSettled };
      this.states.set(id, state);
      this.positionCount += positions.length;
    }
    return state;
  }

  private resultOf(matching: number[]): Result {
    const id = matching.join();
    if (!this.results.has(id)) this.results.set(id, this.resolve(matching));
    return this.results.get(id) as Result;
  }

  private isStar(position: number): boolean {
    const [pattern, at] = this.locate(position);
    return at < pattern.end && pattern.bytes[at] === STAR;
  }

  private locate(position: number): [Slice, number] {
    const pattern = this.patterns[Math.floor(position / STRIDE)];
    return [pattern, pattern.start + (position % STRIDE)];
  }
}
