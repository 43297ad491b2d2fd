import type { Client } from '../../../commands/clients/client.ts';
import type { Services } from '../../../commands/services.ts';
import type { Engine } from '../../../engine/engine.ts';
import { Park } from '../../../engine/work/park.ts';
import { CommandError } from '../../../requests/errors.ts';
import { MAX_REQUEST_BYTES } from '../../../requests/limits.ts';
import { DROPPED_MESSAGES } from '../../../values/queue/counters.ts';
import { type Audience, copyBytesOf, type SubscriptionOptions, type Target } from './audience.ts';
import { FanOut, PENDING_PREFIX } from './fan-out.ts';
import { Packer, type Publication } from './publication.ts';
import { Reason, Refusal } from './reasons.ts';
import { RETAINED_PREFIX, Retained } from './retained.ts';
import { QUEUE_PREFIX, type Session } from './session.ts';
import { Sessions } from './sessions.ts';
import { Subscriptions } from './subscriptions.ts';
import { TopicRight } from './topic-rights.ts';
import { isShared } from './topics.ts';

/**
 * Sessions and the two topic trees are objects on V8's heap, which has its own limit that `maxmemory` does not cover.
 */
const MAX_HEAP_BYTES = 1024 * 1024 * 1024;
const MAX_HEAP_SHARE = 1 / 4;

/** Who gets a message: the targets in the commit of its publish, and any others through `FanOut`. */
interface Plan {
  readonly targets: readonly Target[];
  readonly later: Audience | undefined;
}

/**
 * The MQTT broker: sessions, subscriptions and retained messages. All of its durable state is in the hidden keyspace.
 */
export class Broker {
  /** Whether the log has said why a client with an unknown user name is refused. */
  hasExplainedUnknownUser = false;
  readonly engine: Engine;
  readonly packer = new Packer();
  readonly subscriptions = new Subscriptions();
  readonly fanOut = new FanOut(this);
  readonly sessions: Sessions;
  readonly retained: Retained;
  readonly publishing: TopicRight;
  readonly subscribing: TopicRight;

  constructor(readonly services: Pick<Services, 'access' | 'commands' | 'engine' | 'pause'>) {
    this.engine = services.engine;
    this.sessions = new Sessions(this);
    this.retained = new Retained(this);
    this.engine.heap.include(() => this.heapBytes);
    this.publishing = new TopicRight(services, 'publish');
    this.subscribing = new TopicRight(services, 'subscribe');
  }

  /** Rebuilds the broker's state from the hidden keyspace. Called after recovery, on an owner. */
  load(): void {
    const { hidden } = this.engine;
    const queueNumbers: string[] = [];
    const serials: number[] = [];
    hidden.contents.keys.forEach((entry) => {
      const key = hidden.nameOf(entry).toString();
      if (key.startsWith(RETAINED_PREFIX)) this.retained.note(key.slice(RETAINED_PREFIX.length));
      else if (key.startsWith(QUEUE_PREFIX)) queueNumbers.push(key.slice(QUEUE_PREFIX.length));
      else if (key.startsWith(PENDING_PREFIX)) serials.push(Number(key.slice(PENDING_PREFIX.length)));
    });
    this.sessions.load(queueNumbers);
    this.fanOut.load(serials);
  }

  /** Accepts a message for all its subscribers in one commit, and returns about how many they are. It may park or refuse. */
  publish(client: Client, from: Session, publication: Publication): number {
    const { fanOut } = this;
    const { pause } = this.services;
    const { isRetained, payload, qos, topic } = publication;
    const refusal = this.publishing.refusalOf(client, topic);
    if (refusal !== undefined) throw refusal;
    if (pause.isOn) pause.check(this.publishing.command);
    if (qos > 0 || isRetained) this.awaitJournal();
    const plan = this.plan(publication, from);
    if (sizeOf(publication, plan) > MAX_REQUEST_BYTES)
      throw new Refusal(Reason.quotaExceeded, 'the copies for all subscribers would come to more than 1 GiB');
    const storedBytes = storedBytesOf(publication, plan);
    const isKept = isRetained && payload.length > 0;
    const replaces = isRetained && this.retained.has(topic.toString());
    // Deleting a retained message frees space, so it is allowed even when space is short.
    if (isKept || (storedBytes > 0 && !replaces))
      this.admit(retainedBytesOf(publication) + storedBytes + fanOut.owedBytes, isKept && !replaces);
    if (plan.later !== undefined && fanOut.isFull) throw new Park((wake) => fanOut.onProgress(wake));
    this.spread(publication, plan);
    return plan.targets.length + (plan.later?.count ?? 0);
  }

