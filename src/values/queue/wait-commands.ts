import type { Command, Context } from '../../engine/command.ts';
import { MISSING } from '../../engine/keyspace/keyspace.ts';
import { Park } from '../../engine/work/park.ts';
import type { Args } from '../../requests/args.ts';
import { err } from '../../requests/errors.ts';
import { parseTimeout } from '../../requests/timeouts.ts';
import { countsOf } from './glance.ts';
import { queueKind } from './queue-kind.ts';
import { hasReadyMessage } from './read-commands.ts';

// A blocked QPOP cannot be called off safely, because a message may already be on its way to the client. QWAIT only
// reports which queues have messages, so a worker can stop waiting, or change its queues, at any moment.

/** Ample for a random token. The server keeps the name for as long as the wait lasts. */
const MAX_NAME_BYTES = 64;

function nameOfWait(args: Args): string {
  if (args.at(1).length > MAX_NAME_BYTES) throw err(`the name of a wait is at most ${MAX_NAME_BYTES} bytes long`);
  return args.at(1).id();
}

export function waitCommands(): Command[] {
  /** Ends each blocked QWAIT, by its name. */
  const wakers = new Map<string, () => void>();

  function wait({ args, db, engine, reply }: Context): void {
    const name = nameOfWait(args);
    const timeoutMs = parseTimeout(args, 2);
    const keys = args.from(3);
    const attempt = (): boolean => {
      // Every queue is settled before any is looked at, since what expires in one queue may arrive in another.
      if (db.hasDue) for (const key of keys) engine.sweeper.settleKey(db, key);
      const ready = keys.filter((key) => {
        const entry = db.read(key, queueKind);
        return entry !== MISSING && countsOf(db, entry).readyCount > 0;
      });
      if (ready.length === 0) return false;
      reply.array(ready.length);
      for (const key of ready) reply.bulk(key);
      return true;
    };
    const giveUp = (): void => reply.nilArray();
    if (attempt()) return;
    if (!engine.runner.mayWait) {
      giveUp();
      return;
    }
    const forMessages = engine.waiting.forKeys({
      keys,
      untilMs: engine.waiting.until(timeoutMs),
      isReady: (key) => hasReadyMessage(db, key),
      retry() {
        if (!attempt()) throw park;
      },
      giveUp,
    });
    const park: Park = new Park((wake) => {
      const waker = (): void => wake(() => reply.array(0));
      wakers.set(name, waker);
      const cancel = forMessages.arm(wake);
      return () => {
        cancel?.();
        if (wakers.get(name) === waker) wakers.delete(name);
      };
    }, giveUp);
    throw park;
  }

  return [
    {
      name: 'qwait',
      arity: -4,
      keys: [{ first: 3, last: -1, step: 1, use: 'RO' }],
      flags: ['readonly', 'blocking'],
      summary: 'Waits until any of the queues has a ready message, and returns the queues that have.',
      run: wait,
    },
    {
      name: 'qwake',
      arity: 2,
      flags: ['readonly', 'fast'],
      summary: 'Ends the QWAIT that has this name, which then returns no queues.',
      run({ args, reply }) {
        const waker = wakers.get(nameOfWait(args));
        waker?.();
        reply.integer(waker === undefined ? 0 : 1);
      },
    },
  ];
}
