import type { Cancel } from '../../host/loop.ts';
import { CommandError } from '../../requests/errors.ts';
import type { AnyValue } from '../../requests/reply-values.ts';
import { ConnectionError, UnknownOutcomeError } from '../errors.ts';
import { type AnyCall, Call, MULTI } from './call.ts';
import { describeAddress } from './configuration.ts';
import type { Identity } from './identity.ts';
import type { Link, LinkListener } from './link.ts';
import { isResharded } from './nodes.ts';
import type { OwnerFinder, Search } from './owner-finder.ts';

/** A read is sent at most this often, because the read itself may be what breaks the connection. */
const MAX_SENDS = 3;
/** How often in each `timeout` the calls that wait for a connection are checked. */
const CHECKS_PER_TIMEOUT = 20;

export interface PipelineHooks {
  /** Called before anything is sent on a new link. */
  onLink?(link: Link): void;
  /** Called when a link has broken, unless the pipeline was ended. */
  onLoss?(): void;
}

/**
 * Sends calls in order over one link at a time, and opens a link when a call needs one. The calls of one turn of the
 * event loop go in one write. This is the only place that sends a call again, and it does so only if the call is
 * harmless to repeat or the server has said that it did not run the call.
 */
export class Pipeline implements LinkListener {
  /** Whether WATCH has been sent, and no EXEC or UNWATCH has been answered since. */
  isWatching = false;
  /** The link that had the watched keys is gone, so no transaction may run. */
  private isWatchLost = false;
  private waiting: AnyCall[] = [];
  /** The newest call that has not settled. */
  private last: AnyCall | undefined = undefined;
  /** The number of unsettled calls that can change the identity, as SELECT can. */
  private identityCallCount = 0;
  private link: Link | undefined = undefined;
  private search: Search | undefined = undefined;
  private cancelExpiry: Cancel | undefined = undefined;
  private isFlushDue = false;
  /** A call whose reply decides how the later calls are sent, so they wait for it. */
  private barrier: AnyCall | undefined = undefined;
  /** `open` means that the MULTI of the first waiting call has been accepted. */
  private multi: 'untried' | 'open' | 'allowed' = 'untried';
  /** The calls that a follower or a shard that was split has refused. They wait for a new link once the rest are answered. */
  private redirected: [call: AnyCall, reply: AnyValue][] = [];
  private endReason: Error | undefined = undefined;
  /** Replaced by `close`. */
  private onUnreachable = (): void => {};

  constructor(
    private readonly finder: OwnerFinder,
    public identity: Identity,
    private readonly hooks: PipelineHooks = {},
  ) {}

  get isBusy(): boolean {
    return this.waiting.length > 0 || this.redirected.length > 0 || this.link?.isIdle === false;
  }

  get isChangingIdentity(): boolean {
    return this.identityCallCount > 0;
  }

  get hasEnded(): boolean {
    return this.endReason !== undefined;
  }

  /** Opens the first link. Unlike a call, this tells the caller whether the server can be reached and logged in to. */
  async open(): Promise<void> {
    const { host, timeoutMs } = this.finder.configuration;
    const search = this.finder.search(this.identity, () => {});
    const link = await new Promise<Link>((resolve, reject) => {
      const cancelTimer = host.loop.after(timeoutMs, () => reject(search.failure()));
      search.found.then(resolve, reject).finally(cancelTimer);
    }).finally(() => search.cancel());
    this.adopt(link);
  }

  submit<Result>(call: Call<Result>): Promise<Result> {
    if (this.endReason !== undefined) call.reject(this.endReason);
    else {
      if (call.command.changesIdentity) {
        this.identityCallCount++;
        call.listeners ??= [];
        call.listeners.push(() => this.identityCallCount--);
      }
      this.waiting.push(call);
      this.last = call;
      this.flushSoon();
    }
    return call.promise;
  }

  /** Resolves when the calls made so far have settled, to the identity that they leave. */
  settled(): Promise<Identity> {
    const { last } = this;
    if (last === undefined) return Promise.resolve(this.identity);
    return new Promise((resolve) => {
      last.listeners ??= [];
      last.listeners.push(() => resolve(this.identity));
    });
  }

  /** Closes the link at once. Unfinished calls and all later calls reject with `reason`. */
  end(reason: Error): void {
    this.endReason ??= reason;
    this.stopSearch();
    this.link?.destroy(reason);
    for (const call of this.waiting.splice(0)) this.reject(call, reason);
  }

