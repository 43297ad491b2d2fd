import type { Publication } from './publication.ts';
import type { Session } from './session.ts';

/** The journal bytes that a copy of a message needs beyond its topic, properties and payload. */
const COPY_OVERHEAD_BYTES = 64;

export interface SubscriptionOptions {
  readonly qos: number;
  /** No Local. */
  readonly skipsOwn: boolean;
  /** Retain As Published. */
  readonly keepsRetain: boolean;
  /** The Subscription Identifier, as a list of zero or one. */
  readonly ids: readonly number[];
}

/** A session, and its copy of a message. */
export interface Target {
  readonly session: Session;
  readonly copy: Publication;
}

/** The subscriptions that have the same name. */
export class Group {
  readonly members = new Map<Session, SubscriptionOptions>();
  /** How many of the members have QoS 1 or 2. */
  storingCount = 0;

  constructor(
    /** The name of the shared subscription, or empty. */
    readonly share: string,
  ) {}

  add(session: Session, options: SubscriptionOptions): void {
    this.members.set(session, options);
    if (options.qos > 0) this.storingCount++;
  }

  delete(session: Session): void {
    if (this.members.get(session)?.qos) this.storingCount--;
    this.members.delete(session);
  }

  /**
   * For a shared subscription: picks the connected member with the fewest waiting messages, or else a disconnected
   * member. Ties are served in rotation.
   */
  nextTarget(publication: Publication): Target | undefined {
    const { members } = this;
    let best: Session | undefined;
    let bestLoad = Infinity;
    for (const session of members.keys()) {
      const load = session.outflow?.load ?? Number.MAX_SAFE_INTEGER;
      if (load >= bestLoad || session.isOver || !session.mayRead(publication.topic)) continue;
      best = session;
      bestLoad = load;
      if (load === 0) break;
    }
    if (best === undefined) return undefined;
    const options = members.get(best) as SubscriptionOptions;
    members.delete(best);
    members.set(best, options);
    return { session: best, copy: toCopy(publication, options, this.share) };
  }
}

/**
 * The subscriptions that match a topic. Making an audience visits no subscription. The groups are the index's own, so a
 * subscription that is added or removed later may show here.
 */
export class Audience {
  /** The number of unshared subscriptions. A session with overlapping filters counts for each. */
  readonly count: number = 0;
  private readonly storingCount: number = 0;
  private readonly unshared: Group[] = [];
  private readonly shared: Group[] = [];

  constructor(
    groups: readonly Group[],
    /** The number of the publisher's session. */
    readonly publisher: string,
  ) {
    for (const group of groups) (group.share === '' ? this.unshared : this.shared).push(group);
    for (const { members, storingCount } of this.unshared) {
      this.count += members.size;
      this.storingCount += storingCount;
    }
  }

  /** The sessions of the unshared subscriptions. A session comes once for each of its matching filters. */
  *sessions(): Generator<Session> {
    for (const { members } of this.unshared) yield* members.keys();
  }

  /** The one copy that a session gets for all of its unshared subscriptions, if any. */
  copyFor(session: Session, publication: Publication): Publication | undefined {
    const matching: SubscriptionOptions[] = [];
    for (const { members } of this.unshared) {
      const options = members.get(session);
      if (options !== undefined && this.reaches(session, options)) matching.push(options);
    }
    return matching.length > 0 && session.mayRead(publication.topic) ? toCopy(publication, merge(matching)) : undefined;
  }

  /** One target for each session with unshared subscriptions, however many of its filters match. */
  unsharedTargets(publication: Publication): Target[] {
    const matched = new Map<Session, SubscriptionOptions[]>();
    for (const { members } of this.unshared) {
      for (const [session, options] of members) {
        if (!this.reaches(session, options)) continue;
        if (matched.get(session)?.push(options) === undefined) matched.set(session, [options]);
      }
    }
    const targets: Target[] = [];
    for (const [session, all] of matched) {
      if (!session.isOver && session.mayRead(publication.topic))
        targets.push({ session, copy: toCopy(publication, merge(all)) });
    }
    return targets;
  }

  /** One target for each shared subscription. */
  sharedTargets(publication: Publication): Target[] {
    return this.shared.flatMap((group) => group.nextTarget(publication) ?? []);
  }

  /** At most how many bytes the copies for the unshared subscriptions take, and how many of those bytes are stored. */
  bytesOf(publication: Publication): number {
    return this.count * copyBytesOf(publication);
  }

  storedBytesOf(publication: Publication): number {
    return publication.qos === 0 ? 0 : this.storingCount * copyBytesOf(publication);
  }

  private reaches(session: Session, { skipsOwn }: SubscriptionOptions): boolean {
    return !skipsOwn || session.number !== this.publisher;
  }
}

/** A share name takes up to three bytes per character, and a subscription identifier takes four. */
export function copyBytesOf({ payload, properties, share, subscriptionIds, topic }: Publication): number {
  const ownBytes = share.length * 3 + subscriptionIds.length * 4;
  return COPY_OVERHEAD_BYTES + topic.length + properties.length + payload.length + ownBytes;
}

function merge(all: readonly SubscriptionOptions[]): SubscriptionOptions {
  if (all.length === 1) return all[0];
  return {
    qos: all.reduce((highest, { qos }) => Math.max(highest, qos), 0),
    skipsOwn: false,
    keepsRetain: all.some(({ keepsRetain }) => keepsRetain),
    ids: all.flatMap(({ ids }) => ids),
  };
}

function toCopy(publication: Publication, options: SubscriptionOptions, share = ''): Publication {
  const { topic, payload, properties, lifetimeMs } = publication;
  const qos = Math.min(publication.qos, options.qos);
  const isRetained = publication.isRetained && options.keepsRetain;
  return { topic, payload, properties, qos, isRetained, lifetimeMs, subscriptionIds: options.ids, share };
}
