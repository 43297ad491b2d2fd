import type { Socket } from 'node:net';
import { findCommand } from '../client/network/commands.ts';
import { slotOfRequest } from '../client/shards/first-key.ts';
import { Exchange } from '../cluster/shards/exchange.ts';
import { DIRECTIONS, type Directions, type ShardPlace, SUPERVISOR } from '../cluster/shards/supervision.ts';
import { needsNoLogin, type OpenTo } from '../commands/access/access.ts';
import { RequestParser } from '../protocols/resp/request-parser.ts';
import { shardOfSlot } from '../requests/slots.ts';

/** Nobody has logged in, so a connection may make the node hold only this much of a request. */
const MAX_REQUEST_BYTES = 128 * 1024;

/**
 * Answers on the ports of a shard's copy while that copy loads, as an owner does after a handover. A request with a key is
 * sent to the key's owner, so its client need not wait for the loading. No request runs here, and a client that
 * would have to log in is told no address.
 */
export class Redirector {
  private readonly exchange: Exchange;

  /** The users are not loaded yet, so nobody can log in. `openTo` is as of the last instance. */
  constructor(
    private readonly place: Pick<ShardPlace, 'carry' | 'index'>,
    private readonly openTo: OpenTo,
  ) {
    this.exchange = new Exchange(place.carry);
  }

  /** `refusal` gives the reply to any other request. Resolves when the connection has ended, and never rejects. */
  async serve(socket: Socket, isTls: boolean, refusal: () => string): Promise<void> {
    const parser = new RequestParser();
    const nextRequest = () => parser.next(MAX_REQUEST_BYTES, true);
    let replies = '';
    try {
      for await (const chunk of socket.iterator({ destroyOnReturn: false })) {
        if (!needsNoLogin(this.openTo, socket.remoteAddress ?? '')) break;
        const directions = await this.exchange.ask(SUPERVISOR, DIRECTIONS, null);
        if (directions.ranges.length === 1) break;
        parser.feed(chunk);
        for (let request = nextRequest(); request !== undefined; request = nextRequest()) {
          const slot = slotOfRequest(findCommand(request).name, request);
          replies += slot === undefined ? refusal() : `-${this.redirection(slot, directions, isTls)}\r\n`;
        }
        await new Promise((resolve) => socket.write(replies, resolve));
        replies = '';
        if (parser.heldBytes > MAX_REQUEST_BYTES) break;
      }
    } catch {
      // The input is too large or is not the Redis protocol, or the connection has broken.
    }
    socket.end(socket.readableEnded ? '' : replies + refusal()).resume();
  }

  private redirection(slot: number, { node, ranges, shards }: Directions, isTls: boolean): string {
    const shard = shardOfSlot(ranges, slot);
    const { isUp, owner } = shards.at(shard) ?? {};
    if (!isUp || owner === undefined || (shard === this.place.index && owner.node === node))
      return `CLUSTERDOWN shard ${shard} has no owner now`;
    return `MOVED ${slot} ${owner.host}:${isTls || owner.port === 0 ? owner.tlsPort : owner.port}`;
  }
}
