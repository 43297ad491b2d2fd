import { Park } from '../engine/park.ts';
import { DEFAULT_USER } from '../features/access/user.ts';
import type { Client } from '../features/clients/client.ts';
import { describeClient } from '../features/clients/describe-client.ts';
import { Slice } from '../memory/slice.ts';

/** What the clients of message brokers call themselves unless they are told otherwise. */
const GUEST = 'guest';

/**
 * Makes the client that user, or returns false. An empty name is the default user's, and so is `guest` while that
 * user needs no password and no other has the name. After many failures it parks for a while first.
 */
export function logIn(client: Client, given: Slice, password: Slice, verb: string): boolean {
  const { door, engine, services } = client;
  const { users } = services.access;
  const isGuest = given.equals(Slice.of(GUEST)) && users.default.rights.isOpen && users.named(GUEST) === undefined;
  const outcome = services.access.logIn({
    name: given.length === 0 || isGuest ? Slice.of(DEFAULT_USER) : given,
    password,
    host: door.link?.host ?? '',
    verb,
    context: 'toplevel',
    clientInfo: describeClient(client),
  });
  if (outcome === undefined) return false;
  if ('waitMs' in outcome) throw new Park((wake) => engine.host.loop.after(Math.ceil(outcome.waitMs), () => wake()));
  client.user = outcome;
  client.isAuthenticated = true;
  return true;
}
