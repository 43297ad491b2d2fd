import { type Command, Option } from 'commander';
import { confirmOnTerminal } from '../confirm.ts';
import { urlOption } from '../remote.ts';
import { withShards } from '../shard-links.ts';
import type { ApplyChoices, Terminal } from './apply.ts';

/** Adds `ebbdb apply`. */
export function addApplyCommand(program: Command): void {
  program
    .command('apply')
    .description("make a database's policies and jobs match a YAML or JSON file, in one commit")
    .argument('<file>')
    .addOption(urlOption())
    .option('--dry-run', 'print the difference and its previews, and change nothing')
    .option('--prune', 'remove the policies and jobs that the file lacks')
    .option('--yes', 'do not ask before deleting data, or giving, shortening or removing lifetimes')
    .addOption(
      new Option('--check', 'as --dry-run, but exit with 2 if there is a difference').implies({ dryRun: true }),
    )
    .action(async (path: string, options: ApplyChoices & { readonly url: string }) => {
      const { apply } = await import('./apply.ts');
      const terminal: Terminal = {
        print: console.log,
        complain: console.error,
        confirm: confirmOnTerminal(),
      };
      process.exitCode = await withShards(options.url, ({ first }) => apply(first, path, options, terminal));
    });
}
