import type { Cancel } from '../host/loop.ts';
import type { Link } from './link.ts';

// The interface between a cluster and the replicated store that holds its journal. `nats/` implements the interface on
// JetStream. The simulation in test/cluster/ implements it with every fault that these comments allow.

export interface Message {
  readonly topic: string;
  readonly bytes: Buffer;
  /** Storing the message removes every earlier message with its topic, in the same commit. */
  readonly replacesTopic?: boolean;
}

export interface StoredMessage extends Message {
  readonly index: number;
}

/** The range of messages that a log holds, as one server reports it. */
export interface Extent {
  readonly firstIndex: number;
  readonly lastIndex: number;
  /** An opaque value that changes whenever the last message changes. */
  readonly lastStamp: string;
  /** Whether some of the messages between the first and the last have been removed. */
  readonly hasHoles: boolean;
  /** Whether the server that answered is in touch with a majority of the replicas. If not, its answer may be stale. */
  readonly isCertain: boolean;
}

/**
 * A replicated list of messages, numbered from 1. Each method is one request, which may be lost, late or repeated,
 * and throws an `UnavailableError` if no answer comes.
 *
 * A message that a read finds is committed. A read may miss the latest messages, so only an append proves where the
 * log ends. Removed messages may come back after a server's crash.
 */
export interface ReplicatedLog {
  readonly name: string;
  /**
   * Stores the message only if it becomes number `index`. `true` means that the message is committed. Any other outcome
   * proves nothing: the index may be taken by an earlier attempt with the same message, or by a proposed message that
   * will be dropped. `append` in append.ts gives a certain answer.
   */
  tryAppend(index: number, message: Message): Promise<boolean>;
  read(index: number): Promise<StoredMessage | undefined>;
  readLast(topic: string): Promise<StoredMessage | undefined>;
  /** A log that does not exist counts as empty. */
  extent(): Promise<Extent>;
}

/** Where an object is in its store, and how to tell that it is whole. The journal holds this as JSON. */
export interface StoredObject {
  /** No other object has ever had this name. */
  readonly name: string;
  readonly id: string;
  readonly firstIndex: number;
  readonly chunkCount: number;
  readonly digest: string;
}

export type Pieces = AsyncIterable<Buffer> | Iterable<Buffer>;

/** Stores immutable files: checkpoints, segments, and the manifests that list them. */
export interface ObjectStore {
  put(label: string, pieces: Pieces, signal: AbortSignal): Promise<StoredObject>;
  /** The digest is checked after the last chunk, so the bytes can be trusted only once the generator has finished. */
  get(object: StoredObject, signal: AbortSignal): AsyncGenerator<Buffer>;
  /**
   * Lists every object that is not in `kept`, and the remains of unfinished uploads, in the form that `remove` takes.
   * The list is at least as recent as the first object of `kept`.
   */
  allBut(kept: readonly StoredObject[]): Promise<string[]>;
  remove(garbage: string): Promise<void>;
}

/** Followers say `hello` and report `reads`. The owner says that it has `renewed` its lease, and sends pub/sub `messages`. */
export type Channel = 'hello' | 'reads' | 'renewed' | 'messages';

/** A connection to the store, which also carries messages between the nodes. */
export interface Messenger<Name extends string> {
  readonly link: Link;
  /** The largest payload that one message can carry. */
  readonly pieceBytes: number;
  /**
   * Sends to the nodes that are listening now, this node too. Nothing stores the bytes, and they may be lost. The promise
   * resolves when the bytes have been sent or dropped, and never rejects.
   */
  broadcast(channel: Name, bytes: Buffer): Promise<void>;
  /** As `broadcast`, for a small message. It saves the round trip that shows that the bytes have been sent. */
  post(channel: Name, bytes: Buffer): void;
  onBroadcast(channel: Name, listener: (bytes: Buffer) => void): Cancel;
  close(): Promise<void>;
}

/** One node's connection to the replicated store, for one journal. */
export interface Backend extends Messenger<Channel> {
  readonly journal: ReplicatedLog;
  /** The log of lease records, which keeps only its last message. */
  readonly lease: ReplicatedLog;
  readonly objects: ObjectStore;
  /** By how much this node's clock is known to be ahead of most of the store's servers. Negative if it is behind. */
  readonly clockErrorMs: number;
  /** Connects, and creates the logs that are missing. Throws if the store could lose what it has acknowledged. */
  open(): Promise<void>;
  /** Reports each journal message once it is committed. A message may be missed, repeated or out of order. */
  onCommit(listener: (index: number, bytes: Buffer) => void): Cancel;
}

/** Nodes describe themselves on `nodes`, and each node takes requests for its shards on a channel with its id. */
export type FleetChannel = 'nodes' | `to.${string}`;

/** One node's connection to the replicated store, for what a cluster's shards share. */
export interface FleetBackend extends Messenger<FleetChannel> {
  /** The log of shard maps, which keeps only its last message. */
  readonly maps: ReplicatedLog;
  /** Connects, and creates the log if it is missing. */
  open(): Promise<void>;
  /** Whether the journal with the cluster's own name, which is the first shard's, has any message. */
  hasFirstJournal(): Promise<boolean>;
  /** Removes the journal, the lease and the objects of a shard that was never born. */
  removeJournal(suffix: string): Promise<void>;
}
