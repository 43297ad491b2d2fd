import type { Client } from '../../commands/clients/client.ts';
import type { Services } from '../../commands/services.ts';
import type { CommandEntry } from '../../commands/table/command-table.ts';
import type { Command, CommandGroup } from '../../engine/command.ts';
import { withParts } from '../../engine/command.ts';
import type { Module } from '../../engine/module.ts';
import { Park } from '../../engine/work/park.ts';
import { Slice } from '../../memory/slice.ts';
import { err, errors } from '../../requests/errors.ts';
import { flag, options } from '../../requests/options.ts';
import { replyData } from '../../requests/reply.ts';
import type { Backups, MomentOfShards } from './backups.ts';
import type { ListedFile } from './held-files.ts';
import { spanOf } from './past-span.ts';

const flags = ['admin', 'noscript', 'no_multi'] as const;

/** Returns a `Park` that waits for `promise`, and then answers the command with the result. */
function answerWith<Result>(promise: Promise<Result>, answer: (result: Result) => void): Park {
  let result: Result;
  return Park.until(
    promise.then((given) => (result = given)),
    () => answer(result),
  );
}

type BackupParts = Pick<Services, 'access' | 'clients' | 'commands' | 'server'> & {
  readonly backups: Backups;
  /** Gives `undefined` while the server has no shards. */
  readonly momentOfShards: () => MomentOfShards | undefined;
};

const parsePastOptions = options({ onward: flag });

const MAX_TOKEN_BYTES = 64;

function list(client: Client, starting: Promise<readonly ListedFile[]>): Park {
  return answerWith(starting, (files) =>
    replyData(
      client.reply,
      files.map(({ name, sizeBytes }) => [name, sizeBytes]),
    ),
  );
}

const subcommands: readonly Command<Client, BackupParts>[] = [
  {
    name: 'start',
    arity: -2,
    flags,
    needsEveryKey: true,
    summary: 'Writes a checkpoint, keeps its files for this connection, and lists their names and sizes.',
    run(client, { backups, momentOfShards, server }) {
      const { args } = client;
      const commonMoment = momentOfShards();
      if (server.isSplitting) throw errors.splitting();
      if (args.count !== (commonMoment === undefined ? 2 : 3)) throw errors.syntax();
      if (commonMoment === undefined) throw list(client, backups.start(client));
      if (args.at(2).length > MAX_TOKEN_BYTES) throw err(`a token has at most ${MAX_TOKEN_BYTES} bytes`);
      throw list(client, backups.startTogether(client, commonMoment, args.at(2).toString()));
    },
  },
  {
    name: 'past',
    arity: -3,
    flags,
    needsEveryKey: true,
    summary: "Like BACKUP START, for the files from which a time or an event's id can be replayed.",
    run(client, { backups, server }) {
      const { args, engine } = client;
      if (server.isSplitting) throw errors.splitting();
      const { onward = false } = parsePastOptions(args, 3);
      const word = args.quote(2);
      throw list(client, backups.start(client, spanOf(engine, /^-?\d+$/.test(word) ? Number(word) : word, onward)));
    },
  },
  {
    name: 'read',
    arity: 4,
    flags,
    summary: 'Returns a piece of the file at this index of the list, from this offset. It is empty at the end.',
    run(client, { access, backups, commands }) {
      const { args, reply } = client;
      const backup = backups.of(client);
      if (backup === undefined) throw err('this connection has started no backup');
      // The connection's user, or that user's rights, may have changed since the start.
      const refusal = access.refusalOf(
        client,
        commands.named(backup.isOfPast ? 'backup|past' : 'backup|start') as CommandEntry,
      );
      if (refusal) throw refusal;
      const [index, offset] = [args.integer(2), args.integer(3)];
      if (index < 0 || index >= backup.files.length) throw err('the backup has no file at this index');
      if (offset < 0 || offset > Number.MAX_SAFE_INTEGER) throw err('the offset is out of range');
      throw answerWith(backup.read(index, offset), (piece) => reply.bulk(Slice.of(piece)));
    },
  },
  {
    name: 'end',
    arity: 2,
    flags,
    summary: "Lets go of this connection's backup.",
    run(client, { backups }) {
      throw Park.until(backups.end(client), () => client.reply.ok());
    },
  },
];

const backupGroup: CommandGroup<Client, BackupParts> = {
  name: 'backup',
  commands: [{ name: 'backup', arity: -2, flags: [], summary: 'Serves `ebbdb backup` and `ebbdb undo`.', subcommands }],
};

export function backupModule(parts: BackupParts): Module<Client> {
  const { backups, clients } = parts;
  clients.onDisconnect((client) => backups.forget(client));
  return { commands: [withParts(backupGroup, parts)], stop: () => backups.endAll() };
}
