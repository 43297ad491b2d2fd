import type { Cancel } from '../host/loop.ts';
import type { Link } from './link.ts';

// All that a cluster needs of the replicated store that holds its journal. `nats/` implements it on JetStream, and
// the simulation in test/cluster/ implements it with every fault that these comments allow.

export interface Message {
  readonly topic: string;
  readonly bytes: Buffer;
  /** Storing the message removes every earlier message with its topic, in the same commit. */
  readonly replacesTopic?: boolean;
}

export interface StoredMessage extends Message {
  readonly index: number;
}

export interface Extent {
  readonly firstIndex: number;
  readonly lastIndex: number;
  /** Changes when the last message does. */
  readonly lastStamp: string;
  /** Whether some of the messages between the first and the last have been removed. */
  readonly hasHoles: boolean;
  /** Whether the server that answered has a majority behind it. */
  readonly isCertain: boolean;
}

/**
 * A replicated row of messages, numbered from 1. Each method is one request. The request may be lost, late or repeated,
 * and throws an `UnavailableError` if no answer comes.
 *
 * A message that a read finds is committed. A read may miss the latest messages, so only an append proves where the
 * log ends. Removed messages may come back after a server's crash.
 */
export interface ReplicatedLog {
  readonly name: string;
  /**
   * Stores the message only if it becomes number `index`. `true` means that it is committed. Any other outcome
   * settles nothing: the place may be held by an earlier try of the same message, or by a message that is only
   * proposed and will be dropped. `append` in append.ts gives a certain answer.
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

/** Files that never change: checkpoints, segments, and the lists of them. */
export interface ObjectStore {
  put(label: string, pieces: Pieces, signal: AbortSignal): Promise<StoredObject>;
  /** The object is sound only if the generator comes to its end. */
  get(object: StoredObject, signal: AbortSignal): AsyncGenerator<Buffer>;
  /** Names, for `remove`, every other object that is there now and whatever unfinished uploads have left. */
  allBut(kept: readonly StoredObject[]): Promise<string[]>;
  remove(garbage: string): Promise<void>;
}

/** Followers say `hello` and report `reads`, and the owner sends them pub/sub `messages`. */
export type Channel = 'hello' | 'reads' | 'messages';

export interface Backend {
  readonly link: Link;
  readonly journal: ReplicatedLog;
  /** Keeps only its last message. */
  readonly lease: ReplicatedLog;
  readonly objects: ObjectStore;
  /** The most that one message carries. */
  readonly pieceBytes: number;
  /** By how much this node's clock is known to be ahead of most of the store's servers. Negative if it is behind. */
  readonly clockErrorMs: number;
  /** Connects, and creates the logs that are missing. It refuses a store that could lose what it has acknowledged. */
  open(): Promise<void>;
  /** Hears each message of the journal once it is committed. Any may be missed, or come twice or out of order. */
  onCommit(listener: (index: number, bytes: Buffer) => void): Cancel;
  /**
   * Sends to the nodes that are listening now. Nothing stores the bytes, and they may be lost. It resolves when they
   * have left or are given up, and never fails.
   */
  broadcast(channel: Channel, bytes: Buffer): Promise<void>;
  onBroadcast(channel: Channel, listener: (bytes: Buffer) => void): Cancel;
  close(): Promise<void>;
}
