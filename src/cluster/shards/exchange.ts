import { deserialize, serialize } from 'node:v8';
import type { Topic } from '../../commands/clients/sharding.ts';
import { invariant } from '../../memory/invariant.ts';

/**
 * Takes a request to its target, and returns the response. A target is a shard's index, which means that shard's owner,
 * or one of those in supervision.ts. A rejection leaves open whether the target has acted, and the request may even
 * arrive later.
 */
export type Carry = (target: number, request: Uint8Array) => Promise<Uint8Array>;

/** Typed requests and their responders, over a way to carry bytes. The threads and nodes in between decode nothing. */
export class Exchange {
  private readonly responders = new Map<string, (request: never) => unknown>();

  constructor(private readonly carry: Carry) {}

  async ask<Request, Response>(target: number, topic: Topic<Request, Response>, request: Request): Promise<Response> {
    return deserialize(await this.carry(target, serialize([topic.name, request])));
  }

  answer<Request, Response>(
    { name }: Topic<Request, Response>,
    respond: (request: Request) => Response | Promise<Response>,
  ): void {
    this.responders.set(name, respond);
  }

  async receive(bytes: Uint8Array): Promise<Uint8Array> {
    const [name, request] = deserialize(bytes);
    return serialize(await this.respond({ name }, request));
  }

  /** Answers a request that has not left this thread. */
  async respond<Request, Response>({ name }: Topic<Request, Response>, request: Request): Promise<Response> {
    const respond = this.responders.get(name);
    invariant(respond !== undefined, 'each topic has a responder');
    return respond(request as never) as Response;
  }
}
