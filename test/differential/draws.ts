import { seededRandom } from '../support/seeded-random.ts';
import { DRIFT_MS } from './blurs.ts';

const KEYS = ['a', 'b', 'c', 'key:1', 'key:2', '', '\xff\0\r\n'];
const ELEMENTS = ['x', 'y', 'z', 'X', '1', '', 'f\0\xfe'];
const PATTERNS = ['*', '?', '??*', 'key:*', '*:[12]', '[a-b]', '[^ax]', '[z-x]', '\\a', '[', '*\0*', 'a*', ''];
const TEXTS = ['', 'v', 'hello world', 'ohmytext', 'mynewtext', '\0\xff\r\n', 'long'.repeat(40), 'huge'.repeat(5000)];
const NOT_INTEGERS = ['', 'x', '1.5', ' 1', '1 ', '+1', '01', '-0', '-', '1e3', '9223372036854775808'];
const EXTREMES = [2n ** 31n, 2n ** 53n - 1n, 2n ** 53n + 1n, 2n ** 63n - 1n].flatMap((n) => [n, -n]);
const YEAR_2200_MS = Date.UTC(2200, 0, 1);

/** The arguments that families build their requests from. Few names, so that requests meet each other's keys. */
export function draws(seed) {
  const { below, chance, pick } = seededRandom(seed);
  const notInteger = () => pick(NOT_INTEGERS);
  const integer = () => {
    if (chance(0.8)) return below(21) - 10;
    return chance(0.3) ? notInteger() : String(pick([...EXTREMES, -(2n ** 63n)]));
  };
  const times = (count, draw) => Array.from({ length: count }, draw).flat();
  let lifetimeCount = 0;
  return {
    below,
    chance,
    pick,
    integer,
    notInteger,
    times,
    key: () => pick(KEYS),
    element: () => pick(ELEMENTS),
    pattern: () => pick(PATTERNS),
    value: () => (chance(0.4) ? integer() : pick(TEXTS)),
    /** Halves, which binary and decimal arithmetic agree on. */
    decimal: () => pick([below(41) / 2 - 10, '1e3', '-.5', '+5.', '25E-0', 'inf', 'nan', '', '1x']),
    database: () => (chance(0.85) ? below(2) : pick([-1, 16, 'x', ''])),
    some: (draw) => times(1 + below(3), draw),
    maybe: (...words) => (chance(0.4) ? words : []),
    /** For EX, PX, EXAT or PXAT. No two valid ones are near each other or the present, so timing decides nothing. */
    lifetime(unit) {
      if (chance(0.15)) return pick([0, -1, notInteger(), unit === 'PXAT' ? 'x' : '9223372036854775807']);
      const scrambled = (++lifetimeCount * 7919) % 100_003;
      const amountMs = (unit.endsWith('AT') ? YEAR_2200_MS : 0) + (scrambled + 10) * 10 * DRIFT_MS;
      return unit.startsWith('P') ? amountMs : amountMs / 1000;
    },
  };
}
