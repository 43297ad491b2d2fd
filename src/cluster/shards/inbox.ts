import type { Topic } from '../../commands/clients/sharding.ts';
import type { Engine } from '../../engine/engine.ts';
import { deleteKey } from '../../engine/keyspace/key-effects.ts';
import { MISSING } from '../../engine/keyspace/keyspace.ts';
import type { Receiver } from '../../engine/keyspace/shard.ts';
import { runTask } from '../../engine/work/task.ts';
import { invariant } from '../../memory/invariant.ts';
import { UNSET } from '../../memory/lifetime.ts';
import { Slice } from '../../memory/slice.ts';
import { hashes } from '../../values/hash/hash.ts';
import { deleteHidden, HiddenState } from '../../values/hidden/hidden-state.ts';
import { takeContents } from '../../values/stream/kept-effects.ts';
import { stringKind, stringOf, writeString } from '../../values/string/string.ts';
import { fromWire } from './wire-bytes.ts';

/** A `ShardMessage` on its way. Each sender numbers its messages to each receiver from 1. */
export interface Numbered {
  readonly sequence: number;
  /** Empty if the message is for the other half of a shard that has been split. Only its number counts then. */
  readonly topic: string;
  readonly parts: readonly Uint8Array[];
  /** Set if the message comes with contents, which must have been staged: their size, and the offset of their end. */
  readonly kept?: { readonly sizeBytes: number; readonly endOffset: number };
}

/** The last message of a sender that must arrive first. */
export type Precedent = readonly [from: number, sequence: number];

export interface Delivery {
  readonly from: number;
  /** The receiver's last slot, as the sender knows it. */
  readonly lastSlot: number;
  /** For a new shard's first messages: what its keys had sent while they were still on its parent. */
  readonly precedents: readonly Precedent[];
  readonly messages: readonly Numbered[];
}

/** A part of the contents that go with a message. `offset` counts the bytes of a string, or the items of any other value. */
export interface Page {
  readonly from: number;
  readonly sequence: number;
  readonly isString: boolean;
  readonly offset: number;
  /** A piece of the string, or names and values in turn. */
  readonly items: readonly Uint8Array[];
}

/** Answers with the sequence number of the sender's last message that is applied and on disk. */
export const DELIVER: Topic<Delivery, number> = { name: 'deliver' };

/** Answers whether the page was taken. If not, the sender starts again from the first page. */
export const STAGE: Topic<Page, boolean> = { name: 'stage' };

/**
 * Applies the messages of other shards, each exactly once. The number of a sender's last message is stored in the commit
 * that applies the message, so a message that comes again is recognised.
 */
export class Inbox {
  /** The messages that were applied since the start. */
  receivedCount = 0;
  /** By the sender's index. */
  private readonly applied: HiddenState<number>;

  constructor(
    private readonly engine: Engine,
    private readonly receivers: ReadonlyMap<string, Receiver>,
  ) {
    this.applied = appliedOf(engine);
  }

  /**
   * Stops at a message that must wait, such as for room on the disk. The sender tries that message again later. A sender
   * that does not know of this shard's split gets nothing through, since it would forget the other half's messages.
   */
  async deliver({ from, lastSlot, messages, precedents }: Delivery, ownLastSlot: () => number): Promise<number> {
    const { gate, runner } = this.engine;
    while (gate.isCongested) await gate.committed();
    this.engine.assertRunning();
    const sequence = runner.run('consequence', () => {
      const before = this.applied.get(String(from)) ?? 0;
      if (lastSlot !== ownLastSlot()) return before;
      if (precedents.some(([other, sequence]) => appliedCountOf(this.engine, other) < sequence)) return before;
      let last = before;
      for (const message of messages) {
        if (message.sequence <= last) continue;
        if (message.topic !== '' && !this.apply(from, message)) break;
        last = message.sequence;
      }
      if (last !== before) this.applied.set(String(from), last);
      return last;
    });
    // The sender forgets what is confirmed, so a weaker `appendfsync` must not let this shard lose it.
    await gate.synced();
    return sequence;
  }

  /** Collects a value that is too large for one commit in a hidden key, page by page. */
  async stage({ from, sequence, isString, offset, items }: Page): Promise<boolean> {
    const { gate, hidden, runner } = this.engine;
    const key = stagedKey(from);
    const isTaken = await runTask(runner, () => {
      const parts = items.map(fromWire);
      if (sequence !== (this.applied.get(String(from)) ?? 0) + 1 || !gate.mayRewrite(sizeOf(parts))) return false;
      if (offset > 0 && offset !== this.stagedOffset(from)) return false;
      return runner.runAs('consequence', () => {
        if (offset === 0 && hidden.stored(key) !== MISSING) deleteKey(hidden, hidden.stored(key));
        let entry = hidden.locate(key, isString ? stringKind : hashes.kind);
        if (isString) writeString(hidden, key, entry, offset, parts[0]);
        for (let index = 0; !isString && index < parts.length; index += 2)
          entry = hashes.put(hidden, key, entry, { name: parts[index], value: parts[index + 1], lifetime: UNSET });
        return true;
      });
    });
    await gate.committed();
    return isTaken;
  }

  /** After a split, the contents may be for the other half. If they are not, their sender starts again. */
  dropStaged(shardCount: number): void {
    for (let from = 0; from < shardCount; from++) deleteHidden(this.engine.hidden, stagedKey(from).toString());
  }

  private apply(from: number, { kept, parts: bytes, topic }: Numbered): boolean {
    const { gate, hidden, runner } = this.engine;
    const parts = bytes.map(fromWire);
    const receive = this.receivers.get(topic);
    invariant(receive !== undefined, 'each topic has a receiver');
    if (!gate.mayRewrite(sizeOf(parts))) return false;
    if (kept !== undefined) {
      // A crash may have lost some of the pages.
      if (this.stagedOffset(from) !== kept.endOffset) return false;
      const entry = hidden.stored(stagedKey(from));
      takeContents(hidden, entry, undefined);
      deleteKey(hidden, entry);
    }
    receive({ topic, parts, keptBytes: kept?.sizeBytes });
    runner.drainConsequences();
    this.receivedCount++;
    return true;
  }

  private stagedOffset(from: number): number | undefined {
    const { hidden } = this.engine;
    const entry = hidden.stored(stagedKey(from));
    if (entry === MISSING) return undefined;
    return hidden.kindOf(entry) === stringKind ? stringOf(hidden, entry).length : hashes.view(hidden, entry).count;
  }
}

const appliedOf = (engine: Engine): HiddenState<number> => new HiddenState(engine, 'shard-inbox:');

export const appliedCountOf = (engine: Engine, from: number): number => appliedOf(engine).get(String(from)) ?? 0;

const stagedKey = (from: number): Slice => Slice.of(`shard-staged:${from}`);

const sizeOf = (parts: readonly Slice[]): number => parts.reduce((sum, { length }) => sum + length, 0);
