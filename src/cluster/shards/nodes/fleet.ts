import { randomHex } from '../../../host/random.ts';
import type { FleetBackend } from '../../backend.ts';
import { type Holders, isNewer, isSplitting, placedOn, type ShardMap } from '../shard-map.ts';
import type { CopyStatus, Report } from '../supervision.ts';
import { type NodeState, rebalance } from './balance.ts';
import { MapRecord } from './map-record.ts';
import { type Beat, NodeList } from './node-list.ts';
import { NOT_THE_OWNER, NodeRequests } from './node-requests.ts';

/** What a fleet needs of this node's supervisor. */
export interface FleetListener {
  statuses(): CopyStatus[];
  changed(): void;
  failed(error: Error): void;
  serve(shard: number, request: Uint8Array): Promise<Uint8Array>;
}

/** What a fleet needs of this node's process. */
export interface FleetProcess {
  /** The shard whose copy is the dearest to move away, if any. */
  readonly anchor: number | undefined;
  /** The shards that have files here. */
  readonly folders: ReadonlySet<number>;
  /** The memory that another copy could take. */
  readonly roomBytes: number;
  /** Stores the map in the data directory. */
  saveMap(map: ShardMap): Promise<void>;
}

const SILENT: NodeState = { isLive: false, ready: new Set(), folders: new Set(), anchor: undefined, roomBytes: 0 };

const WARN_EVERY_MS = 60_000;

/** One node's part among the nodes of a cluster with shards: the map, the other nodes, and the balancing. */
export class Fleet {
  private listener: FleetListener | undefined = undefined;
  private readonly id: string;
  private readonly record: MapRecord;
  private nodes: NodeList | undefined = undefined;
  private requests: NodeRequests | undefined = undefined;
  private check = async (_map: ShardMap): Promise<void> => {};
  /** The last shard that this node has tried to make, unless its folder has been removed. */
  private unborn: { readonly index: number; readonly attempt: string } | undefined = undefined;
  private isLeaving = false;
  /** As of the last heartbeat, since asking the system takes several calls. */
  private roomBytes = 0;
  private warnedAtMs = -Infinity;
  private readonly closing = new AbortController();

  /** `name` is the node's host and first port. */
  constructor(
    private readonly backend: FleetBackend,
    readonly name: string,
    private readonly process: FleetProcess,
  ) {
    this.id = randomHex(backend.link.host.random, 16);
    this.record = new MapRecord(
      backend,
      this.closing.signal,
      async (map) => {
        if (map.id !== (this.record.map ?? map).id)
          throw new Error(`the cluster ${backend.link.name} now has the shards of another server`);
        await this.check(map);
        const { attempt, index = Infinity } = this.unborn ?? {};
        if (index >= map.ranges.length || map.journals?.[index] === attempt) await process.saveMap(map);
      },
      () => {
        this.announce();
        this.listener?.changed();
      },
    );
  }

  /** `undefined` until the fleet is open. */
  get map(): ShardMap | undefined {
    return this.nodes && this.record.map;
  }

  get otherCopies(): Report['copies'] {
    return this.others.flatMap(({ copies, name }) => copies.map((copy) => ({ ...copy, node: name })));
  }

  /** Whether this node owns a shard that no other node has yet, although another node could get it. */
  get isNeeded(): boolean {
    if (this.map === undefined || this.map.ranges.length === 1 || this.others.every(({ isLeaving }) => isLeaving))
      return false;
    return this.self.copies.some(({ index, role }) => role === 'owner' && this.readyHolders(index).length === 0);
  }

  attach(listener: FleetListener): void {
    this.listener = listener;
  }

  /**
   * Reads the map without taking part. If the store has none, stores the map that `first` gives, if any. `check` throws for a
   * map that is not this node's, before that map is saved in the node's directory. It applies until the next `find` or `open`.
   */
  async find(
    first: (hasJournal: boolean) => Promise<ShardMap | undefined>,
    check = async (_map: ShardMap): Promise<void> => {},
  ): Promise<ShardMap | undefined> {
    const { backend, closing, record } = this;
    this.check = check;
    await backend.link.persist(() => backend.open(), closing.signal);
    // The journal is looked at first: the node that has made the journal has stored the map before.
    const hasJournal = await backend.link.persist(() => backend.hasFirstJournal(), closing.signal);
    await record.refresh();
    const map = record.map === undefined ? await first(hasJournal) : undefined;
    if (map !== undefined) await record.update((other) => (other === undefined ? placedOn(map, this.name) : undefined));
    return record.map;
  }

