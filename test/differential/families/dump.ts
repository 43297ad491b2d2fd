import { bytes, listpack, payload, text } from '../../transfer/by-hand.ts';
import { shape } from '../blurs.ts';

const GOOD = [
  [0, text('v')],
  [0, 0xc0, 7],
  [18, 1, 2, listpack('x', 1)],
  [2, 2, text('x'), text('y')],
  [17, listpack('x', '1.5', 'y', 2)],
  [16, listpack('x', 'v')],
].map((body) => payload(10, body));

const BAD = [bytes(), bytes('0123456789abc'), payload(99, 0, text('v')), payload(10, 8, 0), payload(10, 1, 0)];

function option(d) {
  return d.pick([['REPLACE'], ['replace'], ['IDLETIME', d.pick([5, -1, 'x'])], ['FREQ', d.pick([5, 256, -1])]]);
}

function lifetime(d) {
  const unit = d.pick(['PX', 'PXAT']);
  const amount = d.chance(0.5) ? 0 : d.lifetime(unit);
  // Redis lets the sum of now and the largest lifetime wrap around.
  return [amount === '9223372036854775807' ? 0 : amount, unit === 'PXAT' ? ['ABSTTL'] : []];
}

export const dump = {
  name: 'dump',
  commands: {
    DUMP: { args: (d) => [d.key()], blur: shape },
    RESTORE: {
      args(d) {
        const [amount, unit] = lifetime(d);
        const dumped = d.pick(d.chance(0.85) ? GOOD : BAD).toString('latin1');
        return [d.key(), amount, dumped, ...d.times(d.below(3), () => option(d)), ...unit];
      },
      isFragile: true,
    },
  },
  script: `
    DUMP none; DUMP; SET k v; RESTORE k 0; RESTORE k 0 x; RESTORE k x x; RESTORE k x x REPLACE; RESTORE k -1 x REPLACE
    RESTORE k 0 x REPLACE; RESTORE k 0 x WHAT; RESTORE k 0 x IDLETIME; RESTORE k 0 x FREQ
    RESTORE k 0 x IDLETIME 1 FREQ 1; RESTORE k 0 x FREQ 1 IDLETIME 1; RESTORE k 0 x FREQ 1 FREQ 256; GET k`,
};
