import type { Member } from '../commands/clients/membership.ts';
import { randomHex } from '../host/random.ts';
import type { Backend, ReplicatedLog } from './backend.ts';
import { UnavailableError } from './failures.ts';
import {
  LEASE_TOPIC,
  Lease,
  type LeaseNotice,
  type LeaseRecord,
  leaseMessage,
  parseLease,
  RENEWALS_PER_LEASE,
} from './lease.ts';
import { LeaseNotices } from './lease-notices.ts';
import { pause, tolerate } from './waits.ts';

/**
 * How often a follower reads the lease, from when a notice of a renewal is this much overdue. A failover can start this much
 * later than the lease ended.
 */
const WATCH_MS = 100;

/** Two machines' monotonic clocks may run at rates that differ by this much. */
const CLOCK_RATE_MARGIN = 1.05;

/**
 * The most time that unfinished takeovers add to the next lease. This also bounds how long the other nodes wait after
 * several nodes have crashed while taking over.
 */
const MAX_BACK_OFF_MS = 60_000;

/** If this many bids in a row change nothing, the server that receives them is reported as unavailable. */
const QUIET_BID_COUNT = 5;

/** What the election needs to know about the node that wants the lease. */
export interface Candidate {
  /** Whether the node could take over at once. */
  isReady(): boolean;
  /** Whether another node should have the lease. This node then bids only if the lease stays free for a whole period. */
  yields(): boolean;
  /** Whether no owner has ever written to the journal. */
  isFirst(): boolean;
  /** A generous estimate of how long a takeover lasts. The node cannot renew its lease during that time. */
  takeoverMs(): number;
  /** Called when the lease has been renewed or given up. The lease lasts for at most `durationMs` from now. */
  saw(owner: Member | undefined, durationMs: number): void;
  /** Called with each notice from the owner, which says where the journal ends. */
  heard?(journalIndex: number): void;
}

/**
 * Watches the lease until it has not changed for its whole duration, and then bids for it by appending a record right
 * after the expired record. The node has won when it reads its own record back, so a lost reply to a bid costs nothing.
 *
 * The owner's notices stand in for reads. Safety does not depend on them: a notice is sent after its record was, so the wait
 * never starts early, and a bid fails if the node has missed a record.
 */
export function winLease(backend: Backend, candidate: Candidate, signal: AbortSignal): Promise<Lease> {
  const notices = new LeaseNotices(backend, signal, ({ journalIndex }) => {
    if (journalIndex !== undefined) candidate.heard?.(journalIndex);
  });
  return watchAndBid(backend, candidate, notices, signal).finally(() => notices.close());
}

async function watchAndBid(
  backend: Backend,
  candidate: Candidate,
  notices: LeaseNotices,
  signal: AbortSignal,
): Promise<Lease> {
  const { link, lease: log } = backend;
  const { loop, random } = link.host;
  const leaseMs = link.values['journal-lease'];
  const holder = randomHex(random, 16);
  let seenIndex: number | undefined;
  let waitingSinceMs: number | undefined;
  let bidCount = 0;
  let notice: LeaseNotice | undefined;
  for (;;) {
    let [isBidStored, restMs] = [false, WATCH_MS];
    try {
      // Any other notice means that the lease is changing hands, or is out of order. It only prompts a read.
      const renewal =
        notice?.record.owner !== undefined && notice.index >= (seenIndex ?? Infinity) ? notice : undefined;
      const { index, record } = renewal ?? (await readLease(log));
      if (record?.holder === holder) return new Lease(backend, index, record);
      signal.throwIfAborted();
      // If the backend has lost the record, an owner may still believe that it holds the lease, so wait a full lease.
      const durationMs = record?.durationMs ?? (candidate.isFirst() ? 0 : leaseMs);
      if (index !== seenIndex) {
        candidate.saw(record?.owner, durationMs);
        [seenIndex, waitingSinceMs, bidCount] = [index, undefined, 0];
      }
      waitingSinceMs ??= loop.elapsedMs();
      if (renewal !== undefined)
        restMs += Math.max(waitingSinceMs + durationMs / RENEWALS_PER_LEASE - loop.elapsedMs(), 0);
      const waitMs = durationMs * CLOCK_RATE_MARGIN + (candidate.yields() ? leaseMs : 0);
      if (loop.elapsedMs() >= waitingSinceMs + waitMs && candidate.isReady()) {
        if (++bidCount > QUIET_BID_COUNT)
          link.complain(new UnavailableError(`${log.name} neither takes nor holds message ${index + 1}`));
        const extraMs = Math.max(candidate.takeoverMs(), backOffMs(record));
        const bid = { holder, durationMs: leaseMs + extraMs, nodes: record?.nodes };
        const reply = log.tryAppend(index + 1, leaseMessage(bid));
        isBidStored = (await Promise.race([reply, pause(loop, WATCH_MS, signal)])) === true;
      }
    } catch (error) {
      link.complain(tolerate(error));
      // While the backend is unavailable the owner cannot renew either. Start the wait again, because keeping the owner
      // is cheaper than a failover.
      waitingSinceMs = undefined;
    }
    notice = isBidStored ? undefined : await notices.next(restMs);
  }
}

async function readLease(log: ReplicatedLog): Promise<{ index: number; record: LeaseRecord | undefined }> {
  const last = await log.readLast(LEASE_TOPIC);
  return { index: last?.index ?? 0, record: last && parseLease(last.bytes) };
}

/**
 * Extra time for the next takeover. If the last holder never became the owner, its takeover may have outlasted its
 * estimate. Every other node would fail in the same way, so each attempt asks for twice as long as the last.
 */
function backOffMs(last: LeaseRecord | undefined): number {
  return last === undefined || last.owner !== undefined ? 0 : Math.min(2 * last.durationMs, MAX_BACK_OFF_MS);
}
