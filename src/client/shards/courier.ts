import type { Args } from '../../requests/args.ts';
import { CommandError } from '../../requests/errors.ts';
import type { AnyValue } from '../../requests/reply-values.ts';
import { type SlotRange, slotOf } from '../../requests/slots.ts';
import { UnknownOutcomeError } from '../errors.ts';
import { findCommand, type NetworkCommand, UNKNOWN_COMMAND } from '../network/commands.ts';
import { slotOfRequest } from './first-key.ts';
import { gather, isGathered } from './gathering.ts';
import type { ShardedShared } from './sharded-connections.ts';

/** Runs a request on the shard with this index. */
export type Ask = (shard: number, request: Args) => Promise<AnyValue>;

interface Outcome {
  readonly shard: number;
  readonly reply?: AnyValue;
  readonly error?: Error;
}

/**
 * Takes one call to its shard or shards. Whatever a shard refuses because it has been split goes to the shards that have
 * its slots now. What other shards have run is not sent again.
 */
export class Courier {
  constructor(
    private readonly origin: ShardedShared,
    private readonly ask: Ask,
  ) {}

  get shardCount(): number {
    return this.origin.layout.parts.length;
  }

  /** A request without keys goes to the shard of `homeSlot`. */
  deliver(command: NetworkCommand, request: Args, homeSlot = 0): Promise<AnyValue> {
    const slot = slotOfRequest(command.name, request);
    if (slot !== undefined) return this.toSlot(slot, request);
    if (command.name === 'publish' && request.count > 1) return this.toSlot(slotOf(request.at(1)), request);
    if (isGathered(command.name)) return gather(command, request, this, this.origin.transport.host.random);
    if (command !== UNKNOWN_COMMAND) return this.toSlot(homeSlot, request);
    // Only a newer server's command is redirected. A script can answer with any error, also after it has written.
    return this.toSlot(homeSlot, request).catch((error) => {
      if (!(error instanceof CommandError && error.code === 'MOVED')) throw error;
      return this.toSlot(Number(error.message.split(' ')[1]), request);
    });
  }

  toShard(shard: number, request: Args): Promise<AnyValue> {
    return this.toSlot(this.origin.layout.parts[shard].slots[0], request);
  }

  /** Resolves to the replies, in the order of the shards. */
  async toAll(request: Args): Promise<AnyValue[]> {
    const outcomes = await this.toEach([...this.origin.layout.parts.keys()], request);
    const failure = outcomes.find(({ error }) => error !== undefined)?.error;
    if (failure === undefined) return outcomes.sort((a, b) => a.shard - b.shard).map(({ reply }) => reply as AnyValue);
    const { isWrite, name } = findCommand(request);
    // The failure of one shard would tell the caller that nothing has changed.
    if (isWrite && outcomes.some(({ error }) => error === undefined))
      throw new UnknownOutcomeError(`${name.toUpperCase()} has run on some shards: ${failure.message}`);
    throw failure;
  }

  private toSlot(slot: number, request: Args): Promise<AnyValue> {
    const { origin } = this;
    return origin.persist(() => this.ask(origin.layout.shardOfSlot(slot), request));
  }

  private async toEach(shards: readonly number[], request: Args): Promise<Outcome[]> {
    const { origin } = this;
    const toHeirs = (slots: SlotRange) => this.toEach(origin.layout.shardsWithin(slots), request);
    const asked = shards.map((shard) => {
      const { slots } = origin.layout.parts[shard];
      const answered = this.ask(shard, request).then((reply): Outcome[] => [{ shard, reply }]);
      return origin.orAfterSplit(answered, () => toHeirs(slots)).catch((error): Outcome[] => [{ shard, error }]);
    });
    return (await Promise.all(asked)).flat();
  }
}
