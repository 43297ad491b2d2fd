import type { Engine } from '../../engine/engine.ts';
import { Slice } from '../../memory/slice.ts';
import { Args } from '../../requests/args.ts';
import { CommandError } from '../../requests/errors.ts';
import type { Settings } from '../../settings/settings.ts';
import type { Client } from '../clients/client.ts';
import { SUBSCRIPTION_SORTS } from '../clients/client-state.ts';
import type { Clients } from '../clients/clients.ts';
import { describeClient } from '../clients/describe-client.ts';
import type { CommandEntry, CommandTable } from '../table/command-table.ts';
import type { Denial } from '../users/selector.ts';
import type { User } from '../users/user.ts';
import type { Users } from '../users/users.ts';
import { DenialLog, type Incident } from './denial-log.ts';
import { GuessLimit } from './guess-limit.ts';

/** No user has a longer name, since no command takes one. */
const MAX_NAME_BYTES = 1024 * 1024;

const MONITOR = new Args([Slice.of('monitor')]);

const LOST_RIGHTS = {
  command: 'execute the command or subcommand',
  key: 'touch the specified keys',
  channel: 'access one of the channels used as arguments',
};

/** Who may run commands without logging in. */
export type OpenTo = 'nobody' | 'loopback' | 'everybody';

const isLoopback = (address: string): boolean => /^(::1$|(::ffff:)?127\.)/.test(address);

export const needsNoLogin = (openTo: OpenTo, address: string): boolean =>
  openTo === 'everybody' || (openTo === 'loopback' && isLoopback(address));

/** One attempt to log in, over any protocol. */
export interface Login extends Pick<Incident, 'context' | 'clientInfo'> {
  readonly name: Slice;
  readonly password: Slice;
  /** The client's address, without a port. */
  readonly host: string;
  /** The protocol's name for the login request, which ACL LOG shows. */
  readonly verb: string;
}

/**
 * Checks logins and rights, and logs denials. Protocols other than RESP need only `logIn` and `user.rights.denialOf`.
 */
export class Access {
  readonly log: DenialLog;
  private readonly guesses: GuessLimit;

  constructor(
    engine: Engine,
    private readonly settings: Settings,
    readonly users: Users,
    private readonly commands: CommandTable,
    private readonly clients: Clients,
  ) {
    this.log = new DenialLog(engine, settings);
    this.guesses = new GuessLimit(engine.host.loop);
    users.onChange = (user) => this.enforce(user);
  }

  /**
   * Whether protected mode refuses this address. It refuses all but loopback while the default user needs no password.
   */
  isProtectedFrom(address: string): boolean {
    return !isLoopback(address) && this.openTo === 'loopback';
  }

  get openTo(): OpenTo {
    if (!this.users.default.rights.isOpen) return 'nobody';
    return this.settings.values['protected-mode'] ? 'loopback' : 'everybody';
  }

  /**
   * Returns the user, or `undefined` for wrong credentials. After too many failures, returns how long to wait before a
   * retry.
   */
  logIn({ name, password, host, verb, context, clientInfo }: Login): User | undefined | { readonly waitMs: number } {
    const waitMs = this.guesses.waitMs(host, name);
    if (waitMs > 0) return { waitMs };
    const user = name.length > MAX_NAME_BYTES ? undefined : this.users.named(name.toString());
    if ((user?.rights ?? this.users.noRights).accepts(password)) return user;
    this.guesses.noteFailure(host, name);
    // An unknown name is not logged, since it may be a password that was typed in the wrong place.
    this.log.add({ reason: 'auth', context, object: verb, username: user?.name ?? '(unknown)', clientInfo });
    return undefined;
  }

  /** If the client lacks a right for `client.args`, logs the denial and returns the error. */
  refusalOf(client: Client, command: CommandEntry, isQueued = false): CommandError | undefined {
    const { args, caller } = client;
    const { user } = caller ?? client;
    const denial = user.rights.denialOf(command, args);
    if (denial === undefined) return undefined;
    const { reason, index } = denial;
    const context = caller !== undefined ? 'lua' : isQueued || client.transaction !== undefined ? 'multi' : 'toplevel';
    const object = reason === 'command' ? command.name : args.quote(index);
    this.log.add({ reason, context, object, username: user.name, clientInfo: describeClient(caller ?? client) });
    if (context === 'multi' && isQueued) {
      return new CommandError(
        `NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC call. This command is no longer allowed for the following reason: no permission to ${LOST_RIGHTS[reason]}`,
      );
    }
    const text = reason === 'command' ? explain(denial, user, command, args) : `No permissions to access a ${reason}`;
    return new CommandError(context === 'lua' ? `ERR ACL failure in script: ${text}` : `NOPERM ${text}`);
  }

  /** Closes the connections that would otherwise go on receiving what their user may no longer have. */
  private enforce(user: User): void {
    for (const client of [...this.clients.linked.values()]) {
      if (client.user !== user || !(user.isDeleted || this.hearsTooMuch(client))) continue;
      if (client.isRunning) client.connection.close();
      else client.connection.destroy();
    }
  }

  private hearsTooMuch(client: Client): boolean {
    const { commands } = this;
    const { rights } = client.user;
    if (client.isMonitor && rights.denialOf(commands.equivalent(MONITOR), MONITOR) !== undefined) return true;
    return SUBSCRIPTION_SORTS.some((sort) =>
      client.subscribed(sort).some((name) => !rights.allowsChannel(name, sort === 'patterns')),
    );
  }
}

/** A denial in full, as ACL DRYRUN gives it. */
export function explain({ reason, index, needsAdmin }: Denial, user: User, command: CommandEntry, args: Args): string {
  const what = reason === 'command' ? `run the '${command.name}'` : `access the '${args.quote(index)}'`;
  return `User ${user.name} has no permissions to ${what} ${reason}${needsAdmin ? ' with these arguments, which need +@admin and ~*' : ''}`;
}
