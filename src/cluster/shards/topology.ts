import { createHash } from 'node:crypto';
import type { Client } from '../../commands/clients/client.ts';
import type { Sharding, ShardTraffic, Topic } from '../../commands/clients/sharding.ts';
import type { Engine } from '../../engine/engine.ts';
import type { Slice } from '../../memory/slice.ts';
import type { Data } from '../../requests/reply.ts';
import type { ShardsOverview } from '../../requests/shards-overview.ts';
import { type SlotRange, shardOfSlot, slotOf } from '../../requests/slots.ts';
import type { Exchange } from './exchange.ts';
import { overviewOf } from './overview.ts';
import { type Endpoint, LOCAL_COPY, REPORT, type ShardView, SUPERVISOR, type View } from './supervision.ts';

/** What a shard has of its link with the supervisor. */
export interface Outlook {
  readonly exchange: Exchange;
  readonly view: View;
  /** The TLS port that this copy listens on, or 0. */
  readonly tlsPort: number;
}

/** A request between shards says how many shards its sender knows, and the response corrects that. */
type Enveloped<Request, Response> = Topic<
  { readonly count: number; readonly request: Request },
  { readonly ranges: readonly SlotRange[] | undefined; readonly response: Response }
>;

const UNKNOWN: ShardView = { owner: undefined, isUp: false, followers: [] };

/** One shard's view of all shards: their slots, their addresses, and the way to ask them. */
export abstract class Topology implements Sharding {
  /** Differs from `ranges` while this shard's own split is not committed. Other shards must not hear of it until then. */
  protected sureRanges: readonly SlotRange[];
  /** The shard that this shard has last made. Clients are sent there from the cut on, before the supervisor lists it. */
  protected newborn: { readonly index: number; readonly view: ShardView } | undefined = undefined;

  constructor(
    protected readonly engine: Engine,
    private readonly outlook: Outlook,
    readonly index: number,
    public ranges: readonly SlotRange[],
  ) {
    this.sureRanges = ranges;
  }

  abstract get traffic(): ShardTraffic;

  abstract spreadShared(): Promise<void>;

  /** Takes up these ranges if they are newer than the shard's. */
  abstract learn(ranges: readonly SlotRange[]): void;

  get count(): number {
    return this.ranges.length;
  }

  /** This node's name, or empty on one machine. */
  get node(): string {
    return this.outlook.view.node;
  }

  viewOf(shard: number): ShardView {
    const view = this.outlook.view.shards.at(shard) ?? UNKNOWN;
    return view.owner === undefined && shard === this.newborn?.index ? this.newborn.view : view;
  }

  isUp(shard: number): boolean {
    const { isUp, owner } = this.viewOf(shard);
    return shard !== this.index ? isUp : !this.engine.isFollower || (isUp && owner?.node !== this.node);
  }

  owns(slot: number): boolean {
    const range = this.ranges[this.index];
    return slot >= range[0] && slot <= range[1];
  }

  shardOfSlot(slot: number): number {
    return shardOfSlot(this.ranges, slot);
  }

  shardOf(key: Slice): number {
    return this.shardOfSlot(slotOf(key));
  }

  /** A copy's id as a node of Redis Cluster. Clients keep connections by these ids, so a restart does not change them. */
  idOf(shard: number, node: string): string {
    return createHash('sha1').update(`${this.outlook.view.map.id} ${shard}${node}`).digest('hex');
  }

  /** Where this client should reach a copy. A client that came over TLS is told the TLS port. */
  addressOf({ host, port, tlsPort }: Endpoint, { connection: { link } }: Client): { host: string; port: number } {
    const [, ownHost = '127.0.0.1', ownPort] = /^\[?(.*?)\]?:(\d+)$/.exec(link?.localAddress ?? '') ?? [];
    const isTls = port === 0 || this.isTlsPort(Number(ownPort));
    return { host: host || ownHost, port: isTls ? tlsPort : port };
  }

  /**
   * Each row has a shard's slots, its owner's host and port, its id, and then each follower's host and port. An empty host
   * tells the client to keep the name that it has used, which its TLS certificate covers. The port is 0 if no owner is known.
   */
  greetingFor(client: Client): Record<string, Data> {
    const pair = (copy: Endpoint | undefined): Data[] =>
      copy ? [copy.host, this.addressOf(copy, client).port] : ['', 0];
    const shards = this.ranges.map(([first, last], shard) => {
      const { owner, followers } = this.viewOf(shard);
      return [first, last, ...pair(owner), this.idOf(shard, ''), ...followers.flatMap(pair)];
    });
    return { shard: this.index, shards };
  }

  async overviewFor(client: Client): Promise<ShardsOverview & { readonly local: readonly number[] }> {
    const report = await this.outlook.exchange.ask(SUPERVISOR, REPORT, null);
    const overview = overviewOf(report, (copy) => {
      const { host, port } = this.addressOf(copy, client);
      return `${host}:${port}`;
    });
    return { ...overview, local: report.copies.flatMap(({ index, node }) => (node === this.node ? index : [])) };
  }

  async ask<Request, Response>(
    shard: number,
    topic: Topic<Request, Response>,
    request: Request,
    copy: 'owner' | 'local' = 'owner',
  ): Promise<Response> {
    const { exchange } = this.outlook;
    const enveloped: Enveloped<Request, Response> = { name: topic.name };
    const body = { count: this.count, request };
    const { ranges, response } = await (shard === this.index && (copy === 'local' || !this.engine.isFollower)
      ? // The caller may be in the middle of a command, so even this shard answers later.
        Promise.resolve().then(() => exchange.respond(enveloped, body))
      : exchange.ask(copy === 'local' ? LOCAL_COPY - shard : shard, enveloped, body));
    if (ranges !== undefined) this.learn(ranges);
    return response;
  }

  /** An answer may show that its shard has been split meanwhile, and the new shard is then asked too. */
  async askAll<Request, Response>(topic: Topic<Request, Response>, request: Request): Promise<Response[]> {
    const responses: Response[] = [];
    while (responses.length < this.count) {
      const unasked = [...this.ranges.keys()].slice(responses.length);
      responses.push(...(await Promise.all(unasked.map((shard) => this.ask(shard, topic, request)))));
    }
    return responses;
  }

  answer<Request, Response>(topic: Topic<Request, Response>, respond: (request: Request) => Promise<Response>): void {
    const enveloped: Enveloped<Request, Response> = { name: topic.name };
    this.outlook.exchange.answer(enveloped, async ({ count, request }) => {
      const response = await respond(request);
      return { ranges: this.sureRanges.length > count ? this.sureRanges : undefined, response };
    });
  }

  /** A node without the first shard answers on that shard's ports through another shard. */
  private isTlsPort(port: number): boolean {
    const { tlsPort } = this.outlook;
    return tlsPort !== 0 && (port === tlsPort || (this.node !== '' && port === tlsPort - this.index));
  }
}
