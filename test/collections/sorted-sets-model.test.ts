import { expect, test } from 'vitest';
import { seededRandom } from '../support/seeded-random.ts';
import { START_MS, tinyTuning, World } from '../support/world.ts';

const SETS = ['s1', 's2'];
const SORTED_SETS = ['z1', 'z2'];

/** Each key is a map from a name to its score and deadline. A set's scores are 1. */
class Model {
  nowMs = START_MS;
  keys = Object.fromEntries([...SETS, ...SORTED_SETS].map((key) => [key, new Map()]));

  advance(durationMs) {
    this.nowMs += durationMs;
    for (const members of Object.values(this.keys)) {
      for (const [name, { deadlineMs }] of members) if (deadlineMs <= this.nowMs) members.delete(name);
    }
  }

  ranked(key) {
    const members = this.keys[key];
    return [...members.keys()].sort().sort((a, b) => members.get(a).score - members.get(b).score);
  }

  put(key, name, score, deadlineMs = Infinity) {
    this.keys[key].set(name, { score, deadlineMs });
  }

  /** Returns how many were there. */
  remove(key, names) {
    return names.filter((name) => this.keys[key].delete(name)).length;
  }
}

/** Each makes one request, and does the same to the model. */
function actions(world, model, { below, pick }) {
  const same = async (request, reply) => expect(await world.call(...request), request.join(' ')).toEqual(reply);
  const name = () => `m${below(pick([6, 400]))}`;
  const names = () => [...new Set(Array.from({ length: pick([1, 2, 150]) }, name))];
  const score = () => below(30) - 10;
  return [
    async (key, members) => {
      const added = names();
      const newCount = added.filter((each) => !members.has(each)).length;
      if (SETS.includes(key)) {
        for (const each of added) model.put(key, each, 1, members.get(each)?.deadlineMs);
        return same(['SADD', key, ...added], newCount);
      }
      for (const each of added) model.put(key, each, score());
      return same(['ZADD', key, ...added.flatMap((each) => [members.get(each).score, each])], newCount);
    },
    (key) => {
      const gone = names();
      return same([`${key[0]}REM`, key, ...gone], model.remove(key, gone));
    },
    (key, members) => {
      const [timed, durationMs] = [names(), 1 + below(300)];
      for (const each of timed) if (members.has(each)) members.get(each).deadlineMs = model.nowMs + durationMs;
      const replies = timed.map((each) => (members.has(each) ? 1 : -2));
      return same([`${key[0]}PEXPIRE`, key, durationMs, 'MEMBERS', timed.length, ...timed], replies);
    },
    async (key, members) => {
      const count = below(5);
      if (SETS.includes(key)) {
        const popped = Math.min(count, members.size);
        return expect(model.remove(key, await world.call('SPOP', key, count))).toBe(popped);
      }
      const top = model.ranked(key).reverse().slice(0, count);
      await same(
        ['ZPOPMAX', key, count],
        top.flatMap((each) => [each, String(members.get(each).score)]),
      );
      model.remove(key, top);
    },
    async (key, members) => {
      const each = name();
      const member = members.get(each);
      if (SETS.includes(key)) {
        const target = pick(SETS);
        if (members.delete(each)) model.keys[target].set(each, member);
        return same(['SMOVE', key, target, each], member ? 1 : 0);
      }
      const step = score();
      model.put(key, each, (member?.score ?? 0) + step, member?.deadlineMs);
      await same(['ZINCRBY', key, step, each], String(members.get(each).score));
      return same(['ZRANK', key, each], model.ranked(key).indexOf(each));
    },
    async () => {
      const [key, min, max] = [pick(SORTED_SETS), score(), score()];
      const inside = model
        .ranked(key)
        .filter((each) => model.keys[key].get(each).score > min && model.keys[key].get(each).score <= max);
      await same(['ZRANGE', key, max, `(${min}`, 'BYSCORE', 'REV', 'LIMIT', 1, 70], inside.toReversed().slice(1, 71));
      return same(['ZREMRANGEBYSCORE', key, `(${min}`, max], model.remove(key, inside));
    },
    (key) => {
      const isSet = SETS.includes(key);
      const sources = [key, pick(isSet ? SETS : [...SETS, ...SORTED_SETS])];
      const [a, b] = sources.map((source) => model.keys[source]);
      const [verb, kept] = pick([
        ['UNION', [...a.keys(), ...b.keys()]],
        ['INTER', [...a.keys()].filter((each) => b.has(each))],
      ]);
      model.keys[key] = new Map();
      const highest = (each) => Math.max(...[a, b].map((source) => source.get(each)?.score ?? -Infinity));
      for (const each of kept) model.put(key, each, highest(each));
      const request = isSet
        ? [`S${verb}STORE`, key, ...sources]
        : [`Z${verb}STORE`, key, 2, ...sources, 'AGGREGATE', 'MAX'];
      return same(request, model.keys[key].size);
    },
    (key, members) => {
      const target = `${key[0]}${3 - key[1]}`;
      if (members.size > 0) model.keys[target] = structuredClone(members);
      return same(['COPY', key, target, 'REPLACE'], members.size > 0 ? 1 : 0);
    },
  ];
}

async function audit(world, model) {
  for (const [key, members] of Object.entries(model.keys)) {
    const ranked = model.ranked(key);
    const listed = await world.call(
      SETS.includes(key) ? `ZUNION 1 ${key} WITHSCORES` : `ZRANGE ${key} 0 -1 WITHSCORES`,
    );
    expect(listed, key).toEqual(ranked.flatMap((name) => [name, String(members.get(name).score)]));
    const deadlines = ranked.map((name) => members.get(name).deadlineMs).map((ms) => (ms === Infinity ? -1 : ms));
    const request = [`${key[0]}PEXPIRETIME`, key, 'MEMBERS', ranked.length + 1, ...ranked, 'none'];
    expect(await world.call(...request), key).toEqual([...deadlines, -2]);
  }
  world.check();
}

test.each([
  [1, tinyTuning],
  [2, tinyTuning],
  [3, { ...tinyTuning, packedCount: 128, packedBytes: 8192 }],
])('sets and sorted sets follow a model through time, checkpoints and power losses: seed %i', async (seed, tuning) => {
  const world = await World.start({ seed, tuning });
  const random = seededRandom(seed);
  const model = new Model();
  const [add, ...others] = actions(world, model, random);
  let changesDuringCheckpoints = 0;
  for (let step = 1; step <= 500; step++) {
    const key = random.pick([...SETS, ...SORTED_SETS]);
    if (world.engine.checkpointer.isRunning) changesDuringCheckpoints++;
    await (random.chance(0.3) ? add : random.pick(others))(key, model.keys[key]);
    const durationMs = random.below(10);
    model.advance(durationMs);
    if (step % 50 === 0) await world.restart(durationMs);
    else world.clock.jump(durationMs);
    if (step % 100 === 10) await world.idle();
    if (step % 10 === 0) await audit(world, model);
  }
  expect(changesDuringCheckpoints).toBeGreaterThan(50);
});
