import type { Cancel } from '../host/loop.ts';
import type { Backend } from './backend.ts';
import { broadcastsOn } from './broadcasts.ts';
import type { LeaseNotice } from './lease.ts';

function parseNotice(bytes: Buffer): LeaseNotice {
  const notice: LeaseNotice = JSON.parse(bytes.toString());
  if (!Number.isInteger(notice.index) || !(notice.record.durationMs >= 0)) throw new Error('not a notice');
  return notice;
}

/** Listens for what the lease's holder says of each record that it has stored, so that a follower need not poll. */
export class LeaseNotices {
  private latest: LeaseNotice | undefined = undefined;
  private wake = (): void => {};
  private readonly interrupt = (): void => this.wake();
  private readonly stopListening: Cancel;

  constructor(
    private readonly backend: Backend,
    private readonly signal: AbortSignal,
    hear: (notice: LeaseNotice) => void,
  ) {
    signal.addEventListener('abort', this.interrupt);
    this.stopListening = broadcastsOn(backend, 'renewed', parseNotice, (notice) => {
      this.latest = notice;
      this.wake();
      hear(notice);
    });
  }

  /** Resolves with the next notice, or with `undefined` after `limitMs`. Rejects once the signal is aborted. */
  async next(limitMs: number): Promise<LeaseNotice | undefined> {
    if (this.latest === undefined && !this.signal.aborted) {
      let cancel: Cancel | undefined;
      await new Promise<void>((resolve) => {
        this.wake = resolve;
        cancel = this.backend.link.host.loop.after(limitMs, resolve);
      });
      cancel?.();
    }
    this.signal.throwIfAborted();
    const notice = this.latest;
    this.latest = undefined;
    return notice;
  }

  close(): void {
    this.signal.removeEventListener('abort', this.interrupt);
    this.stopListening();
  }
}