  /** Like `end`, but first lets the calls finish. It waits for at most `timeout`, and not for a server that is down. */
  async close(reason: Error): Promise<void> {
    const { host, timeoutMs } = this.finder.configuration;
    this.onUnreachable = () => this.end(reason);
    const cancelTimer = host.loop.after(timeoutMs, this.onUnreachable);
    while (this.last !== undefined) await this.settled();
    cancelTimer();
    this.end(reason);
  }

  onReply(call: AnyCall, reply: AnyValue): void {
    const isRefused = reply instanceof CommandError && this.isRefusal(call, reply);
    // A read that came after a refused write must see that write, so it is sent again too.
    if (isRefused || (this.redirected.length > 0 && call.command.isRepeatable)) this.redirected.push([call, reply]);
    else {
      // A later write has run, so sending the refused calls again would change the order.
      if (this.redirected.length > 0) for (const each of this.redirected.splice(0)) this.finish(...each);
      this.finish(call, reply);
    }
    if (call === this.barrier) {
      this.barrier = undefined;
      this.flushSoon();
    }
    if (this.redirected.length > 0 && this.link?.isIdle) this.link.destroy(new Error('the server is a follower'));
    else if (this.finder.outdated.aborted) this.dropIdleLink();
  }

  onLoss(unanswered: AnyCall[], cause: Error, hasNoneRun: boolean): void {
    const server = describeAddress((this.link as Link).address);
    this.finder.outdated.removeEventListener('abort', this.dropIdleLink);
    const refused = this.redirected.splice(0).map(([call]) => call);
    this.link = this.barrier = undefined;
    this.multi = 'untried';
    this.isWatchLost = this.isWatching;
    const again: AnyCall[] = [];
    for (const [index, call] of [...refused, ...unanswered].entries()) {
      if (call.request === MULTI) continue;
      const { name, isRepeatable } = call.command;
      const what = call.queued === undefined ? name.replace('|', ' ').toUpperCase() : 'the transaction';
      const lost = `the connection to ${server} was lost (${cause.message})`;
      if (this.endReason !== undefined) this.reject(call, this.endReason);
      else if (!isRepeatable && !hasNoneRun && index >= refused.length)
        this.reject(call, new UnknownOutcomeError(`${lost}, so it is unknown whether ${what} took effect`));
      else if (call.sendCount < MAX_SENDS) again.push(call);
      else this.reject(call, new ConnectionError(`${lost} each time that ${what} was sent`));
    }
    for (const call of again) call.giveUpAtMs = undefined;
    this.waiting = [...again, ...this.waiting];
    this.last = this.waiting.at(-1);
    if (this.endReason !== undefined) return;
    this.hooks.onLoss?.();
    this.flushSoon();
  }

  /** Whether the server has not run the call, and another link may lead to a server that will. */
  private isRefusal({ command }: AnyCall, error: CommandError): boolean {
    // After a split nothing runs any more, although a call may be refused for another reason first.
    if (isResharded(error) || isResharded(this.redirected.at(0)?.[1])) return true;
    if (error.code === 'READONLY') return command.isWrite;
    // A script can answer with any error, also after it has written. A slow command may have run on other shards.
    const isPlain = (command.isWrite || command.isRepeatable) && !command.isSlow;
    return isPlain && this.finder.shard !== undefined && /^(MOVED|CLUSTERDOWN shard) /.test(error.message);
  }

  /** The link to a shard that has been split stays open only for the replies that it owes. */
  private readonly dropIdleLink = (): void => {
    if (this.link?.isIdle) this.link.destroy(this.finder.outdated.reason);
  };

  private finish(call: AnyCall, reply: AnyValue): void {
    if (call.request === MULTI) {
      if (reply instanceof CommandError) this.reject(this.waiting.shift() as AnyCall, reply);
      else this.multi = 'open';
      return;
    }
    if (reply instanceof CommandError) {
      this.reject(call, reply);
      return;
    }
    if (call.command.changesIdentity) this.noteIdentity(call, reply);
    if (this.isWatching && (call.queued !== undefined || call.command.name === 'unwatch'))
      this.isWatching = this.isWatchLost = false;
    this.resolve(call, reply);
  }

  private resolve(call: AnyCall, reply: AnyValue): void {
    if (call === this.last) this.last = this.link?.newestCall;
    call.resolve(reply);
  }

