#!/usr/bin/env node
import { Command } from 'commander';
import { VERSION } from '../features/server/version.ts';
import { settingNames, settingTable } from '../features/settings/setting-table.ts';
import { serve } from './serve.ts';

const program = new Command('ebbdb')
  .description('A Redis-compatible data server where everything has a lifetime that ends on time.')
  .version(VERSION)
  .enablePositionalOptions();

const settingsHelp = settingNames.map((name) => {
  const { initial, meaning } = settingTable[name];
  return `  --${name}${initial && ` (${initial})`}\n      ${meaning}`;
});

program
  .command('serve')
  .description('run the server')
  .usage('[FILE.conf] [--SETTING VALUE]...')
  .argument('[words...]')
  .allowUnknownOption()
  .addHelpText(
    'after',
    `\nSettings and their defaults. Each is also a line of the file, and a variable such as EBBDB_PORT:\n${settingsHelp.join('\n')}`,
  )
  .action((words: string[]) => serve(words, process.env));

try {
  await program.parseAsync();
} catch (error) {
  // A message may quote a file or a flag, whose control characters must not reach the terminal.
  console.error(`ebbdb: ${(error as Error).message.replace(/\p{Cc}/gu, (char) => JSON.stringify(char).slice(1, -1))}`);
  process.exitCode = 1;
}
