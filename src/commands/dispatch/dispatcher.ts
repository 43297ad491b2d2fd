import { forEachKey } from '../../engine/command.ts';
import type { Engine } from '../../engine/engine.ts';
import { Park } from '../../engine/work/park.ts';
import { Task } from '../../engine/work/task.ts';
import { invariant } from '../../memory/invariant.ts';
import { Prefetcher } from '../../memory/prefetcher.ts';
import type { Args } from '../../requests/args.ts';
import { CommandError, err, errors } from '../../requests/errors.ts';
import { ARGUMENT_OVERHEAD_BYTES } from '../../requests/limits.ts';
import type { Access } from '../access/access.ts';
import type { Client } from '../clients/client.ts';
import type { Transaction } from '../clients/client-state.ts';
import type { CommandEntry, CommandTable } from '../table/command-table.ts';
import { spilledKeys } from '../table/key-uses.ts';
import { suitsSentinel } from '../table/sentinel-mode.ts';
import type { Tracking } from '../tracking/tracking.ts';
import { CommandWork } from './command-work.ts';
import type { Monitors } from './monitors.ts';
import type { Pause } from './pause.ts';
import { Stopwatch, type StopwatchParts } from './stopwatch.ts';
import type { Watches } from './watches.ts';

/** A database with fewer keys fits in the processor's cache, so prefetching would gain nothing. */
const MIN_PREFETCHED_KEYS = 4096;

/** Error codes come from ebbdb, but a bound keeps INFO small whatever happens. */
const MAX_ERROR_CODES = 128;

/** EXEC answers with these errors as they are, since a cluster's client acts on them. */
const ROUTING_CODES = ['CROSSSLOT', 'MOVED', 'CLUSTERDOWN', 'RESHARDED'];

interface DispatcherParts extends StopwatchParts {
  readonly commands: CommandTable<Client>;
  readonly access: Access;
  readonly monitors: Monitors;
  readonly pause: Pause;
  readonly tracking: Tracking;
  readonly watches: Watches;
}

/** Decides which shard runs a command. `client.args` has the request. */
export interface ShardRouter {
  /** Why this shard does not run the command, such as that its keys are elsewhere. */
  refusalOf(client: Client, command: CommandEntry<Client>, isNested: boolean): CommandError | undefined;
  /** Whether the command is run by the shards' owners, so that a follower may take it too. */
  passesOn(command: CommandEntry<Client>): boolean;
  /** Throws a `Park` if other shards run the command too, or in place of this shard. */
  divert(client: Client, command: CommandEntry<Client>): void;
}

/** Takes each request through the checks that come before its command, runs the command, and keeps its statistics. */
export class Dispatcher {
  /** The client whose command is running. */
  current: Client | undefined = undefined;
  /** Only one of several shards has a router. */
  router: ShardRouter | undefined = undefined;
  readonly errorCounts = new Map<string, number>();
  readonly stopwatch: Stopwatch;
  /** The client whose request is being run by `executeInRun`. */
  private pipelining: Client | undefined = undefined;
  private readonly prefetcher = new Prefetcher();
  private readonly engine: Engine;

  constructor(private readonly parts: DispatcherParts) {
    this.engine = parts.engine;
    this.stopwatch = new Stopwatch(parts);
  }

  /** Runs one request and writes its reply. If the command parks, the client's connection hears when it has finished. */
  execute(client: Client, args: Args): void {
    this.stopwatch.begin();
    this.start(client, args, this.parts.commands.find(args));
  }

  /** Runs `work`, which may call `executeInRun` many times, for one client or several. */
  inRun(work: () => void): void {
    this.engine.runner.run('client', () => {
      this.stopwatch.begin();
      work();
    });
  }

  /**
   * Like `execute`, but cheaper, for use inside `inRun`. The caller must call `stopwatch.read` after a reply of more
   * than `MAX_UNTIMED_BYTES`, and after a client's last request.
   */
  executeInRun(client: Client, args: Args): void {
    const command = this.parts.commands.find(args);
    if (command?.isFast !== true) this.stopwatch.read(client);
    this.pipelining = client;
    this.start(client, args, command);
    this.pipelining = undefined;
  }

  /** Whether `expect` has room for the lookahead of one more connection. */
  get mayExpectMore(): boolean {
    return this.prefetcher.hasRoom;
  }

  /** Notes a request that will run soon. Its argument 1 is usually a key, and a wrong guess is harmless. */
  expect(client: Client, args: Args): void {
    const { keys } = client.db.contents;
    if (keys.count >= MIN_PREFETCHED_KEYS && args.count > 1) this.prefetcher.add(keys, args.items[1]);
  }

