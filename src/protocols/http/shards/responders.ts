import type { HttpServices } from '../http-services.ts';
import { LEAVE, NEXT, READINESS, ROOM, STAY } from '../shard-topics.ts';

/** Makes a shard answer the shard with the HTTP port. The code is loaded on first use, to keep an idle shard small. */
export function answerHttpTopics(services: HttpServices): void {
  const { sharding } = services.server;
  if (sharding === undefined) return;
  // Both topics wait for one promise, so that LEAVE cannot overtake the NEXT before it.
  const load = async () => new (await import('./visitors.ts')).Visitors(services);
  let visitors: ReturnType<typeof load> | undefined;
  const loaded = () => (visitors ??= load());
  sharding.answer(NEXT, async ({ id, subrequest }) => (await loaded()).next(id, subrequest));
  sharding.answer(LEAVE, async (id) => (await loaded()).leave(id));
  sharding.answer(STAY, async (id) => (await loaded()).stay(id));
  sharding.answer(READINESS, async () => (await import('../readiness.ts')).readinessOf(services, null));
  sharding.answer(ROOM, async (key) => (await import('../routes/move-across.ts')).findRoom(services, key));
}
