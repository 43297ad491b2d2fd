import { randomHex } from '../host/random.ts';
import { OutdatedError } from './errors.ts';
import type { Key } from './request.ts';
import { send, sendTo } from './target.ts';
import type { Connection } from './transport.ts';

/** A worker, as its watcher sees it. */
export interface QueueWaiter {
  readonly key: Key;
  /** The wait is over: the queue has a ready message, or else the wait failed with `error`. */
  wake(error?: unknown): void;
}

/** The watchers of each shared connection, by database. */
const watchers = new WeakMap<Connection, Map<number, QueueWatcher>>();

/** How often QWAKE is tried for one wait. */
const MAX_WAKES = 3;

const idOf = (key: Key): string => Buffer.from(key).toString('latin1');

/**
 * Waits for messages on behalf of all the workers of one database, with one QWAIT on one connection. QWAIT takes no
 * message, so each worker pops for itself, as many as it has room for, and a busy queue cannot hold up another.
 */
export class QueueWatcher {
  private readonly members = new Set<QueueWaiter>();
  /** The members that are waiting, with the ids of their keys. */
  private readonly waiting = new Map<QueueWaiter, string>();
  /** Set while there are members. */
  private connection: Connection | undefined = undefined;
  /** The QWAIT that has not been answered. */
  private blocked: { readonly name: string; readonly ids: ReadonlySet<string>; isWaking: boolean } | undefined;
  private isWatching = false;
  private readonly namePrefix: string;
  private waitCount = 0;

  private constructor(
    private readonly shared: Connection,
    /** The part of `shared` that reaches the members' shard. */
    private readonly origin: Connection,
    private readonly databaseIndex: number,
  ) {
    this.namePrefix = randomHex(origin.transport.host.random, 24);
  }

  /** Adds a member, which must `leave` when it ends. */
  static join(shared: Connection, member: QueueWaiter): QueueWatcher {
    // One QWAIT cannot span shards, so each shard has its own watcher.
    const origin = shared.partFor?.(member.key) ?? shared;
    const byDatabase = watchers.get(origin) ?? new Map<number, QueueWatcher>();
    watchers.set(origin, byDatabase);
    const watcher = byDatabase.get(origin.databaseIndex) ?? new QueueWatcher(shared, origin, origin.databaseIndex);
    byDatabase.set(origin.databaseIndex, watcher);
    watcher.connection ??= origin.fork();
    watcher.members.add(member);
    return watcher;
  }

  /** Calls the member's `wake` once, when its queue has a ready message. Returns its watcher, which a split changes. */
  wait(member: QueueWaiter): QueueWatcher {
    if ((this.shared.partFor?.(member.key) ?? this.origin) !== this.origin) {
      this.leave(member);
      return QueueWatcher.join(this.shared, member).wait(member);
    }
    const id = idOf(member.key);
    this.waiting.set(member, id);
    if (!this.isWatching) void this.watch();
    else if (this.blocked?.ids.has(id) === false) void this.interrupt();
    return this;
  }

  leave(member: QueueWaiter): void {
    this.waiting.delete(member);
    this.members.delete(member);
    if (this.members.size === 0) this.replaceConnection(undefined);
  }

  private async watch(): Promise<void> {
    this.isWatching = true;
    while (this.waiting.size > 0) {
      const name = `${this.namePrefix}-${this.waitCount++}`;
      const ids = new Set(this.waiting.values());
      const connection = this.connection as Connection;
      try {
        this.blocked = { name, ids, isWaking: false };
        const keys = [...ids].map((id) => Buffer.from(id, 'latin1'));
        const reply = await send<Buffer[] | null>(connection, ['QWAIT', name, 0, ...keys], true);
        const ready = new Set(reply?.map(idOf));
        this.blocked = undefined;
        for (const [member, id] of this.waiting) if (ready.has(id)) this.wake(member);
      } catch (error) {
        this.blocked = undefined;
        // `replaceConnection` has ended the wait on purpose.
        if (connection !== this.connection) continue;
        // Each worker pauses and pops before it waits again, so a key that is at fault stays out of the next QWAIT.
        const fault = error instanceof OutdatedError ? undefined : error;
        for (const member of [...this.waiting.keys()]) this.wake(member, fault);
      }
    }
    this.isWatching = false;
  }

  private wake(member: QueueWaiter, error?: unknown): void {
    this.waiting.delete(member);
    member.wake(error);
  }

  /** Ends the present QWAIT, so that the next one includes every waiting member's key. */
  private async interrupt(): Promise<void> {
    const { blocked } = this;
    if (blocked === undefined || blocked.isWaking) return;
    blocked.isWaking = true;
    try {
      // QWAKE travels on another connection, and so can arrive before the QWAIT does.
      for (let count = 0; count < MAX_WAKES && this.blocked === blocked; count++)
        if ((await sendTo(this.origin, this.databaseIndex, ['QWAKE', blocked.name])) === 1) return;
    } catch {
      // A lasting fault is reported when the next QWAIT or pop fails.
    }
    // Closing the connection ends the wait too, at the price of connecting again.
    if (this.blocked === blocked) this.replaceConnection(this.connection?.fork());
  }

  private replaceConnection(next: Connection | undefined): void {
    const previous = this.connection;
    this.connection = next;
    previous?.end(new Error('the wait for messages has ended'));
  }
}
