import { preconditionFailed } from './amqp-error.ts';
import type { Channel } from './channel.ts';
import {
  checkCommitSize,
  findQueues,
  haveRoom,
  type Publication,
  publish,
  sizeOf,
  unpackQueues,
  weigh,
} from './publication.ts';

/**
 * The messages that a channel has published since its last commit. The transaction's acknowledgements are in
 * `Unacknowledged`.
 */
export class Transaction {
  private publications: Publication[] = [];
  private keptBytes = 0;
  private weightBytes = 0;

  constructor(private readonly channel: Channel) {}

  add(publication: Publication): void {
    const { body, envelope, headers } = publication.message;
    const message = { body: body.clone(), envelope: envelope.clone(), headers: headers.clone() };
    this.weightBytes = checkCommitSize(this.weightBytes + weigh(publication));
    this.channel.connection.keep(sizeOf(message));
    this.keptBytes += sizeOf(message);
    this.publications.push({ ...publication, message });
  }

  /** Applies the transaction in one commit. Waits and checks come before the first change, so parking is safe. */
  commit(): void {
    const { channel, publications } = this;
    const { session } = channel;
    const found = publications.map(({ route }) => findQueues(session, route));
    if (publications.length > 0) session.admit(channel, this.weightBytes);
    const targets = found.map((each) => unpackQueues(session, each));
    if (!haveRoom(session, publications, targets))
      throw preconditionFailed('partial tx completion: a queue is full, so nothing was committed');
    this.discard();
    const taken = publications.map((publication, index) => publish(channel, publication, targets[index]));
    // A stream has run out of ids midway. The acknowledgements are not applied, since those messages may be the only
    // other copies.
    if (taken.includes(false)) throw preconditionFailed('partial tx completion');
    channel.unacknowledged.commit();
  }

  discard(): void {
    this.channel.connection.keptBytes -= this.keptBytes;
    this.publications = [];
    this.keptBytes = this.weightBytes = 0;
  }
}
