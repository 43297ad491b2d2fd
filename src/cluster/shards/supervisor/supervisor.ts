import { setMaxListeners } from 'node:events';
import type { Topic } from '../../../commands/clients/sharding.ts';
import type { Host } from '../../../host/host.ts';
import { Turns } from '../../../host/turns.ts';
import type { SettingName, SettingValues } from '../../../settings/setting-table.ts';
import { pause } from '../../waits.ts';
import { isListening, shapeOf, viewOfCopy, viewOfShard } from '../copy-status.ts';
import { type Carry, Exchange } from '../exchange.ts';
import type { Fleet, FleetProcess } from '../nodes/fleet.ts';
import { NOT_THE_OWNER } from '../nodes/node-requests.ts';
import { isSplitting, type ShardMap } from '../shard-map.ts';
import { checkSettings } from '../shard-settings.ts';
import {
  BEGIN_SPLIT,
  CHECK_SPLIT,
  type CopyStatus,
  type CopyView,
  DIRECTIONS,
  FORGET_NODE,
  FREE_FIRST_PORTS,
  LOCAL_COPY,
  NEW_SHARD,
  NOTE_STATUS,
  REPORT,
  type Report,
  SET_VIEW,
  type ShardView,
  STATUS,
  SUPERVISOR,
} from '../supervision.ts';
import { SplitDriver } from './split-driver.ts';

/** A running copy of a shard, on any thread. In a cluster it goes through several instances. */
export interface Copy {
  request(bytes: Uint8Array): Promise<Uint8Array>;
  stop(): void;
  /** Resolves with the failure, if there was one. */
  readonly ended: Promise<Error | undefined>;
}

export interface CopyTask {
  readonly index: number;
  readonly map: ShardMap;
  readonly isUnborn?: boolean;
  /** These replace the configured settings. */
  readonly settings?: readonly (readonly [SettingName, string])[];
}

/** What a supervisor needs of its process: threads and folders. */
export interface Launcher extends FleetProcess {
  launch(task: CopyTask, carry: Carry): Copy;
  /** A node without the first shard lends that shard's ports to another shard. This takes them back. */
  freeFirstPorts?(): Promise<void>;
  removeFolder(index: number): Promise<void>;
}

export interface SupervisorParts {
  readonly host: Host;
  readonly values: SettingValues;
  readonly launcher: Launcher;
  /** Only a node of a cluster has a fleet. The fleet stays closed for as long as the cluster has no shards. */
  readonly fleet: Fleet | undefined;
}

interface Running {
  readonly copy: Copy;
  status?: CopyStatus;
  /** The last view that the copy's instance was given, as JSON. */
  view?: string;
  /** The split's attempt that is making this shard, until the map has the shard. */
  attempt?: string;
  isStopping?: boolean;
}

/** In a cluster, a request waits this many lease periods for its shard to have an owner. A failover takes about one. */
const OWNER_WAIT_LEASES = 3;
/** A node that is stopped waits this many lease periods for its shards to be copied elsewhere. */
const LEAVE_WAIT_LEASES = 4;
const POLL_MS = 20;

/**
 * Runs the copies of shards that the map gives to this process, and carries the requests between them. It owns no data and
 * decides nothing that safety depends on: each shard's own journal and lease do that.
 */
export class Supervisor {
  /** Resolves when every copy has ended, with the first failure. */
  readonly ended: Promise<Error | undefined>;
  /** Requests between shards wait for this. On one machine, the shards must first be found to belong together. */
  opened: Promise<void> = Promise.resolve();
  /** Runs after each change to the copies or their statuses. */
  onChange: () => void = () => {};
  private readonly running = new Map<number, Running>();
  private readonly removing = new Set<number>();
  private readonly exchange = new Exchange((target, bytes) => this.carry(target, bytes));
  private readonly driver: SplitDriver;
  private readonly updates = new Turns();
  private readonly stopping = new AbortController();
  private shards: readonly ShardView[] = [];
  private isLeaving = false;
  private end!: (failure: Error | undefined) => void;
  private failure: Error | undefined = undefined;

