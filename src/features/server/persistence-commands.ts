import type { Checkpointer } from '../../engine/checkpointer.ts';
import type { Command, Context } from '../../engine/command.ts';
import { err, errors } from '../../engine/errors.ts';
import { Park, parseTimeout } from '../../engine/park.ts';
import { replyData } from '../../engine/reply.ts';
import type { Cancel } from '../../host/loop.ts';
import type { Client } from '../clients/client.ts';

function checkpointerOf({ engine }: Context): Checkpointer {
  if (engine.checkpointer === undefined) throw err('this database is in memory only, and stores nothing');
  return engine.checkpointer;
}

/** How often a WAIT looks at what the followers have reported. */
const FOLLOWER_POLL_MS = 20;

/** Answers with how many followers have applied every change so far, once `count` have or the time is up. */
function waitForFollowers(
  { engine, services }: Client,
  count: number,
  timeoutMs: number,
  answer: (count: number) => void,
): void {
  const { gate, host, waiting } = engine;
  const { cluster } = services.owner;
  if (engine.following !== undefined) throw err('WAIT cannot be used with replica instances.');
  const sequence = gate.sequence + Math.sign(gate.pendingBytes);
  const reached = (): number => cluster?.followers.filter((each) => each.sequence >= sequence).length ?? 0;
  const finish = (): void => answer(reached());
  if (reached() >= count || !engine.mayPark) {
    finish();
    return;
  }
  const untilMs = waiting.until(timeoutMs);
  throw new Park((wake) => {
    let cancel: Cancel;
    const lookLater = (): void => {
      const delayMs = Math.min(untilMs - host.loop.elapsedMs(), cluster === undefined ? Infinity : FOLLOWER_POLL_MS);
      cancel = host.loop.after(delayMs, () =>
        reached() >= count || host.loop.elapsedMs() >= untilMs ? wake(finish) : lookLater(),
      );
    };
    lookLater();
    return () => cancel();
  }, finish);
}

function shutdown({ args, engine, services }: Client): void {
  const options = args.from(1).map((_, index) => args.choice(index + 1, ['nosave', 'save', 'now', 'force', 'abort']));
  if (options.includes('abort')) throw options.length > 1 ? errors.syntax() : err('No shutdown in progress.');
  if (options.includes('save') && options.includes('nosave')) throw errors.syntax();
  // Everything is in the journal, so only an explicit SAVE writes a checkpoint. There is no reply.
  const saved = options.includes('save') ? engine.checkpointer?.run() : undefined;
  throw Park.until(Promise.resolve(saved), () => {
    throw new Park(() => void engine.host.loop.soon(services.owner.shutDown));
  });
}

export const persistenceCommands: readonly Command<Client>[] = [
  {
    name: 'save',
    arity: 1,
    flags: ['admin', 'noscript', 'no_multi'],
    summary: 'Writes a checkpoint and waits for it, while other clients are served.',
    run(client) {
      throw Park.until(checkpointerOf(client).run(), () => client.reply.ok());
    },
  },
  {
    name: 'bgsave',
    arity: -1,
    flags: ['admin', 'noscript'],
    summary: 'Starts a checkpoint.',
    run(client) {
      const { args, reply } = client;
      if (args.count > 2 || (args.count === 2 && !args.is(1, 'schedule'))) throw errors.syntax();
      const checkpointer = checkpointerOf(client);
      if (checkpointer.isRunning && args.count === 1) throw err('Background save already in progress');
      reply.status(`Background saving ${checkpointer.isRunning ? 'scheduled' : 'started'}`);
      checkpointer.start();
    },
  },
  {
    name: 'bgrewriteaof',
    arity: 1,
    flags: ['admin', 'noscript'],
    summary: 'Starts a checkpoint, after which the journal is cut.',
    run(client) {
      const checkpointer = checkpointerOf(client);
      client.reply.status(`Background append only file rewriting ${checkpointer.isRunning ? 'scheduled' : 'started'}`);
      checkpointer.start();
    },
  },
  {
    name: 'lastsave',
    arity: 1,
    flags: ['fast'],
    categories: ['admin', 'dangerous'],
    summary: 'Returns the Unix time of the last checkpoint, or of the start.',
    run: ({ engine, reply, services }) =>
      reply.integer(Math.floor((engine.checkpointer?.last.timeMs ?? services.startTimeMs) / 1000)),
  },
  {
    name: 'wait',
    arity: 3,
    flags: ['blocking'],
    categories: ['connection'],
    summary: "Waits until so many of a cluster's followers have applied every write so far.",
    run: (client) =>
      waitForFollowers(client, client.args.integer(1), parseTimeout(client.args, 2), (count) =>
        client.reply.integer(count),
      ),
  },
  {
    name: 'waitaof',
    arity: 4,
    flags: ['blocking'],
    categories: ['connection'],
    summary: 'Waits until every write so far is synced, whatever `appendfsync` is.',
    run(client) {
      const { args, engine, reply } = client;
      const wantsLocal = args.integer(1);
      if (wantsLocal < 0 || wantsLocal > 1) throw err('value is out of range, value must between 0 and 1');
      const replicaCount = args.atLeast(2, 0, 'value is out of range, must be positive');
      const timeoutMs = parseTimeout(args, 3);
      const isStored = engine.checkpointer !== undefined;
      if (wantsLocal && !isStored) throw err('WAITAOF cannot be used when numlocal is set but appendonly is disabled.');
      const finish = (isSynced: boolean): void =>
        waitForFollowers(client, replicaCount, timeoutMs, (count) => replyData(reply, [isSynced ? 1 : 0, count]));
      if (isStored && engine.mayPark) throw Park.until(engine.gate.synced(), () => finish(true));
      finish(isStored && engine.gate.syncPolicy === 'always');
    },
  },
  {
    name: 'shutdown',
    arity: -1,
    flags: ['admin', 'noscript', 'no_multi'],
    summary: 'Commits what has run, and closes the database.',
    run: shutdown,
  },
];
