import type { Mark } from './entry.ts';

/** A node that was away for more changes of owner than this can no longer prove that its data is older. */
const MAX_TERM_COUNT = 256;

/**
 * The last batch of each of the latest terms that led to a state, oldest first. It outlasts the trimming of the
 * journal, and so tells a node that has been away whether the cluster still has all that the node had applied.
 */
export type Lineage = readonly Pick<Mark, 'sequence' | 'term'>[];

/** The lineage with `mark` as the end of its term. */
export function through(lineage: Lineage, { sequence, term }: Mark): Lineage {
  return sequence === 0 ? lineage : [...lineage, { sequence, term }].slice(-MAX_TERM_COUNT);
}

/** The terms that ended before this batch. */
export function before(lineage: Lineage, sequence: number): Lineage {
  return lineage.filter((end) => end.sequence < sequence);
}

/** A writer numbers its batches in order, so a history with a term's later batch has all of the earlier ones. */
export function includes(lineage: Lineage, { sequence, term }: Lineage[number]): boolean {
  return sequence === 0 || lineage.some((end) => end.term === term && end.sequence >= sequence);
}
