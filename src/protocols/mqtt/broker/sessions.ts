import type { Client } from '../../../commands/clients/client.ts';
import { deleteKey } from '../../../engine/keyspace/key-effects.ts';
import { NEVER } from '../../../engine/keyspace/lifetimes.ts';
import { Slice } from '../../../memory/slice.ts';
import type { Steps } from '../../../memory/steps.ts';
import { deleteHidden, HiddenState, setHidden } from '../../../values/hidden/hidden-state.ts';
import { Timers } from '../../../values/hidden/timers.ts';
import { DROPPED_MESSAGES } from '../../../values/queue/counters.ts';
import { stringOf } from '../../../values/string/string.ts';
import type { Broker } from './broker.ts';
import { Outflow, type Peer } from './outflow.ts';
import { fromBytes, type Publication } from './publication.ts';
import { Reason, Refusal } from './reasons.ts';
import { redistribute } from './redistribute.ts';
import { QUEUE_PREFIX, Session, type SessionRecord } from './session.ts';

/** The approximate heap use of a session with a queue, apart from its client id. */
const SESSION_BYTES = 2560;

/** How often a will that is due checks again for disk space. */
const RETRY_WILL_MS = 10_000;

/** What a CONNECT asks of its session. */
export interface Opening {
  readonly clientId: string;
  readonly isClean: boolean;
  readonly expirySeconds: number;
  readonly will: Publication | undefined;
  readonly willDelaySeconds: number;
}

/**
 * Opens, stores and ends sessions. A disconnected session has one timer, which fires first for its will and then for
 * its expiry.
 */
export class Sessions {
  readonly byClientId = new Map<string, Session>();
  heapBytes = 0;
  private readonly records: HiddenState<SessionRecord>;
  private readonly timers: Timers;
  private lastNumber = 0;

  constructor(private readonly broker: Broker) {
    const { engine } = broker;
    this.records = new HiddenState(engine, 'mqtt:session:');
    this.timers = new Timers(engine, 'mqtt:timer:', (number) => {
      const { clientId, willDelaySeconds } = this.records.get(number) as SessionRecord;
      if (willDelaySeconds !== undefined && !engine.gate.mayRewrite(0))
        this.timers.set(number, engine.nowMs + RETRY_WILL_MS);
      else this.catchUp(this.byClientId.get(clientId) as Session);
    });
    engine.clockWatch.afterSetBack(() => this.followClock());
  }

  /**
   * Loads the sessions after recovery, given the numbers of all session queues. A client that was connected to the
   * previous process counts as disconnecting now.
   */
  load(queueNumbers: readonly string[]): void {
    const { broker } = this;
    const { scheduler } = broker.engine;
    const records = this.records.all();
    for (const [number, record] of records) {
      const session = this.add(number, record);
      for (const [name, { isOwed, ...options }] of session.storedSubscriptions.entries()) {
        broker.subscriptions.add(session, name, options);
        if (isOwed) broker.openBacklog(session, name);
      }
      if (record.leftMs === undefined) this.leave(session);
      else this.bringTimerForward(session);
    }
    for (const number of queueNumbers.filter((each) => !records.has(each))) {
      this.lastNumber = Math.max(this.lastNumber, Number(number));
      void scheduler.run(redistribute(broker, Slice.of(QUEUE_PREFIX + number), true));
    }
  }

  /** Returns the client's session, with all of its messages, after publishing its will or ending it if either is due. */
  find(clientId: string): Session | undefined {
    const session = this.byClientId.get(clientId);
    if (session !== undefined && Math.min(session.willMs, session.endMs) <= this.broker.engine.nowMs)
      // The timer's own work, after which the caller may still park.
      this.broker.engine.runner.runAs('upkeep', () => this.catchUp(session));
    const found = this.byClientId.get(clientId);
    if (found !== undefined) this.broker.fanOut.catchUp(found);
    return found;
  }

  /**
   * Attaches a new connection to its session, taking over from any other connection. The caller starts the session's
   * `outflow`. It may park or refuse.
   */
  open(client: Client, opening: Opening, peer: Peer): { session: Session; isPresent: boolean } {
    const { clientId, isClean, expirySeconds, will } = opening;
    const userName = client.user.name;
    this.admit(client, opening, this.find(clientId));
    this.find(clientId)?.outflow?.peer.dismiss(new Refusal(Reason.takenOver, 'another connection has the session'));
    const old = this.find(clientId);
    const isPresent = !isClean && old?.record.userName === userName;
    if (old !== undefined && !isPresent) this.end(old);
    const session = this.find(clientId) ?? this.add(String(this.lastNumber + 1), { clientId, userName, expirySeconds });
    session.record.expirySeconds = expirySeconds;
    session.record.leftMs = undefined;
    this.setWill(session, will, opening.willDelaySeconds);
    this.save(session);
    session.outflow = new Outflow(this.broker, session, peer);
    return { session, isPresent };
  }

