/**
 * A client's mistake, or a refusal of its request. The message is the error reply, and starts with Redis's error code.
 */
export class CommandError extends Error {
  override readonly name = 'CommandError';

  /** The message's first word, such as `ERR` or `WRONGTYPE`. */
  get code(): string {
    return this.message.split(' ', 1)[0];
  }
}

/** The database was closed, or stopped itself. A write that fails with this may or may not be stored. */
export class StoppedError extends Error {
  override readonly name = 'StoppedError';
}

/** An error with the general code, `ERR`. */
export function err(text: string): CommandError {
  return new CommandError(`ERR ${text}`);
}

/** The last reply of a server that stops in good order, to a client that has asked for it with `CLIENT CAPA farewell`. */
export const FAREWELL = 'FAREWELL the server has stopped, and has run neither this command nor any later command';

export const RAISE_HEAP = "raise Node's --max-old-space-size";

/** The errors that several commands share, in Redis's words. */
export const errors = {
  syntax: () => err('syntax error'),
  wrongType: () => new CommandError('WRONGTYPE Operation against a key holding the wrong kind of value'),
  policyType(kind: string, setting: string) {
    const role = setting === 'feed-queue' && kind === 'stream' ? "feed-queue's :oversized feed" : setting;
    return new CommandError(`WRONGTYPE a key that a policy names as its ${role} can only be a ${kind}`);
  },
  arity: (command: string) => err(`wrong number of arguments for '${command}' command`),
  subcommandSyntax: (command: string, subcommand: string) =>
    err(`unknown subcommand or wrong number of arguments for '${subcommand}'. Try ${command.toUpperCase()} HELP.`),
  notInteger: () => err('value is not an integer or out of range'),
  notFloat: () => err('value is not a valid float'),
  outOfRange: () => err('value is out of range'),
  overflow: () => err('increment or decrement would overflow'),
  expireTime: (command: string) => err(`invalid expire time in '${command}' command`),
  stringTooLong: () => err('string exceeds maximum allowed size (proto-max-bulk-len)'),
  noSuchKey: () => err('no such key'),
  databaseIndex: () => err('DB index is out of range'),
  splitting: () => new CommandError('TRYAGAIN the shards are being split'),
  crossSlot: (why = "Keys in request don't hash to the same slot") => new CommandError(`CROSSSLOT ${why}`),
  readOnly: () => new CommandError("READONLY You can't write against a read only replica."),
  diskFull: () =>
    new CommandError('MISCONF the disk is nearly full: writes are refused, while reads, deletions and expiry go on'),
  expiryWaits: () =>
    new CommandError(
      'MISCONF the disk is nearly full, and an expiry that comes first has no room for its feed entry or step: trim the feed or delete keys',
    ),
  heapFull: () =>
    new CommandError(
      `OOM queues, streams, large collections and sessions have filled the JavaScript heap: delete some, or ${RAISE_HEAP}`,
    ),
  memoryFull: () => new CommandError("OOM command not allowed when used memory > 'maxmemory'."),
} satisfies Record<string, (...names: string[]) => CommandError>;
