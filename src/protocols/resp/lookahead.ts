import type { Args } from '../../engine/args.ts';
import type { Client } from '../../features/clients/client.ts';
import { PREFETCH_COUNT } from '../../memory/prefetcher.ts';
import type { RequestParser } from './request-parser.ts';

/** Parses a few requests of a pipeline before the first runs, so that their keys can be fetched together. */
export class Lookahead {
  private requests: Args[] = [];
  private position = 0;
  /** What the parser threw after those requests. */
  private failure: unknown = undefined;

  constructor(private readonly parser: RequestParser) {}

  /** Whether another request may be there without more input. */
  get hasMore(): boolean {
    return this.position < this.requests.length || this.failure !== undefined || this.parser.unreadBytes > 0;
  }

  next(client: Client): Args | undefined {
    if (this.position < this.requests.length) return this.requests[this.position++];
    if (this.failure !== undefined) throw this.failure;
    const maxBulkBytes = client.services.settings.values['proto-max-bulk-len'];
    const first = this.parser.next(maxBulkBytes, client.isAuthenticated);
    if (this.position > 0) this.requests = [];
    this.position = 0;
    // Before AUTH has run, the requests behind it would be held to a stranger's limits.
    if (first === undefined || this.parser.unreadBytes === 0 || !client.isAuthenticated) return first;
    this.requests.push(first);
    this.position = 1;
    try {
      while (this.requests.length < PREFETCH_COUNT) {
        const args = this.parser.next(maxBulkBytes, true);
        if (args === undefined) break;
        this.requests.push(args);
      }
    } catch (error) {
      this.failure = error;
    }
    client.services.dispatcher.prefetch(client, this.requests);
    return first;
  }
}