  /**
   * Records that the connection has ended. The sweep publishes the will and ends the session, even when they are due at
   * once.
   */
  leave(session: Session): void {
    session.outflow?.stop();
    session.outflow = undefined;
    session.record.leftMs = this.broker.engine.nowMs;
    this.save(session);
  }

  /** Stores or clears the will. The caller must then call `save` or `leave`. */
  setWill({ record, willKey }: Session, will: Publication | undefined, delaySeconds = 0): void {
    const { engine, packer } = this.broker;
    record.willDelaySeconds = will && delaySeconds;
    if (will === undefined) deleteHidden(engine.hidden, willKey);
    else packer.withBytes(will, (bytes) => setHidden(engine.hidden, willKey, bytes));
  }

  save(session: Session): void {
    this.records.set(session.number, session.record);
    this.timers.set(session.number, Math.min(session.willMs, session.endMs));
  }

  /** Ends a session, which must have no connection. */
  end(session: Session): void {
    const { broker } = this;
    const { hidden, scheduler, stats } = broker.engine;
    broker.fanOut.catchUp(session);
    const { number, queue, record } = session;
    for (const name of session.subscriptions.keys()) broker.subscriptions.remove(session, name);
    this.publishWill(session);
    for (const map of [session.storedSubscriptions, session.received, session.released]) map.clear();
    deleteHidden(hidden, session.cursorKey);
    this.records.set(number, undefined);
    this.timers.set(number, NEVER);
    this.byClientId.delete(record.clientId);
    this.heapBytes -= SESSION_BYTES + record.clientId.length;
    if (queue === undefined) return;
    // A client that wanted no lasting session, or has asked for a clean start, has given up its own messages.
    const hasExpired = record.expirySeconds > 0 && session.isOver;
    if (record.hasShared) {
      void scheduler.run(redistribute(broker, session.queueKey, hasExpired));
      return;
    }
    if (hasExpired) stats.of(DROPPED_MESSAGES).queue_expired += queue.roster.count;
    deleteKey(hidden, queue.entry);
  }

  /**
   * Checks whether the client may connect. While space is short, it is admitted only if it stores nothing new or has
   * messages to consume.
   */
  private admit(client: Client, { expirySeconds, will }: Opening, old: Session | undefined): void {
    const { broker } = this;
    const owner = old && broker.services.access.users.named(old.record.userName);
    if (owner !== undefined && owner.name !== client.user.name)
      throw new Refusal(Reason.notAuthorized, 'another user has a session with this client id');
    const refusal = will && broker.publishing.refusalOf(client, will.topic);
    if (refusal !== undefined) throw refusal;
    broker.awaitJournal();
    if (will !== undefined && !old?.queuedBytes) broker.admit(will.payload.length, true);
    else if (expirySeconds > 0 && !old?.record.expirySeconds) broker.admit(0, true);
  }

  private add(number: string, record: SessionRecord): Session {
    const session = new Session(this.broker, number, record);
    this.byClientId.set(record.clientId, session);
    this.lastNumber = Math.max(this.lastNumber, Number(number));
    this.heapBytes += SESSION_BYTES + record.clientId.length;
    return session;
  }

  private *followClock(): Steps {
    for (const session of this.byClientId.values()) yield this.bringTimerForward(session);
  }

  /**
   * Moves the timer forward after the clock was set back. Otherwise the session would last until the clock caught up.
   */
  private bringTimerForward(session: Session): undefined {
    const dueMs = Math.min(session.willMs, session.endMs);
    if (dueMs < this.timers.deadlineOf(session.number)) this.timers.set(session.number, dueMs);
  }

  private catchUp(session: Session): void {
    if (session.isOver) {
      this.end(session);
      return;
    }
    // A timer that `bringTimerForward` has set fires too early if the clock has jumped forward again.
    if (session.willMs <= this.broker.engine.nowMs) this.publishWill(session);
    this.save(session);
  }

  private publishWill(session: Session): void {
    if (session.record.willDelaySeconds === undefined) return;
    const { hidden } = this.broker.engine;
    const will = fromBytes(stringOf(hidden, hidden.existing(Slice.of(session.willKey))).clone());
    this.setWill(session, undefined);
    this.broker.publishWill(session, will);
  }
}
