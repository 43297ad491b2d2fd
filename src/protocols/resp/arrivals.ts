import type { Client } from '../../commands/clients/client.ts';
import type { Services } from '../../commands/services.ts';

/** A connection with new input. */
export interface Arrival {
  readonly client: Client;
  /** Parses the connection's next few requests, and tells the dispatcher to expect them. */
  lookAhead(): void;
  work(): void;
}

/**
 * Runs the requests of one turn together, after all of them have been read. A system call between requests would push
 * the engine's code out of the processor's cache, and the keys of different clients could not be prefetched together.
 */
export class Arrivals {
  private readonly waiting: Arrival[] = [];

  constructor(private readonly services: Services) {}

  add(arrival: Arrival): void {
    if (this.waiting.push(arrival) === 1)
      this.services.engine.gate.beforeCommit(() => this.services.dispatcher.inRun(this.run));
  }

  private readonly run = (): void => {
    const { dispatcher } = this.services;
    const arrivals = this.waiting.splice(0);
    for (let first = 0, end = 0; first < arrivals.length; ) {
      while (end < arrivals.length && dispatcher.mayExpectMore) arrivals[end++].lookAhead();
      dispatcher.prefetch(arrivals[first].client);
      while (first < end) arrivals[first++].work();
    }
  };
}