  private reject(call: AnyCall, error: unknown): void {
    if (call === this.last) this.last = this.link?.newestCall;
    call.reject(error);
  }

  private noteIdentity({ request, queued }: AnyCall, reply: AnyValue): void {
    const hasSucceeded = (_: unknown, index: number): boolean => Array.isArray(reply) && reply[index] === 'OK';
    for (const each of queued?.filter(hasSucceeded) ?? [request]) this.identity = this.identity.after(each);
  }

  private flushSoon(): void {
    if (this.isFlushDue) return;
    this.isFlushDue = true;
    this.finder.configuration.host.loop.soon(this.flush);
  }

  private readonly flush = (): void => {
    this.isFlushDue = false;
    const { link } = this;
    if (this.waiting.length === 0 || this.barrier !== undefined || this.redirected.length > 0) return;
    if (link === undefined) this.awaitLink();
    if (link === undefined || !link.checkIsOpen()) return;
    let count = 0;
    while (count < this.waiting.length && this.barrier === undefined && this.send(link, this.waiting[count])) count++;
    this.waiting = this.waiting.slice(count);
    link.flush();
  };

  /** Returns false if the call must go on waiting. */
  private send(link: Link, call: AnyCall): boolean {
    if (call.signal?.aborted && this.multi !== 'open') this.reject(call, call.signal.reason);
    else if (call.queued === undefined) {
      if (call.command.name === 'watch') this.isWatching = true;
      this.add(link, call);
    } else if (this.isWatchLost) {
      // The watched keys may have changed unseen, so the transaction fails as if they had.
      this.resolve(call, null);
    } else if (this.multi === 'untried') {
      // If the user may not run MULTI, the requests behind it would each run on their own. So a link's first goes alone.
      this.barrier = Call.of(MULTI);
      link.add(this.barrier);
      return false;
    } else {
      this.add(link, call, this.multi === 'open');
      this.multi = 'allowed';
    }
    return true;
  }

  private add(link: Link, call: AnyCall, hasBegun = false): void {
    link.add(call, hasBegun);
    if (call.command.changesIdentity) this.barrier = call;
  }

  /** Starts the search for a link, and the time limits of the calls that wait for it. */
  private awaitLink(): void {
    const { host, timeoutMs } = this.finder.configuration;
    const giveUpAtMs = host.loop.elapsedMs() + timeoutMs;
    for (let index = this.waiting.length - 1; index >= 0 && this.waiting[index].giveUpAtMs === undefined; index--)
      this.waiting[index].giveUpAtMs = giveUpAtMs;
    if (this.search !== undefined) return;
    for (const call of this.waiting) call.giveUpAtMs ??= giveUpAtMs;
    const search = this.finder.search(this.identity, () => this.onUnreachable());
    this.search = search;
    search.found.then(
      (link) => (this.search === search ? this.adopt(link) : link.destroy(new Error('no call is waiting'))),
      (error) => {
        if (this.search !== search) return;
        this.stopSearch();
        for (const call of this.waiting.splice(0)) this.reject(call, error);
      },
    );
    this.expireWaiting(search);
  }

  private expireWaiting(search: Search): void {
    const { host, timeoutMs } = this.finder.configuration;
    const nowMs = host.loop.elapsedMs();
    let failure: Error | undefined;
    this.waiting = this.waiting.filter((call) => {
      if (call.signal?.aborted) this.reject(call, call.signal.reason);
      else if (nowMs < (call.giveUpAtMs ?? Infinity)) return true;
      else {
        failure ??= search.failure();
        this.reject(call, failure);
      }
      return false;
    });
    this.last = this.waiting.at(-1);
    if (this.waiting.length === 0) this.stopSearch();
    else this.cancelExpiry = host.loop.after(timeoutMs / CHECKS_PER_TIMEOUT, () => this.expireWaiting(search));
  }

  private stopSearch(): void {
    this.search?.cancel();
    this.cancelExpiry?.();
    this.search = undefined;
  }

  private adopt(link: Link): void {
    this.stopSearch();
    // A link that has broken already would never report the loss to its new listener.
    if (link.checkIsOpen()) {
      this.link = link;
      link.listener = this;
      this.finder.outdated.addEventListener('abort', this.dropIdleLink);
      this.hooks.onLink?.(link);
    }
    this.flushSoon();
  }
}
