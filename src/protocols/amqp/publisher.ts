import { ByteWriter } from '../../memory/byte-writer.ts';
import { Slice } from '../../memory/slice.ts';
import { MAX_HEADER_BYTES } from '../../values/queue/arguments.ts';
import type { FieldTable } from '../../values/queue/field-table.ts';
import { Origin } from '../../values/queue/message.ts';
import { AmqpError, preconditionFailed } from './amqp-error.ts';
import { isExpiration } from './arguments.ts';
import type { Channel } from './channel.ts';
import { withReplyQueue } from './direct-replies.ts';
import { existingExchange } from './exchange-methods.ts';
import { type Address, isWellFormed, offsetOf, Property, textProperty } from './exchanges/envelope.ts';
import { MAX_LIFETIME_MS, type Route, route } from './exchanges/route.ts';
import { FieldReader, readTable } from './field-reader.ts';
import { type AmqpFrame, FrameType } from './frames.ts';
import { BASIC_CLASS, Method } from './methods.ts';
import { findQueues, type Publication, publish, unpackQueues, weigh } from './publication.ts';

/** RabbitMQ's limit. A message is copied several times on its way, and each copy blocks the event loop. */
const MAX_BODY_BYTES = 128 * 1024 * 1024;

/** The offset of the exchange name in a `basic.publish` payload. */
const ADDRESS_OFFSET = 6;

const [MANDATORY, IMMEDIATE] = [1, 2];

/** Assembles a channel's incoming messages from their frames, publishes them and sends their confirms. */
export class Publisher {
  confirms = false;
  private stage: 'method' | 'header' | 'body' | 'whole' = 'method';
  /**
   * Most publishes have the same address as the one before, so the address and the route of a message without headers
   * are cached.
   */
  private addressBytes = Slice.EMPTY;
  private address: Address = { exchange: '', routingKey: '' };
  private plainRoute: Route | undefined = undefined;
  private routeVersion = 0;
  private isMandatory = false;
  private readonly envelope = new ByteWriter();
  private headers = Slice.EMPTY;
  private readonly noHeaders: FieldTable = new Map();
  private table = this.noHeaders;
  private bodyBytes = 0;
  private body = Slice.EMPTY;
  /** Only for a body of several frames. */
  private parts: ByteWriter | undefined = undefined;
  private publishedCount = 0;
  private confirmedCount = 0;

  constructor(private readonly channel: Channel) {}

  /** False while a complete message is parked, so that an overtaking method frame is not taken for a protocol error. */
  get expectsContent(): boolean {
    return this.stage === 'header' || this.stage === 'body';
  }

  begin(payload: Slice): void {
    const bytes = payload.part(ADDRESS_OFFSET, payload.length - 1);
    if (payload.length <= ADDRESS_OFFSET + 2 || !bytes.equals(this.addressBytes)) {
      const fields = new FieldReader(payload, ADDRESS_OFFSET);
      this.address = { exchange: fields.shortString(), routingKey: fields.shortString() };
      if (fields.skip(1) !== bytes.end) throw new AmqpError('FRAME_ERROR', 'basic.publish has bytes left over');
      this.addressBytes = bytes.clone();
      this.plainRoute = undefined;
    }
    const flags = payload.bytes[bytes.end];
    if ((flags & IMMEDIATE) !== 0) throw new AmqpError('NOT_IMPLEMENTED', 'immediate=true');
    this.isMandatory = (flags & MANDATORY) !== 0;
    this.stage = 'header';
  }

  /** Takes a header or body frame, and publishes the message once it is complete. Publishing may park. */
  takeContent({ payload, type }: AmqpFrame): void {
    if (this.stage === 'header' && type === FrameType.header) this.takeHeader(payload);
    else if (this.stage === 'body' && type === FrameType.body) this.takeBody(payload);
    else if (this.stage !== 'whole')
      throw new AmqpError('UNEXPECTED_FRAME', `expected a ${this.stage} frame, got one of type ${type}`);
    if (this.stage !== 'whole') return;
    this.finish();
    this.discard();
  }

  /**
   * Sends one `basic.ack` for all messages accepted since the last confirm. Like all output, it leaves after they are
   * committed.
   */
  confirm(): void {
    const count = this.publishedCount - this.confirmedCount;
    if (count > 0) this.answer(Method.basicAck, count > 1);
  }

  /** Drops the message that is being received. */
  discard(): void {
    this.channel.connection.keptBytes -= this.parts?.length ?? 0;
    this.stage = 'method';
    this.parts = undefined;
    this.body = this.headers = Slice.EMPTY;
    this.table = this.noHeaders;
  }

