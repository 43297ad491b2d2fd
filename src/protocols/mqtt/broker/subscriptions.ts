import type { Slice } from '../../../memory/slice.ts';
import { Audience, Group, type SubscriptionOptions, type Target } from './audience.ts';
import type { Publication } from './publication.ts';
import type { Session } from './session.ts';
import { TopicTree } from './topic-tree.ts';
import { filterOf, isShared } from './topics.ts';

/** The approximate heap use of a subscription, apart from its name and its nodes in the tree. */
const SUBSCRIPTION_BYTES = 500;

export interface StoredOptions extends SubscriptionOptions {
  /** Whether the subscription has yet to get some of the retained messages. */
  readonly isOwed?: boolean;
}

/** The subscriptions to one filter, by shared subscription name. Unshared subscriptions are under the empty name. */
type Groups = Map<string, Group>;

const shareOf = (name: string): string => (isShared(name) ? name : '');

/** The index of all subscriptions, which finds the recipients of a message. */
export class Subscriptions {
  private readonly tree = new TopicTree<Groups>();
  private ownBytes = 0;

  get heapBytes(): number {
    return this.tree.heapBytes + this.ownBytes;
  }

  /** Adds a subscription, replacing the session's subscription of the same name. */
  add(session: Session, name: string, options: SubscriptionOptions): void {
    this.remove(session, name);
    const groups: Groups = this.tree.get(filterOf(name)) ?? new Map();
    const group = groups.get(shareOf(name)) ?? new Group(shareOf(name));
    group.add(session, options);
    groups.set(group.share, group);
    this.tree.set(filterOf(name), groups);
    session.subscriptions.set(name, options);
    this.ownBytes += SUBSCRIPTION_BYTES + name.length;
  }

  remove(session: Session, name: string): void {
    if (!session.subscriptions.delete(name)) return;
    const groups = this.tree.get(filterOf(name)) as Groups;
    const group = groups.get(shareOf(name)) as Group;
    group.delete(session);
    if (group.members.size === 0) groups.delete(group.share);
    if (groups.size === 0) this.tree.delete(filterOf(name));
    this.ownBytes -= SUBSCRIPTION_BYTES + name.length;
  }

  /** `publisher` is the number of the session that the message comes from. */
  audienceOf(topic: Slice, publisher: string): Audience {
    const matching: Group[] = [];
    for (const groups of this.tree.matching(topic.toString()))
      for (const group of groups.values()) matching.push(group);
    return new Audience(matching, publisher);
  }

  /** Picks another member of the shared subscription that this copy was queued for. */
  successorOf(copy: Publication): Target | undefined {
    return copy.share === '' ? undefined : this.tree.get(filterOf(copy.share))?.get(copy.share)?.nextTarget(copy);
  }
}