  /** Takes part from now on. Without `first`, it waits for the store to have a map. */
  async open(first?: ShardMap): Promise<void> {
    if (this.nodes !== undefined) return;
    await this.find(async () => first);
    await this.record.refresh(1);
    if (this.nodes !== undefined || this.closing.signal.aborted) return;
    this.requests = new NodeRequests(this.backend, this.id, (...request) =>
      (this.listener as FleetListener).serve(...request),
    );
    this.nodes = new NodeList(
      this.backend,
      { id: this.id, name: this.name },
      () => {
        this.roomBytes = this.process.roomBytes;
        return this.self;
      },
      () => this.look(),
    );
    this.listener?.changed();
  }

  update(change: (map: ShardMap) => ShardMap | undefined): Promise<boolean> {
    return this.record.update((map) => {
      const changed = change(map as ShardMap);
      return changed && { ...changed, version: (map?.version ?? 0) + 1 };
    });
  }

  /** For a restore, after `find`: stores this node's copy of the map, unless another node's copy was as new. */
  async restore(own: ShardMap): Promise<void> {
    const map = { ...(own.holders === undefined ? placedOn(own, this.name) : own), isNew: undefined };
    await this.record.update((other) => (other === undefined || isNewer(map, other) ? map : undefined));
  }

  /**
   * Call this before an attempt fills a new shard's folder. A start removes the folders of shards that the directory's map lacks,
   * and trusts the others. So the directory gets no map that has this shard from another attempt, until `noteUnbornRemoved`.
   */
  noteUnborn(index: number, attempt: string): void {
    this.unborn = { index, attempt };
  }

  noteUnbornRemoved(): Promise<void> {
    this.unborn = undefined;
    return this.record.adoptAgain();
  }

  /** Resolves once the store has shown that it still has the map, and so has not lost its data. */
  confirmMap(): Promise<void> {
    return this.record.confirm();
  }

  request(node: string, shard: number, bytes: Uint8Array): Promise<Uint8Array> {
    const beat = this.others.find(({ name }) => name === node);
    return beat && this.requests
      ? this.requests.request(beat.id, shard, bytes)
      : Promise.reject(new Error(NOT_THE_OWNER));
  }

  /** Tells the other nodes of a change at once. */
  announce(): void {
    this.nodes?.announce();
  }

  leave(): void {
    this.isLeaving = true;
    this.announce();
  }

  /** Whether another node should own the shard, and is ready to. A node that is leaving hands over by stopping. */
  mustYield(index: number): boolean {
    const [wanted = this.name] = this.readyHolders(index);
    const isOwner = this.self.copies.some((copy) => copy.index === index && copy.role === 'owner');
    return wanted !== this.name && !(this.isLeaving && isOwner) && Number(this.map?.ranges.length) > 1;
  }

  /** Whether the shard has all the ready copies that it should have, so that any other copy can go. */
  isCovered(index: number): boolean {
    const liveCount = this.all.filter(({ isLeaving }) => !isLeaving).length;
    const wantedCount = Math.max(Math.min(this.backend.link.values['shard-copies'], liveCount), 1);
    return this.nodes?.isInformed === true && this.readyHolders(index).length >= wantedCount;
  }

  nodesWithout(index: number): string[] {
    return this.all.flatMap(({ folders, name }) => (folders.includes(index) ? [] : name)).sort();
  }

  /** Returns the absent nodes that the map had. */
  async forget(node: string): Promise<string[]> {
    if (!/^\S+:\d+$/.test(node)) throw new Error("a node's name is its host and its first port, as in 10.0.0.3:6379");
    if (this.all.some(({ name }) => name === node)) throw new Error(`the node ${node} is running: stop it first`);
    const absent = this.absentOf(this.map?.holders ?? []);
    await this.update((map) => ({
      ...map,
      holders: map.holders?.map((names) => names.filter((name) => name !== node)),
    }));
    return absent;
  }

  removeJournal(suffix: string): Promise<void> {
    return this.backend.link.persist(() => this.backend.removeJournal(suffix), this.closing.signal);
  }

