import { lasting } from './raw-client.ts';

/** Reason codes from this one up are refusals. */
const FIRST_FAILURE = 0x80;

/** A client's side of the standard, with the state that it would keep through any number of connections. */
export class Party {
  /** What the application has been given. */
  delivered = [];
  /** By packet id: the packet to repeat. */
  outgoing = new Map();
  unreleased = new Set();

  constructor(clientId, version) {
    Object.assign(this, { clientId, version });
  }

  connect(world) {
    const options = this.version === 5 ? lasting(0xffff_ffff, { receiveMaximum: 3 }) : { clean: false };
    const raw = world.raw(this.version);
    this.raw?.socket.destroy();
    this.raw = raw;
    raw.onPacket = (packet) => raw === this.raw && this.handle(packet);
    raw.send({ cmd: 'connect', protocolVersion: this.version, clientId: this.clientId, ...options });
    raw.send(...[...this.outgoing.values()].map((packet) => ({ ...packet, dup: packet.cmd === 'publish' })));
  }

  publish(payload, qos) {
    let messageId = 1;
    while (this.outgoing.has(messageId)) messageId++;
    this.start({ cmd: 'publish', topic: 'a', payload, qos, messageId });
  }

  start(packet) {
    this.outgoing.set(packet.messageId, packet);
    this.raw.send(packet);
  }

  handle(packet) {
    const { cmd, messageId, payload, qos } = packet;
    if (cmd === 'publish') {
      if (!this.unreleased.has(messageId)) this.delivered.push(String(payload));
      if (qos === 2) this.unreleased.add(messageId);
      this.raw.answer(qos === 2 ? 'pubrec' : 'puback', packet);
    } else if (cmd === 'pubrel') {
      this.unreleased.delete(messageId);
      this.raw.answer('pubcomp', packet);
    } else if (cmd === 'pubrec' && packet.reasonCode >= FIRST_FAILURE) {
      this.outgoing.delete(messageId);
    } else if (cmd === 'pubrec') {
      this.onAccepted?.(this.outgoing.get(messageId).payload);
      this.start({ cmd: 'pubrel', messageId });
    } else if (cmd === 'puback' || cmd === 'pubcomp') this.outgoing.delete(messageId);
    else return false;
    return true;
  }
}
