import { Lease } from '../../dist/cluster/lease.js';
import { NatsStream } from '../../dist/cluster/nats-stream.js';

// Imported before ebbdb, this takes fencing away: every append succeeds, and no lease runs out at the gate.

NatsStream.prototype.tryAppend = async function (_index, message) {
  await this.publish(message);
  return true;
};

Lease.prototype.isSure = () => true;
