import { ByteReader } from '../../../memory/byte-reader.ts';
import { ByteWriter } from '../../../memory/byte-writer.ts';
import { Slice } from '../../../memory/slice.ts';
import type { Steps } from '../../../memory/steps.ts';
import { deleteHidden, setHidden } from '../../../values/hidden/hidden-state.ts';
import { DROPPED_MESSAGES } from '../../../values/queue/counters.ts';
import { stringOf } from '../../../values/string/string.ts';
import type { Audience } from './audience.ts';
import type { Broker } from './broker.ts';
import { fromBytes, type Publication } from './publication.ts';
import type { Session } from './session.ts';

export const PENDING_PREFIX = 'mqtt:pending:';

/** A publish makes up to this many copies in its own commit, which takes a few milliseconds. */
const AT_ONCE_COPIES = 512;

/** Publishers wait while this many messages are pending, or while their copies come to this size. */
const MAX_PENDING = 32;
const MAX_OWED_BYTES = 32 * 1024 * 1024;

/** A will cannot wait, so wills may go this many times as far. */
const WILL_ALLOWANCE = 8;

/** A commit ends with a write to each connection that it has output for, so their number is bounded. */
const COMMIT_CONNECTIONS = 512;

/** How often to check again whether the disk has room for copies. */
const RETRY_MS = 100;

/** A message that some of its subscribers have yet to get. */
interface Pending {
  readonly serial: number;
  readonly publication: Publication;
  readonly publishedMs: number;
  readonly audience: Audience;
  /** False if every copy has QoS 0, so that a crash may lose the message. */
  readonly isStored: boolean;
  readonly owedBytes: number;
}

/**
 * Hands messages with many subscribers to their sessions in the background. Such a message is stored once, in the
 * commit that acknowledges it, and gets a serial number. Each session has a cursor: the serial up to which it has its
 * copies. A copy and the cursor's move are one commit, so after a crash no copy is lost or made twice.
 *
 * A session catches up with all pending messages before it takes any other message, changes its subscriptions, connects
 * or ends. So it gets the same messages, in the same order, as if each publish had made all of its copies at once.
 */
export class FanOut {
  /** The size of all copies of the pending messages, including those that have been made. */
  owedBytes = 0;
  /** The oldest first. */
  private readonly pending: Pending[] = [];
  private lastSerial = 0;
  private isRunning = false;
  private readonly waiting = new Set<() => void>();

  constructor(private readonly broker: Broker) {}

  get isFull(): boolean {
    return this.isBeyond(1);
  }

  /** Resumes after recovery, given the serials of the stored messages. The sessions must be loaded. */
  load(serials: readonly number[]): void {
    const { engine, sessions, subscriptions } = this.broker;
    for (const { cursor } of sessions.byClientId.values()) this.lastSerial = Math.max(this.lastSerial, cursor);
    for (const serial of serials.toSorted((a, b) => a - b)) {
      const stored = stringOf(engine.hidden, engine.hidden.existing(Slice.of(PENDING_PREFIX + serial)));
      const input = new ByteReader(stored.unpooledClone());
      const [publishedMs, publisher] = [input.time(), input.slice().toString()];
      const publication = fromBytes(input.ahead);
      this.enqueue(serial, publication, publishedMs, subscriptions.audienceOf(publication.topic, publisher), true);
    }
  }

  /** Whether the copies are too many for one commit, counting those that the sessions might first catch up with. */
  isNeededFor({ count }: Audience): boolean {
    return count * (1 + this.pending.length) > AT_ONCE_COPIES;
  }

  /** Takes over a message for its unshared subscriptions. A publisher must first have waited until `isFull` is false. */
  add(publication: Publication, audience: Audience): void {
    const { engine, packer } = this.broker;
    while (this.isBeyond(WILL_ALLOWANCE)) this.finishOldest();
    const serial = this.lastSerial + 1;
    const out = new ByteWriter().time(engine.nowMs).slice(Slice.of(audience.publisher));
    const headBytes = out.length;
    packer.withBytes(publication, (bytes) => out.raw(bytes));
    const stored = Slice.of(out.view());
    const isStored = audience.storedBytesOf(publication) > 0;
    if (isStored) setHidden(engine.hidden, PENDING_PREFIX + serial, stored);
    this.enqueue(serial, fromBytes(stored.part(headBytes)), engine.nowMs, audience, isStored);
  }

