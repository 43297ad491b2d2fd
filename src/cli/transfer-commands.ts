import { constants } from 'node:os';
import { type Command, Option } from 'commander';
import type { Redis } from 'ioredis';
import { NewOperatorFile, OperatorFile } from '../host/operator-files.ts';
import { urlOption, withServer } from './remote.ts';
import type { ImportChoices } from './transfer/check-import.ts';
import { Exporter, listWhatStays } from './transfer/exporter.ts';
import { FileSource } from './transfer/file-source.ts';
import { importFrom } from './transfer/importer.ts';
import { serverInfo } from './transfer/requests.ts';
import { ServerSource } from './transfer/server-source.ts';

interface Options extends ImportChoices {
  readonly url: string;
  readonly dump: boolean;
  readonly preambleOnly?: boolean;
}

const NO_DUMP = ['--no-dump', 'read values by ordinary commands, for a server that forbids DUMP'] as const;

export function addTransferCommands(program: Command): void {
  const imports = program.command('import').description('copy data into a running server');
  const importing = (name: string, description: string): Command =>
    imports
      .command(name)
      .description(description)
      .addOption(urlOption())
      .addOption(new Option('--replace', 'overwrite the keys and functions that exist').conflicts('skipExisting'))
      .option('--skip-existing', 'keep the keys and functions that exist')
      .option('--skip-unknown', "leave out the keys of types that ebbdb lacks, such as a module's");
  importing('rdb', 'import a file that Redis or Valkey has saved')
    .argument('<file>')
    .option('--preamble-only', "accept an append-only file's RDB preamble, without the writes after it")
    .action(importFile);
  importing('redis', 'copy a running Redis, Valkey or ebbdb, once')
    .argument('<source-url>')
    .option(...NO_DUMP)
    .action(importServer);
  program
    .command('export')
    .description('copy data out of a running server')
    .command('rdb')
    .description('write a file that Redis 7.0 and later load')
    .argument('<file>')
    .addOption(urlOption())
    .option('--replace', 'overwrite the file if it exists')
    .option(...NO_DUMP)
    .action(exportFile);
}

async function importFile(name: string, options: Options): Promise<void> {
  const file = OperatorFile.open(name);
  const source = new FileSource(file, options.preambleOnly === true);
  print(
    await withWholeServer(options.url, (target) => importFrom(source, target, options)).finally(() => file.close()),
  );
}

async function importServer(sourceUrl: string, options: Options): Promise<void> {
  const copy = async (from: Redis, target: Redis): Promise<string[]> => {
    const info = await serverInfo(from);
    if (info.get('run_id') === (await serverInfo(target)).get('run_id'))
      throw new Error('the source and the target are the same server. The target is the one that --url names');
    return importFrom(new ServerSource(from, info, options.dump), target, options);
  };
  print(await withWholeServer(sourceUrl, (from) => withWholeServer(options.url, (target) => copy(from, target))));
}

async function exportFile(name: string, { url, dump, replace }: Options): Promise<void> {
  const file = NewOperatorFile.create(name, replace === true);
  process.once('exit', () => file.close());
  for (const signal of ['SIGINT', 'SIGTERM'] as const)
    process.on(signal, () => process.exit(128 + constants.signals[signal]));
  const report = await withWholeServer(url, async (server) => {
    const source = new ServerSource(server, await serverInfo(server), dump);
    return [...(await new Exporter(file).write(source)), ...(await listWhatStays(server)), ...source.remarks];
  });
  file.publish();
  print(report);
}

/** Refuses a URL that names a database, since its author expects something that will not happen. */
function withWholeServer(url: string, use: (server: Redis) => Promise<string[]>): Promise<string[]> {
  return withServer(url, (server) => {
    if (server.options.db)
      throw new Error(
        `a URL names database ${server.options.db}, but all databases are copied, each to its own number`,
      );
    return use(server);
  });
}

function print(lines: readonly string[]): void {
  console.log(lines.join('\n'));
}
