import type { Command, CommandGroup } from '../../engine/command.ts';
import { REDIS_VERSION } from '../../host/version.ts';
import { Slice } from '../../memory/slice.ts';
import type { Args } from '../../requests/args.ts';
import { parseDatabaseIndex } from '../../requests/database-index.ts';
import { CommandError, err, errors } from '../../requests/errors.ts';
import { options, value } from '../../requests/options.ts';
import { type Data, replyData } from '../../requests/reply.ts';
import { parseTimeout } from '../../requests/timeouts.ts';
import { authenticate } from '../access/authenticate.ts';
import type { Client } from '../clients/client.ts';
import type { Server } from '../clients/server.ts';
import type { Pause } from '../dispatch/pause.ts';
import type { TrackingParts } from '../tracking/tracking-commands.ts';
import { trackingSubcommands } from '../tracking/tracking-commands.ts';
import { DEFAULT_USER } from '../users/user.ts';
import type { ClientListParts } from './client-list-commands.ts';
import { clientListSubcommands } from './client-list-commands.ts';

interface Parts extends ClientListParts, TrackingParts {
  readonly pause: Pause;
  readonly server: Server;
}

const [FIRST_VISIBLE, LAST_VISIBLE] = Buffer.from('!~');

/** Parses a name that CLIENT LIST will show. A space or a line break there would forge a field. */
function parseLabel(args: Args, index: number, what: string): string {
  const bytes = args.at(index).view();
  if (bytes.some((byte) => byte < FIRST_VISIBLE || byte > LAST_VISIBLE))
    throw err(`${what} cannot contain spaces, newlines or special characters.`);
  return args.text(index);
}

const parseHelloOptions = options(
  {
    auth: value((args, index) => ({ user: args.at(index), password: args.at(index + 1) }), 2),
    setName: value((args, index) => parseLabel(args, index, 'Client names')),
  },
  (args, index) => err(`Syntax error in HELLO option '${args.quote(index)}'`),
);

function hello(client: Client, parts: Parts): void {
  const { args, connection } = client;
  const protocol =
    args.count > 1 ? args.integer(1, 'Protocol version is not an integer or out of range') : connection.reply.protocol;
  if (protocol !== 2 && protocol !== 3) throw new CommandError('NOPROTO unsupported protocol version');
  const { auth, setName: name = client.name } = parseHelloOptions(args, 2);
  if (auth !== undefined) authenticate(parts.access, client, auth.user, auth.password);
  if (!client.isAuthenticated) {
    throw new CommandError(
      'NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP protocol version at the same time',
    );
  }
  client.name = name;
  connection.reply.protocol = protocol;
  const about = { server: 'redis', version: REDIS_VERSION, proto: protocol, id: client.id };
  const role = parts.server.role === 'follower' ? 'replica' : 'master';
  const mode: Data = client.isSentinel
    ? { mode: 'sentinel' }
    : { mode: parts.server.sharding ? 'cluster' : 'standalone', role };
  // ebbdb's own field. It spares `connect` asking a single server about a cluster, which would count as an error.
  const { cluster, sharding } = parts.server;
  const own = { ...(cluster && { cluster: cluster.name }), ...sharding?.greetingFor(client) };
  replyData(client.reply, { ...about, ...mode, modules: [], ...own });
}

/** A subcommand that answers OK. */
function action(
  spec: Omit<Command<Client, Parts>, 'run'>,
  act: (client: Client, parts: Parts) => void,
): Command<Client, Parts> {
  return {
    ...spec,
    run(client, parts) {
      act(client, parts);
      client.reply.ok();
    },
  };
}

