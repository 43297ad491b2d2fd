import type { Args } from '../../requests/args.ts';
import type { CommandInfo } from '../transport.ts';
import { OTHERS, READS, WRITES } from './command-names.ts';

// A restricted user may not be allowed to run COMMAND, so the client carries what it needs to know about commands.

export interface NetworkCommand extends CommandInfo {
  /** Running the command twice does no harm, so it is sent again if its connection breaks. */
  readonly isRepeatable: boolean;
  /** A healthy server may take any time to answer. */
  readonly isSlow: boolean;
  /** The command changes the connection's `Identity`. */
  readonly changesIdentity: boolean;
}

/** The commands that neither read nor write keys, and are quick and harmless to repeat. */
const HARMLESS = /^(ping|echo|time|info|role|hello|auth|select|multi|(un)?watch|p?(un)?subscribe|shards\|list)$/;

/** The writes that may go through all the keys. */
const SLOW_WRITES = /^(policy\||job\||flush|swapdb|machine\|migrate)/;

/** No command has a longer name. */
const LONGEST_NAME = 32;

/** A newer server may have commands that are not listed, so the worst is assumed of them. */
export const UNKNOWN_COMMAND: NetworkCommand = {
  name: 'unknown',
  isWrite: true,
  isRepeatable: false,
  isSlow: true,
  changesIdentity: false,
};

function describe(name: string, kind: 'read' | 'write' | 'other'): [string, NetworkCommand] {
  const isRepeatable = kind === 'read' || HARMLESS.test(name);
  const isSlow = kind === 'write' ? SLOW_WRITES.test(name) : !isRepeatable && !name.endsWith('publish');
  const changesIdentity = name === 'select' || name === 'auth';
  return [name, { name, isWrite: kind === 'write', isRepeatable, isSlow, changesIdentity }];
}

const namesIn = (list: string): string[] => list.trim().split(/\s+/);

const COMMANDS: ReadonlyMap<string, NetworkCommand> = new Map([
  ...namesIn(READS).map((name) => describe(name, 'read')),
  ...namesIn(WRITES).map((name) => describe(name, 'write')),
  ...namesIn(OTHERS).map((name) => describe(name, 'other')),
]);

function wordAt(request: Args, index: number): string {
  const word = request.items[index];
  return word === undefined || word.length > LONGEST_NAME ? '' : word.toString('latin1').toLowerCase();
}

export function findCommand(request: Args): NetworkCommand {
  const name = wordAt(request, 0);
  return COMMANDS.get(name) ?? COMMANDS.get(`${name}|${wordAt(request, 1)}`) ?? UNKNOWN_COMMAND;
}

/** After these commands the replies on a socket would no longer match its calls, or the login would be lost. */
const BREAKS_CONNECTION = /^(monitor|hello|reset|quit|[ps]?unsubscribe)$/;

/** Like `findCommand`, but throws a `TypeError` for a command that callers must not send. */
export function findAllowedCommand(request: Args): NetworkCommand {
  const command = findCommand(request);
  if (command.isWrite || !BREAKS_CONNECTION.test(command.name)) return command;
  throw new TypeError(`${command.name.toUpperCase()} would break the connection that connect() manages`);
}

/** Describes a transaction as if it were one command. */
export function asOneCommand(commands: readonly NetworkCommand[]): NetworkCommand {
  return {
    name: 'exec',
    isWrite: commands.some(({ isWrite }) => isWrite),
    isRepeatable: commands.every(({ isRepeatable }) => isRepeatable),
    isSlow: commands.some(({ isSlow }) => isSlow),
    changesIdentity: commands.some(({ changesIdentity }) => changesIdentity),
  };
}