  constructor(
    readonly parts: SupervisorParts,
    private ownMap: ShardMap,
  ) {
    const { exchange } = this;
    const { fleet } = parts;
    this.driver = new SplitDriver(this);
    // Each request that waits for a shard's owner listens for the stop.
    setMaxListeners(0, this.signal);
    this.ended = new Promise((resolve) => (this.end = resolve));
    exchange.answer(NOTE_STATUS, ({ index, status }) => this.noteStatus(index, status));
    exchange.answer(REPORT, () => this.report());
    exchange.answer(DIRECTIONS, () => ({ node: this.node, ranges: this.map.ranges, shards: this.shards }));
    exchange.answer(FREE_FIRST_PORTS, () => parts.launcher.freeFirstPorts?.());
    exchange.answer(CHECK_SPLIT, () => this.driver.obstacles);
    exchange.answer(BEGIN_SPLIT, () => this.driver.begin());
    exchange.answer(FORGET_NODE, (node) => fleet?.forget(node) ?? []);
    fleet?.attach({
      statuses: () => this.statuses,
      changed: () => void this.reconcile(),
      failed: (error) => this.fail(error),
      serve: (index, bytes) =>
        this.statusOf(index)?.role === 'owner' ? this.toCopy(index, bytes) : Promise.reject(new Error(NOT_THE_OWNER)),
    });
  }

  get map(): ShardMap {
    return this.parts.fleet?.map ?? this.ownMap;
  }

  get signal(): AbortSignal {
    return this.stopping.signal;
  }

  /** The statuses of this process's copies. A shard that is still being made is nobody else's concern. */
  get statuses(): CopyStatus[] {
    return [...this.running.values()].flatMap(({ attempt, status }) => (attempt === undefined && status) || []);
  }

  /** The shards of which a copy is running, loading or stopping here. */
  get indexes(): number[] {
    return [...this.running.keys()];
  }

  statusOf(index: number): CopyStatus | undefined {
    return this.running.get(index)?.status;
  }

  start(): void {
    void this.reconcile();
  }

  /** Stops the copies. A node of a cluster first gives the other nodes some time to get the shards that only it has. */
  async stop(): Promise<void> {
    const { fleet, host, values } = this.parts;
    if (this.isLeaving) return;
    this.isLeaving = true;
    const untilMs = host.loop.elapsedMs() + LEAVE_WAIT_LEASES * values['journal-lease'];
    fleet?.leave();
    while (fleet?.isNeeded && host.loop.elapsedMs() < untilMs && !this.signal.aborted)
      await pause(host.loop, POLL_MS, this.signal).catch(() => {});
    this.halt();
  }

  fail(error: Error): void {
    if (!this.signal.aborted) this.failure ??= error;
    this.halt();
  }

  /** Asks a shard's owner, on whichever node. */
  ask<Request, Response>(index: number, topic: Topic<Request, Response>, request: Request): Promise<Response> {
    return this.exchange.ask(index, topic, request);
  }

  /** Asks this process's copy, whatever its role. */
  askCopy<Request, Response>(index: number, topic: Topic<Request, Response>, request: Request): Promise<Response> {
    return new Exchange((target, bytes) => this.toCopy(target, bytes)).ask(index, topic, request);
  }

  /** Stores `change` of the latest map, unless `change` gives `undefined`. Returns whether it has. */
  async update(change: (map: ShardMap) => ShardMap | undefined): Promise<boolean> {
    const { fleet, launcher } = this.parts;
    if (fleet !== undefined) return fleet.update(change);
    return this.updates.run(async () => {
      const map = change(this.ownMap);
      if (map === undefined) return false;
      await launcher.saveMap(map);
      this.ownMap = map;
      void this.reconcile();
      return true;
    });
  }

