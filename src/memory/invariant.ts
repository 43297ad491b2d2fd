/** Stays on in production: a database whose own state is wrong must stop before it stores that state. */
export function invariant(condition: unknown, expectation: string): asserts condition {
  if (!condition) throw new Error(`broken invariant: ${expectation}`);
}