  async close(): Promise<void> {
    this.closing.abort(new Error('the node is closed'));
    this.nodes?.close();
    this.requests?.close();
    await this.backend.close();
  }

  private get self(): Omit<Beat, 'number'> {
    const { id, isLeaving, name, roomBytes } = this;
    const { anchor, folders } = this.process;
    const copies = this.listener?.statuses() ?? [];
    return { name, id, mapIndex: this.record.index, isLeaving, anchor, roomBytes, folders: [...folders], copies };
  }

  private get others(): Beat[] {
    return this.nodes?.others ?? [];
  }

  private get all(): Omit<Beat, 'number'>[] {
    return this.nodes === undefined ? [] : [this.self, ...this.others];
  }

  /** The holders that are not running, each once. */
  private absentOf(holders: Holders): string[] {
    const running = new Set(this.all.map(({ name }) => name));
    return [...new Set(holders.flat())].filter((name) => !running.has(name));
  }

  /** In the order in which they should own the shard. */
  private readyHolders(index: number): string[] {
    const isReady = ({ copies, isLeaving }: Omit<Beat, 'number'>): boolean =>
      !isLeaving && copies.some((copy) => copy.index === index && copy.isReady);
    const ready = this.all.filter(isReady).map(({ name }) => name);
    return (this.map?.holders?.at(index) ?? []).filter((name) => ready.includes(name));
  }

  private look(): void {
    const { closing, record } = this;
    const latestIndex = Math.max(0, ...this.others.map(({ mapIndex }) => mapIndex));
    const failed = (error: Error): void => void (closing.signal.aborted || this.listener?.failed(error));
    this.listener?.changed();
    if (record.isBusy) return;
    if (latestIndex > record.index) record.refresh(latestIndex).catch(failed);
    else if (this.isBalancer) this.update((map) => this.improve(map)).catch(failed);
  }

  /** Two nodes that both take themselves for the balancer do no harm, since only one can replace a given map. */
  private get isBalancer(): boolean {
    const isFirst = this.others.every(({ isLeaving, name }) => isLeaving || name > this.name);
    return isFirst && !this.isLeaving && this.nodes?.isInformed === true;
  }

  private improve(map: ShardMap): ShardMap | undefined {
    const { holders = [], isNew, ranges } = map;
    const copies = this.all.flatMap((node) => node.copies);
    if (ranges.length === 1) return undefined;
    if (isNew && ranges.every((_, index) => copies.some((copy) => copy.index === index && copy.role === 'owner')))
      return { ...map, isNew: undefined };
    const better = rebalance(holders, {
      nodes: this.statesOf(new Set(holders.flat())),
      copyCount: this.backend.link.values['shard-copies'],
      sizes: ranges.map((_, index) =>
        Math.max(0, ...copies.map((copy) => (copy.index === index ? copy.usedBytes : 0))),
      ),
      mayMove: !isSplitting(map),
    });
    return better && this.mayReplace(holders) ? { ...map, holders: better } : undefined;
  }

  private statesOf(holders: ReadonlySet<string>): Map<string, NodeState> {
    const states = new Map([...holders].flatMap((name) => (this.nodes?.isLost(name) ? [] : [[name, SILENT] as const])));
    for (const { anchor, copies, folders, isLeaving, name, roomBytes } of this.all) {
      const ready = new Set(copies.flatMap(({ index, isReady }) => (isReady ? index : [])));
      states.set(name, { isLive: !isLeaving, ready, folders: new Set(folders), anchor, roomBytes });
    }
    return states;
  }

  /**
   * The data may be larger than any node. So the first nodes that start after a power cut must not take all shards, and
   * nothing is copied while fewer nodes are running than half of those that hold shards.
   */
  private mayReplace(holders: Holders): boolean {
    const { log, loop } = this.backend.link.host;
    if (2 * this.all.length >= new Set(holders.flat()).size) return true;
    if (loop.elapsedMs() < this.warnedAtMs + WARN_EVERY_MS) return false;
    this.warnedAtMs = loop.elapsedMs();
    log.warn(
      `no further shard is copied while most nodes are missing. Start them, or use ebbdb shards forget: ${this.absentOf(holders).join(', ')}`,
    );
    return false;
  }
}
