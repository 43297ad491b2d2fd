import type { Args } from '../engine/args.ts';
import type { LocalDoor } from './local-door.ts';

// Some commands change the state of the connection that they run on. All callers of a `Database` share one
// connection, so there such a command would change the meaning of every other caller's commands.

/** For each refused command, by its name in the command table: what to do instead. */
type Refusals = ReadonlyMap<string, string>;

const refusals = (advice: string, ...names: string[]): [string, string][] => names.map((name) => [name, advice]);

/** These would break the methods of any connection of the library. */
const NEVER_ALLOWED: Refusals = new Map([
  ...refusals('Use db.transaction(), or commit() in db.watch()', 'multi', 'exec', 'discard'),
  ...refusals('db.watch() forgets its keys when its function ends', 'unwatch'),
  ...refusals('Use db.subscribe()', 'subscribe', 'psubscribe', 'ssubscribe'),
  ...refusals('Close what db.subscribe() returned', 'unsubscribe', 'punsubscribe', 'sunsubscribe'),
  ...refusals('The replies to calls cannot be turned off', 'client|reply'),
  ...refusals(
    'Connect a Redis client to db.listen()',
    'hello',
    'reset',
    'monitor',
    'client|tracking',
    'client|caching',
  ),
]);

/** These need a connection that has one caller, as the function of `watch` has. */
const NOT_WHEN_SHARED: Refusals = new Map([
  ...refusals('Use db.watch()', 'watch'),
  ...refusals('Use db.database()', 'select'),
  ...refusals(
    'The function of db.watch() has a connection of its own',
    'auth',
    'client|no-touch',
    'backup|start',
    'backup|read',
    'backup|end',
  ),
]);

/** Throws a `TypeError` for a request that must not run on this connection. */
export function checkRequest(door: LocalDoor, args: Args): void {
  const name = door.instance.services.commands.find(args)?.name ?? '';
  const advice = NEVER_ALLOWED.get(name) ?? (door.isShared ? NOT_WHEN_SHARED.get(name) : undefined);
  // Without arguments, HELLO only describes the server.
  if (advice === undefined || (name === 'hello' && args.count === 1)) return;
  const command = name.replace('|', ' ').toUpperCase();
  throw new TypeError(`${command} would change the connection for other calls too. ${advice}`);
}
