import type { Holders } from '../shard-map.ts';

// Decides which nodes should hold and own each shard. It has no state: each call makes one small improvement to the map, and
// waits for the nodes to catch up where that is needed. So any node can take over the balancing at any moment.

export interface NodeState {
  /** False for a node that is stopping, or has been silent for a short while. It keeps its copies, and gets no more. */
  readonly isLive: boolean;
  /** The shards whose copy on this node is an owner, or could take over at once. */
  readonly ready: ReadonlySet<number>;
  /** The shards that have files on the node, and so need less copying. */
  readonly folders: ReadonlySet<number>;
  readonly anchor: number | undefined;
  readonly roomBytes: number;
}

export interface Situation {
  /** By name. A node that is missing here is lost. */
  readonly nodes: ReadonlyMap<string, NodeState>;
  readonly copyCount: number;
  /** The memory that a copy of each shard takes, or 0 if that is unknown. */
  readonly sizes: readonly number[];
  /** False during a split, which a handover would make start again. Lost copies are still replaced. */
  readonly mayMove: boolean;
}

/** A node takes a copy only if it has this many times the copy's memory free. */
const ROOM_FACTOR = 1.25;

/** Returns better holders, or `undefined` if nothing should change now. */
export function rebalance(holders: Holders, situation: Situation): Holders | undefined {
  const plan = new Plan(holders, situation);
  if (plan.live.length === 0) return undefined;
  const mended = plan.dropLost() ?? plan.replaceMissing() ?? plan.dropSurplus();
  return mended ?? (situation.mayMove && plan.isAtRest ? (plan.moveCopy() ?? plan.moveOwner()) : undefined);
}

const least = <Item>(items: readonly Item[], ...costs: ((item: Item) => number)[]): Item | undefined =>
  items.toSorted((a, b) => costs.reduce((order, cost) => order || cost(a) - cost(b), 0)).at(0);

class Plan {
  readonly live: readonly string[];
  private readonly indexes: readonly number[];

  constructor(
    private readonly holders: Holders,
    private readonly situation: Situation,
  ) {
    this.live = [...situation.nodes].flatMap(([name, { isLive }]) => (isLive ? name : [])).sort();
    this.indexes = [...holders.keys()];
  }

  /** Whether every copy is ready, and no move is under way. */
  get isAtRest(): boolean {
    const { copyCount } = this.situation;
    return this.holders.every(
      (names, index) => names.length <= copyCount && this.readyOf(index).length === names.length,
    );
  }

  dropLost(): Holders | undefined {
    const isKnown = (name: string): boolean => this.situation.nodes.has(name);
    return this.holders.flat().every(isKnown) ? undefined : this.holders.map((names) => names.filter(isKnown));
  }

  /** A shard that nobody serves comes first. Such a shard does not wait for its silent nodes to be counted as lost. */
  replaceMissing(): Holders | undefined {
    const { holders, liveCountOf, situation } = this;
    const short = this.indexes.filter(
      (index) => holders[index].length < situation.copyCount || liveCountOf(index) === 0,
    );
    for (const index of short.sort((a, b) => liveCountOf(a) - liveCountOf(b))) {
      const takers = this.live.filter((name) => this.mayTake(name, index));
      const name = least(takers, this.loadOf, (each) => Number(!this.stateOf(each).folders.has(index)));
      if (name !== undefined) return holders.with(index, [...holders[index], name]);
    }
    return undefined;
  }

  /** Ends a move, once the new copy is ready. */
  dropSurplus(): Holders | undefined {
    const { holders, situation } = this;
    const index = this.indexes.find((each) => {
      const readyCount = this.readyOf(each).length;
      return (
        holders[each].length > situation.copyCount &&
        readyCount >= Math.max(situation.copyCount, this.liveCountOf(each))
      );
    });
    if (index === undefined) return undefined;
    const ready = this.readyOf(index);
    const name = least(
      holders[index],
      (each) => Number(ready.includes(each)),
      (each) => -this.loadOf(each),
      (each) => Number(this.stateOf(each).anchor === index),
    );
    return holders.with(
      index,
      holders[index].filter((each) => each !== name),
    );
  }

  /** Begins a move, by adding a copy. It moves a follower if it can, since that needs no handover. */
  moveCopy(): Holders | undefined {
    const { holders, live, loadOf } = this;
    const from = least(live, (name) => -loadOf(name)) as string;
    for (const to of live.filter((name) => loadOf(name) + 2 <= loadOf(from)).sort((a, b) => loadOf(a) - loadOf(b))) {
      const index = least(
        this.indexes.filter((each) => holders[each].includes(from) && this.mayTake(to, each)),
        (each) => Number(this.stateOf(from).anchor === each),
        (each) => Number(holders[each][0] === from),
      );
      if (index !== undefined) return holders.with(index, [...holders[index], to]);
    }
    return undefined;
  }

  /**
   * Finds a chain of handovers from a node with many shards to a node with at least two fewer. A single handover is not
   * always enough, since those two nodes may have no shard in common.
   */
  moveOwner(): Holders | undefined {
    const ownedCount = (name: string): number => this.holders.filter(([owner]) => owner === name).length;
    for (const from of this.live.toSorted((a, b) => ownedCount(b) - ownedCount(a))) {
      // For each node that a chain reaches: the holders after that chain.
      const reached = new Map([[from, this.holders]]);
      for (const [name, holders] of reached) {
        if (ownedCount(name) + 2 <= ownedCount(from)) return holders;
        for (const [index, [owner, ...followers]] of this.holders.entries()) {
          for (const next of owner === name ? followers.filter((each) => !reached.has(each)) : [])
            reached.set(next, holders.with(index, [next, ...this.holders[index].filter((each) => each !== next)]));
        }
      }
    }
    return undefined;
  }

  private readonly loadOf = (name: string): number => this.holders.filter((names) => names.includes(name)).length;

  private readonly liveCountOf = (index: number): number =>
    this.holders[index].filter((name) => this.live.includes(name)).length;

  private stateOf(name: string): NodeState {
    return this.situation.nodes.get(name) as NodeState;
  }

  private readyOf(index: number): string[] {
    return this.holders[index].filter((name) => this.live.includes(name) && this.stateOf(name).ready.has(index));
  }

  /** A node loads one copy at a time, so that its free memory is known when it is given the next. */
  private mayTake(name: string, index: number): boolean {
    const { holders, situation } = this;
    const { ready, roomBytes } = this.stateOf(name);
    const isLoading = holders.some((names, each) => names.includes(name) && !ready.has(each));
    return !holders[index].includes(name) && !isLoading && roomBytes >= situation.sizes[index] * ROOM_FACTOR;
  }
}
