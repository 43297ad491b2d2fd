import type { Sharding } from '../../../commands/clients/sharding.ts';
import type { Cancel, Loop } from '../../../host/loop.ts';
import { toJson } from '../bytes.ts';
import { HttpError } from '../problem.ts';
import type { Given } from '../route.ts';
import { LEAVE, NEXT, STAY, STAY_EVERY_MS, type Subrequest } from '../shard-topics.ts';

let lastNumber = 0;

/** A request's work on one shard. The shard makes each value only when asked, so a slow reader holds one at a time. */
class Visit<Value> {
  private readonly id: string;
  private subrequest: Subrequest | undefined;
  private cancelStay: Cancel | undefined = undefined;

  constructor(
    private readonly sharding: Sharding,
    private readonly shard: number,
    private readonly copy: 'owner' | 'local',
    work: string,
    { caller, subject, path, query, body, headers }: Given,
  ) {
    this.id = `${caller.services.server.runId}:${++lastNumber}`;
    this.subrequest = {
      work,
      user: caller.client.user.name,
      origin: caller.link?.address ?? 'this process',
      // A small `Buffer` shares its memory with others, all of which would be sent.
      subject: new Uint8Array(subject),
      path,
      query,
      body: body === undefined ? undefined : toJson(body, 'body'),
      conditions: { 'if-match': headers['if-match'], 'if-none-match': headers['if-none-match'] },
    };
    this.stayLater(caller.engine.host.loop);
  }

  next(): Promise<IteratorResult<Value, undefined>> {
    return this.step().catch((error: HttpError) => {
      if (this.copy === 'owner' || error.status !== 503) throw error;
      return { value: undefined as Value };
    });
  }

  private async step(): Promise<IteratorResult<Value, undefined>> {
    const { id, subrequest } = this;
    this.subrequest = undefined;
    const step = await this.sharding
      .ask(this.shard, NEXT, { id, subrequest }, this.copy)
      .catch(({ message }: Error) => {
        throw new HttpError(503, 'CLUSTERDOWN', `shard ${this.shard} has not answered, and may have acted: ${message}`);
      });
    if (step.is === 'refusal') throw new HttpError(step.status, step.code, step.message, step.field);
    return step.is === 'end' ? { done: true, value: undefined } : { value: step.value as Value };
  }

  leave(): void {
    this.cancelStay?.();
    // A shard that does not get this ends the visit by itself.
    this.sharding.ask(this.shard, LEAVE, this.id, this.copy).catch(() => {});
  }

  private stayLater(loop: Loop): void {
    this.cancelStay = loop.after(STAY_EVERY_MS, () => {
      this.sharding.ask(this.shard, STAY, this.id, this.copy).catch(() => {});
      this.stayLater(loop);
    });
  }
}

/**
 * Runs the work on these shards, and yields their latest values whenever each has made another or has ended. The work
 * ends everywhere when the request's connection closes. With `local`, this process's copies do the work in place of the
 * owners, and a copy that is stopping or loading gives `undefined`.
 */
export async function* follow<Value>(
  sharding: Sharding,
  shards: Iterable<number>,
  work: string,
  input: Given,
  copy: 'owner' | 'local' = 'owner',
): AsyncGenerator<Value[]> {
  const visits = Array.from(shards, (shard) => new Visit<Value>(sharding, shard, copy, work, input));
  let latest: Value[] = [];
  try {
    for (;;) {
      const steps = await input.caller.waitFor(() => Promise.all(visits.map((visit) => visit.next())));
      if (steps.every(({ done }) => done)) return;
      latest = steps.map((step, index) => (step.done ? latest[index] : step.value));
      yield latest;
    }
  } finally {
    for (const visit of visits) visit.leave();
  }
}

/** Like `follow`, for work with one value. */
export async function gather<Value>(...request: Parameters<typeof follow>): Promise<Value[]> {
  for await (const values of follow<Value>(...request)) return values;
  throw new Error(`${request[2]} has given no answer`);
}
