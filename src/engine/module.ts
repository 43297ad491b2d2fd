import type { CommandGroup, Context } from './command.ts';
import type { Following } from './keyspace/following.ts';
import type { KeyHooks } from './keyspace/key-events.ts';
import type { ValueType } from './keyspace/kind.ts';
import type { Receiver } from './keyspace/shard.ts';

/**
 * A feature, as the engine sees it. src/server/modules.ts creates each module, passes it the parts that it uses, and
 * lists it. The engine calls the modules' hooks in the order of that list.
 */
export interface Module<C extends Context = Context> extends KeyHooks {
  readonly commands?: readonly CommandGroup<C>[];
  readonly valueType?: ValueType;
  /** By topic: what applies the messages that this module sends to other shards. A topic is stored, so it must not change. */
  readonly receivers?: Readonly<Record<string, Receiver>>;
  /** Runs before recovery, to read any files that the module needs. A failure stops the start. */
  prepare?(): Promise<void>;
  /** Reads the module's stored state once the engine owns the data: after recovery, or when a follower takes over. */
  load?(): void;
  /** Runs in place of `load` on a follower. Subscribes to changes in the stored state that reads depend on. */
  follow?(following: Following): void;
  /**
   * The shard has been split, and `db.shedding` says which keys now belong to the other half. Stops whatever the module
   * does for those keys. After a takeover or a restart this runs before `load`, and it may run again for the same split.
   */
  split?(): void;
  /** After each turn of the event loop that did anything: starts any background work. Must be cheap when there is none. */
  startUpkeep?(): void;
  /** Nothing that ended before this time is in a file any more. Drops what the module remembers of such things. */
  erased?(beforeMs: number): void;
  /** The engine takes no more commands. This may be called more than once, and in the middle of a command. */
  stop?(): void;
  /** Everything has been committed, and every connection is closed. Gives back what the garbage collector would not. */
  close?(): void;
}
