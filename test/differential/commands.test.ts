import { describe, expect, test } from 'vitest';
import { canRun } from '../support/programs.ts';
import { draws } from './draws.ts';
import { families } from './families/index.ts';
import { Pair } from './pair.ts';

// For a longer search: DIFFERENTIAL_SEED=7 DIFFERENTIAL_STEPS=50000. REDIS_SERVER names another Redis.
const SEED = Number(process.env.DIFFERENTIAL_SEED ?? 1);
const STEPS = Number(process.env.DIFFERENTIAL_STEPS ?? 3000);
const STEPS_BETWEEN_AUDITS = 200;

async function start(protocol) {
  const pair = await Pair.start();
  const client = await pair.connect(protocol);
  const listener = (await pair.connect(protocol)).record();
  await client.same('CONFIG SET notify-keyspace-events KEAmn');
  await listener.sameBytes('PSUBSCRIBE __key*');
  return { pair, client, listener };
}

/** Now and then an argument is lost or added, unless that could make the reply depend on chance or timing. */
function drawRequest(d, name, { args, isFragile }) {
  const request = [d.chance(0.1) ? name.toLowerCase() : name, ...args(d)];
  if (isFragile || d.chance(0.93)) return request;
  return d.chance(0.5) && request.length > 1 ? request.slice(0, -1) : [...request, 'extra'];
}

describe.skipIf(!canRun('redis-server', '--version')).each([2, 3])('RESP%i', (protocol) => {
  test('random requests get the same replies and events, and leave the same data', async () => {
    const { pair, client, listener } = await start(protocol);
    const known = families.filter(({ since }) => pair.has(since));
    const commands = Object.assign({}, ...known.map((family) => family.commands));
    const names = Object.keys(commands).filter((name) => pair.has(commands[name].since));
    const same = (request) => client.same(request, commands[request[0].toUpperCase()].blur);
    const d = draws(SEED * 10 + protocol);
    const answered = new Set();
    for (let step = 1; step <= STEPS; step++) {
      const name = d.pick(names);
      if (!((await same(drawRequest(d, name, commands[name]))) instanceof Error)) answered.add(name);
      await listener.sameBytes();
      if (step % STEPS_BETWEEN_AUDITS > 0) continue;
      for (const key of await same(['KEYS', '*'])) {
        const type = await same(['TYPE', key]);
        const requests = known.filter((family) => family.type === type).flatMap(({ contents }) => contents(key));
        for (const request of [['PEXPIRETIME', key], ...requests]) await same(request);
      }
    }
    expect(answered.size, 'commands that were not always refused').toBeGreaterThan(names.length * 0.9);
  });

  test.for(families)('the edges of $name', async ({ since, script }, { skip }) => {
    const { pair, client, listener } = await start(protocol);
    skip(!pair.has(since), `needs Redis ${since}`);
    await client.script(script);
    expect(await listener.sameBytes()).toContain('__keyevent@0__');
  });
});
