import type { Redis } from 'ioredis';
import type { Moment } from '../../admin/backup/moment.ts';
import { findLosses } from '../../admin/undo/find-losses.ts';
import type { Losses } from '../../admin/undo/losses.ts';
import { bytesOf } from '../../lifecycle/policies/setting-parser.ts';
import { globProblem } from '../../memory/glob.ts';
import { Slice } from '../../memory/slice.ts';
import { serverTimeMs } from '../requests.ts';
import type { ShardLinks } from '../shard-links.ts';
import { assertAllReach, momentsByShard } from '../shards/shard-events.ts';
import { Listing, showName } from '../transfer/wording.ts';
import { checkPolicies } from './check-policies.ts';
import { type FetchedPast, type Workplace, withPast } from './fetch-past.ts';
import { LostKeys } from './lost-keys.ts';
import { fetchPolicies } from './policies-in-force.ts';
import { Report } from './report.ts';
import { Restorer } from './restorer.ts';

export interface UndoChoices {
  readonly to: Moment;
  readonly match?: string;
  /** The only database whose keys return. */
  readonly db?: number;
  readonly replace?: boolean;
  readonly dryRun?: boolean;
}

/**
 * Brings keys back, on one shard after the other. Whatever can be known to stop the undo on a shard is checked before that
 * shard is sent its first key.
 */
export async function undoOnShards(shards: ShardLinks, choices: UndoChoices, workplace?: Workplace): Promise<Report> {
  const { to, match, replace = false, dryRun = false } = choices;
  if (typeof to === 'number' && match === undefined)
    throw new Error(
      'with a time, say which keys to bring back with --match GLOB: every missing key that matches returns, even one that was deleted on purpose. An id from ebbdb history needs no --match',
    );
  const pattern = match === undefined ? undefined : Slice.of(match);
  const problem = pattern && globProblem(pattern);
  if (problem !== undefined) throw new Error(`invalid --match: ${problem}`);
  const report = new Report(dryRun);
  const remarks = new Set<string>();
  let whyEmpty = '';
  const bringBack = async (server: Redis, moment: Moment, past: FetchedPast): Promise<void> => {
    const losses = inDatabase(await past.replay((copy) => findLosses(copy, moment)), choices.db);
    const policies = [];
    for (const { contents, index } of losses.databases)
      if (contents.keys.count > 0) policies[index] = await fetchPolicies(server, index);
    const keys = new LostKeys(losses, pattern, await serverTimeMs(server));
    await checkPolicies(server, keys, policies, replace);
    await past.assertOpen();
    const restorer = new Restorer(server, keys, policies, { replace, dryRun, isSharded: shards.isSharded }, report);
    await restorer.run().catch((cause: Error) => {
      const advice = /ERASE|erasure/.test(cause.message) ? '' : '. Run the same command again to go on';
      throw new Error(
        `${cause.message.replace(/\.$/, '')}. The undo stopped after it had brought back at least ${report.restored}${advice}`,
        { cause },
      );
    });
    whyEmpty = whyNothingWasFound(losses, choices);
    for (const remark of remarksOn(losses, keys)) remarks.add(remark);
  };
  if (typeof to === 'number') await assertAllReach(to, shards);
  const moments = momentsByShard(to, shards);
  await shards.inTurn(async (server, index) => {
    const moment = moments[index];
    if (moment === undefined) return;
    const earlier =
      dryRun || report.restored.keyCount === 0 ? '' : `. The shards before it got back ${report.restored}`;
    const words = typeof moment === 'number' ? [moment] : [moment, 'ONWARD'];
    await withPast(server, words, (past) => bringBack(server, moment, past), workplace).catch((cause: Error) => {
      throw earlier === '' ? cause : new Error(cause.message + earlier, { cause });
    });
  });
  report.remarks.push(...(report.isEmpty ? [whyEmpty] : []), ...remarks);
  return report;
}

/** Leaves out what the other databases have lost. Without a database, nothing is left out. */
function inDatabase(losses: Losses, database: number | undefined): Losses {
  if (database === undefined) return losses;
  return {
    ...losses,
    databases: losses.databases.filter(({ index }) => index === database),
    bindings: losses.bindings.filter((binding) => binding.database === database),
  };
}

function whyNothingWasFound({ event }: Losses, { db, match, to }: UndoChoices): string {
  const keys = `no key${db === undefined ? '' : ` in database ${db}`}${match === undefined ? '' : ' that matches'}`;
  if (event === undefined) return `${keys} existed at that time`;
  // The newest event in the history is often the correction of a policy, and not the mistake.
  const advice = event.kind === 'policy' ? '. If that change corrected an earlier change, undo the earlier change' : '';
  return `${keys} lacks anything that ${to} ended${advice}`;
}

function remarksOn({ bindings, engine, event }: Losses, keys: LostKeys): string[] {
  const show = (name: string): string => showName(Slice.of(name));
  const unbound = new Listing();
  for (const { database, exchange, queue, routingKey } of bindings) {
    if (keys.matches(engine.databases[database], Slice.of(queue)))
      unbound.add(
        `${show(queue)} in database ${database}, to the exchange ${show(exchange)} with the key ${show(routingKey)}`,
      );
  }
  const jobs = event?.kind === 'job' ? (event.rules ?? []) : [];
  return [
    ...unbound.lines('AMQP bindings, which undo does not bring back, so that a client must bind again'),
    ...jobs.map(
      ({ name }) =>
        `the job ${showName(bytesOf(name))} will thin these streams again at its next run, unless it is changed or deleted`,
    ),
  ];
}
