import type { Client } from '../../commands/clients/client.ts';
import type { ClientConnection } from '../../commands/clients/client-connection.ts';
import { ValueReply } from '../../commands/clients/value-reply.ts';
import type { CommandEntry } from '../../commands/table/command-table.ts';
import { renamedError } from '../../commands/table/renaming.ts';
import type { Engine } from '../../engine/engine.ts';
import type { Keyspace } from '../../engine/keyspace/keyspace.ts';
import { Task } from '../../engine/work/task.ts';
import type { DatabasePolicies } from '../../lifecycle/policies/database-policies.ts';
import { Slice } from '../../memory/slice.ts';
import type { Steps } from '../../memory/steps.ts';
import { Args } from '../../requests/args.ts';
import { CommandError, StoppedError } from '../../requests/errors.ts';
import type { AnyValue } from '../../requests/reply-values.ts';
import type { HttpServices } from './http-services.ts';
import type { HttpLink } from './link.ts';

export type Word = string | number | Buffer;

/** A request that runs many commands lets other clients in this often. */
const TURN_MS = 0.5;

export const toArgs = (words: readonly Word[]): Args =>
  new Args(words.map((word) => Slice.of(typeof word === 'number' ? String(word) : word)));

/**
 * Gives one HTTP connection's requests access to the database, as their user and one operation at a time. Nothing here
 * waits at the commit gate, so the code that writes to the socket must.
 */
export class Caller implements ClientConnection {
  readonly reply = new ValueReply((value) => (this.value = value));
  readonly client: Client;
  readonly engine: Engine;
  /** Set once the connection takes no more requests. */
  endReason: Error | undefined = undefined;
  /** The key in the path of the running request, if it has one. */
  key: Slice | undefined = undefined;
  private value: AnyValue = null;
  private waiter: { resolve(): void; giveUp(reason: Error): void } | undefined = undefined;
  private turnStartMs = 0;

  constructor(
    readonly services: HttpServices,
    /** `undefined` if another shard has the connection. */
    readonly link: HttpLink | undefined,
    private readonly connection: Pick<ClientConnection, 'close' | 'destroy' | 'origin'>,
  ) {
    this.engine = services.engine;
    this.reply.wantsBuffers = true;
    this.client = services.clients.connect(this);
    this.client.libraryName = 'http';
    this.client.marksUse = false;
  }

  get origin(): string | undefined {
    return this.connection.origin;
  }

  get db(): Keyspace {
    return this.client.db;
  }

  /** Whether the request's key belongs to another shard. A split can make it so between any two operations. */
  get hasLostKey(): boolean {
    const { sharding } = this.services.server;
    return this.key !== undefined && sharding !== undefined && sharding.shardOf(this.key) !== sharding.index;
  }

  get policies(): DatabasePolicies {
    return this.services.policies.of(this.db);
  }

  /**
   * Runs a command. Its strings come as `Buffer`s, and its error is thrown. `precondition` sees the database exactly
   * as the command will, and may refuse the command with a `CommandError`.
   */
  async call(words: readonly Word[], precondition?: () => void): Promise<AnyValue> {
    const { client, services } = this;
    await this.takeTurn();
    this.assertOpen();
    const args = toArgs(words);
    this.offeredCommand(args);
    client.precondition = precondition;
    services.dispatcher.execute(client, args);
    if (client.parked !== undefined) await this.wait(() => client.unpark());
    const { value } = this;
    this.value = null;
    if (value instanceof CommandError) this.refuse(value);
    return value;
  }

  /** Throws unless the user could run this command. Code that bypasses the dispatcher must call this first. */
  require(words: readonly Word[]): void {
    const { client, services } = this;
    const { args } = client;
    const request = toArgs(words);
    const command = this.offeredCommand(request);
    client.args = request;
    const refusal = services.dispatcher.refusalOf(client, command);
    client.args = args;
    if (refusal !== undefined) this.refuse(refusal);
  }