const ownSubcommands: readonly Command<Client, Parts>[] = [
  {
    name: 'id',
    arity: 2,
    flags: ['noscript'],
    summary: "Returns this connection's id.",
    run: ({ id, reply }) => reply.integer(id),
  },
  {
    name: 'getname',
    arity: 2,
    flags: ['noscript'],
    summary: "Returns this connection's name.",
    run: ({ name, reply }) => replyData(reply, name || null),
  },
  action({ name: 'setname', arity: 3, flags: ['noscript'], summary: 'Names this connection.' }, (client) => {
    client.name = parseLabel(client.args, 2, 'Client names');
  }),
  action({ name: 'setinfo', arity: 4, flags: ['noscript'], summary: 'Says which library is connected.' }, (client) => {
    const { args } = client;
    const option = args.oneOf(2, ['lib-name', 'lib-ver']);
    if (option === undefined) throw err(`Unrecognized option '${args.quote(2)}'`);
    client[option === 'lib-name' ? 'libraryName' : 'libraryVersion'] = parseLabel(args, 3, args.quote(2));
  }),
  action(
    { name: 'reply', arity: 3, flags: ['noscript'], summary: 'Turns replies on or off, or skips one.' },
    (client) => {
      const mode = client.args.choice(2, ['on', 'off', 'skip']);
      // Switching replies off in the middle of EXEC would leave EXEC's array short of items.
      if (!client.engine.runner.mayWait) throw err('CLIENT REPLY is not allowed inside a transaction');
      if (mode !== 'skip' || !client.isSilentForGood) client.silence({ on: 0, off: Infinity, skip: 2 }[mode]);
    },
  ),
  action(
    { name: 'no-evict', arity: 3, flags: ['admin', 'noscript'], summary: 'Sets a flag of CLIENT LIST.' },
    (client) => {
      client.isEvictable = client.args.choice(2, ['on', 'off']) === 'off';
    },
  ),
  // It needs no login, so that `connect` can send it before HELLO, and no ACL rule can leave that client with a stale map.
  action(
    {
      name: 'capa',
      arity: -3,
      flags: ['noscript', 'no_auth'],
      summary: 'Asks to hear of a split (`reshard`) or of an orderly stop (`farewell`). Other words are ignored.',
    },
    (client) => {
      for (let index = 2; index < client.args.count; index++) {
        if (client.args.is(index, 'reshard')) client.slotMap ??= 'current';
        else if (client.args.is(index, 'farewell')) client.wantsFarewell = true;
      }
    },
  ),
  action({ name: 'no-touch', arity: 3, flags: ['noscript'], summary: 'Leaves idle times alone.' }, (client) => {
    client.marksUse = client.args.choice(2, ['on', 'off']) === 'off';
  }),
  action(
    { name: 'pause', arity: -3, flags: ['admin', 'noscript'], summary: 'Holds all commands, or writes, for a time.' },
    ({ args }, parts) => {
      if (args.count > 4) throw errors.subcommandSyntax(args.quote(0), args.quote(1));
      const mode = args.count === 3 ? 'all' : args.oneOf(3, ['all', 'write']);
      if (mode === undefined) throw err('CLIENT PAUSE mode must be WRITE or ALL');
      parts.pause.begin(parseTimeout(args, 2), mode === 'all');
    },
  ),
  action({ name: 'unpause', arity: 2, flags: ['admin', 'noscript'], summary: 'Ends a pause.' }, (_, parts) =>
    parts.pause.end(),
  ),
];

export const connectionCommands: CommandGroup<Client, Parts> = {
  name: 'connection',
  category: 'connection',
  commands: [
    {
      name: 'ping',
      arity: -1,
      flags: ['fast'],
      suitsSubscribers: true,
      summary: 'Answers PONG, or its argument.',
      run({ args, reply, subscriptionCount }) {
        if (args.count > 2) throw errors.arity('ping');
        if (subscriptionCount > 0 && reply.protocol === 2) replyData(reply, ['pong', args.items[1] ?? '']);
        else if (args.count === 2) reply.bulk(args.at(1));
        else reply.status('PONG');
      },
    },
    {
      name: 'echo',
      arity: 2,
      flags: ['fast'],
      summary: 'Answers its argument.',
      run: ({ args, reply }) => reply.bulk(args.at(1)),
    },
    action(
      { name: 'select', arity: 2, flags: ['fast'], summary: 'Chooses one of the numbered databases.' },
      (client) => {
        client.db = client.engine.database(parseDatabaseIndex(client.args, 1));
      },
    ),
    action(
      { name: 'auth', arity: -2, flags: ['noscript', 'fast', 'no_auth'], summary: 'Logs in as a user.' },
      (client, parts) => {
        const { args } = client;
        if (args.count > 3) throw errors.syntax();
        if (args.count === 2 && !parts.access.users.default.rights.needsPassword) {
          throw err(
            'AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?',
          );
        }
        authenticate(
          parts.access,
          client,
          args.count === 3 ? args.at(1) : Slice.of(DEFAULT_USER),
          args.at(args.count - 1),
        );
      },
    ),
    {
      name: 'hello',
      arity: -1,
      flags: ['noscript', 'fast', 'no_auth'],
      summary: 'Chooses RESP2 or RESP3, and describes the server.',
      run: hello,
    },
    action(
      {
        name: 'quit',
        arity: -1,
        flags: ['noscript', 'fast', 'no_auth'],
        skipsQueue: true,
        suitsSubscribers: true,
        summary: 'Closes the connection.',
      },
      ({ connection }) => connection.close(),
    ),
    {
      name: 'reset',
      arity: 1,
      flags: ['noscript', 'fast', 'no_auth'],
      skipsQueue: true,
      suitsSubscribers: true,
      summary: 'Makes the connection as good as new.',
      run(client, { clients }) {
        clients.reset(client);
        client.reply.status('RESET');
      },
    },
    {
      name: 'client',
      arity: -2,
      flags: [],
      summary: 'Works with connections.',
      subcommands: [...ownSubcommands, ...clientListSubcommands, ...trackingSubcommands],
    },
  ],
};