  private takeHeader(payload: Slice): void {
    const fields = new FieldReader(payload, 0);
    if (fields.short() !== BASIC_CLASS) throw new AmqpError('UNEXPECTED_FRAME', 'expected a header of the basic class');
    fields.skip(2);
    this.bodyBytes = fields.longLong();
    const flagsAt = fields.position;
    const flags = fields.short();
    fields.skip((offsetOf(payload.bytes, flagsAt, Property.headers) || Infinity) - fields.position);
    this.envelope.length = 0;
    this.envelope
      .byte(Origin.amqp)
      .raw(this.addressBytes)
      .raw(new Slice(payload.bytes, flagsAt, fields.position));
    if ((flags & Property.headers) !== 0) this.headers = fields.longString();
    this.envelope.raw(new Slice(payload.bytes, fields.position, payload.end));
    const envelope = new Slice(this.envelope.bytes, 0, this.envelope.length);
    if (!isWellFormed(envelope)) throw new AmqpError('FRAME_ERROR', "a message's properties are malformed");
    if (this.headers.length > 0) this.table = readTable(this.headers);
    this.check(envelope);
    this.stage = this.bodyBytes === 0 ? 'whole' : 'body';
  }

  private check(envelope: Slice): void {
    const { connection, session } = this.channel;
    const maxBytes = Math.min(MAX_BODY_BYTES, connection.services.settings.values['proto-max-bulk-len']);
    if (this.bodyBytes > maxBytes)
      throw preconditionFailed(`message size ${this.bodyBytes} is larger than configured max size ${maxBytes}`);
    if (this.headers.length > MAX_HEADER_BYTES)
      throw preconditionFailed(`a message's headers are at most ${MAX_HEADER_BYTES} bytes`);
    const expiration = textProperty(envelope, Property.expiration);
    if (expiration !== undefined && !isExpiration(expiration))
      throw preconditionFailed(
        `invalid expiration '${expiration}': it must be from 0 to ${MAX_LIFETIME_MS} milliseconds`,
      );
    const userId = textProperty(envelope, Property.userId);
    const { loginName } = session.terms;
    if (userId !== undefined && userId !== loginName)
      throw preconditionFailed(`user_id property set to '${userId}' but authenticated user was '${loginName}'`);
    if (this.table === this.noHeaders) return;
    for (const name of ['CC', 'BCC'] as const) {
      if (this.table.has(name) && !Array.isArray(this.table.get(name)))
        throw preconditionFailed(`invalid message: the header ${name} must be an array`);
    }
  }

  private takeBody(part: Slice): void {
    const length = (this.parts?.length ?? 0) + part.length;
    if (length > this.bodyBytes) throw new AmqpError('FRAME_ERROR', 'a body is longer than its header says');
    if (this.parts === undefined && length === this.bodyBytes) {
      this.body = part;
    } else {
      this.channel.connection.keep(part.length);
      this.parts = (this.parts ?? new ByteWriter()).raw(part);
      this.body = new Slice(this.parts.bytes, 0, length);
    }
    if (length === this.bodyBytes) this.stage = 'whole';
  }

  private finish(): void {
    const { body, channel, headers, isMandatory, table } = this;
    const { session, transaction } = channel;
    const envelope = withReplyQueue(channel, new Slice(this.envelope.bytes, 0, this.envelope.length));
    const publication: Publication = { message: { body, headers, envelope }, table, isMandatory, route: this.route() };
    if (transaction !== undefined) {
      transaction.add(publication);
      return;
    }
    const targets = findQueues(session, publication.route);
    session.admit(channel, weigh(publication));
    const isTaken = publish(channel, publication, unpackQueues(session, targets));
    if (!this.confirms) return;
    if (!isTaken) this.confirm();
    this.publishedCount++;
    if (isTaken) session.confirming.add(channel);
    else this.answer(Method.basicNack, false);
  }

  private route(): Route {
    const { address, table } = this;
    const { session } = this.channel;
    const { topology } = session;
    // While anything is due, a bound queue may have ended without a change to the topology's version.
    const isCacheable = table === this.noHeaders && !topology.db.hasDue;
    if (isCacheable && this.plainRoute !== undefined && this.routeVersion === topology.version) return this.plainRoute;
    const exchange = address.exchange === '' ? undefined : existingExchange(session, address.exchange);
    if (exchange?.definition.isInternal)
      throw new AmqpError(
        'ACCESS_REFUSED',
        `cannot publish to internal ${session.describe('exchange', exchange.name)}`,
      );
    const found = route(topology, address, table);
    if (isCacheable) [this.plainRoute, this.routeVersion] = [found, topology.version];
    return found;
  }

  private answer(method: number, isMultiple: boolean): void {
    const { connection, id } = this.channel;
    this.confirmedCount = this.publishedCount;
    connection.frames.method(id, method).longLong(this.publishedCount).octet(Number(isMultiple)).end();
  }
}
