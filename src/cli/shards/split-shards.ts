import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from '../../client/connect.ts';
import type { Database } from '../../client/database.ts';
import { isNetworkError } from '../../client/errors.ts';
import { CommandError } from '../../requests/errors.ts';
import type { AnyValue } from '../../requests/reply-values.ts';
import type { ShardsOverview } from '../../requests/shards-overview.ts';
import { confirmOnTerminal } from '../confirm.ts';
import { describeSplit, toOverview } from './describe-shards.ts';

const POLL_MS = 200;
/** A server that restarts during a split may take minutes to load its data. */
const PATIENCE_MS = 600_000;

const WARNING =
  'After the first split, every client must be a Redis Cluster client or use connect(), and the keys of one command must be in one slot. There is no way back.';

async function readOverview(db: Database): Promise<ShardsOverview> {
  for (const endMs = performance.now() + PATIENCE_MS; ; await sleep(POLL_MS)) {
    try {
      return toOverview((await db.call('SHARDS', 'LIST')) as AnyValue);
    } catch (error) {
      if (!isNetworkError(error) || performance.now() > endMs) throw error;
    }
  }
}

async function begin(db: Database, isConfirmed: boolean): Promise<void> {
  try {
    await db.call('SHARDS', 'SPLIT', ...(isConfirmed ? ['CONFIRM'] : []));
  } catch (error) {
    if (!(error instanceof CommandError && error.code === 'UNCONFIRMED')) throw error;
    console.log(WARNING);
    const confirm = confirmOnTerminal();
    if (confirm === undefined) throw new Error('nothing was split. There is no terminal to ask on, so give --yes');
    if (!(await confirm('Split the server?'))) throw new Error('nothing was split');
    await begin(db, true);
  }
}

/** Doubles the shards, or goes on with a split that has stopped. Resolves once the split has ended. */
export async function splitShards(url: string, isConfirmed: boolean): Promise<void> {
  // `connect` finds a cluster's owner, and outlasts the split itself, a failover and a restart.
  const db = await connect(url, { log: { info: console.error, warn: console.error } });
  try {
    const before = await readOverview(db);
    const goal = before.split?.goal ?? 2 * before.shards.length;
    // A second SHARDS SPLIT that came just after the end of a running split would double the shards again.
    if (before.split?.state !== 'running') await begin(db, isConfirmed);
    console.log('the split goes on in the server, also if this command is interrupted');
    for (let shown = ''; ; await sleep(POLL_MS)) {
      const overview = await readOverview(db);
      const [line = shown] = describeSplit(overview);
      if (overview.split?.state === 'stopped') throw new Error(line);
      if (overview.split === null && overview.shards.length >= goal) break;
      if (line !== shown) console.log(line);
      shown = line;
    }
    console.log(`the split has ended, with ${goal} shards`);
  } finally {
    await db.close();
  }
}
