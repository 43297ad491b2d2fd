import { Redis } from 'ioredis';
import { expect, onTestFinished } from 'vitest';
import { ShardLinks } from '../../src/cli/shard-links.ts';
import { undoOnShards } from '../../src/cli/undo/undo.ts';
import { MemoryDisk } from '../../src/host/memory-disk.ts';
import { World } from '../support/world.ts';

/** Keeps the copy of the past off the real disk. */
export const inMemory = { withDisk: (use) => use(new MemoryDisk()) };

export async function connectRedis(world, options = {}) {
  const { port } = await world.db.listen({ port: 0 });
  const server = new Redis({ port, protocol: 2, enableReadyCheck: false, retryStrategy: () => null, ...options });
  server.on('error', () => {});
  onTestFinished(() => server.disconnect());
  return server;
}

export const undoWorld = async (options) => withUndo(await World.start(options));

/** Gives a world the means to undo in it as the command does. */
export async function withUndo(world) {
  const server = await connectRedis(world);
  return Object.assign(world, {
    server,
    /** Runs commands, each one line or its arguments, and returns the replies. None may fail. */
    async all(...requests) {
      const replies = [];
      for (const each of requests) replies.push(await world.call(...(typeof each === 'string' ? [each] : each)));
      expect(replies.filter((reply) => reply instanceof Error)).toEqual([]);
      return replies;
    },
    /** The id of the newest event of a kind. */
    idOf: async (kind) => (await world.db.history()).events.find((event) => event.kind === kind).id,
    /** Takes and acknowledges a queue's messages, and resolves with their bodies. */
    async drain(key) {
      const messages = await world.db.queue(key).pop({ count: 100 });
      for (const message of messages) await message.ack();
      return messages.map(({ body }) => body);
    },
    keys: async () => (await world.call('KEYS *')).sort(),
    /** `to` may be a kind of event. Resolves with the counts in the report that are not 0. */
    async undo(to, choices = {}, workplace = {}) {
      const moment = /^[a-z]+$/.test(to) ? await world.idOf(to) : to;
      const report = await undoOnShards(
        new ShardLinks([server]),
        { to: moment, ...choices },
        { ...inMemory, ...workplace },
      );
      world.printed = report.lines().join('\n');
      world.check();
      const counts = Object.entries({ ...report.outcomes, failed: report.failed }).map(([name, { count }]) => [
        name,
        count,
      ]);
      const restored = Number.parseInt(String(report.restored).replace(',', ''), 10);
      return Object.fromEntries([['restored', restored], ...counts].filter(([, count]) => count > 0));
    },
  });
}
