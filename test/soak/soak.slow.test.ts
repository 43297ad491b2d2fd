import { randomInt } from 'node:crypto';
import { expect, test } from 'vitest';
import { toMilliseconds } from '../../src/host/duration.ts';
import { ShardSoak } from './shard-soak.ts';
import { Soak } from './soak.ts';

const { SOAK_SEED, SOAK_DURATION } = process.env;

/** About a minute's worth. */
const SEEDS = Array.from({ length: 21 }, (_, index) => index + 1);

/** A seed takes about two seconds. */
const HANG_MS = 100_000;

/** Each seed that is a multiple of this also has a run with shards. */
const SHARDED_EVERY = 7;

const PATHS = [
  'losePower killProcess failCall failSync noSpace stop MISCONF OOM recoveries probes rests expiries ties',
  'misdatings evictions scripts dumps keptContents amqpConfirms amqpDeliveries amqpDeadLetters mqttDeliveries mqttWills',
  'erasures eraseCommands redactedSegments droppedGenerations queueServices migrations',
  'shardFaults shardMessages shardKeysKept',
].flatMap((line) => line.split(' '));

async function run(seed, totals = {}) {
  const soaks = [new Soak(seed), ...(seed % SHARDED_EVERY === 0 ? [new ShardSoak(seed)] : [])];
  const { promise: hung, cancel } = failAfter(HANG_MS);
  try {
    const hashes = [];
    for (const soak of soaks) {
      hashes.push(await Promise.race([soak.run(), hung]));
      for (const [name, count] of Object.entries(soak.counts)) totals[name] = (totals[name] ?? 0) + count;
    }
    return hashes[0];
  } catch (cause) {
    throw new Error(`seed ${seed} fails. To repeat it: npm run soak -- --seed ${seed}`, { cause });
  } finally {
    cancel();
  }
}

function failAfter(delayMs) {
  let timer;
  const promise = new Promise((_, reject) => (timer = setTimeout(() => reject(new Error('the run hangs')), delayMs)));
  return { promise, cancel: () => clearTimeout(timer) };
}

if (SOAK_SEED !== undefined) {
  test(`seed ${SOAK_SEED}`, () => run(Number(SOAK_SEED)));
} else if (SOAK_DURATION !== undefined) {
  test(`fresh seeds for ${SOAK_DURATION}`, { timeout: 0 }, async () => {
    const endMs = performance.now() + toMilliseconds(SOAK_DURATION);
    const totals = { seeds: 0 };
    const firstSeed = randomInt(2 ** 30);
    console.log(`from seed ${firstSeed} up`);
    do await run(firstSeed + totals.seeds++, totals);
    while (performance.now() < endMs);
    console.log(totals);
  });
} else {
  test('everything together keeps its promises, through every sort of fault', { timeout: 0 }, async () => {
    const totals = {};
    for (const seed of SEEDS) await run(seed, totals);
    expect(
      PATHS.filter((path) => !(totals[path] >= 10)),
      'what the runs have hardly met',
    ).toEqual([]);
  });

  test('a seed always gives the same run, and another seed another', async () => {
    const hashes = [await run(1), await run(2), await run(1), await run(2)];
    expect(hashes.slice(2)).toEqual(hashes.slice(0, 2));
    expect(hashes[0]).not.toBe(hashes[1]);
  });
}
