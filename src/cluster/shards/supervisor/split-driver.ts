import { FIRST_SHARD } from '../../../commands/clients/sharding.ts';
import { randomHex } from '../../../host/random.ts';
import { MAX_SHARDS } from '../../../requests/limits.ts';
import { type SlotRange, splitRange } from '../../../requests/slots.ts';
import { pause } from '../../waits.ts';
import { isSplitting, type ShardMap, type Split } from '../shard-map.ts';
import { faultsOfSettings } from '../shard-settings.ts';
import { ABANDON_SPLIT, COPY_DATA, CUT, EXPECT_SPLIT, SETTLED, STORED_RANGES } from '../supervision.ts';
import type { Supervisor } from './supervisor.ts';

const RETRY_MS = 250;

type Driven = Pick<
  Supervisor,
  'ask' | 'askCopy' | 'launchUnborn' | 'map' | 'parts' | 'signal' | 'statusOf' | 'stopUnborn' | 'update'
>;

const goalOf = ({ ranges, split }: ShardMap): number => split?.goal ?? 2 * ranges.length;

/** The shards are split in the order of their indexes. The first shard then ends the split. */
const parentOf = ({ ranges }: ShardMap, { goal }: Split): number =>
  ranges.length < goal ? ranges.length - goal / 2 : FIRST_SHARD;

/**
 * Takes a split forward, one shard at a time, whenever this process has the owner of the shard whose turn it is. Each step
 * begins by reading the map and the parent's journal, so a step after a crash or a failover is like any other.
 *
 * | the map     | the parent's journal | the step                                                    |
 * | ----------- | -------------------- | ----------------------------------------------------------- |
 * | no attempt  | not cut              | records an attempt, makes the new shard, and has the cut made |
 * | an attempt  | not cut              | removes what that attempt has left, since it can never be cut |
 * | an attempt  | cut                  | puts the new shard into the map                             |
 */
export class SplitDriver {
  private isRunning = false;
  /** The index of the shard whose folder this driver is filling or removing. */
  private making: number | undefined = undefined;

  constructor(private readonly supervisor: Driven) {}

  isMaking(index: number): boolean {
    return index === this.making;
  }

  /** Every reason why the settings allow no split. */
  get obstacles(): string[] {
    const { map, parts } = this.supervisor;
    return [
      ...(parts.values['in-memory']
        ? ['a server in memory gets shards only from the setting shards, at its start']
        : []),
      ...(goalOf(map) > MAX_SHARDS ? [`there are at most ${MAX_SHARDS} shards`] : []),
      ...faultsOfSettings(parts.values, goalOf(map)),
    ];
  }

  /** Records that the shards are to be doubled, or that a split which has stopped is to go on. */
  async begin(): Promise<void> {
    const { obstacles, supervisor } = this;
    const { fleet } = supervisor.parts;
    if (obstacles.length > 0) throw new Error(obstacles.join('; '));
    await fleet?.open(supervisor.map);
    const count = supervisor.map.ranges.length;
    if (fleet !== undefined && count === 1)
      await supervisor.askCopy(FIRST_SHARD, EXPECT_SPLIT, { group: supervisor.map.id });
    const isRecorded = await supervisor.update((map) =>
      isSplitting(map) || map.ranges.length !== count ? undefined : { ...map, split: { goal: goalOf(map) } },
    );
    if (!isRecorded) throw new Error('a split is running already');
  }

  consider(): void {
    const { supervisor } = this;
    const { map, parts, signal } = supervisor;
    if (this.isRunning || signal.aborted || !isSplitting(map)) return;
    const status = supervisor.statusOf(parentOf(map, map.split as Split));
    if (status?.role !== 'owner') return;
    this.isRunning = true;
    this.step(map, status.runId)
      // A shard or the map could not be reached.
      .catch(() => pause(parts.host.loop, RETRY_MS, signal))
      .then(
        () => {
          this.isRunning = false;
          this.consider();
        },
        () => {},
      );
  }

