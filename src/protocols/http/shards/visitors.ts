import type { Cancel } from '../../../host/loop.ts';
import { Slice } from '../../../memory/slice.ts';
import { Caller } from '../caller.ts';
import type { HttpServices } from '../http-services.ts';
import { type Faults, HttpError, MISROUTED, moved, refusalFor } from '../problem.ts';
import { type Given, isKeyed } from '../route.ts';
import { FORSAKEN_MS, type Step, type Subrequest } from '../shard-topics.ts';

interface Visitor {
  readonly caller: Caller;
  values?: AsyncIterator<unknown>;
  faults?: Faults;
  cancelExpiry?: Cancel;
}

/** Runs this shard's parts in HTTP requests, each as a client with the rights of the request's user. */
export class Visitors {
  private readonly visitors = new Map<string, Visitor>();

  constructor(private readonly services: HttpServices) {}

  async next(id: string, subrequest: Subrequest | undefined): Promise<Step> {
    const { engine } = this.services;
    const visitor = subrequest === undefined ? this.visitors.get(id) : this.admit(id, subrequest);
    this.stay(id);
    try {
      if (visitor?.values === undefined) throw new HttpError(503, 'STOPPED', 'a shard has ended the request');
      const step = await visitor.values.next();
      await engine.gate.committed();
      return step.done ? { is: 'end' } : { is: 'value', value: step.value };
    } catch (error) {
      const { status, code, message, field } = await refusalFor(engine, error, visitor?.faults);
      return { is: 'refusal', status, code, message, field };
    }
  }

  stay(id: string): void {
    const visitor = this.visitors.get(id);
    if (visitor === undefined) return;
    visitor.cancelExpiry?.();
    visitor.cancelExpiry = this.services.engine.host.loop.after(FORSAKEN_MS, () => this.leave(id));
  }

  leave(id: string): void {
    const { caller, cancelExpiry } = this.visitors.get(id) ?? {};
    if (caller === undefined) return;
    cancelExpiry?.();
    this.visitors.delete(id);
    caller.end();
    this.services.clients.disconnect(caller.client);
  }

  private admit(id: string, subrequest: Subrequest): Visitor {
    const end = (): void => caller.end();
    const caller = new Caller(this.services, undefined, { close: end, destroy: end, origin: subrequest.origin });
    const visitor: Visitor = { caller };
    visitor.values = this.run(visitor, subrequest);
    this.visitors.set(id, visitor);
    return visitor;
  }

  private async *run(visitor: Visitor, { work, user: name, subject, path, query, body, conditions }: Subrequest) {
    const { caller } = visitor;
    const user = this.services.access.users.named(name);
    if (user === undefined) throw new HttpError(403, 'NOPERM', 'the user has been deleted');
    Object.assign(caller.client, { user, isAuthenticated: true });
    // Prometheus asks an idle shard too, which is spared the memory of the routes and their schemas.
    if (work === 'metrics') {
      yield await (await import('../metrics/scrape.ts')).scrape(caller);
      return;
    }
    const input: Given = {
      caller,
      subject: Buffer.from(subject),
      path,
      query,
      body: body === undefined ? undefined : JSON.parse(body),
      headers: conditions,
    };
    if (work === 'leaks') {
      yield* (await import('../routes/surveys.ts')).leakParts(input as never);
      return;
    }
    const route = (await import('../routes/index.ts')).routes.find(({ id }) => id === work);
    if (route === undefined) throw new Error(`there is no route ${work}`);
    visitor.faults = route.faults;
    if (isKeyed(route)) caller.key = Slice.of(input.subject);
    if (caller.hasLostKey) throw moved(MISROUTED);
    if (route.form === 'lines') yield* route.run(input);
    else yield await route.run(input);
  }
}
