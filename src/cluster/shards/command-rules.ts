import type { Args } from '../../requests/args.ts';
import { type CommandError, err } from '../../requests/errors.ts';
import type { Merging } from './merge.ts';

/**
 * How a command runs when there are several shards. A command without a rule runs on the shard of its keys. If it has no
 * keys, it concerns only the shard that it is sent to, as in Redis Cluster.
 */
export type Rule =
  /** Changes what all shards share. The first shard runs the command, and answers when all shards have the change. */
  | { readonly is: 'shared' }
  /** Every shard runs the command. With `triesFirst`, none does unless its DRYRUN has succeeded on all. */
  | { readonly is: 'everywhere'; readonly merging: Merging; readonly triesFirst?: true }
  /** A follower has its shard's owner run the command. */
  | { readonly is: 'by-owner' }
  /** The arguments up to `last` are channels, which have slots as keys do. */
  | { readonly is: 'channels'; readonly last: number }
  /** The keys may be in any slots of one shard. */
  | { readonly is: 'any-slots' }
  | { readonly is: 'limited'; readonly refusalOf: (args: Args) => CommandError | undefined };

const SHARED: Rule = { is: 'shared' };
const everywhere = (merging: Merging = {}): Rule => ({ is: 'everywhere', merging });
const refused = (message: string, when = (_args: Args): boolean => true): Rule => ({
  is: 'limited',
  refusalOf: (args) => (when(args) ? err(message) : undefined),
});

const JOB_COUNTS = ['streams', 'scanned', 'deleted', 'skipped', 'failed'];
const JOBS = everywhere({ summed: JOB_COUNTS, least: ['progress'], identity: ['name'] });

function copiesToOtherDatabase(args: Args): boolean {
  return args.items.some(
    (_, index) => index >= 3 && index + 1 < args.count && args.is(index, 'db') && !args.is(index + 1, '0'),
  );
}

export const RULES: ReadonlyMap<string, Rule> = new Map(
  Object.entries({
    'acl|setuser': SHARED,
    'acl|deluser': SHARED,
    'acl|load': SHARED,
    'acl|save': SHARED,
    'config|set': SHARED,
    'function|load': SHARED,
    'function|delete': SHARED,
    'function|flush': SHARED,
    'function|restore': SHARED,
    'job|set': SHARED,
    'job|del': SHARED,
    'policy|set': SHARED,
    'policy|del': SHARED,
    'policy|apply': SHARED,

    erase: everywhere(),
    'job|get': JOBS,
    'job|list': JOBS,
    'job|run': JOBS,
    'job|stop': everywhere(),
    'machine|migrate': everywhere({ summed: ['migrated', 'refused-count'] }),
    'machine|reload': { is: 'everywhere', merging: {}, triesFirst: true },
    'machine|states': everywhere({ summed: ['count'], identity: ['definition', 'version', 'status', 'state'] }),
    'machine|versions': everywhere({
      summed: ['unfinished', 'failed'],
      identity: ['definition', 'version', 'registered'],
    }),
    'policy|plan': everywhere({ summed: 'all', least: ['first-deadline', 'position'], identity: ['type', 'name'] }),
    'policy|preview': everywhere({ summed: 'all', least: ['first-deadline'] }),

    publish: { is: 'by-owner' },
    spublish: { is: 'channels', last: 1 },
    ssubscribe: { is: 'channels', last: Infinity },

    // Otherwise a client's workers would need a waiting connection for each of their queues.
    qwait: { is: 'any-slots' },

    select: refused('SELECT is not allowed in cluster mode', (args) => !args.is(1, '0')),
    copy: refused('Copying to another database is not allowed in cluster mode', copiesToOtherDatabase),
    move: refused('MOVE is not allowed in cluster mode'),
    swapdb: refused('SWAPDB is not allowed in cluster mode'),
    // Each of these would cover one shard, and look as if it covered all.
    'backup|start': refused(
      'each shard must be sent BACKUP START with the same token, as ebbdb backup does',
      (args) => args.count === 2,
    ),
    'import|claim': refused('a following import cannot write to a server with shards'),
    sync: refused('a server with shards cannot send one snapshot'),
  } satisfies Record<string, Rule>),
);