  /** `map` must have been read before the parent is asked. Only then does "not cut" hold for the map's attempt for good. */
  private async step(map: ShardMap, runId: string): Promise<void> {
    const { supervisor } = this;
    const split = map.split as Split;
    const parent = parentOf(map, split);
    if (split.attempt !== undefined) {
      const ranges = await supervisor.askCopy(parent, STORED_RANGES, null);
      if (supervisor.statusOf(parent)?.runId !== runId) return;
      return ranges.length > map.ranges.length ? this.finish(split.attempt, ranges) : this.abandon(map, parent);
    }
    // One shard at a time has twice its keys.
    await Promise.all(map.ranges.map((_, index) => supervisor.ask(index, SETTLED, null)));
    if (map.ranges.length < split.goal) return this.attempt(map, parent, runId);
    if (await supervisor.update((now) => (now.split?.goal === split.goal ? { ...now, split: undefined } : undefined)))
      supervisor.parts.host.log.info(`the split has ended, with ${split.goal} shards`);
  }

  private async attempt({ id, ranges: before }: ShardMap, parent: number, runId: string): Promise<void> {
    const { supervisor } = this;
    const { fleet, host, launcher } = supervisor.parts;
    const [ranges, index] = [splitRange(before, parent), before.length];
    const attempt = `s${index}-${randomHex(host.random, 8)}`;
    const isFree = (map: ShardMap): boolean =>
      map.ranges.length === index && map.split !== undefined && (map.split.attempt ?? map.split.fault) === undefined;
    if (!(await supervisor.update((map) => (isFree(map) ? withSplit(map, { attempt }) : undefined)))) return;
    host.log.info(`splitting shard ${parent}: its slots ${ranges[index].join('-')} go to the new shard ${index}`);
    this.making = index;
    fleet?.noteUnborn(index, attempt);
    try {
      await launcher.removeFolder(index);
      const live = await supervisor.askCopy(parent, COPY_DATA, { group: id, ranges, runId });
      const { journals } = supervisor.map;
      const map = { id, ranges, journals: journals && [...journals, attempt] };
      const settings = [...live, ['shards', String(index - parent)] as const];
      await supervisor.askCopy(parent, CUT, await supervisor.launchUnborn({ index, map, settings }, attempt));
      await this.finish(attempt, ranges);
    } catch (error) {
      await supervisor.stopUnborn(index);
      // In a cluster, the journal has all that the folder has, and another node may make the shard anew. But if the store has
      // lost its data after the cut, a restore needs the folder.
      if (fleet !== undefined && supervisor.statusOf(index) === undefined) {
        await fleet.confirmMap();
        if (supervisor.statusOf(index) === undefined) {
          await launcher.removeFolder(index);
          await fleet.noteUnbornRemoved();
        }
        // Another node may have abandoned the attempt before this node's new shard made its journal.
        const { journals, split } = supervisor.map;
        if (split?.attempt !== attempt && journals?.includes(attempt) === false) await fleet.removeJournal(attempt);
      }
      // After a failover or a stop the split goes on by itself. Any other failure would only come again.
      if (supervisor.signal.aborted || supervisor.statusOf(parent)?.runId !== runId) throw error;
      const fault = (error as Error).message;
      host.log.warn(`the split has stopped, and has lost nothing: ${fault}`);
      await supervisor.update((map) => (map.split?.attempt === attempt ? withSplit(map, { fault }) : undefined));
    } finally {
      this.making = undefined;
    }
  }

  private async finish(attempt: string, ranges: readonly SlotRange[]): Promise<void> {
    const { supervisor } = this;
    const node = supervisor.parts.fleet?.name as string;
    await supervisor.update((map) => {
      const { holders, journals, split } = map;
      if (split?.attempt !== attempt) return undefined;
      const placed = { journals: journals && [...journals, attempt], holders: holders && [...holders, [node]] };
      return { ...map, ...placed, ranges, split: { goal: split.goal } };
    });
  }

  private async abandon({ ranges, split }: ShardMap, parent: number): Promise<void> {
    const { supervisor } = this;
    const { fleet, launcher } = supervisor.parts;
    const { attempt, fault } = split as Required<Split>;
    await launcher.removeFolder(ranges.length);
    await fleet?.removeJournal(attempt);
    await supervisor.askCopy(parent, ABANDON_SPLIT, null);
    // Clients without a cluster mode have been served again since the crash, so the operator must confirm again.
    const ending = {
      attempt: undefined,
      fault: fault ?? (ranges.length === 1 ? 'the server has restarted' : undefined),
    };
    await supervisor.update((map) => (map.split?.attempt === attempt ? withSplit(map, ending) : undefined));
    // The node that made the attempt may have made the journal again, and removes it only if it sees the new map.
    await fleet?.removeJournal(attempt);
  }
}

const withSplit = (map: ShardMap, change: Partial<Split>): ShardMap => ({
  ...map,
  split: { ...(map.split as Split), ...change },
});
