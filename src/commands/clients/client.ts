import type { Context } from '../../engine/command.ts';
import type { Engine } from '../../engine/engine.ts';
import type { Keyspace } from '../../engine/keyspace/keyspace.ts';
import type { Park } from '../../engine/work/park.ts';
import type { Task } from '../../engine/work/task.ts';
import { Slice } from '../../memory/slice.ts';
import { Args } from '../../requests/args.ts';
import { type Data, type Reply, replyData } from '../../requests/reply.ts';
import type { CommandEntry } from '../table/command-table.ts';
import type { User } from '../users/user.ts';
import type { ClientConnection } from './client-connection.ts';
import type { SubscriptionSort, Subscriptions, Tracker, Transaction, Watcher } from './client-state.ts';
import { SilentReply } from './silent-reply.ts';

const NO_ARGS = new Args([]);

/** The state of one connection between its commands. It is also the `Context` in which those commands run. */
export class Client implements Context {
  readonly isSentinel: boolean;
  args = NO_ARGS;
  db: Keyspace;
  reply: Reply;
  /** The running command, or else the last. */
  command: CommandEntry<Client> | undefined = undefined;
  /** Set on the client that runs a script's commands: the client that called the script, whose rights apply. */
  caller: Client | undefined = undefined;
  /** Runs the client's commands. The dispatcher makes it for the first command. */
  task: Task | undefined = undefined;
  /** Whether a command of this client is running at this moment. */
  isRunning = false;
  /** Runs just before the command does, and again after any wait. It refuses the command by throwing a `CommandError`. */
  precondition: (() => void) | undefined = undefined;
  transaction: Transaction<Client> | undefined = undefined;
  /** While EXEC runs: the first command of the transaction that has failed. */
  failedCommand: string | undefined = undefined;
  tracker: Tracker | undefined = undefined;
  watcher: Watcher | undefined = undefined;
  subscriptions: Subscriptions | undefined = undefined;
  subscriptionCount = 0;
  isAuthenticated: boolean;
  isDisconnected = false;
  isMonitor = false;
  marksUse = true;
  isEvictable = true;
  /** Set by `CLIENT CAPA reshard`. After a split, such a client is `outdated`, and all of its commands are refused. */
  slotMap: 'current' | 'outdated' | undefined = undefined;
  /** Set by `CLIENT CAPA farewell`: an orderly stop of the server ends this client's replies with `FAREWELL`. */
  wantsFarewell = false;
  /** Whether the client has asked for READONLY, which lets a shard's follower answer its reads. */
  readsFromFollowers = false;
  name = '';
  libraryName = '';
  libraryVersion = '';
  /** On the loop's clock. */
  readonly createdAtMs: number;
  activeAtMs: number;
  /** How many requests, the running one included, go unanswered. */
  private silentCount = 0;
  /** Messages that would have landed in the middle of a reply. */
  private readonly deferred: (Data[] | string)[] = [];

  constructor(
    readonly engine: Engine,
    readonly connection: ClientConnection,
    readonly id: number,
    public user: User,
  ) {
    this.isSentinel = connection.isSentinel === true;
    this.db = engine.database(0);
    this.reply = connection.reply;
    this.createdAtMs = engine.host.loop.elapsedMs();
    this.activeAtMs = this.createdAtMs;
    this.isAuthenticated = user.rights.isOpen;
  }

  /** What the running command is waiting for. */
  get parked(): Park | undefined {
    return this.task?.park;
  }

  /** The names of one sort that the client has subscribed to. */
  subscribed(sort: SubscriptionSort): Slice[] {
    return [...(this.subscriptions?.[sort].values() ?? [])];
  }

  start(args: Args, command: CommandEntry<Client> | undefined, nowMs: number): void {
    this.args = args;
    this.command = command;
    this.activeAtMs = nowMs;
  }

  /** Called when the request's reply is complete. */
  finish(): void {
    this.args = NO_ARGS;
    if (this.silentCount > 0 && --this.silentCount === 0) this.reply = this.connection.reply;
    if (this.tracker?.hasException && this.transaction === undefined && !this.command?.name.startsWith('client|'))
      this.tracker.hasException = false;
    if (this.deferred.length > 0) for (const message of this.deferred.splice(0)) this.deliver(message);
  }

  /** Leaves this many requests unanswered, starting with the running one. */
  silence(count: number): void {
    this.silentCount = count;
    this.reply = count === 0 ? this.connection.reply : new SilentReply();
  }

  get isSilentForGood(): boolean {
    return this.silentCount === Infinity;
  }

  /** Sends a message that no request asked for. A string is a line of MONITOR. */
  deliver(message: Data[] | string): void {
    if (this.isRunning) {
      this.deferred.push(
        typeof message === 'string' ? message : message.map((item) => (item instanceof Slice ? item.clone() : item)),
      );
      return;
    }
    if (typeof message === 'string') this.connection.reply.status(message);
    else this.push(message);
    this.connection.pushed();
  }

  /** Writes a message now, even if replies are switched off. */
  push(message: Data[]): void {
    this.connection.reply.push(message.length);
    for (const item of message) replyData(this.connection.reply, item);
  }

  /** Gives up the command that is waiting. */
  unpark(): void {
    this.task?.cancel();
  }

  /** For `Clients.reset`: restores the state of a new connection of this user. */
  reset(user: User): void {
    this.unpark();
    this.transaction = undefined;
    this.db = this.engine.database(0);
    this.connection.reply.protocol = 2;
    this.silence(0);
    this.name = '';
    this.marksUse = true;
    this.isEvictable = true;
    this.readsFromFollowers = false;
    this.user = user;
    this.isAuthenticated = user.rights.isOpen;
  }
}
