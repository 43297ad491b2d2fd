import { z } from 'zod';
import type { Member } from '../commands/clients/membership.ts';
import type { Cancel } from '../host/loop.ts';
import type { Backend } from './backend.ts';
import { broadcastsOn } from './broadcasts.ts';

/** How often a follower with news announces itself, and so how late WAIT may learn of a follower's progress. */
const NEWS_EVERY_MS = 100;

/** A follower without news announces itself at its first `refresh` after this long, and at the latest after `LATEST_MS`. */
const REPEAT_MS = 700;
const LATEST_MS = 1200;

/** A follower that has been silent for this long is no longer offered to clients. */
const SILENT_MS = 3000;

const reportSchema = z.object({ eraseId: z.int(), faults: z.array(z.string()) });

/** What a node says of the last ERASE that it has tried. It has no faults if the node's directory is clean. */
export type EraseReport = z.infer<typeof reportSchema>;

/** `id` and `host` go into INFO's lines unescaped, so their characters are restricted. */
const helloSchema = z.object({
  id: z.string().regex(/^\w+$/),
  host: z.string().regex(/^[\w.:%-]+$/),
  port: z.int(),
  sentinelPort: z.int().optional(),
  tlsPort: z.int().optional(),
  tlsSentinelPort: z.int().optional(),
  sequence: z.int(),
  hasSubscribers: z.boolean().optional(),
  erased: reportSchema.optional(),
});

/** A follower as it describes itself. */
export type Hello = z.infer<typeof helloSchema>;

/** Maps a member to the ports that one kind of client should use, such as the TLS ports. */
export type View = (member: Member) => Member;

/** Publishes an event as a Redis Sentinel would. `message` builds the text for each kind of client. */
export type Announce = (channel: string, message: (view: View) => string) => void;

interface Heard {
  readonly member: Member;
  readonly hasSubscribers: boolean;
  readonly erased: EraseReport | undefined;
  readonly untilMs: number;
}

const addressOf = ({ host, port }: Member): string => `${host} ${port}`;

/** How an operator refers to a node. */
export const nameOf = ({ host, port }: Member): string => `${host}:${port}`;

/**
 * The cluster's members as this node knows them: the owner from the lease, and the followers from their `hello`
 * broadcasts. The list only tells clients where to connect. It has no say in which node may write.
 */
export class MemberList {
  owner: Member | undefined = undefined;
  /** Whether any follower has subscribers that want the owner's messages. */
  hasSubscribers = false;
  /** On the owner: the name of every node that has taken part, until the operator forgets the node. */
  private known: Set<string> | undefined = undefined;
  private ownerUntilMs = 0;
  private lastOwner: Member | undefined = undefined;
  /** The followers by address, so that a restarted node replaces its own earlier entry. */
  private readonly heard = new Map<string, Heard>();
  private readonly stopListening: Cancel;
  /** This node's last `hello`. */
  private said = { text: '', atMs: -Infinity };
  /** Set while news must wait, because the last news has only just been sent. */
  private isHushed = false;
  private isClosed = false;
  private cancelHello: Cancel | undefined = undefined;
  private cancelExpiry: Cancel | undefined = undefined;

  /** `follower` describes this node while it is a follower that clients can use, and gives `undefined` otherwise. */
  constructor(
    private readonly backend: Backend,
    private readonly follower: () => Hello | undefined,
    private readonly announce: Announce,
  ) {
    const parse = (bytes: Buffer): Hello => helloSchema.parse(JSON.parse(bytes.toString()));
    this.stopListening = broadcastsOn(backend, 'hello', parse, (hello) => this.hear(hello));
    this.refresh();
  }

  get followers(): Member[] {
    const owner = this.owner && addressOf(this.owner);
    return [...this.heard].flatMap(([address, { member }]) => (address === owner ? [] : member));
  }

  get knownNames(): string[] {
    return [...(this.known ?? [])];
  }

  /** The known nodes that are silent. */
  get absentNames(): string[] {
    const present = [...this.followers, ...(this.owner === undefined ? [] : [this.owner])].map(nameOf);
    return this.knownNames.filter((name) => !present.includes(name));
  }

