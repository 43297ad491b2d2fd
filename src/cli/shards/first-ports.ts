import { Turns } from '../../host/turns.ts';
import type { Instance } from '../../server/instance.ts';
import type { ThreadParts } from './thread-copy.ts';

/**
 * Clients are given the nodes' first ports, which are the first shard's. On a node without a copy of that shard, another
 * shard answers there, so that any node can tell a client where the shards are.
 */
export class FirstPorts {
  private borrower: Instance | undefined = undefined;
  private readonly closers: (() => Promise<void>)[] = [];
  private readonly turns = new Turns();

  constructor(private readonly parts: ThreadParts) {}

  get isLent(): boolean {
    return this.borrower !== undefined;
  }

  lend(instance: Instance): void {
    const { log, settings, tls } = this.parts;
    const { bind: addresses, port, 'tls-port': tlsPort } = settings.values;
    if (instance === this.borrower || instance.engine.stopped !== undefined) return;
    void this.takeBack();
    this.borrower = instance;
    const listen = async (): Promise<void> => {
      for (const [at, options] of [[port, undefined] as const, [tlsPort, tls] as const]) {
        if (at === 0) continue;
        const { close } = await instance.listen({ addresses, port: Number(at), unixPath: undefined, tls: options });
        this.closers.push(close);
      }
    };
    this.turns.run(listen).catch((error: Error) => {
      if (instance.engine.stopped === undefined) log.warn(`the node's first port stays closed: ${error.message}`);
    });
  }

  takeBack(): Promise<void> {
    this.borrower = undefined;
    return this.turns.run(async () => void (await Promise.allSettled(this.closers.splice(0).map((close) => close()))));
  }
}
