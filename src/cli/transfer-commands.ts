import { once } from 'node:events';
import { type Command, Option } from 'commander';
import { NewOperatorFile, OperatorFile } from '../host/operator-files.ts';
import { type CsvChoices, csvOptions } from './csv/choices.ts';
import { exitOnSignals } from './exit-on-signals.ts';
import { urlOption, wholeServerUrl } from './remote.ts';
import { withShards } from './shard-links.ts';
import type { ExportChoices } from './transfer/check-export.ts';
import type { ImportChoices } from './transfer/check-import.ts';
import { DIALECTS } from './transfer/dialects.ts';
import { FileSource } from './transfer/file-source.ts';
import type { FollowChoices } from './transfer/follow/follower.ts';
import { importFrom } from './transfer/importer.ts';
import { ShardedSource } from './transfer/sharded-source.ts';
import { Topology } from './transfer/topology.ts';

interface Options extends ImportChoices, FollowChoices {
  readonly url: string;
  readonly follow?: boolean;
  readonly verify?: boolean;
  readonly preambleOnly?: boolean;
}

/** The status that a shell gives a process that SIGPIPE has ended. Windows has no such signal to take the number from. */
const EXIT_BROKEN_PIPE = 141;

const REPLACE_FILE = ['--replace', 'overwrite the file if it exists'] as const;
const KEEPS_OR_REPLACES = ['replace', 'skipExisting'];

/** Adds `ebbdb import` and `ebbdb export`. */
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
  const FOLLOWS = { follow: true };
  importing('redis', 'copy a running Redis, Valkey, Redis Cluster or ebbdb')
    .argument('<source-url>')
    .option('--no-dump', 'read values by ordinary commands, for a server that forbids DUMP')
    .addOption(
      new Option('--follow', "after the copy, apply the source's writes until stopped").conflicts(KEEPS_OR_REPLACES),
    )
    .addOption(
      new Option(
        '--enable-notifications',
        'if the source forbids PSYNC, turn its keyspace notifications on while following',
      ).implies(FOLLOWS),
    )
    .addOption(
      new Option(
        '--trust-notifications',
        'if the source hides its settings, assume that its notifications are on, and do not compare all keys at the end',
      ).implies(FOLLOWS),
    )
    .addOption(
      new Option('--verify', 'compare every key, value and deadline, and change nothing').conflicts([
        'follow',
        ...KEEPS_OR_REPLACES,
      ]),
    )
    .action(importServer);
  imports
    .command('finish')
    .description('give the keys their true deadlines after a following import that was cut off')
    .addOption(urlOption())
    .action(async ({ url }: Options) => (await import('./transfer/follow/follow.ts')).finish(wholeServerUrl(url)));
  const csvImport = imports.command('csv').description('add the rows of a table to streams').argument('<file>');
  for (const option of [urlOption(), ...csvOptions()]) csvImport.addOption(option);
  csvImport.action(importTable);
  const exports = program.command('export').description('copy data out of a running server');
  exports
    .command('rdb')
    .description('write one moment of the data as a file that Redis or Valkey loads')
    .argument('<file>')
    .addOption(urlOption())
    .option(...REPLACE_FILE)
    .addOption(
      new Option('--for <server>', 'the server that must load the file, which matters if fields have deadlines')
        .choices(Object.keys(DIALECTS))
        .default('redis'),
    )
    .option('--drop-deadlines', 'export the fields and members whose deadlines the file cannot hold, as permanent')
    .option('--drop-ties', 'export the keys that end with an owner, without their ties')
    .option(
      '--skip-unknown',
      "leave out what Redis has no place for: queues, instances of machines and feeds' large values",
    )
    .action(exportFile);
  exports
    .command('csv')
    .description('write a stream as a table, to a file or to standard output')
    .argument('[file]')
    .addOption(urlOption())
    .requiredOption('--stream <key>', 'the stream')
    .option(...REPLACE_FILE)
    .action(exportTable);
  exports
    .command('config')
    .description("write a database's policies and jobs as `ebbdb apply` reads them, to a file or to standard output")
    .argument('[file]')
    .addOption(urlOption())
    .option(...REPLACE_FILE)
    .action(exportPoliciesAndJobs);
}

