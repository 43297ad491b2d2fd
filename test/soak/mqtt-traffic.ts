import assert from 'node:assert/strict';
import { Party } from '../mqtt/party.ts';
import { lasting } from '../mqtt/raw-client.ts';
import { nextTurn } from '../support/world.ts';

// A sender and a reader of QoS 2 that keep their state through crashes, and clients that leave wills. The first session
// subscribes to everything and never comes back, so its queue is the ledger.

const WILL_DELAY_MS = 1000;

/** A stored time that is further ahead of the clock than this counts from when the clock was set back. */
const SLACK_MS = 1000;

/** Far more than the last messages need. */
const MAX_DRAINING_TURNS = 20_000;

const ledgerIn = (state) => (state.at(-1).get('mqtt:queue:1')?.value.messages ?? []).map(({ body }) => body);

/** By client id, which is also its will's payload: when each client with a stored will has left. */
function willsIn(state) {
  const records = [...state.at(-1)].filter(([key]) => key.startsWith('mqtt:session:'));
  const withWills = records.map(([, { value }]) => JSON.parse(value)).filter((record) => 'willDelaySeconds' in record);
  return new Map(withWills.map(({ clientId, leftMs }) => [clientId, leftMs]));
}

export class MqttTraffic {
  serial = 0;

  constructor(soak) {
    const { pick } = soak.random;
    this.soak = soak;
    this.sender = new Party('sender', pick([4, 5]));
    this.reader = new Party('reader', pick([4, 5]));
    this.sender.onAccepted = (payload) =>
      this.check(() =>
        soak.witness.noteSeen(`the MQTT message ${payload}`, (state) => ledgerIn(state).includes(payload)),
      );
  }

  /** A client's state is ahead of a server that has lost what it acknowledged, as the weaker `appendfsync` allow. */
  get isExact() {
    return !this.soak.mayHaveForgotten;
  }

  check(assertion) {
    try {
      if (this.isExact) assertion();
    } catch (error) {
      this.soak.fail(error);
    }
  }

  async setUp() {
    for (const clientId of ['ledger', 'reader', 'sender']) {
      const client = await this.soak.world.raw(5).connect(clientId, lasting(0xffff_ffff));
      if (clientId !== 'sender') assert.deepEqual(await client.subscribe('a', { qos: 2 }), [2]);
      await client.disconnect();
    }
  }

  connect() {
    for (const party of [this.sender, this.reader]) party.connect(this.soak.world);
  }

  step() {
    const { random, world } = this.soak;
    const roll = random.below(20);
    if (roll < 2) random.pick([this.sender, this.reader]).connect(world);
    else if (roll < 5) this.leaveWill();
    else this.sender.publish(`message ${this.serial++}`, 2);
  }

  /** Its session ends a second after its will, and so does the message that it retains. */
  leaveWill() {
    const clientId = `will ${this.serial++}`;
    const client = this.soak.world.raw(5);
    const properties = { willDelayInterval: WILL_DELAY_MS / 1000 };
    const will = { topic: 'a', payload: clientId, qos: 2, properties };
    const retained = { topic: clientId, payload: 'r', retain: true, properties: { messageExpiryInterval: 2 } };
    client.send({ cmd: 'connect', protocolVersion: 5, clientId, will, ...lasting(2) }, { cmd: 'publish', ...retained });
    if (this.soak.random.chance(0.8)) client.socket.end();
  }

  audit(before, after, { earliestMs, latestMs }) {
    const [was, ledger, wills] = [ledgerIn(before), ledgerIn(after), willsIn(after)];
    assert.deepEqual(ledger.slice(0, was.length), was, 'a session has lost a message');
    const once = ledger.filter((body) => this.isExact || body.startsWith('will'));
    assert.equal(new Set([...once, ...wills.keys()]).size, once.length + wills.size, 'an MQTT message has come twice');
    for (const [clientId, leftMs = earliestMs] of willsIn(before)) {
      if (wills.has(clientId)) continue;
      assert.ok(ledger.includes(clientId), `the will of ${clientId} is lost`);
      const isOnTime = leftMs + WILL_DELAY_MS <= latestMs || leftMs > earliestMs + SLACK_MS;
      assert.ok(isOnTime, `the will of ${clientId} has come early`);
      this.soak.count('mqttWills');
    }
  }

  /** With no more faults: the reader gets exactly what the ledger has, in the same order. */
  async finish() {
    const { reader, soak } = this;
    if (!this.isExact) return;
    reader.connect(soak.world);
    const isBehind = () => reader.delivered.length !== ledgerIn(soak.witness.state).length;
    for (let turns = 0; turns < MAX_DRAINING_TURNS && isBehind(); turns++) await nextTurn();
    assert.deepEqual(reader.delivered, ledgerIn(soak.witness.state));
    soak.count('mqttDeliveries', reader.delivered.length);
  }
}