  /** For a new owner: starts to remember nodes, beginning with these nodes and the present followers. */
  remember(names: readonly string[]): void {
    this.known = new Set([...names, ...this.followers.map(nameOf)]);
  }

  forget(name: string): void {
    this.known?.delete(name);
  }

  reportOf(name: string): EraseReport | undefined {
    return [...this.heard.values()].find(({ member }) => nameOf(member) === name)?.erased;
  }

  noteOwner(owner: Member | undefined, durationMs: number): void {
    const { owner: before, lastOwner } = this;
    const { name } = this.backend.link;
    this.owner = owner;
    this.ownerUntilMs = this.nowMs + durationMs;
    if (owner !== undefined) this.heard.delete(addressOf(owner));
    this.planExpiry();
    if (owner === undefined) {
      if (before !== undefined) this.announce('+sdown', (view) => `master ${name} ${addressOf(view(before))}`);
      return;
    }
    this.lastOwner = owner;
    if (lastOwner !== undefined && addressOf(lastOwner) !== addressOf(owner))
      this.announce('+switch-master', (view) => `${name} ${addressOf(view(lastOwner))} ${addressOf(view(owner))}`);
    if (before?.id === owner.id) return;
    this.announce('-sdown', (view) => `master ${name} ${addressOf(view(owner))}`);
    this.introduce();
  }

  /** Call this when the node's description may have changed, and whenever the node is awake anyway. */
  refresh(): void {
    if (this.isHushed || this.isClosed) return;
    const { backend, nowMs } = this;
    const self = this.follower();
    this.cancelHello?.();
    if (self === undefined) return;
    const text = JSON.stringify(self);
    this.isHushed = text !== this.said.text;
    if (this.isHushed || nowMs >= this.said.atMs + REPEAT_MS) {
      this.said = { text, atMs: nowMs };
      backend.post('hello', Buffer.from(text));
    }
    const delayMs = this.isHushed ? NEWS_EVERY_MS : this.said.atMs + LATEST_MS - nowMs;
    this.cancelHello = backend.link.host.loop.after(delayMs, () => {
      this.isHushed = false;
      this.refresh();
    });
  }

  close(): void {
    this.isClosed = true;
    this.cancelHello?.();
    this.cancelExpiry?.();
    this.stopListening();
  }

  private get nowMs(): number {
    return this.backend.link.host.loop.elapsedMs();
  }

  private hear({ hasSubscribers = false, erased, ...member }: Hello): void {
    const isNew = !this.heard.has(addressOf(member));
    this.heard.set(addressOf(member), { member, hasSubscribers, erased, untilMs: this.nowMs + SILENT_MS });
    this.known?.add(nameOf(member));
    this.planExpiry();
    if (!isNew) return;
    this.announceFollower('+slave', member);
    this.introduce();
  }

  /** A node that has just appeared has not heard this node yet. */
  private introduce(): void {
    this.said = { ...this.said, text: '' };
    this.refresh();
  }

  private announceFollower(channel: string, member: Member): void {
    const { name } = this.backend.link;
    this.announce(channel, (view) => {
      const owner = this.lastOwner === undefined ? '? 0' : addressOf(view(this.lastOwner));
      const follower = view(member);
      return `slave ${follower.host}:${follower.port} ${addressOf(follower)} @ ${name} ${owner}`;
    });
  }

  /** Call this after each change to the members. While all members are heard in time, the timer never fires. */
  private planExpiry(): void {
    const heard = [...this.heard.values()];
    const ownerUntilMs = this.owner === undefined ? Infinity : this.ownerUntilMs;
    const delayMs = Math.min(ownerUntilMs, ...heard.map(({ untilMs }) => untilMs)) - this.nowMs;
    this.hasSubscribers = heard.some(({ hasSubscribers }) => hasSubscribers);
    this.cancelExpiry?.();
    if (delayMs < Infinity && !this.isClosed)
      this.cancelExpiry = this.backend.link.host.loop.after(Math.max(delayMs, 1), () => this.expire());
  }

  private expire(): void {
    if (this.nowMs >= this.ownerUntilMs) this.noteOwner(undefined, 0);
    for (const [address, { member, untilMs }] of this.heard) {
      if (this.nowMs >= untilMs && this.heard.delete(address)) this.announceFollower('+sdown', member);
    }
    this.planExpiry();
  }
}