  /**
   * Publishes a will without checking for room. Room was checked at CONNECT, and no client is left to hear of a
   * refusal.
   */
  publishWill(from: Session, will: Publication): void {
    if (!this.publishing.allows(from.record.userName, will.topic)) return;
    const plan = this.plan(will, from);
    if (this.engine.gate.pendingBytes + sizeOf(will, plan) <= MAX_REQUEST_BYTES) {
      this.spread(will, plan);
      return;
    }
    this.engine.stats.of(DROPPED_MESSAGES).undeliverable++;
    const clientId = JSON.stringify(from.record.clientId);
    this.engine.host.log.warn(`the will of the MQTT client ${clientId} is dropped: its copies exceed 1 GiB`);
  }

  /**
   * Adds a subscription. The caller has checked the name, the user's right and the room. `RetainedFlow` sends the
   * retained messages.
   */
  subscribe(session: Session, name: string, options: SubscriptionOptions, wantsRetained: boolean): void {
    this.fanOut.catchUp(session);
    this.subscriptions.add(session, name, options);
    if (wantsRetained && !isShared(name)) this.openBacklog(session, name);
    session.storedSubscriptions.set(name, { ...options, isOwed: session.backlogs?.has(name) });
    if (!isShared(name) || session.record.hasShared) return;
    session.record.hasShared = true;
    this.sessions.save(session);
  }

  /** Returns whether the subscription existed. Messages already queued for it are still delivered. */
  unsubscribe(session: Session, name: string): boolean {
    this.fanOut.catchUp(session);
    this.subscriptions.remove(session, name);
    this.closeBacklog(session, name);
    return session.storedSubscriptions.delete(name);
  }

  openBacklog(session: Session, name: string): void {
    session.backlogs ??= new Map();
    session.backlogs.set(name, this.retained.backlogOf(name));
  }

  closeBacklog(session: Session, name: string): void {
    if (!session.backlogs?.delete(name)) return;
    if (session.backlogs.size === 0) session.backlogs = undefined;
    const options = session.subscriptions.get(name);
    if (options !== undefined) session.storedSubscriptions.set(name, options);
  }

  private get heapBytes(): number {
    return this.sessions.heapBytes + this.subscriptions.heapBytes + this.retained.heapBytes;
  }

  get isHeapFull(): boolean {
    return this.engine.heap.isFull || this.heapBytes >= this.engine.memory.within(MAX_HEAP_BYTES, MAX_HEAP_SHARE);
  }

  /** Throws unless there is room for this many bytes and, with `addsName`, for one more session or topic. */
  admit(sizeBytes: number, addsName: boolean): void {
    this.engine.admit(sizeBytes);
    if (addsName && this.isHeapFull) throw new CommandError('OOM there are too many MQTT sessions and topics');
  }

  awaitJournal(): void {
    const { gate } = this.engine;
    if (gate.isCongested) throw Park.until(gate.committed());
  }

  private plan(publication: Publication, from: Session): Plan {
    const audience = this.subscriptions.audienceOf(publication.topic, from.number);
    const targets = audience.sharedTargets(publication);
    if (this.fanOut.isNeededFor(audience)) return { targets, later: audience };
    return { targets: targets.concat(audience.unsharedTargets(publication)), later: undefined };
  }

  private spread(publication: Publication, { later, targets }: Plan): void {
    if (publication.isRetained) this.retained.put(publication);
    for (const { session, copy } of targets) session.take(copy);
    if (later !== undefined) this.fanOut.add(publication, later);
  }
}

const sumOf = (targets: readonly Target[]): number => targets.reduce((sum, { copy }) => sum + copyBytesOf(copy), 0);

const retainedBytesOf = (publication: Publication): number =>
  publication.isRetained ? copyBytesOf(publication) + publication.topic.length : 0;

function sizeOf(publication: Publication, { later, targets }: Plan): number {
  return retainedBytesOf(publication) + sumOf(targets) + (later?.bytesOf(publication) ?? 0);
}

/** The size of the copies that have QoS 1 or 2. */
function storedBytesOf(publication: Publication, { later, targets }: Plan): number {
  return sumOf(targets.filter(({ copy }) => copy.qos > 0)) + (later?.storedBytesOf(publication) ?? 0);
}
