import { fromPromise } from 'xstate';
import { World } from '../support/world.ts';

export const DAY_MS = 86_400_000;

/** A service that ends when the test says so. */
export function manualService() {
  const calls = [];
  const service = fromPromise(
    ({ input, signal, self }) =>
      new Promise((resolve, reject) => calls.push({ input, signal, key: self.sessionId, resolve, reject })),
  );
  return { calls, service };
}

export class MachineWorld extends World {
  static async with(machines, options) {
    const world = new MachineWorld({ machines, ...options });
    await world.boot();
    return world;
  }

  start = (key, name = 'm', input = undefined) => this.db.machines.start(key, name, input);
  send = (key, type, more) => this.db.machines.send(key, { type, ...more });

  /** After whatever has been set off has run its course. */
  async get(key) {
    await this.settle();
    return this.db.machines.get(key);
  }

  async settle() {
    await this.idle();
    await this.clock.advance(0);
    this.check();
  }
}

/** What a promise of machines must hold through. */
export const interruptions = {
  live: (world) => world.settle(),
  'after a crash': async (world) => {
    await world.settle();
    await world.restart();
    await world.settle();
  },
  'after a checkpoint and a crash': async (world) => {
    await world.settle();
    await world.call('SAVE');
    await world.restart();
    await world.settle();
  },
};