async function importFile(name: string, options: Options): Promise<void> {
  const file = OperatorFile.open(name);
  const source = new FileSource(file, options.preambleOnly === true);
  print(
    await withShards(wholeServerUrl(options.url).href, (target) => importFrom(source, target, options)).finally(() =>
      file.close(),
    ),
  );
}

async function importServer(source: string, options: Options): Promise<void> {
  const [sourceUrl, targetUrl] = [wholeServerUrl(source), wholeServerUrl(options.url)];
  if (options.follow) return (await import('./transfer/follow/follow.ts')).follow(sourceUrl, targetUrl, options);
  const topology = await Topology.discover(sourceUrl);
  await withShards(options.url, async (target) => {
    for (const server of target.all) await topology.checkApartFrom(server);
    if (options.verify && target.isSharded) throw new Error('--verify cannot compare with a target that has shards');
    if (options.verify) return (await import('./transfer/verify.ts')).verify(topology, target.first, options);
    print(await importFrom(await ShardedSource.of(topology, options.dump), target, options));
  }).finally(() => topology.close());
}

async function exportFile(name: string, options: Options & ExportChoices): Promise<void> {
  const { exportRdb } = await import('./transfer/export-rdb.ts');
  const file = createExportFile(name, options.replace);
  const report = await withShards(wholeServerUrl(options.url).href, (shards) => exportRdb(shards, file, options));
  await file.publish();
  print(report);
}

async function importTable(name: string, options: CsvChoices & Pick<Options, 'url'>): Promise<void> {
  if (options.stream === undefined && options.streamColumn === undefined)
    throw new Error('name the stream with --stream KEY, or its column with --stream-column NAME');
  const { importCsv } = await import('./csv/import-csv.ts');
  const file = OperatorFile.open(name);
  print(await withShards(options.url, (shards) => importCsv(file, shards, options)).finally(() => file.close()));
}

async function exportTable(name: string | undefined, options: Options & { readonly stream: string }): Promise<void> {
  const { exportCsv } = await import('./csv/export-csv.ts');
  const file = name === undefined ? undefined : createExportFile(name, options.replace);
  const { stdout } = process;
  // A reader that closes the pipe early, such as `head`, is not an error worth a message.
  stdout.on('error', ({ code, message }: NodeJS.ErrnoException) => {
    if (code !== 'EPIPE') console.error(`ebbdb: cannot write to standard output: ${message}`);
    process.exit(code === 'EPIPE' ? EXIT_BROKEN_PIPE : 1);
  });
  const write = async (text: string): Promise<void> => {
    if (file !== undefined) file.write(file.sizeBytes, Buffer.from(text));
    else if (!stdout.write(text)) await once(stdout, 'drain');
  };
  const isTerminal = file === undefined && stdout.isTTY;
  const report = await withShards(options.url, (shards) =>
    exportCsv(shards.of(options.stream), options.stream, { isTerminal, write }),
  );
  if (file === undefined) return;
  await file.publish();
  print([report]);
}

async function exportPoliciesAndJobs(name: string | undefined, options: Options): Promise<void> {
  const { exportConfig } = await import('./apply/export-config.ts');
  const file = name === undefined ? undefined : createExportFile(name, options.replace);
  const format = name?.toLowerCase().endsWith('.json') ? 'json' : 'yaml';
  const { text, report } = await withShards(options.url, ({ first }) => exportConfig(first, format));
  if (file === undefined) return print([text.trimEnd()]);
  file.write(0, Buffer.from(text));
  await file.publish();
  print([report]);
}

/** Creates the file of an export. If the process exits before the file is published, the file is removed. */
function createExportFile(name: string, mayReplace: boolean | undefined): NewOperatorFile {
  const file = NewOperatorFile.create(name, mayReplace === true);
  process.once('exit', () => file.close());
  exitOnSignals();
  return file;
}

function print(lines: readonly string[]): void {
  console.log(lines.join('\n'));
}