  /** For a `Park`: calls `wake` when a pending message has been finished. */
  onProgress(wake: () => void): () => void {
    this.waiting.add(wake);
    return () => this.waiting.delete(wake);
  }

  /** Gives a session its copies of the pending messages. The running work may still park afterwards. */
  catchUp(session: Session): void {
    const { cursor } = session;
    if (this.pending.length === 0 || cursor >= this.lastSerial) return;
    const missed = this.pending.filter(({ serial }) => serial > cursor);
    this.broker.engine.runner.runAs('consequence', () => {
      session.cursor = this.lastSerial;
      for (const each of missed) this.hand(each, session);
      if (missed.some(({ isStored }) => isStored)) session.saveCursor();
    });
  }

  private isBeyond(factor: number): boolean {
    return this.pending.length >= MAX_PENDING * factor || this.owedBytes >= MAX_OWED_BYTES * factor;
  }

  private enqueue(
    serial: number,
    publication: Publication,
    publishedMs: number,
    audience: Audience,
    isStored: boolean,
  ): void {
    const owedBytes = audience.bytesOf(publication);
    this.pending.push({ serial, publication, publishedMs, audience, isStored, owedBytes });
    this.owedBytes += owedBytes;
    this.lastSerial = Math.max(this.lastSerial, serial);
    if (this.isRunning) return;
    this.isRunning = true;
    void this.broker.engine.scheduler.run(this.work());
  }

  private hand({ audience, publication, publishedMs }: Pending, session: Session): void {
    const { nowMs, stats } = this.broker.engine;
    const copy = session.endMs > publishedMs ? audience.copyFor(session, publication) : undefined;
    if (copy === undefined) return;
    const lifetimeMs = copy.lifetimeMs - Math.max(nowMs - publishedMs, 0);
    // A message without any lifetime is for those who can take it when their turn comes.
    if (lifetimeMs === Infinity || copy.lifetimeMs === 0) session.take(copy);
    else if (lifetimeMs > 0) session.take({ ...copy, lifetimeMs });
    else if (copy.qos > 0 || session.outflow !== undefined) stats.of(DROPPED_MESSAGES).expired++;
  }

  private *work(): Steps {
    const { gate, host } = this.broker.engine;
    let connectionCount = 0;
    while (this.pending.length > 0) {
      const [oldest] = this.pending;
      for (const session of oldest.audience.sessions()) {
        const isBehind = session.cursor < oldest.serial;
        if (isBehind) this.catchUp(session);
        if (isBehind && session.outflow !== undefined) connectionCount++;
        const mustCommit = connectionCount === COMMIT_CONNECTIONS || gate.isCongested;
        if (mustCommit) connectionCount = 0;
        yield mustCommit ? gate.committed() : undefined;
        while (oldest.isStored && !gate.mayRewrite(0))
          yield new Promise<void>((resolve) => host.loop.after(RETRY_MS, resolve));
      }
      if (oldest === this.pending[0]) this.dropOldest();
    }
    this.isRunning = false;
  }

  /** Stalls other clients, so it is only for a flood of wills. */
  private finishOldest(): void {
    const [{ audience, serial }] = this.pending;
    for (const session of audience.sessions()) if (session.cursor < serial) this.catchUp(session);
    this.dropOldest();
  }

  private dropOldest(): void {
    const { isStored, owedBytes, serial } = this.pending.shift() as Pending;
    this.owedBytes -= owedBytes;
    if (isStored) deleteHidden(this.broker.engine.hidden, PENDING_PREFIX + serial);
    for (const wake of [...this.waiting]) wake();
  }
}