  /** Like `require`, but checks only the right to the command, for work on keys that the request does not name. */
  requireCommand(words: readonly Word[]): void {
    if (this.lacks(words) === 'command') this.require(words);
  }

  /** What the user lacks for this command, with no entry in ACL LOG. */
  lacks(words: readonly Word[]): 'command' | 'key' | 'channel' | undefined {
    const args = toArgs(words);
    const command = this.services.commands.equivalent(args);
    return command.isRenamed ? 'command' : this.client.user.rights.denialOf(command, args)?.reason;
  }

  /**
   * Runs work on the engine as a command runs: at one moment, and again if it parks. It may only refuse with a
   * `CommandError`, since any other error stops the engine.
   */
  async run<Result>(work: () => Result): Promise<Result> {
    const { engine } = this;
    let result: Result | undefined;
    let refusal: CommandError | undefined;
    await this.takeTurn();
    this.assertOpen();
    const task = new Task(engine.runner, {
      run: () => {
        this.assertHasKey();
        result = work();
      },
      refused: (error) => (refusal = error),
      ended: () => this.resumed(),
    });
    task.start();
    if (task.isParked) await this.wait(() => task.cancel());
    if (engine.failure !== undefined) throw engine.failure;
    if (refusal !== undefined) throw refusal;
    return result as Result;
  }

  /**
   * Runs steps in the scheduler's time slices, for about `limitMs` at most. Returns whether they finished. If not, a
   * later call can continue them.
   */
  async advance(steps: Steps, limitMs = Infinity): Promise<boolean> {
    const { loop } = this.engine.host;
    const endMs = loop.elapsedMs() + limitMs;
    let isDone = false;
    const isWanted = (): boolean => this.endReason === undefined;
    function* some(): Steps {
      while (isWanted()) {
        const step = steps.next();
        isDone = step.done === true;
        if (step.done) return;
        yield step.value;
        if (loop.elapsedMs() >= endMs) return;
      }
    }
    await this.engine.scheduler.run(some());
    this.assertOpen();
    this.assertHasKey();
    return isDone;
  }

  /** Starts something that happens on another shard, and waits for its result until the connection closes. */
  waitFor<Result>(start: () => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.assertOpen();
      this.waiter = { resolve() {}, giveUp: reject };
      start().then(resolve, reject);
    });
  }

  /** Fails the operation that is waiting, and all later operations. */
  end(): void {
    this.endReason ??= this.engine.stopped ?? new StoppedError('the connection is closing');
    this.waiter?.giveUp(this.endReason);
    this.waiter = undefined;
  }

  resumed(): void {
    this.waiter?.resolve();
    this.waiter = undefined;
  }

  pushed(): void {}

  close(): void {
    this.connection.close();
  }

  destroy(): void {
    this.connection.destroy();
  }

  /** Throws for a command that `rename-command` has taken away. */
  private offeredCommand(args: Args): CommandEntry<Client> {
    const command = this.services.commands.equivalent(args);
    if (command.isRenamed) throw renamedError(command);
    return command;
  }

  /** Until a new shard has its owner, the router answers CLUSTERDOWN for the keys that have moved there. */
  private refuse(error: CommandError): never {
    if (error.message.startsWith('CLUSTERDOWN shard ')) this.assertHasKey();
    throw error;
  }

  private assertHasKey(): void {
    if (this.hasLostKey) throw new CommandError('MOVED the key is on another shard');
  }

  private assertOpen(): void {
    this.engine.assertRunning();
    if (this.endReason !== undefined) throw this.endReason;
  }

  private wait(cancel: () => void): Promise<void> {
    return new Promise((resolve, reject) => {
      const giveUp = (reason: Error): void => {
        cancel();
        reject(reason);
      };
      this.waiter = { resolve, giveUp };
    });
  }

  private async takeTurn(): Promise<void> {
    const { loop } = this.engine.host;
    if (loop.elapsedMs() - this.turnStartMs < TURN_MS) return;
    await new Promise<void>((resolve) => loop.soon(resolve));
    this.turnStartMs = loop.elapsedMs();
  }
}
