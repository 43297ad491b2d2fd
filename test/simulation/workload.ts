import { kinds } from './kinds/index.ts';
import { keys } from './kinds/keys.ts';

/** These change which policy a key has. They reach the keys over several turns, which no transaction waits for. */
export const isPolicyChange = ([name]) => name === 'POLICY' || name === 'SWAPDB';

/** Few names, so that commands meet each other's keys, and sizes on both sides of `tinyTuning`'s. */
function commandMakers(random, chosen) {
  const { below, pick, chance } = random;
  const anyKey = () => `${pick(chosen).prefix}${below(pick([3, 6]))}`;
  const draws = {
    ...random,
    anyKey,
    text: () => String(below(1000)).repeat(pick([1, 1, 2, 10, 30])),
    ttl: () => 1 + below(pick([20, 300])),
    database: () => below(3),
    some: (make) => Array.from({ length: 1 + below(pick([2, 8])) }, make),
  };
  return [keys, ...chosen].flatMap(({ makers, prefix }) =>
    makers({ ...draws, key: (count = 6) => (chance(0.05) ? anyKey() : `${prefix}${below(count)}`) }),
  );
}

/**
 * Random steps: `{ command }`, `{ transaction }`, `{ advanceMs }`, `{ jumpMs }` after which commands meet what is
 * due before the sweep does, and `{ background }`, a command that starts work and changes no data.
 * A step with `whenIdle` first waits for all background work. The next step waits for one that `isAlone`.
 */
export function randomSteps(random, count, chosen = kinds) {
  const makers = commandMakers(random, chosen).flatMap(([weight, make]) => Array(weight).fill(make));
  const draw = () => {
    const drawn = random.pick(makers)();
    return Array.isArray(drawn) ? { command: drawn } : drawn;
  };
  const commands = () => {
    const { command, transaction = [command] } = draw();
    return transaction.filter((each) => !isPolicyChange(each));
  };
  return Array.from({ length: count }, () => {
    const roll = random.below(100);
    if (roll < 5) return { advanceMs: random.below(40) };
    if (roll < 10) return { jumpMs: random.below(40) };
    if (roll < 13) return { background: ['BGSAVE', 'SCHEDULE'] };
    if (roll < 18) return { transaction: [...commands(), ...commands(), ...commands()] };
    return draw();
  });
}

/** Adds steps `{ spills: true }`, which start to spill every value that can be. */
export function withSpills(random, steps) {
  return steps.flatMap((step) => (random.chance(0.12) ? [{ spills: true }, step] : [step]));
}
