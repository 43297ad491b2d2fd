import { about } from '../blurs.ts';

function fields(d) {
  const names = d.some(d.element);
  return ['FIELDS', d.chance(0.9) ? names.length : d.integer(), ...names];
}

const expiring = (unit) => ({
  args: (d) => [d.key(), d.lifetime(unit), ...d.maybe(d.pick(['NX', 'XX', 'GT', 'lt'])), ...fields(d)],
});
const asking = (unitMs) => ({ args: (d) => [d.key(), ...fields(d)], blur: about(unitMs) });

export const fieldLifetimes = {
  name: 'field lifetimes',
  since: '7.4',
  type: 'hash',
  contents: (key) => [['HPEXPIRETIME', key, 'FIELDS', 4, 'x', 'y', 'z', '']],
  commands: {
    HEXPIRE: expiring('EX'),
    HPEXPIRE: expiring('PX'),
    HEXPIREAT: expiring('EXAT'),
    HPEXPIREAT: expiring('PXAT'),
    HTTL: asking(1000),
    HPTTL: asking(1),
    HEXPIRETIME: asking(1000),
    HPEXPIRETIME: asking(1),
    HPERSIST: { args: (d) => [d.key(), ...fields(d)] },
  },
  script: `
    HSET h f 1; HPEXPIREAT h 7258118400001 FIELDS 1 f; HEXPIRETIME h FIELDS 1 f; HPEXPIRETIME h FIELDS 1 f
    HPEXPIREAT h 7258118400001 GT FIELDS 1 f; HPEXPIREAT h 7258118400001 LT FIELDS 1 f
    HINCRBY h f 1; HINCRBYFLOAT h f 1; HPEXPIRETIME h FIELDS 1 f; HSCAN h 0 NOVALUES; SCAN 0 NOVALUES
    HPEXPIREAT h 70368744177663 FIELDS 1 f; HPEXPIREAT h 70368744177664 FIELDS 1 f; HPEXPIRE h 281474976710655 FIELDS 1 f
    HEXPIREAT h 70368744177 FIELDS 1 f; HEXPIREAT h 281474976711 FIELDS 1 f; HPEXPIREAT h 1 FIELDS 2 f f; EXISTS h`,
};
