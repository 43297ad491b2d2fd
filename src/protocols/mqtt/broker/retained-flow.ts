import type { Cancel } from '../../../host/loop.ts';
import type { Broker } from './broker.ts';
import type { Publication } from './publication.ts';
import type { Session } from './session.ts';

/** How many of the retained topics are looked at in one turn of the event loop: about a millisecond's work. */
const TURN_STEPS = 256;

/** How often to check again whether the journal has room for a retained message. */
const RETRY_MS = 100;

interface Outlet {
  hasRoom(): boolean;
  /** Asks for another call of `sendSome`. */
  wake(): void;
}

/** Sends retained messages to a session's new subscriptions, only as fast as its connection takes them. */
export class RetainedFlow {
  private cancelRetry: Cancel | undefined = undefined;

  constructor(
    private readonly broker: Broker,
    private readonly session: Session,
    private readonly outlet: Outlet,
  ) {}

  /** Sends a batch of the pending retained messages. The rest follow in later turns. */
  sendSome(): void {
    const { broker, session } = this;
    let steps = 0;
    for (const [name, backlog] of session.backlogs ?? []) {
      const options = session.subscriptions.get(name) ?? { qos: 0, ids: [] };
      for (;;) {
        if (!this.outlet.hasRoom()) return;
        if (++steps > TURN_STEPS) {
          this.outlet.wake();
          return;
        }
        const { done, value } = backlog.peek();
        if (done) break;
        if (value !== undefined && session.mayRead(value.topic)) {
          const copy = { ...value, qos: Math.min(value.qos, options.qos), subscriptionIds: options.ids };
          if (copy.qos > 0 && this.awaitsRoom(copy)) return;
          session.take(copy);
        }
        backlog.pass();
      }
      broker.closeBacklog(session, name);
    }
  }

  stop(): void {
    this.cancelRetry?.();
  }

  /** Whether the journal cannot take the copy now. If so, a retry is scheduled. */
  private awaitsRoom({ payload }: Publication): boolean {
    const { engine } = this.broker;
    if (!engine.gate.isCongested && engine.gate.mayRewrite(payload.length)) return false;
    this.cancelRetry ??= engine.host.loop.after(RETRY_MS, () => {
      this.cancelRetry = undefined;
      this.outlet.wake();
    });
    return true;
  }
}
