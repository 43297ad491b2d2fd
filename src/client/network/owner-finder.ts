import { setMaxListeners } from 'node:events';
import { CommandError, errors } from '../../requests/errors.ts';
import { ConnectionError, OutdatedError } from '../errors.ts';
import { pause } from '../pause.ts';
import { type Address, type Configuration, describeAddress } from './configuration.ts';
import type { Greeting, Shard, ShardList } from './greeting.ts';
import type { Identity } from './identity.ts';
import { Link } from './link.ts';
import { askForFollowers, askForOwner, greet, isResharded } from './nodes.ts';

/** The last owner gets this long to answer before the other nodes are tried too. */
const HEAD_START_MS = 250;
/** The wait before a node is tried again doubles from the first of these to the second. */
const [FIRST_RETRY_MS, LAST_RETRY_MS] = [50, 1000];
/** A new connection asks for the cluster's nodes if the list is older than this. */
const NODE_LIST_MS = 60_000;

/** Bounds the list of nodes in a cluster whose nodes come and go. */
const MAX_LEARNT_NODES = 16;

/** The refusals that trying again would not change. */
const FINAL_CODES = ['WRONGPASS', 'NOAUTH', 'NOPERM', 'DENIED'];

const isFinal = (error: Error): boolean =>
  error instanceof CommandError &&
  (FINAL_CODES.includes(error.code) ||
    error.message === errors.databaseIndex().message ||
    error.message.startsWith('ERR SELECT is not allowed'));

function describeFailure(error: NodeJS.ErrnoException | undefined): string {
  if (error?.code === 'ERR_SSL_WRONG_VERSION_NUMBER') return 'the port does not use TLS, which rediss:// asks for';
  // An AggregateError, for a name with several IP addresses, has a code and no message.
  return error?.message.trim() || error?.code || 'no answer';
}

/** The node is running, but is not the owner. An owner may appear soon. */
class NotOwnerError extends Error {}

/** Whose owner a finder looks for. */
export interface Quest {
  /** Missing for a server without shards. */
  readonly shard: Shard | undefined;
  readonly shards: readonly Shard[];
  /** Whether the client has reached the server before. If not, a search gives up once every address has failed. */
  readonly isKnownToRun: boolean;
  /** Where the other shards' owners were last found. Those nodes may have joined since this shard was last reached. */
  neighbours(): readonly Address[];
  /** Called with the new list when a greeting shows that the shard has been split. It must call `outdate`. */
  onSplit(shards: readonly Shard[]): void;
}

const copiesOf = ({ followers, owner }: Shard): Address[] => [...(owner === undefined ? [] : [owner]), ...followers];

/** Knows the addresses of a server or of a cluster's nodes, and opens links to the owner of the server or of one shard. */
export class OwnerFinder {
  readonly shard: Shard | undefined;
  /** Whether any link has ever opened. */
  private hasConnected = false;
  /** Where the owner was last. A single server is its own owner. */
  owner: Address | undefined;
  /** The addresses that the cluster has announced, the most recent first. */
  private learnt: readonly Address[] = [];
  private listNodesAtMs = 0;
  private isDown = false;
  private readonly outdating = new AbortController();

  constructor(
    readonly configuration: Configuration,
    private readonly quest: Quest,
  ) {
    this.shard = quest.shard;
    this.owner = quest.shard?.owner;
    setMaxListeners(0, this.outdated);
    if (quest.shard !== undefined) this.learn(copiesOf(quest.shard));
  }

  /** Aborts once the shard has been split. Every search then rejects with an `OutdatedError`. */
  get outdated(): AbortSignal {
    return this.outdating.signal;
  }

  get isKnownToRun(): boolean {
    return this.hasConnected || this.quest.isKnownToRun;
  }

  /** Another shard's owner, at random, which can say where this shard has gone. */
  pickInformant(): readonly Address[] {
    const { random } = this.configuration.host;
    const all = this.quest.neighbours();
    return all.length === 0 ? [] : [all[random.below(all.length)]];
  }

  outdate(): void {
    this.outdating.abort(new OutdatedError());
  }

  /** Starts to look for the owner. `onFailure` is called whenever a node has failed and no node is left untried. */
  search(identity: Identity, onFailure: () => void): Search {
    const { addresses } = this.configuration;
    return new Search(this, identity, this.owner, [...addresses, ...this.learnt], onFailure);
  }

  /** Throws unless the link has reached the owner. `tryToo` is given the addresses at which the node expects the owner. */
  async examine(link: Link, greeting: Greeting, tryToo: (addresses: readonly Address[]) => void): Promise<void> {
    const { clusterName, isOwner, shardList } = greeting;
    if (this.shard !== undefined) this.examineShard(this.shard, greeting, tryToo);
    else if (shardList !== undefined) this.noteSplit(shardList);
    else if (!isOwner) {
      tryToo(await askForOwner(link, this.configuration.tls !== undefined));
      throw new NotOwnerError('not the owner of its cluster');
    } else if (clusterName !== undefined) await this.learnFollowers(link, clusterName);
    [this.owner, this.hasConnected] = [link.address, true];
    if (this.isDown) this.configuration.host.log.info(`connected to ${describeAddress(link.address)} again`);
    this.isDown = false;
  }

  /** Logs an outage once, however many connections notice it. */
  noteFailure(search: Search): void {
    if (this.isDown || !this.hasConnected) return;
    this.isDown = true;
    this.configuration.host.log.warn(search.failure().message);
  }

