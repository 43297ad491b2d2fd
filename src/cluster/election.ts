import type { Member } from '../features/membership.ts';
import type { Layout } from './layout.ts';
import { Lease, parseLease } from './lease.ts';
import { pause, tolerate } from './waits.ts';

/** How often a follower reads the lease, which is how late it may begin to wait one out. */
const WATCH_MS = 100;

/** Two machines' monotonic clocks may run at rates that differ by this much. */
const CLOCK_RATE_MARGIN = 1.05;

/** The most that takeovers which never finished add to the next, and so to the wait after nodes that crash in theirs. */
const MAX_BACK_OFF_MS = 60_000;

export interface Candidate {
  /** Whether it could take over at once. */
  isReady(): boolean;
  /** Whether no owner has ever written to the journal. */
  isFirst(): boolean;
  /** How long taking over may keep it from renewing, by a generous estimate. */
  takeoverMs(): number;
  /** The lease has been renewed or given up. It holds for at most `durationMs` from now. */
  saw(owner: Member | undefined, durationMs: number): void;
}

/** Watches the lease until it has not changed for its whole duration, and then tries to take it. */
export async function winLease(layout: Layout, candidate: Candidate, signal: AbortSignal): Promise<Lease> {
  const { host, values } = layout.link;
  let seenIndex: number | undefined;
  let waitingSinceMs: number | undefined;
  for (;;) {
    try {
      const last = await layout.lease.readLast(layout.leaseSubject);
      const index = last?.index ?? 0;
      // If NATS has lost the record, somebody may still believe in it.
      const { owner = undefined, durationMs } = last
        ? parseLease(last.bytes)
        : { durationMs: candidate.isFirst() ? 0 : values['journal-lease'] };
      signal.throwIfAborted();
      if (index !== seenIndex) candidate.saw(owner, durationMs);
      if (index !== seenIndex || waitingSinceMs === undefined) waitingSinceMs = host.loop.elapsedMs();
      seenIndex = index;
      const isFree = host.loop.elapsedMs() >= waitingSinceMs + durationMs * CLOCK_RATE_MARGIN;
      if (isFree && candidate.isReady()) {
        // A holder that never became the owner may have needed longer than its estimate, and so would every other.
        const backOffMs = last !== undefined && owner === undefined ? Math.min(2 * durationMs, MAX_BACK_OFF_MS) : 0;
        const lease = await Lease.take(layout, index, Math.max(candidate.takeoverMs(), backOffMs));
        if (lease !== undefined) return lease;
      }
    } catch (error) {
      layout.link.complain(tolerate(error));
      // The owner could not renew either, and keeping it is cheaper than a failover.
      waitingSinceMs = undefined;
    }
    await pause(host.loop, WATCH_MS, signal);
  }
}
