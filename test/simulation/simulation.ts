import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { StoppedError } from '../../src/engine/errors.ts';
import { storedState } from '../support/stored-state.ts';
import { nextTurn, START_MS } from '../support/world.ts';
import { Model } from './model.ts';

/** Errors are compared by their code alone. */
const comparable = (reply) =>
  Array.isArray(reply) ? reply.map(comparable) : reply instanceof Error ? `!${reply.message.split(' ')[0]}` : reply;

function modelAt(nowMs, databases) {
  const model = Object.assign(new Model(nowMs), { databases: structuredClone(databases) });
  model.pass(0);
  return model;
}

/** Sends the same steps to a world and to the model, several at a time, and compares them, also after crashes. */
export class Simulation {
  model = new Model(START_MS);
  /** The model after each step since the last that was acknowledged, that one included. */
  candidates = [this.snapshot()];
  /** Everything that was due by this time is known to have ended. */
  sweptMs = START_MS;
  pending = [];

  constructor(world) {
    this.world = world;
  }

  /** Ends early if the database stops. */
  async run(steps) {
    const { world } = this;
    for (const step of steps) {
      if (step.jumpMs !== undefined || world.random.chance(0.3)) await this.finishPending();
      else if (world.random.chance(0.5)) await nextTurn();
      if (world.engine.stopped !== undefined) break;
      this.send(step);
      world.check();
    }
    await this.finishPending();
  }

  send({ command, transaction, advanceMs, jumpMs, background }) {
    const { model, world } = this;
    if (command !== undefined) {
      this.expect(world.db.call(...command), model.run(command), command);
    } else if (transaction !== undefined) {
      const replies = transaction.map((each) => model.run(each));
      this.expect(world.db.transaction(transaction), replies, transaction);
    } else if (background !== undefined) {
      void world.call(...background);
    } else if (jumpMs !== undefined) {
      model.pass(jumpMs);
      world.clock.jump(jumpMs);
    } else {
      model.pass(advanceMs);
      const { nowMs } = model;
      this.expect(world.db.call('CLOCK', 'ADVANCE', `${advanceMs}ms`), 'OK', ['advance'], () => (this.sweptMs = nowMs));
    }
  }

  expect(call, expected, request, onAcknowledged) {
    const after = this.snapshot();
    this.candidates.push(after);
    const settle = (reply) => {
      if (reply instanceof StoppedError || /the database has stopped/.test(reply?.message)) return undefined;
      this.candidates.splice(0, Math.max(this.candidates.indexOf(after), 0));
      onAcknowledged?.();
      return () => assert.deepEqual(comparable(reply), comparable(expected), `the reply to ${request.join(' ')}`);
    };
    this.pending.push(call.then(settle, settle));
  }

  async finishPending() {
    for (const compare of await Promise.all(this.pending.splice(0))) compare?.();
  }

  snapshot() {
    return structuredClone(this.model.databases);
  }

  /** Ends all that is due, and compares everything. */
  async compare() {
    await this.run([{ advanceMs: 0 }]);
    await this.world.idle();
    this.world.check();
    assert.deepEqual(storedState(this.world.engine), this.model.databases);
  }

  /** Starts the world, which has crashed, with its clock set back so that nothing ends before it is looked at. */
  async recover({ mayLoseAcknowledged = [] } = {}) {
    const { world } = this;
    const { nowMs } = this.model;
    await this.finishPending();
    world.clock.jump(START_MS - world.clock.now());
    await world.boot();
    world.check();
    const stored = storedState(world.engine);
    if (mayLoseAcknowledged.length === 0) {
      assert.deepEqual(
        stored,
        modelAt(this.sweptMs, stored).databases,
        'nothing that was known to have expired is back',
      );
    }
    this.model = modelAt(nowMs, stored);
    const fits = (candidate) => isDeepStrictEqual(modelAt(nowMs, candidate).databases, this.model.databases);
    if (![...this.candidates, ...mayLoseAcknowledged].some(fits)) {
      assert.deepEqual(this.model.databases, modelAt(nowMs, this.candidates[0]).databases, 'the acknowledged state');
    }
    world.clock.jump(nowMs - START_MS);
    this.candidates = [this.snapshot()];
  }
}