  private examineShard(wanted: Shard, greeting: Greeting, tryToo: (addresses: readonly Address[]) => void): void {
    const { clusterName, isOwner, shardList } = greeting;
    // The first shard's id is the same for the life of the server's data.
    if (shardList === undefined || shardList.shards[0].id !== this.quest.shards[0].id)
      throw new Error('it is not a shard of this server');
    const { index, shards } = shardList;
    const known = shards.find(({ id }) => id === wanted.id);
    if (known === undefined || known.slots[1] > wanted.slots[1]) throw new NotOwnerError('it has not heard of a split');
    if (known.slots[1] < wanted.slots[1]) this.noteSplit(shardList);
    this.learn(copiesOf(known));
    if (isOwner && shards[index] === known) return;
    tryToo(copiesOf(known));
    const reason = shards[index] === known ? 'not the owner of its shard' : `it is shard ${index}`;
    throw clusterName !== undefined || known.owner === undefined ? new NotOwnerError(reason) : new Error(reason);
  }

  private noteSplit({ shards }: ShardList): never {
    if (!this.outdated.aborted) this.quest.onSplit(shards);
    throw this.outdated.reason;
  }

  /** Learns from an owner of the nodes that could replace it. */
  private async learnFollowers(link: Link, clusterName: string): Promise<void> {
    const { host, tls } = this.configuration;
    const isNew = this.owner === undefined || describeAddress(this.owner) !== describeAddress(link.address);
    if (!isNew && host.loop.elapsedMs() < this.listNodesAtMs) return;
    this.learn([link.address, ...(await askForFollowers(link, clusterName, tls !== undefined))]);
    this.listNodesAtMs = host.loop.elapsedMs() + NODE_LIST_MS;
  }

  /** A node lists only the nodes that it has heard from lately, so the nodes that were known before are kept. */
  private learn(addresses: readonly Address[]): void {
    const nodes = [...addresses, ...this.learnt].map((node) => [describeAddress(node), node] as const);
    this.learnt = [...new Map(nodes).values()].slice(0, MAX_LEARNT_NODES);
  }
}

/** One search for the owner. Each node is tried again and again on its own, so that a frozen node delays no other. */
export class Search {
  /**
   * Rejects if the login is refused, if no node is running at the first search, or if the shard has been split. Never
   * settles after `cancel`.
   */
  readonly found: Promise<Link>;
  /** The last failure at each address that is being tried, or `undefined` during the first try. */
  private readonly failures = new Map<string, Error | undefined>();
  private readonly ending = new AbortController();
  private resolve!: (link: Link) => void;
  private reject!: (error: Error) => void;

  constructor(
    private readonly finder: OwnerFinder,
    private readonly identity: Identity,
    lastOwner: Address | undefined,
    private readonly others: readonly Address[],
    private readonly onFailure: () => void,
  ) {
    this.found = new Promise((resolve, reject) => {
      [this.resolve, this.reject] = [resolve, reject];
    });
    setMaxListeners(0, this.ending.signal);
    finder.outdated.addEventListener('abort', this.giveUp);
    if (finder.outdated.aborted) this.giveUp();
    else if (lastOwner === undefined) this.include(others);
    else {
      this.include([lastOwner]);
      void pause(finder.configuration.host.loop, HEAD_START_MS, this.ending.signal).then(() => this.include(others));
    }
  }

  cancel(): void {
    this.finder.outdated.removeEventListener('abort', this.giveUp);
    this.ending.abort();
  }

  /** Says what went wrong at each address so far. */
  failure(): ConnectionError {
    const reasons = [...this.failures].map(([name, error]) => `${name} (${describeFailure(error)})`);
    return new ConnectionError(`cannot connect to ${reasons.join(' or ')}`);
  }

  private readonly giveUp = (): void => {
    this.reject(this.finder.outdated.reason);
    this.cancel();
  };

  private include(addresses: readonly Address[]): void {
    for (const address of addresses) {
      if (this.ending.signal.aborted || this.failures.has(describeAddress(address))) continue;
      this.failures.set(describeAddress(address), undefined);
      void this.keepTrying(address);
    }
  }

  private async keepTrying(address: Address): Promise<void> {
    const { signal } = this.ending;
    const { loop, random } = this.finder.configuration.host;
    for (let delayMs = FIRST_RETRY_MS; !signal.aborted; delayMs = Math.min(delayMs * 2, LAST_RETRY_MS)) {
      try {
        const link = await this.tryNode(address);
        if (signal.aborted) link.destroy(signal.reason);
        else this.resolve(link);
        this.cancel();
      } catch (error) {
        if (!signal.aborted) this.noteFailure(address, error as Error);
        // The wait is random, so that the clients of a restarted server do not all come at once.
        await pause(loop, delayMs / 2 + random.below(delayMs / 2), signal);
      }
    }
  }

  private async tryNode(address: Address): Promise<Link> {
    const { signal } = this.ending;
    const { configuration } = this.finder;
    const link = new Link(address, configuration);
    const abandon = (): void => link.destroy(signal.reason);
    signal.addEventListener('abort', abandon);
    try {
      await this.finder.examine(link, await greet(link, this.identity), (addresses) => this.include(addresses));
      return link;
    } catch (error) {
      link.destroy(error as Error);
      throw error;
    } finally {
      signal.removeEventListener('abort', abandon);
    }
  }

  private noteFailure(address: Address, error: Error): void {
    this.failures.set(describeAddress(address), error);
    this.include([...this.others, ...this.finder.pickInformant()]);
    const errors = [...this.failures.values()];
    if (!errors.every((each) => each !== undefined)) return;
    const isStarting = (each: Error): boolean =>
      each instanceof NotOwnerError || isResharded(each) || (each instanceof CommandError && each.code === 'LOADING');
    const refusal = errors.find(isFinal);
    if (refusal !== undefined || !(this.finder.isKnownToRun || errors.some(isStarting))) {
      this.reject(refusal ?? this.failure());
      this.cancel();
    } else {
      this.finder.noteFailure(this);
      this.onFailure();
    }
  }
}