  /** Starts the shard that a split is making. Resolves with its address once clients could reach it. */
  async launchUnborn(task: CopyTask, attempt: string): Promise<CopyView> {
    const { index } = task;
    const running = this.launch({ ...task, isUnborn: true }, attempt);
    let end: { failure: Error | undefined } | undefined;
    void running.copy.ended.then((failure) => (end = { failure }));
    while (!isListening(running.status)) {
      if (end !== undefined) throw end.failure ?? new Error(`shard ${index} has stopped`);
      await pause(this.parts.host.loop, POLL_MS, this.signal);
    }
    return viewOfCopy({ ...(running.status as CopyStatus), node: this.node });
  }

  /** Stops a shard that was being made, unless the map has got the shard meanwhile. */
  async stopUnborn(index: number): Promise<void> {
    const running = this.running.get(index);
    if (running?.attempt === undefined) return;
    this.stopCopy(running);
    await running.copy.ended;
  }

  private readonly carry: Carry = async (target, bytes) => {
    if (target === SUPERVISOR) return this.exchange.receive(bytes);
    if (target === NEW_SHARD) {
      const [index = NEW_SHARD] = [...this.running].find(([, { attempt }]) => attempt !== undefined) ?? [];
      return this.toCopy(index, bytes);
    }
    await this.opened;
    return target <= LOCAL_COPY ? this.toCopy(LOCAL_COPY - target, bytes) : this.toOwner(target, bytes);
  };

  private async toOwner(index: number, bytes: Uint8Array): Promise<Uint8Array> {
    const { fleet, host, values } = this.parts;
    const untilMs = fleet ? host.loop.elapsedMs() + OWNER_WAIT_LEASES * values['journal-lease'] : Infinity;
    for (; host.loop.elapsedMs() < untilMs; await pause(host.loop, POLL_MS, this.signal)) {
      const { isUp, owner } = this.shards.at(index) ?? {};
      if (!isUp || owner === undefined) continue;
      if (fleet === undefined || owner.node === this.node) return this.toCopy(index, bytes);
      try {
        return await fleet.request(owner.node, index, bytes);
      } catch (error) {
        if ((error as Error).message !== NOT_THE_OWNER) throw error;
      }
    }
    throw new Error(`shard ${index} has no owner now`);
  }

  private async toCopy(index: number, bytes: Uint8Array): Promise<Uint8Array> {
    const running = this.running.get(index);
    if (running === undefined) throw new Error('the shard is not running on this node');
    return running.copy.request(bytes);
  }

  private get node(): string {
    return this.parts.fleet?.map === undefined ? '' : this.parts.fleet.name;
  }

  private get copies(): Report['copies'] {
    const own = this.statuses.map((status) => ({ ...status, node: this.node }));
    return [...own, ...(this.parts.fleet?.otherCopies ?? [])];
  }

  private async report(): Promise<Report> {
    // On one machine, a copy sends its status only when its role or its address changes.
    await Promise.allSettled(
      [...this.running].map(async ([index, running]) => {
        const { runId } = running.status ?? {};
        const status = runId && (await this.askCopy(index, STATUS, null));
        if (status && running.status?.runId === status.runId) running.status = status;
      }),
    );
    return { map: this.map, copyCount: this.parts.values['shard-copies'], copies: this.copies };
  }

  private async noteStatus(index: number, status: CopyStatus | undefined): Promise<void> {
    const running = this.running.get(index);
    if (running === undefined) return;
    const isNews = shapeOf(running.status) !== shapeOf(status);
    if (running.status?.runId !== status?.runId) running.view = undefined;
    running.status = status;
    if (!isNews) return;
    // A restore stores no map if the first split had not begun to make its new shard, so the node then stores its own.
    if (status?.needsMap)
      this.parts.fleet?.open(status.isShard ? undefined : this.map).catch((error) => this.fail(error));
    this.parts.fleet?.announce();
    await this.reconcile();
  }

