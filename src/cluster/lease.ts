import type { Member } from '../features/membership.ts';
import type { Cancel } from '../host/loop.ts';
import { DeposedError, UnavailableError } from './failures.ts';
import type { Layout } from './layout.ts';
import type { Message } from './nats-stream.ts';
import { pause } from './waits.ts';

/** So three renewals in a row may be lost or late before output waits. */
const RENEWALS_PER_LEASE = 4;

/** The one message of the lease's stream. */
export interface LeaseRecord {
  /** Names one hold on the lease, and not the node. */
  readonly holder: string;
  /** How long others must wait after seeing it. 0 gives the lease up. */
  readonly durationMs: number;
  /** Once the holder has claimed the journal and takes writes. */
  readonly owner?: Member;
}

export const parseLease = (bytes: Buffer): LeaseRecord => JSON.parse(bytes.toString());

/**
 * One node's hold on the lease. It is sure for its duration from the moment when a renewal that succeeded was sent,
 * which is before any other node can have seen that renewal and begun to wait it out.
 */
export class Lease {
  /** Aborted, with a `DeposedError`, once the lease is lost or given up. */
  readonly signal: AbortSignal;
  /** What each renewal says of the owner. */
  describeOwner: () => Member | undefined = () => undefined;
  onRenewed: () => void = () => {};
  private readonly ending = new AbortController();
  private readonly holder: string;
  private readonly durationMs: number;
  private sentAtMs = -Infinity;
  private cancelTimeout: Cancel | undefined = undefined;
  private resting = new AbortController();
  private keeping: Promise<void> = Promise.resolve();

  private constructor(
    private readonly layout: Layout,
    private index: number,
    private readonly takeoverMs: number,
  ) {
    const { host, values } = layout.link;
    this.signal = this.ending.signal;
    this.holder = [0, 1].map(() => host.random.below(2 ** 32).toString(36)).join('-');
    this.durationMs = values['journal-lease'];
  }

  /**
   * Takes the lease if the record at `index` is still the last. The caller has waited that one out. Nothing is renewed
   * while a node takes over, so until it has an owner to describe, it asks the others to wait `takeoverMs` longer.
   */
  static async take(layout: Layout, index: number, takeoverMs: number): Promise<Lease | undefined> {
    const lease = new Lease(layout, index, takeoverMs);
    if (!(await lease.tryRenewal())) return undefined;
    lease.keeping = lease.keep().catch((error) => lease.end(error));
    return lease;
  }

  isSure(): boolean {
    return !this.signal.aborted && this.layout.link.host.loop.elapsedMs() < this.sentAtMs + this.durationMs;
  }

  /** Renews without waiting for the usual time, so that the others hear at once of a new owner. */
  renewSoon(): void {
    this.resting.abort();
  }

  /** Saves the others the wait, if NATS answers. Nothing may leave the gate from here on. */
  async release(): Promise<void> {
    const wasHeld = !this.signal.aborted;
    this.end(new DeposedError('it has given up its lease'));
    if (!wasHeld) return;
    await this.keeping;
    await this.layout.lease.tryAppend(this.index + 1, this.message({ durationMs: 0 })).catch(() => {});
  }

  private end(reason: unknown): void {
    this.cancelTimeout?.();
    this.ending.abort(reason);
    this.resting.abort();
  }

  private async keep(): Promise<void> {
    const { link } = this.layout;
    const { loop } = link.host;
    for (;;) {
      const restMs = this.sentAtMs + this.durationMs / RENEWALS_PER_LEASE - loop.elapsedMs();
      await pause(loop, Math.max(restMs, 0), this.resting.signal).catch(() => {});
      this.resting = new AbortController();
      await link.persist(() => this.renew(), this.signal);
    }
  }

  /** A renewal whose answer was lost proves no time, since it is not known which try was stored. */
  private async renew(): Promise<void> {
    if (await this.tryRenewal()) return;
    const last = await this.layout.lease.readLast(this.layout.leaseSubject);
    if (last === undefined || last.index <= this.index) throw new UnavailableError('the lease is not what it was');
    if (parseLease(last.bytes).holder !== this.holder) throw new DeposedError('another node has taken the lease');
    this.index = last.index;
  }

  private async tryRenewal(): Promise<boolean> {
    const { host, values } = this.layout.link;
    const sentAtMs = host.loop.elapsedMs();
    const owner = this.describeOwner();
    const durationMs = this.durationMs + (owner === undefined ? this.takeoverMs : 0);
    if (!(await this.layout.lease.tryAppend(this.index + 1, this.message({ durationMs, owner })))) return false;
    this.index++;
    this.sentAtMs = sentAtMs;
    if (this.signal.aborted) return true;
    const timeoutMs = Math.max(values['journal-timeout'], durationMs);
    this.cancelTimeout?.();
    this.cancelTimeout = host.loop.after(timeoutMs, () =>
      this.end(new DeposedError(`NATS has not renewed its lease for ${timeoutMs} ms`)),
    );
    this.onRenewed();
    return true;
  }

  private message(record: Omit<LeaseRecord, 'holder'>): Message {
    return {
      subject: this.layout.leaseSubject,
      bytes: Buffer.from(JSON.stringify({ holder: this.holder, ...record })),
    };
  }
}
