import { expect, test } from 'vitest';
import { seeds } from '../support/seeds.ts';
import { until } from '../support/world.ts';
import { markersOn } from './markers.ts';
import { ERASE_MS, Trial } from './trial.ts';

const HOWS = ['losePower', 'killProcess'];

test.each(seeds(6))('what has ended leaves the disk in time, through crashes: seed %i', async (seed) => {
  const trial = await Trial.start(seed);
  const { random, world } = trial;
  let rewrittenCount = 0;
  for (let round = 0; round < 40; round++) {
    await trial.work(20);
    const { eraser } = world.engine;
    const { rewrittenSegments } = eraser;
    const strikeAt = random.chance(0.5) ? 1 + random.below(150) : 0;
    await trial.crashingAt(strikeAt, random.pick(HOWS), () => trial.pass(random.below(ERASE_MS / 4)));
    rewrittenCount += eraser.rewrittenSegments - rewrittenSegments;
    await trial.check();
  }
  expect(rewrittenCount).toBeGreaterThan(0);
});

test.each(seeds(6))('ERASE leaves only what is live, while other clients write: seed %i', async (seed) => {
  const trial = await Trial.start(seed);
  for (let round = 0; round < 8; round++) {
    await trial.work(60);
    const ended = [...trial.endedMs.keys()];
    const erased = trial.world
      .connect()
      .call('ERASE')
      .then((reply) => [reply, markersOn(trial.world.disk)]);
    await trial.work(30);
    const [reply, found] = await erased;
    expect([reply, ended.filter((each) => found.has(each))]).toEqual(['OK', []]);
    if (round % 2 === 1) await trial.world.restart();
    await trial.check();
  }
});

test.each(seeds(4))('an erasure keeps what clients and upkeep do between its disk calls: seed %i', async (seed) => {
  const trial = await Trial.start(seed);
  const { random, world } = trial;
  for (let round = 0; round < 8; round++) {
    await trial.work(60);
    const held = [];
    world.disk.onCall = (operation, name) =>
      /^(checkpoint|erasure)/.test(name) &&
      random.chance(operation === 'create' ? 1 : 0.2) &&
      new Promise((resume) => held.push(resume));
    let reply;
    void world
      .connect()
      .call('ERASE')
      .then((given) => (reply = given));
    while (reply === undefined) {
      await until(() => held.length > 0 || reply !== undefined);
      await trial.work(random.below(40));
      for (const resume of held.splice(0)) resume();
    }
    world.disk.onCall = () => {};
    for (const resume of held) resume();
    expect(reply).toBe('OK');
    await trial.check();
    if (round % 2 === 1) await trial.world.restart();
  }
  await trial.check();
});

test.each(HOWS)('%s at any disk call of an erasure loses nothing, and the erasure still ends in time', async (how) => {
  let strikeAt = 1;
  for (let hasCrashed = true; hasCrashed; strikeAt += 3) {
    const trial = await Trial.start(1);
    await trial.work(120);
    await trial.world.idle();
    hasCrashed = await trial.crashingAt(strikeAt + HOWS.indexOf(how), how, () => trial.pass(ERASE_MS));
    await trial.check();
    await Promise.all([trial.world.stop(), trial.twin.stop()]);
  }
  expect(strikeAt).toBeGreaterThan(60);
});