  /** Brings the keys of the expected requests into the processor's cache. */
  prefetch(client: Client): void {
    this.prefetcher.fetch(client.db.contents.keys, client.command?.isWrite === true);
  }

  /** Clears a command to start. Throws an error if the command must be refused, or a `Park` if it must wait. */
  clear(client: Client, command: CommandEntry<Client>, args: Args): void {
    const { engine, parts } = this;
    if (parts.pause.isOn) parts.pause.check(command, args);
    if (command.isWrite && engine.gate.isCongested) throw Park.until(engine.gate.committed());
    if (command.needsRoom) engine.admit(args.sizeBytes);
    else if (command.isWrite) engine.checkpointer?.protect();
    this.setLookups(client, command);
    command.spec.prepare?.(client, args, undefined);
    this.settle(client, command, args);
  }

  /** Runs one command of a transaction or a script. The command cannot park. Returns false if it answered an error. */
  executeNested(client: Client, command: CommandEntry<Client>, args: Args): boolean {
    invariant(!this.engine.runner.mayWait, 'a transaction or a script runs atomically');
    this.setLookups(client, command);
    client.args = args;
    // An earlier command of the transaction may have changed the user.
    const refusal = this.denialOf(client, command, true) ?? this.router?.refusalOf(client, command, true);
    if (refusal !== undefined) {
      command.rejectedCalls++;
      this.replyError(client, refusal);
      return false;
    }
    const { stopwatch } = this;
    const isScripted = client.caller !== undefined;
    const weight = isScripted ? stopwatch.weightOf(command, args) : 1;
    // The time that a script spent since its last command is not charged to this command.
    const startMs = isScripted && weight > 0 ? this.engine.host.loop.elapsedMs() : stopwatch.clockMs;
    let hasSucceeded = true;
    try {
      if (command.isWrite && this.engine.gate.isOverfull)
        throw err('the transaction has written all that one commit can hold');
      if (command.needsRoom && this.engine.heap.wouldOverrun()) throw errors.heapFull();
      this.settle(client, command, args);
      this.invoke(client, command);
    } catch (error) {
      if (!(error instanceof CommandError)) throw error;
      this.replyFailure(client, command, error);
      hasSucceeded = false;
    }
    this.count(client, command, args);
    if (weight > 0) stopwatch.endNested(client, command, args, startMs, weight);
    return hasSucceeded;
  }

  /** Answers a request that will not run. */
  reject(client: Client, error: CommandError): void {
    if (client.command !== undefined) client.command.rejectedCalls++;
    this.replyError(client, this.abortTransaction(client, error));
    client.finish();
  }

  endTransaction(client: Client): void {
    client.transaction = undefined;
    this.parts.watches.forget(client);
  }

  /** Takes note that a request was refused, which spoils any transaction. Returns the error to answer with. */
  abortTransaction(client: Client, error: CommandError): CommandError {
    if (client.command?.name !== 'exec') {
      if (client.transaction !== undefined) client.transaction.isSpoiled = true;
      return error;
    }
    this.endTransaction(client);
    if (ROUTING_CODES.includes(error.code)) return error;
    return new CommandError(`EXECABORT Transaction discarded because of: ${error.message.replace(/^ERR /, '')}`);
  }

  /** Why this client may not run this command with `client.args` now, if it may not. */
  refusalOf(client: Client, command: CommandEntry<Client>): CommandError | undefined {
    if (!client.isAuthenticated && command.needsAuth) return new CommandError('NOAUTH Authentication required.');
    if (client.isSentinel && !suitsSentinel(command)) return err(`unknown command '${command.name}' on sentinel-port`);
    if (client.transaction !== undefined && command.spec.flags.includes('no_multi')) {
      return err('Command not allowed inside a transaction');
    }
    const denial =
      this.denialOf(client, command, false) ??
      this.router?.refusalOf(client, command, false) ??
      (command.isWrite && this.router?.passesOn(command) !== true ? this.engine.refusalOfWrites() : undefined);
    if (denial !== undefined) return denial;
    if (client.isMonitor && (command.isReadOnly || command.isWrite || command.spec.flags.includes('may_replicate')))
      return err("Replica can't interact with the keyspace");
    if (client.subscriptionCount > 0 && client.connection.reply.protocol === 2 && !command.spec.suitsSubscribers) {
      const allowed = '(P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET';
      return err(`Can't execute '${command.name}': only ${allowed} are allowed in this context`);
    }
    return undefined;
  }

