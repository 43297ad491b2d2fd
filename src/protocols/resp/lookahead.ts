import type { Client } from '../../commands/clients/client.ts';
import type { Services } from '../../commands/services.ts';
import { PREFETCH_COUNT } from '../../memory/prefetcher.ts';
import type { Args } from '../../requests/args.ts';
import type { RequestParser } from './request-parser.ts';

/** Parses a few requests of a pipeline before the first runs, so that their keys can be fetched together. */
export class Lookahead {
  /** The slots before `position` are emptied, so that an idle connection does not keep its last requests' bytes. */
  private readonly requests: (Args | undefined)[] = [];
  private position = 0;
  private count = 0;
  /** The error that the parser threw after the parsed requests. It is thrown again once they have run. */
  private failure: unknown = undefined;

  constructor(
    private readonly parser: RequestParser,
    private readonly services: Pick<Services, 'dispatcher' | 'settings'>,
  ) {}

  /** Whether another request may be there without more input. */
  get hasMore(): boolean {
    return this.position < this.count || this.failure !== undefined || this.parser.unreadBytes > 0;
  }

  /** Parses the next requests, unless some are waiting, and tells the dispatcher to expect them. It never throws. */
  fill(client: Client): void {
    const { dispatcher, settings } = this.services;
    if (this.position < this.count || this.failure !== undefined) return;
    // No lookahead before AUTH has run, or the requests behind it would get the limits of an unauthenticated client.
    const limit = client.isAuthenticated ? PREFETCH_COUNT : 1;
    const maxBulkBytes = settings.values['proto-max-bulk-len'];
    this.position = this.count = 0;
    try {
      while (this.count < limit) {
        const args = this.parser.next(maxBulkBytes, client.isAuthenticated);
        if (args === undefined) break;
        this.requests[this.count++] = args;
        dispatcher.expect(client, args);
      }
    } catch (error) {
      this.failure = error;
    }
  }

  next(client: Client): Args | undefined {
    if (this.position === this.count) {
      this.fill(client);
      this.services.dispatcher.prefetch(client);
      if (this.position === this.count && this.failure !== undefined) throw this.failure;
      if (this.position === this.count) return undefined;
    }
    const args = this.requests[this.position];
    this.requests[this.position++] = undefined;
    return args;
  }
}
