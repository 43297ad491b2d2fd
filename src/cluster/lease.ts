import type { Member } from '../commands/clients/membership.ts';
import type { Cancel } from '../host/loop.ts';
import { append } from './append.ts';
import type { Backend, Message } from './backend.ts';
import { DeposedError } from './failures.ts';
import { pause } from './waits.ts';

/** Renewing this often lets three renewals in a row be lost or late before replies are held back. */
export const RENEWALS_PER_LEASE = 4;

/** How long a node that is stopping waits for the backend to learn that the lease is free. */
const RELEASE_MS = 2000;

export const LEASE_TOPIC = 'lease';

/** The content of the lease's log, which keeps only the latest record. */
export interface LeaseRecord {
  /** A random id. A node picks a new id each time it tries to win the lease. */
  readonly holder: string;
  /** How long other nodes must wait after seeing this record. 0 gives the lease up. */
  readonly durationMs: number;
  /** Set once the holder has claimed the journal and takes writes. */
  readonly owner?: Member;
  /** The address of every node that may have the cluster's data. Each holder passes the list on to the next. */
  readonly nodes?: readonly string[];
}

/** What the holder tells the other nodes once a record is committed. A notice may be lost, late or repeated. */
export interface LeaseNotice {
  readonly index: number;
  readonly record: LeaseRecord;
  /** From an owner: the index of its last message in the journal. */
  readonly journalIndex?: number;
}

export const parseLease = (bytes: Buffer): LeaseRecord => JSON.parse(bytes.toString());

export const leaseMessage = (record: LeaseRecord): Message => ({
  topic: LEASE_TOPIC,
  bytes: Buffer.from(JSON.stringify(record)),
});

/**
 * The lease that this node has won, which it keeps renewing. Conditional appends alone keep writes safe. The lease
 * keeps a deposed owner from answering stale reads, and tells the followers when to take over.
 *
 * The holder counts the lease's duration from the moment when it first sent a renewal. Another node starts counting
 * only when it sees that renewal, so the lease always ends for the holder first.
 */
export class Lease {
  /** Aborted, with a `DeposedError`, once the lease is lost or given up. */
  readonly signal: AbortSignal;
  /** Gives the `owner` field of each renewal, or `undefined` while the node is still taking over. */
  describeOwner: () => Member | undefined = () => undefined;
  /** Gives the `journalIndex` of each notice. */
  describeJournal: () => number | undefined = () => undefined;
  /** Gives the `nodes` field of each record. At first it is the list of the previous holder. */
  listNodes = (): readonly string[] | undefined => this.taken.nodes;
  onRenewed: () => void = () => {};
  private readonly ending = new AbortController();
  /**
   * Aborts the lease's requests. After `release` they go on for a moment, because the last record must be appended
   * right after any renewal that is still in flight.
   */
  private readonly silencing = new AbortController();
  private readonly durationMs: number;
  private sentAt = { elapsedMs: -Infinity, wallMs: -Infinity };
  private cancelTimeout: Cancel | undefined = undefined;
  private resting = new AbortController();
  private readonly keeping: Promise<void>;

  /**
   * `taken` is the record at `index` with which this node won the lease. A takeover blocks renewals, so that record
   * asks for extra time, and so does each renewal until the node is the owner.
   */
  constructor(
    private readonly backend: Backend,
    private index: number,
    private readonly taken: LeaseRecord,
  ) {
    this.signal = this.ending.signal;
    this.durationMs = backend.link.values['journal-lease'];
    this.restartTimeout(taken);
    this.keeping = this.keep().catch((error) => this.lose(error));
  }

  /**
   * Whether this node certainly still holds the lease. The wall clock is checked too, because the monotonic clock
   * stands still while the machine is suspended.
   */
  isSure(): boolean {
    const { clock, loop } = this.backend.link.host;
    const ageMs = Math.max(loop.elapsedMs() - this.sentAt.elapsedMs, clock.now() - this.sentAt.wallMs);
    return !this.signal.aborted && ageMs < this.durationMs;
  }

  /** Renews ahead of schedule, so that the other nodes learn of a new owner at once. */
  renewSoon(): void {
    this.resting.abort();
  }

  /**
   * Gives the lease up, so that the other nodes need not wait for it to expire. From this call on, `isSure` is false
   * and the commit gate lets no output through.
   */
  async release(): Promise<void> {
    if (this.signal.aborted) return;
    this.end(new DeposedError('it has given up its lease'));
    const cancel = this.backend.link.host.loop.after(RELEASE_MS, () => this.silencing.abort());
    await this.keeping;
    await this.store({ holder: this.taken.holder, durationMs: 0 }).catch(() => {});
    cancel();
  }

  private end(reason: unknown): void {
    this.cancelTimeout?.();
    this.ending.abort(reason);
    this.resting.abort();
  }

  private lose(reason: unknown): void {
    this.silencing.abort(reason);
    this.end(reason);
  }

  private async keep(): Promise<void> {
    const { loop } = this.backend.link.host;
    while (!this.signal.aborted) {
      this.resting = new AbortController();
      await this.renew();
      const restMs = this.sentAt.elapsedMs + this.durationMs / RENEWALS_PER_LEASE - loop.elapsedMs();
      await pause(loop, Math.max(restMs, 0), this.resting.signal).catch(() => {});
    }
  }

  private async renew(): Promise<void> {
    const { clock, loop } = this.backend.link.host;
    const sentAt = { elapsedMs: loop.elapsedMs(), wallMs: clock.now() };
    const owner = this.describeOwner();
    const record = owner === undefined ? this.taken : { ...this.taken, durationMs: this.durationMs, owner };
    await this.store(record);
    if (this.signal.aborted) return;
    this.sentAt = sentAt;
    this.restartTimeout(record);
    this.onRenewed();
  }

  private async store(fields: LeaseRecord): Promise<void> {
    const record = { ...fields, nodes: this.listNodes() };
    const isStored = await append(this.backend.link, {
      log: this.backend.lease,
      index: this.index + 1,
      message: leaseMessage(record),
      signal: this.silencing.signal,
      patienceMs: this.durationMs / RENEWALS_PER_LEASE,
    });
    if (!isStored) throw new DeposedError('another node has taken the lease');
    const notice: LeaseNotice = { index: ++this.index, record, journalIndex: this.describeJournal() };
    this.backend.post('renewed', Buffer.from(JSON.stringify(notice)));
  }

  private restartTimeout({ durationMs }: LeaseRecord): void {
    const { host, values } = this.backend.link;
    const timeoutMs = Math.max(values['journal-timeout'], durationMs);
    this.cancelTimeout?.();
    this.cancelTimeout = host.loop.after(timeoutMs, () =>
      this.lose(new DeposedError(`NATS has not renewed its lease for ${timeoutMs} ms`)),
    );
  }
}
