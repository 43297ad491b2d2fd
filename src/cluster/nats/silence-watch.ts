import type { NatsConnection } from '@nats-io/transport-node';
import type { Cancel, Loop } from '../../host/loop.ts';

/** Longer than the time between two renewals of the default lease, so that a healthy connection needs no ping. */
const PING_MS = 650;
const MAX_UNANSWERED_PINGS = 2;

/** A busy connection restarts the timer only this often. */
const RESTART_MS = 50;

/**
 * Leaves a server that is paused or unreachable, after two unanswered pings. The NATS client can do that too, but it also
 * pings a server that has just been heard, and each ping wakes the thread twice.
 */
export class SilenceWatch {
  private unansweredCount = 0;
  private startedAtMs = -Infinity;
  private cancel: Cancel | undefined = undefined;

  constructor(
    private readonly loop: Loop,
    private readonly nats: Pick<NatsConnection, 'flush' | 'isClosed' | 'reconnect'>,
  ) {
    this.restart();
  }

  /** Call this with each message or answer from the server. */
  heard(): void {
    this.unansweredCount = 0;
    if (this.loop.elapsedMs() >= this.startedAtMs + RESTART_MS) this.restart();
  }

  private restart(): void {
    this.startedAtMs = this.loop.elapsedMs();
    this.cancel?.();
    this.cancel = this.loop.after(PING_MS, () => this.ping());
  }

  private ping(): void {
    const { nats } = this;
    if (nats.isClosed()) return;
    // A ping fails when the client dials again, and the next server then starts with a clean record.
    const forgive = (): number => (this.unansweredCount = 0);
    if (this.unansweredCount++ < MAX_UNANSWERED_PINGS) nats.flush().then(forgive, forgive);
    else {
      forgive();
      nats.reconnect().catch(() => {});
    }
    this.restart();
  }
}
