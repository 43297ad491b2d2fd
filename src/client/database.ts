import { Slice } from '../memory/slice.ts';
import { checkDatabaseIndex } from '../requests/database-index.ts';
import { type History, toHistory } from '../requests/history-data.ts';
import type { Value } from '../requests/reply-values.ts';
import type { ApplyOptions, Plan } from './apply/plan.ts';
import { CollectionMethods } from './collection-methods.ts';
import { type FeedEvent, type FeedOptions, readFeed } from './feed.ts';
import type { TextOf } from './fields.ts';
import { Jobs } from './jobs.ts';
import { type MachineMap, Machines, type UntypedMachines } from './machines.ts';
import { checkOptions } from './options.ts';
import { Policies } from './policies.ts';
import { type JsonQueue, type JsonQueueOptions, Queue, type QueueOptions, Queues } from './queue.ts';
import { checkRequest } from './refused-commands.ts';
import type { Key, Request } from './request.ts';
import { toArgs } from './request.ts';
import { Stream, type StreamOptions } from './stream.ts';
import { type SubscribeOptions, Subscription } from './subscription.ts';
import { type Requests, runTransaction } from './transaction.ts';
import type { Connection, Decoder, Transport } from './transport.ts';
import { type WatchFunction, type WatchOptions, watch } from './watch.ts';

/**
 * What `open` and `connect` give. Calls run in the order they are made, and each call resolves once the data that it wrote or
 * read is on disk. A command that the database refuses rejects with a `CommandError`.
 */
export class Database<Given extends MachineMap = UntypedMachines> extends CollectionMethods implements AsyncDisposable {
  /** Lifetimes and limits by pattern. */
  readonly policies: Policies;
  /** Scheduled work that thins old streams, or pushes to queues. */
  readonly jobs: Jobs;
  /** Durable instances of the machines that `open` or the server was given. */
  readonly machines: Machines<Given>;
  private readonly connection: Connection;

  /** @internal */
  constructor(
    private readonly transport: Transport,
    index = 0,
    /** The handle for each database number. All the handles on one transport share this map. */
    private readonly handles = new Map<number, Database<Given>>(),
  ) {
    super();
    handles.set(index, this);
    this.connection = transport.openShared(index);
    this.policies = new Policies(this.connection);
    this.jobs = new Jobs(this.connection);
    this.machines = new Machines(this.connection);
  }

  /** Resolves once the database has closed. The value is the error if a failure, such as a failed write, stopped it. */
  get closed(): Promise<Error | undefined> {
    return this.transport.closed;
  }

  /** The same API for another of the numbered databases. Closing either handle closes them all. */
  database(index: number): this {
    checkDatabaseIndex(index);
    const known = this.handles.get(index);
    // SELECT may have moved the known handle to another database.
    if (known?.connection.databaseIndex === index) return known as this;
    // The new handle is of the same class as this handle, so that it has a subclass's methods too.
    const Handle = this.constructor as typeof Database<Given>;
    return new Handle(this.transport, index, this.handles) as this;
  }

  /**
   * Makes the policies and jobs match a YAML or JSON file in one commit, as `ebbdb apply` does. Resolves to the changes
   * and their previews, once the changes apply to all existing keys.
   */
  async apply(path: string, options: ApplyOptions = {}): Promise<Plan> {
    const { applyFile } = await import('./apply/apply-file.ts');
    return applyFile(this.connection, path, options);
  }

  /** How far back undo reaches, and the flushes, policy changes and other notable events since then. */
  async history(): Promise<History> {
    return toHistory(await this.connection.call(toArgs(['HISTORY']), false));
  }

  /**
   * Resolves when nothing that has ended so far is in any file, in all databases. After that, none of it can be undone.
   * Other calls do not wait for the erasure.
   */
  async erase(): Promise<void> {
    await this.connection.call(toArgs(['ERASE']), false, true);
  }

  /** Runs commands atomically, as one commit. A command that fails has a `CommandError` as its reply. */
  transaction(requests: Requests): Promise<Value[]> {
    // Never `null`, since the shared connection watches no key.
    return runTransaction(this.connection, requests) as Promise<Value[]>;
  }

  /**
   * Runs `work` on a connection of its own, and runs it again if one of the keys changed before its commit. Resolves
   * to what the last run returned.
   */
  watch<Result>(keys: readonly Key[], work: WatchFunction<Result>, options: WatchOptions = {}): Promise<Result> {
    return watch(this.connection, keys, work, options);
  }

  /** Listens to a channel, such as `__keyevent@0__:expired`. Resolves once the subscription is active. */
  subscribe(channel: string, options: SubscribeOptions = {}): Promise<Subscription> {
    return Subscription.start(this.transport, channel, options);
  }

  /** A handle on a stream, which need not exist yet. */
  stream<Buffers extends boolean = false>(key: Key, options: StreamOptions<Buffers> = {}): Stream<TextOf<Buffers>> {
    checkOptions('stream', options, { buffers: ['boolean'] });
    return new Stream({ connection: this.connection, key, wantsBuffers: options.buffers === true });
  }

  /** A handle on a queue, which need not exist yet. */
  queue<Body = unknown>(key: Key, options: JsonQueueOptions): JsonQueue<Body>;
  queue<Buffers extends boolean = false>(key: Key, options?: QueueOptions<Buffers>): Queue<TextOf<Buffers>>;
  queue(key: Key, options: QueueOptions | JsonQueueOptions = {}): unknown {
    return new Queue(this.connection, key, options);
  }

  /** A handle on several queues, for popping from the first that has a message. */
  queues<Body = unknown>(keys: readonly Key[], options: JsonQueueOptions): Queues<Body>;
  queues<Buffers extends boolean = false>(
    keys: readonly Key[],
    options?: QueueOptions<Buffers>,
  ): Queues<TextOf<Buffers>>;
  queues(keys: readonly Key[], options: QueueOptions | JsonQueueOptions = {}): unknown {
    return new Queues(this.connection, keys, options);
  }

  /** Iterates over the expiries that policies record in this feed. An event is redelivered until acknowledged. */
  feed<Buffers extends boolean = false>(
    key: Key,
    options: FeedOptions<Buffers> = {},
  ): AsyncGenerator<FeedEvent<TextOf<Buffers>>, void> {
    return readFeed(this.connection, key, options);
  }

  /** Commits the calls that have run, fails those that are still waiting, and releases the directory or sockets. */
  close(): Promise<void> {
    return this.transport.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  protected sendTogether(requests: Requests): Promise<Value[]> {
    return this.transaction(requests);
  }

  protected send<Result>(request: Request, decode: Decoder<Result>, wantsBuffers = false): Promise<Result> {
    try {
      const args = toArgs(request);
      // A name that was encoded in advance is that of a typed method, which is never refused.
      if (!(request[0] instanceof Slice)) checkRequest(this.connection, args);
      return this.connection.call(args, wantsBuffers, false, decode);
    } catch (error) {
      return Promise.reject(error);
    }
  }
}
