import type { Context } from '../../engine/command.ts';
import { type CommandGroup, firstKey } from '../../engine/command.ts';
import type { Keyspace } from '../../engine/keyspace/keyspace.ts';
import { NEVER } from '../../engine/keyspace/lifetimes.ts';
import type { Slice } from '../../memory/slice.ts';
import { replyData } from '../../requests/reply.ts';
import { admittedQueueIn } from './queue.ts';
import { queueKind } from './queue-kind.ts';
import type { QueueRules } from './queue-rules.ts';

/**
 * Finds the rules that the policies give a key. `db.rulesFor` will not do, because on a follower no policy governs the
 * keys.
 */
type DeclaredRules = (db: Keyspace, key: Slice) => QueueRules;

function info({ args, db, reply }: Context, rulesFor: DeclaredRules): void {
  const key = args.at(1);
  const queue = admittedQueueIn(db, db.peek(key, queueKind));
  if (queue === undefined) {
    reply.nil();
    return;
  }
  const { consumers, droppedCount, labels, lastId, nextDeadlineMs, roster, settings } = queue;
  replyData(reply, {
    ready: roster.readyCount,
    delayed: roster.delayedCount,
    inflight: roster.count - roster.waitingCount,
    bytes: roster.bodyBytes,
    consumers: consumers?.all.length ?? 0,
    'last-id': lastId,
    'next-deadline': nextDeadlineMs === NEVER ? null : nextDeadlineMs,
    'dead-letter': (settings.router === undefined && rulesFor(db, key).deadLetter) || null,
    dropped: droppedCount,
    names: labels?.claimCount ?? 0,
  });
}

export const queueInfoCommands: CommandGroup<Context, DeclaredRules> = {
  name: 'queue',
  commands: [
    {
      name: 'qinfo',
      arity: 2,
      keys: firstKey('RO'),
      flags: ['readonly', 'fast'],
      summary: "Returns a queue's counts.",
      run: info,
    },
  ],
};
