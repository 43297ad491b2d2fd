import { JetStreamApiCodes, JetStreamApiError, JsHeaders, type StreamInfo } from '@nats-io/jetstream';
import { headers } from '@nats-io/transport-node';
import { UnavailableError } from './failures.ts';
import type { NatsLink } from './nats-link.ts';

/** Replicas answer their leader each second. One that has heard from no majority for this long may have been replaced. */
const IN_TOUCH_NS = 3e9;

const CONFLICTS: readonly number[] = [
  JetStreamApiCodes.StreamWrongLastSequence,
  JetStreamApiCodes.StreamWrongLastSequenceUnknown,
];

export interface Message {
  readonly subject: string;
  readonly bytes: Buffer;
  /** Storing it removes every earlier message with its subject. */
  readonly replacesSubject?: boolean;
}

export interface Extent {
  readonly firstIndex: number;
  readonly lastIndex: number;
  /** Changes when the last message does. */
  readonly lastStamp: string;
  /** Whether messages after the first have been removed. The journal's never are. */
  readonly hasHoles: boolean;
  /** Whether the server that answered has a majority behind it. */
  readonly isCertain: boolean;
}

export const asBuffer = ({ buffer, byteOffset, length }: Uint8Array): Buffer => Buffer.from(buffer, byteOffset, length);

const hasCode = (error: unknown, codes: readonly number[]): boolean =>
  error instanceof JetStreamApiError && codes.includes(error.code);

export function unlessMissing(error: unknown): undefined {
  if (!hasCode(error, [JetStreamApiCodes.StreamNotFound])) throw error;
  return undefined;
}

/**
 * One JetStream stream, whose messages are numbered from 1. A message that a read finds is committed, but a read
 * may miss the latest, so only an append proves where the stream ends.
 *
 * Nothing here purges: up to 2.9.17, a server that restarts repeats a partial purge as a whole one.
 */
export class NatsStream {
  constructor(
    readonly link: NatsLink,
    readonly name: string,
  ) {}

  /** Stores the message only if it becomes number `index`, and returns whether it did. If this throws, it may have. */
  tryAppend(index: number, message: Message): Promise<boolean> {
    return this.publish(message, { lastSequence: index - 1 }).then(
      () => true,
      (error: Error) => (hasCode(error.cause, CONFLICTS) ? false : Promise.reject(error)),
    );
  }

  /**
   * The same, with a certain answer: the message is sent until it is stored or its place is taken, and then what is
   * there tells by whom. No other message may have the same subject and bytes. Only the signal ends the trying.
   */
  append(index: number, message: Message, signal: AbortSignal): Promise<boolean> {
    let [isFirstTry, isTaken] = [true, false];
    return this.link.persist(async () => {
      let stored = isFirstTry ? undefined : await this.readMessage(index);
      isFirstTry = false;
      if (stored === undefined && !isTaken) {
        if (await this.tryAppend(index, message)) return true;
        isTaken = true;
        stored = await this.readMessage(index);
      }
      if (stored !== undefined) return stored.subject === message.subject && stored.bytes.equals(message.bytes);
      const { firstIndex, lastIndex, hasHoles } = await this.extent();
      if (firstIndex > index || (hasHoles && lastIndex >= index)) return false;
      throw new UnavailableError(`${this.name} neither takes nor holds message ${index}`);
    }, signal);
  }

  /** Returns its number. */
  publish({ subject, bytes, replacesSubject }: Message, expect?: { readonly lastSequence: number }): Promise<number> {
    const fields = headers();
    if (replacesSubject) fields.set(JsHeaders.RollupHdr, JsHeaders.RollupValueSubject);
    return this.link.ask(async ({ client }) => (await client.publish(subject, bytes, { expect, headers: fields })).seq);
  }

  async read(index: number): Promise<Buffer | undefined> {
    return (await this.readMessage(index))?.bytes;
  }

  async readLast(subject: string): Promise<{ readonly index: number; readonly bytes: Buffer } | undefined> {
    const stored = await this.link.ask(({ streams }) => streams.getMessage(this.name, { last_by_subj: subject }));
    return stored ? { index: stored.seq, bytes: asBuffer(stored.data) } : undefined;
  }

  /** A stream that is not there counts as empty. */
  async extent(): Promise<Extent> {
    const info = await this.link.ask(({ streams }) => streams.info(this.name).catch(unlessMissing));
    if (info === undefined) return { firstIndex: 1, lastIndex: 0, lastStamp: '', hasHoles: false, isCertain: true };
    const { first_seq, last_seq, last_ts, messages } = info.state;
    return {
      firstIndex: Math.max(first_seq, 1),
      lastIndex: last_seq,
      lastStamp: last_ts,
      hasHoles: messages > 0 && messages <= last_seq - first_seq,
      isCertain: hasMajority(info),
    };
  }

  async subjects(): Promise<string[]> {
    const { state } = await this.link.ask(({ streams }) => streams.info(this.name, { subjects_filter: '>' }));
    return Object.keys(state.subjects ?? {});
  }

  async removeSubject(subject: string): Promise<void> {
    const index = await this.publish({ subject, bytes: Buffer.alloc(0), replacesSubject: true });
    await this.link.ask(({ streams }) => streams.deleteMessage(this.name, index, false));
  }

  private async readMessage(index: number): Promise<Message | undefined> {
    const stored = await this.link.ask(({ streams }) =>
      streams.getMessage(this.name, { seq: index }).catch(unlessMissing),
    );
    return stored ? { subject: stored.subject, bytes: asBuffer(stored.data) } : undefined;
  }
}

function hasMajority({ cluster, config }: StreamInfo): boolean {
  if (config.num_replicas === 1) return true;
  const inTouch = cluster?.replicas?.filter(({ active, offline }) => !offline && active < IN_TOUCH_NS) ?? [];
  return Boolean(cluster?.leader) && 2 * (1 + inTouch.length) > config.num_replicas;
}
