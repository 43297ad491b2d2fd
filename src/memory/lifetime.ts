/**
 * A deadline together with who gave it, in one double, so that whatever copies the one copies the other.
 * A client's deadline is itself, and a policy's is negated.
 */
export type Lifetime = number;

/** No deadline, and a policy may give one. */
export const UNSET: Lifetime = Infinity;

/** No deadline, because a client took it away. */
export const PERSISTED: Lifetime = -Infinity;

/** Unix milliseconds, or `Infinity`. */
export function deadlineOf(lifetime: Lifetime): number {
  return Math.abs(lifetime);
}

/** The deadline as NX, XX, GT and LT see it. */
export function clientDeadlineOf(lifetime: Lifetime): number {
  return lifetime > 0 ? lifetime : Infinity;
}

/** What a client chose beats every policy. */
export function isClients(lifetime: Lifetime): boolean {
  return lifetime > 0 === Number.isFinite(lifetime);
}

export function byClient(deadlineMs: number): Lifetime {
  return deadlineMs === Infinity ? PERSISTED : deadlineMs;
}

export function byPolicy(deadlineMs: number): Lifetime {
  return deadlineMs === Infinity ? UNSET : -deadlineMs;
}
