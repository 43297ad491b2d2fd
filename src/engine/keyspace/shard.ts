import type { Slice } from '../../memory/slice.ts';
import { slotOf } from '../../requests/slots.ts';

/** A consequence whose key is on another shard. The receiver that is registered for `topic` understands the parts. */
export interface ShardMessage {
  readonly topic: string;
  readonly parts: readonly Slice[];
  /** Set if the contents that `takeContents` has taken last go with the message. The receiver must `keepBeside` them. */
  readonly keptBytes?: number;
}

/** What features know of sharding. An engine has a `Shard` only if it is one of several. */
export interface Shard {
  readonly index: number;
  readonly count: number;
  /** When this shard's last split ended, where undo must stop. It is `Infinity` during a split, and 0 if the past has none. */
  readonly splitMs: number;
  owns(slot: number): boolean;
  /**
   * Stores the message in the running commit. The shard that has the slot receives the message exactly once, after all
   * that this shard has sent there before.
   */
  send(slot: number, message: ShardMessage): void;
  /** Like `send`, to every other shard. */
  sendToOthers(message: ShardMessage): void;
}

/** Applies a message from another shard, as a consequence. It must neither park nor refuse the message. */
export type Receiver = (message: ShardMessage) => void;

/** Whether the key belongs to another shard. */
export function isRemote({ shard }: { readonly shard: Shard | undefined }, key: Slice): boolean {
  return shard !== undefined && !shard.owns(slotOf(key));
}

/** Sends the message to the key's shard if that is another shard, and returns whether it is. */
export function sendIfRemote(
  engine: { readonly shard: Shard | undefined },
  key: Slice,
  message: ShardMessage,
): boolean {
  if (!isRemote(engine, key)) return false;
  engine.shard?.send(slotOf(key), message);
  return true;
}
