import { expect, test } from 'vitest';
import { seededRandom } from '../support/seeded-random.ts';
import { systemError } from '../support/simulated-disk.ts';
import { tinyTuning, World } from '../support/world.ts';
import { Simulation } from './simulation.ts';
import { randomSteps } from './workload.ts';

const SEED = Number(process.env.SEED ?? 1);
const STEPS = randomSteps(seededRandom(SEED), 110);

/** A first start, a workload, a restart, more work and a clean stop, with `strike` at one disk call. */
async function live(strikeAt, strike) {
  const world = new World({ seed: SEED, tuning: tinyTuning });
  const simulation = new Simulation(world);
  const calls = [];
  let struck;
  const watch = () => {
    world.disk.onCall = (operation, name) => {
      if (calls.push(`${operation} ${name}`) === strikeAt) struck = strike(world, operation, name);
      if (calls.length === strikeAt && struck instanceof Error) throw struck;
    };
  };
  try {
    watch();
    await world.boot();
    await simulation.run(STEPS.slice(0, 80));
    if (struck === undefined) {
      await world.crash();
      watch();
      await simulation.recover();
      await simulation.run(STEPS.slice(80));
    }
    await world.db.close();
  } catch (error) {
    if (struck === undefined || !/simulated|crashed/.test(error.message)) throw error;
  }
  await struck;
  return { world, simulation, calls };
}

async function strikeAtEveryCall(strike, inspect) {
  const { calls } = await live(0);
  for (const call of ['rename checkpoint.ebb.tmp', 'read checkpoint.ebb', 'remove journal', 'rename journal']) {
    expect(calls.join('\n'), 'the workload must take every path').toContain(call);
  }
  for (let strikeAt = 1; strikeAt <= calls.length; strikeAt++) {
    const { world, simulation } = await live(strikeAt, strike);
    try {
      await inspect?.(world);
      await simulation.recover();
      // What has been recovered may be seen, so it must itself outlive a power loss.
      await world.crash();
      await simulation.recover();
      await simulation.run(STEPS.slice(0, 3));
      await simulation.compare();
      expect([...world.disk.names.keys()].filter((name) => name.endsWith('.tmp'))).toEqual([]);
    } catch (cause) {
      throw new Error(`after a strike at call ${strikeAt}, ${calls[strikeAt - 1]}`, { cause });
    }
  }
}

test.each(['losePower', 'killProcess'])('%s at every disk call loses nothing acknowledged and revives nothing', (how) =>
  strikeAtEveryCall((world) => world.crash(how)),
);

test('a failure of any one disk call loses nothing acknowledged and leaves no file open', () =>
  strikeAtEveryCall(
    () => systemError('EIO'),
    async (world) => {
      expect(world.disk.openCount).toBe(0);
      await world.crash();
    },
  ));
