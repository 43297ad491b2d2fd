import { expect, test } from 'vitest';
import { createMachine } from 'xstate';
import { START_MS, until } from '../support/world.ts';
import { MachineWorld } from './machine-world.ts';

test('an instance can be read and deleted while timers fall due faster than they can fire', async () => {
  let stepCount = 0;
  // Ten steps take a millisecond, and twenty fall due in it.
  const takeTime = () => {
    if (++stepCount % 10 === 0) world.clock.jump(1);
    return true;
  };
  const ticking = { after: { 1: { target: 'ticking', reenter: true, guard: takeTime } } };
  const world = await MachineWorld.with({ m: createMachine({ initial: 'ticking', states: { ticking } }) });
  for (let index = 0; index < 20; index++) await world.start(`k${index}`);
  world.clock.jump(100);
  const commands = async () => [(await world.db.machines.get('k0')).time >= START_MS + 100, await world.call('DEL k0')];
  const tooLong = until(() => stepCount > 20_000 || world.engine.stopped);
  expect(await Promise.race([commands(), tooLong])).toEqual([true, 1]);
});