  /** Why a command that has waited may not run any more: the user's rights may have changed, or the shard's slots. */
  refusalAfterWait(client: Client, command: CommandEntry<Client>): CommandError | undefined {
    return this.denialOf(client, command, false) ?? this.router?.refusalOf(client, command, false);
  }

  private start(client: Client, args: Args, command: CommandEntry<Client> | undefined): void {
    client.start(args, command, this.stopwatch.clockMs);
    if (command === undefined || !command.accepts(args.count)) {
      this.reject(client, this.parts.commands.complaint(args));
      return;
    }
    const refusal = this.refusalOf(client, command);
    if (refusal !== undefined) this.reject(client, refusal);
    else if (client.transaction !== undefined && !command.spec.skipsQueue)
      this.enqueue(client, client.transaction, command);
    else {
      client.task ??= new Task(this.engine.runner, new CommandWork(this, this.parts, client));
      client.task.start();
    }
  }

  /**
   * Queues a command after MULTI, unless the transaction is too large or the server already has no room for the write.
   */
  private enqueue(client: Client, transaction: Transaction<Client>, command: CommandEntry<Client>): void {
    const { args } = client;
    transaction.sizeBytes += args.sizeBytes + args.count * ARGUMENT_OVERHEAD_BYTES;
    if (transaction.sizeBytes > this.parts.settings.values['client-query-buffer-limit']) {
      this.reject(client, err('the transaction is larger than client-query-buffer-limit'));
      client.connection.close();
      return;
    }
    try {
      if (command.needsRoom) this.engine.admit(args.sizeBytes);
    } catch (error) {
      if (!(error instanceof CommandError)) throw error;
      this.reject(client, error);
      return;
    }
    if (!transaction.isSpoiled) transaction.queue.push({ command, args });
    client.reply.status('QUEUED');
    client.finish();
  }

  private setLookups(client: Client, command: CommandEntry<Client>): void {
    const marksUse = (client.caller ?? client).marksUse || command.touches;
    this.engine.runner.setLookups(command.onlyLooks ? 'looks' : 'waits', marksUse);
  }

  denialOf(client: Client, command: CommandEntry<Client>, isQueued: boolean): CommandError | undefined {
    if ((client.caller ?? client).user.isUnrestricted) return undefined;
    return this.parts.access.refusalOf(client, command, isQueued);
  }

  /**
   * Expires what is due in all of a command's keys, so that no expiry comes between two of its lookups. Then loads the
   * spilled values that the command needs.
   */
  private settle({ db, transaction }: Client, command: CommandEntry<Client>, args: Args): void {
    const { spills, sweeper } = this.engine;
    if (db.hasDue) forEachKey(command.keys, args, (index) => sweeper.settleKey(db, args.at(index)));
    if (spills.count === 0) return;
    const keys = spilledKeys(db, command, args);
    if (keys.length === 0) return;
    // A transaction loads all of its values at once. Otherwise the first could be spilled again before the last
    // arrived.
    spills.loadKeys(db, transaction?.queue.flatMap((each) => spilledKeys(db, each.command, each.args)) ?? keys);
  }

  invoke(client: Client, command: CommandEntry<Client>): void {
    const { args, db } = client;
    const { kind } = command;
    this.router?.divert(client, command);
    if (db.governor?.hasTypedKeys && command.needsRoom && kind !== undefined) {
      forEachKey(command.keys, args, (index, use) => use.startsWith('RO') || db.admit(args.at(index), kind));
    }
    // The keys are tracked before the command runs, since a read that fails is tracked too.
    if (client.tracker !== undefined && command.readsItsKeys) this.parts.tracking.noteReads(client, command.keys, args);
    command.run?.(client, undefined);
  }

  account(client: Client, command: CommandEntry<Client>, args: Args, startMs: number): void {
    this.count(client, command, args);
    if (this.current !== undefined) this.stopwatch.endNested(client, command, args, startMs);
    else if (this.pipelining === client && command.isFast) this.stopwatch.leaveUntimed(client, command, args);
    else this.stopwatch.end(client, command, args, startMs);
  }

  private count(client: Client, command: CommandEntry<Client>, args: Args): void {
    const { monitors } = this.parts;
    if (monitors.count > 0) monitors.show(client, args);
    command.calls++;
  }

  replyFailure(client: Client, command: CommandEntry<Client>, error: CommandError): void {
    command.failedCalls++;
    this.replyError(client, error);
  }

  private replyError(client: Client, error: CommandError): void {
    const count = this.errorCounts.get(error.code);
    if (count !== undefined || this.errorCounts.size < MAX_ERROR_CODES)
      this.errorCounts.set(error.code, (count ?? 0) + 1);
    client.reply.error(error);
  }
}