  /** Brings the copies and their views in line with the map and the nodes. Resolves when the copies have their views. */
  private async reconcile(): Promise<void> {
    if (this.signal.aborted) return;
    try {
      this.placeCopies();
    } catch (error) {
      return this.fail(error as Error);
    }
    const { copies, map, node } = this;
    this.shards = map.ranges.map((_, index) => viewOfShard(index, copies, this.shards.at(index)));
    const given = [...this.running].map(async ([index, running]) => {
      const { fleet } = this.parts;
      const own = { yields: fleet?.mustYield(index) === true, cleanNodes: fleet?.nodesWithout(index) ?? [] };
      const view = { map, node, shards: this.shards, ...own };
      const text = JSON.stringify(view);
      if (running.status === undefined || running.view === text) return;
      running.view = text;
      await this.askCopy(index, SET_VIEW, view);
    });
    if (!this.isLeaving) this.driver.consider();
    this.onChange();
    await Promise.allSettled(given);
  }

  private placeCopies(): void {
    const { map, node } = this;
    const { fleet, launcher, values } = this.parts;
    if (map.ranges.length > 1) checkSettings(values, map.ranges.length);
    for (const index of map.ranges.keys()) {
      const running = this.running.get(index);
      // Another node may have made this shard in another attempt. The split's driver then stops this copy.
      if (running?.attempt !== undefined && (map.journals?.[index] ?? running.attempt) !== running.attempt) continue;
      if (running?.attempt !== undefined) {
        running.attempt = undefined;
        fleet?.announce();
      }
      if (this.removing.has(index)) continue;
      if (map.ranges.length === 1 || (map.holders?.[index].includes(node) ?? true)) {
        if (running === undefined && !this.isLeaving && !this.driver.isMaking(index)) this.launch({ index, map });
      } else if (fleet?.isCovered(index)) {
        if (running !== undefined) this.stopCopy(running);
        else if (launcher.folders.has(index)) this.removeFolder(index);
      }
    }
  }

  private launch(task: CopyTask, attempt?: string): Running {
    const { index } = task;
    const running: Running = { copy: this.parts.launcher.launch(task, this.carry), attempt };
    this.running.set(index, running);
    void running.copy.ended.then((failure) => {
      this.running.delete(index);
      // A shard that is still being made may fail, which ends only the split. A copy that stops by itself got SHUTDOWN.
      if (running.attempt === undefined && (failure !== undefined || !running.isStopping)) {
        this.failure ??= failure;
        this.halt();
      } else if (this.signal.aborted) this.halt();
      else void this.reconcile();
    });
    return running;
  }

  /** Stops one copy, to be started again. It takes a follower if there is or may soon be one, since that needs no handover. */
  restartOne(): void {
    const all = [...this.running.values()];
    if (this.isLeaving || all.some(({ isStopping }) => isStopping)) return;
    const follower = all.find(({ attempt, status }) => attempt === undefined && status?.role === 'follower');
    const mayStopOwner = !isSplitting(this.map) && all.every(({ status }) => status?.role === 'owner');
    const chosen = follower ?? (mayStopOwner ? all.at(0) : undefined);
    if (chosen !== undefined) this.stopCopy(chosen);
  }

  private stopCopy(running: Running): void {
    if (running.isStopping) return;
    running.isStopping = true;
    running.copy.stop();
  }

  private removeFolder(index: number): void {
    const { host, launcher } = this.parts;
    this.removing.add(index);
    launcher.removeFolder(index).then(
      () => this.removing.delete(index),
      // The folder stays in `removing`, since a copy must not start on half of its files.
      (error: Error) => this.fail(new Error(`the folder of shard ${index} cannot be removed: ${error.message}`)),
    );
    host.log.info(`shard ${index} has moved to other nodes`);
  }

  private halt(): void {
    this.stopping.abort(new Error('the server is stopping'));
    for (const running of this.running.values()) this.stopCopy(running);
    if (this.running.size === 0) this.end(this.failure);
  }
}
