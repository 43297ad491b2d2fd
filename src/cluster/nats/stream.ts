import { JetStreamApiCodes, JetStreamApiError, JsHeaders, type MsgRequest, type StreamInfo } from '@nats-io/jetstream';
import { headers } from '@nats-io/transport-node';
import type { Extent, Message, ReplicatedLog, StoredMessage } from '../backend.ts';
import { UnavailableError } from '../failures.ts';
import type { Connection } from './connection.ts';

/** Replicas answer their leader each second. A leader that hears no majority for this long may have been replaced. */
const IN_TOUCH_NS = 3e9;

const CONFLICTS: readonly number[] = [
  JetStreamApiCodes.StreamWrongLastSequence,
  JetStreamApiCodes.StreamWrongLastSequenceUnknown,
];

export const asBuffer = ({ buffer, byteOffset, length }: Uint8Array): Buffer => Buffer.from(buffer, byteOffset, length);

const hasCode = (error: unknown, codes: readonly number[]): boolean =>
  error instanceof JetStreamApiError && codes.includes(error.code);

function unlessMissing(error: unknown): undefined {
  if (!hasCode(error, [JetStreamApiCodes.StreamNotFound])) throw error;
  return undefined;
}

/**
 * A `ReplicatedLog` on one JetStream stream. A message's subject is `prefix` followed by the message's topic.
 *
 * This class never purges a stream: up to NATS 2.9.17, a server that restarts repeats a partial purge as a full purge.
 */
export class NatsStream implements ReplicatedLog {
  /** How many messages this node has tried to store. */
  publishCount = 0;

  constructor(
    private readonly connection: Connection,
    readonly name: string,
    readonly prefix: string,
  ) {}

  tryAppend(index: number, message: Message): Promise<boolean> {
    return this.publish(message, { lastSequence: index - 1 }).then(
      () => true,
      (error: Error) => (hasCode(error.cause, CONFLICTS) ? false : Promise.reject(error)),
    );
  }

  read(index: number): Promise<StoredMessage | undefined> {
    return this.get({ seq: index }).catch((error: Error) =>
      hasCode(error.cause, [JetStreamApiCodes.StreamNotFound]) ? undefined : Promise.reject(error),
    );
  }

  readLast(topic: string): Promise<StoredMessage | undefined> {
    return this.get({ last_by_subj: this.prefix + topic });
  }

  async extent(): Promise<Extent> {
    const info = await this.info();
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

  /** `undefined` if the stream does not exist. */
  info(): Promise<StreamInfo | undefined> {
    return this.connection.ask(({ streams }) => streams.info(this.name).catch(unlessMissing));
  }

  async remove(): Promise<void> {
    await this.connection.ask(({ streams }) => streams.delete(this.name).catch(unlessMissing));
  }

  async topics(): Promise<string[]> {
    const { state } = await this.connection.ask(({ streams }) => streams.info(this.name, { subjects_filter: '>' }));
    return Object.keys(state.subjects ?? {}).map((subject) => subject.slice(this.prefix.length));
  }

  async removeTopic(topic: string): Promise<void> {
    const index = await this.publish({ topic, bytes: Buffer.alloc(0), replacesTopic: true });
    await this.connection.ask(({ streams }) => streams.deleteMessage(this.name, index, false));
  }

  /** Returns the message's number. */
  private async publish(message: Message, expect?: { readonly lastSequence: number }): Promise<number> {
    const { connection } = this;
    this.publishCount++;
    if (connection.writeBan !== undefined) throw new UnavailableError(connection.writeBan);
    const options = { expect, headers: headers() };
    if (message.replacesTopic) options.headers.set(JsHeaders.RollupHdr, JsHeaders.RollupValueSubject);
    return (await connection.ask(({ client }) => client.publish(this.prefix + message.topic, message.bytes, options)))
      .seq;
  }

  private async get(request: MsgRequest): Promise<StoredMessage | undefined> {
    const stored = await this.connection.ask(({ streams }) => streams.getMessage(this.name, request));
    if (!stored) return undefined;
    return { index: stored.seq, topic: stored.subject.slice(this.prefix.length), bytes: asBuffer(stored.data) };
  }
}

function hasMajority({ cluster, config }: StreamInfo): boolean {
  if (config.num_replicas === 1) return true;
  const inTouch = cluster?.replicas?.filter(({ active, offline }) => !offline && active < IN_TOUCH_NS) ?? [];
  return Boolean(cluster?.leader) && 2 * (1 + inTouch.length) > config.num_replicas;
}
