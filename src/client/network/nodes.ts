import { CommandError } from '../../requests/errors.ts';
import { type AnyValue, toProperties } from '../../requests/reply-values.ts';
import { toArgs } from '../request.ts';
import type { Address } from './configuration.ts';
import { type Greeting, toGreeting } from './greeting.ts';
import type { Identity } from './identity.ts';
import type { Link } from './link.ts';

// The questions that a client asks a server about itself and its cluster.

/** Asks for RESHARDED after a split, and for `FAREWELL` at an orderly stop. An older server refuses this. */
const CAPABILITIES = toArgs(['CLIENT', 'CAPA', 'reshard', 'farewell']);

/** Whether the server has refused a command or a transaction without running it, because of a split. */
export const isResharded = (reply: unknown): boolean =>
  reply instanceof CommandError && /^(EXECABORT [^:]*: )?RESHARDED this shard has been split/.test(reply.message);

/** Logs in and, on an owner, selects the database. */
export async function greet(link: Link, identity: Identity): Promise<Greeting> {
  await link.opened;
  // This comes first, so that no split can fall unnoticed between the greeting and the calls.
  link.tell(CAPABILITIES);
  const about = await link.ask(identity.hello()).catch((error: Error) => {
    // The server's own text is about the syntax of HELLO, which the user did not send.
    if (error instanceof CommandError && error.code === 'NOAUTH')
      throw new CommandError(
        "NOAUTH the server needs a password. Give it in the URL, or as connect()'s option password",
      );
    // A server that does not know HELLO quotes the arguments, and the password is among them.
    throw error instanceof CommandError ? new CommandError(error.message.replace(/, with args.*/s, '')) : error;
  });
  const greeting = toGreeting(about, link.address);
  if (greeting.isOwner && identity.databaseIndex !== 0) await link.ask(toArgs(['SELECT', identity.databaseIndex]));
  return greeting;
}

/** Resolves to an empty list if the server refuses, because it is in no cluster or the user lacks the right. */
async function askForList(link: Link, ...request: string[]): Promise<AnyValue[]> {
  const reply = await link.ask(toArgs(request)).catch((error) => {
    if (!(error instanceof CommandError)) throw error;
  });
  return Array.isArray(reply) ? reply : [];
}

async function askSentinel(link: Link, ...question: string[]): Promise<Record<string, AnyValue>[]> {
  return (await askForList(link, 'SENTINEL', ...question)).filter(Array.isArray).map(toProperties<AnyValue>);
}

function toAddress({ ip, port, tlsPort }: Record<string, AnyValue>, isSecure: boolean): Address {
  return { host: String(ip), port: Number(isSecure ? (tlsPort ?? port) : port) };
}

/** Asks a follower where the owner is. The list is empty if the follower does not know, or the user may not ask. */
export async function askForOwner(link: Link, isSecure: boolean): Promise<Address[]> {
  const owners = await askSentinel(link, 'MASTERS');
  if (owners.length > 0) return owners.filter(({ flags }) => flags === 'master').map((it) => toAddress(it, isSecure));
  const [role, ip, port] = await askForList(link, 'ROLE');
  return role === 'slave' && port !== 0 ? [toAddress({ ip, port }, isSecure)] : [];
}

/** Asks an owner for its followers. The list is empty if the user may not ask. */
export async function askForFollowers(link: Link, clusterName: string, isSecure: boolean): Promise<Address[]> {
  return (await askSentinel(link, 'REPLICAS', clusterName)).map((it) => toAddress(it, isSecure));
}
