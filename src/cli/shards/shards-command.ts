import type { Command } from 'commander';
import type { AnyValue } from '../../requests/reply-values.ts';
import { urlOption, withServer } from '../remote.ts';
import { describeShards, toOverview } from './describe-shards.ts';

interface Options {
  readonly url: string;
  readonly yes?: boolean;
}

async function list({ url }: Options): Promise<void> {
  const reply = await withServer(url, (server) => server.call('SHARDS', 'LIST')).catch((error: Error) => {
    // The library's `listen` serves this database.
    if (!error.message.includes('only ebbdb serve can have shards')) throw error;
    return ['shards', [], 'split', null];
  });
  console.log(describeShards(toOverview(reply as AnyValue)).join('\n'));
}

async function forget(node: string, { url }: Options): Promise<void> {
  await withServer(url, (server) => server.call('SHARDS', 'FORGET', node));
  console.log(`the cluster has forgotten ${node}`);
}

/** Adds `ebbdb shards`. */
export function addShardsCommand(program: Command): void {
  const shards = program.command('shards').description("look after a server's shards");
  shards
    .command('list', { isDefault: true })
    .description("show each shard's slots, owner, keys, waiting messages and followers, and any split")
    .addOption(urlOption())
    .action(list);
  shards
    .command('split')
    .description('double the shards while clients work, or go on with a split that has stopped')
    .option('--yes', 'do not ask before the first split')
    .addOption(urlOption())
    .action(async ({ url, yes = false }: Options) => (await import('./split-shards.ts')).splitShards(url, yes));
  shards
    .command('forget')
    .description('forget a node that has left for good, so that its shards are copied and ERASE no longer waits for it')
    .argument('<node>', "the node's announced host and first port, as HOST:PORT")
    .addOption(urlOption())
    .action(forget);
}
