import type { ClientConnection } from '../commands/clients/client-connection.ts';
import type { Engine } from '../engine/engine.ts';
import type { Module } from '../engine/module.ts';
import { MemoryDisk } from '../host/memory-disk.ts';
import { Slice } from '../memory/slice.ts';
import { ReplyWriter } from '../protocols/resp/reply-writer.ts';
import { Args } from '../requests/args.ts';
import { Settings } from '../settings/settings.ts';
import { Instance } from './instance.ts';
import { QUIET_HOST } from './modules.ts';

// V8 optimizes a function for the branches that it has seen run. So the first expiry in a busy process throws away the
// optimized code of the whole path of a command, and every client is slow for the tens of milliseconds that compiling it
// again takes. That would be just when the first deadlines should be met. So a server that gets busy first lets some keys
// expire in a throw-away database.

/** A server with fewer changes has no optimized code to lose, and is spared the time and the memory. */
const BUSY_CHANGES = 2000;

/** V8 records what a function has seen only after several calls. */
const ROUND_COUNT = 12;
const KEYS_PER_ROUND = 40;

/** Rehearses once, when the engine has become busy. */
export function rehearsalModule(engine: Engine): Module {
  let hasBegun = false;
  return {
    startUpkeep() {
      if (hasBegun || engine.gate.changeCount < BUSY_CHANGES) return;
      hasBegun = true;
      rehearse(engine).catch((error: Error) =>
        engine.host.log.warn(`a rehearsal of expiry has failed: ${error.message}`),
      );
    },
  };
}

/** Resolves with the number of keys that have expired. */
export async function rehearse({ tuning }: Pick<Engine, 'tuning'>): Promise<number> {
  const settings = new Settings();
  settings.set([['notify-keyspace-events', 'Ex']]);
  const instance = await Instance.start({ host: QUIET_HOST, disk: new MemoryDisk(), settings, tuning });
  const { clients, dispatcher, engine } = instance.services;
  const connect = (): ((request: string) => void) => {
    const nothing = (): void => {};
    const hooks = { resumed: nothing, pushed: nothing, close: nothing, destroy: nothing };
    const connection: ClientConnection = { reply: new ReplyWriter(), link: undefined, ...hooks };
    const client = clients.connect(connection);
    return (request) =>
      dispatcher.inRun(() => dispatcher.executeInRun(client, new Args(request.split(' ').map(Slice.of))));
  };
  const [send, listen] = [connect(), connect()];
  listen('SUBSCRIBE __keyevent@0__:expired');
  for (let round = 0; round < ROUND_COUNT; round++) {
    for (let index = 0; index < KEYS_PER_ROUND; index++) send(`SET due:${index} value PX ${1 + (index % 2)}`);
    // Some commands run while a deadline has passed and the sweep has not yet come, and one of them meets that deadline.
    await new Promise<void>((resolve) => engine.host.loop.after(1, resolve));
    send('SET due:first value PXAT 1');
    for (const request of ['SET other value EX 100', 'GET other', 'SET other value', 'GET due:first']) send(request);
    await engine.sweeper.wake();
  }
  instance.shutDown();
  await instance.closed;
  return engine.stats.expiredKeys;
}
