import type { Sharding } from '../../../commands/clients/sharding.ts';
import { Slice } from '../../../memory/slice.ts';
import type { Caller } from '../caller.ts';
import { HttpError, MISROUTED, moved, toHttpError } from '../problem.ts';
import type { Given, Route } from '../route.ts';
import { follow, gather } from './visit.ts';

/** A shard tells of its split only once that split is durable, which takes a few milliseconds. */
const [MAX_TRIES, RETRY_MS] = [40, 25];

/** The route's answer from the owner of one shard, as one value or as batches of lines. */
async function* valuesFrom(route: Route, sharding: Sharding, shard: number, input: Given): AsyncGenerator<unknown> {
  const request = [sharding, [shard], route.id, input] as const;
  const isHere = shard === sharding.index && input.caller.services.server.role !== 'follower';
  if (route.form !== 'lines') yield isHere ? await route.run(input) : (await gather(...request))[0];
  else if (isHere) yield* route.run(input);
  else for await (const [batch] of follow(...request)) yield batch;
}

/** Waits before a request whose key has moved is sent again. Throws if the request may have changed something. */
async function awaitRetry(error: unknown, { method }: Route, caller: Caller, tries: number): Promise<void> {
  const isUnrun = error instanceof HttpError && error.status === MISROUTED;
  if (!isUnrun && !(method === 'get' && toHttpError(error)?.code === 'MOVED')) throw error;
  if (tries === MAX_TRIES) throw moved();
  await caller.waitFor(() => new Promise<void>((resolve) => caller.engine.host.loop.after(RETRY_MS, resolve)));
}

/** Runs a route on the owner of the shard that `choose` names. If a split moves the request's key, it chooses again. */
export function onOwner(route: Route, sharding: Sharding, choose: (key: Slice) => number): Route {
  async function* values(input: Given): AsyncGenerator<unknown> {
    for (let tries = 1, hasBegun = false; ; tries++) {
      try {
        for await (const value of valuesFrom(route, sharding, choose(Slice.of(input.subject)), input)) {
          hasBegun = true;
          yield value;
        }
        return;
      } catch (error) {
        // The reader knows the last line that it has, and can go on from there.
        if (hasBegun) throw error;
        await awaitRetry(error, route, input.caller, tries);
      }
    }
  }
  async function onlyValue(input: Given): Promise<unknown> {
    return (await values(input).next()).value;
  }
  return { ...route, run: route.form === 'lines' ? values : onlyValue } as Route;
}
