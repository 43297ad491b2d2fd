import type { MessagePort, Worker } from 'node:worker_threads';
import type { Carry } from '../../cluster/shards/exchange.ts';

type Envelope =
  | { readonly id: number; readonly target: number; readonly request: Uint8Array }
  | { readonly id: number; readonly response: Uint8Array | string };

/** Carries requests both ways between the main thread and a shard's thread. A response that is text is an error's message. */
export class PortCalls {
  private lastId = 0;
  private readonly unanswered = new Map<number, (response: Uint8Array | string) => void>();
  private endReason: string | undefined = undefined;

  constructor(
    private readonly port: MessagePort | Worker,
    private readonly serve: Carry,
  ) {
    port.on('message', (envelope: Envelope | string) => typeof envelope === 'object' && this.receive(envelope));
  }

  readonly carry: Carry = (target, request) =>
    new Promise((resolve, reject) => {
      if (this.endReason !== undefined) throw new Error(this.endReason);
      const id = ++this.lastId;
      this.unanswered.set(id, (response) =>
        typeof response === 'string' ? reject(new Error(response)) : resolve(response),
      );
      this.port.postMessage({ id, target, request: exactly(request) } satisfies Envelope);
    });

  /** The other thread has ended. */
  end(reason: string): void {
    this.endReason = reason;
    for (const settle of this.unanswered.values()) settle(reason);
  }

  private receive(envelope: Envelope): void {
    const { id } = envelope;
    if ('request' in envelope) {
      void this.serve(envelope.target, envelope.request)
        .then(exactly, (error: Error) => error.message)
        .then((response) => this.port.postMessage({ id, response } satisfies Envelope));
      return;
    }
    this.unanswered.get(id)?.(envelope.response);
    this.unanswered.delete(id);
  }
}

/** Posting a view would copy all of the memory behind it. */
const exactly = (bytes: Uint8Array): Uint8Array =>
  bytes.length === bytes.buffer.byteLength ? bytes : new Uint8Array(bytes);
