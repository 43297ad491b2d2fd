const KEYS = ['a1', 'a2', 'b1', 'b2', 'c', 'c1'];
const PATTERNS = ['a*', 'b*', '*1', '[ab]?', '[abc]*', '[abc]*', 'c'];
export const FEEDS = ['feed', 'other-feed'];

/**
 * Draws steps. With `overlaps`, transactions change policies and go on before the changes have reached the keys.
 * Lifetimes are then too short for a read to round them up, which would depend on who came first.
 */
export function stepsOf(random, overlaps) {
  const { below, chance, pick } = random;
  const key = () => pick(KEYS);
  const field = () => `f${below(7)}`;
  const value = () => 'v'.repeat(below(30)) + below(1000);
  const durationMs = () => 1 + below(pick([30, 400]));
  const maybe = (...words) => (chance(0.5) ? words : []);
  const lifetime = () => pick([[], [], ['KEEPTTL'], ['PX', durationMs()]]);
  const condition = () => maybe(pick(['NX', 'XX', 'GT', 'LT']));
  const ttl = () => pick(['none', '40ms', '90ms', ...(overlaps ? ['70ms'] : ['200ms', '201ms', '500ms'])]);
  const policy = () => {
    if (chance(0.2)) return ['POLICY', 'DEL', pick([...'pqrs'])];
    const settings = [
      ...maybe('ttl', ttl()),
      ...maybe('element-ttl', ttl()),
      ...maybe('refresh', pick(['write', 'access', 'access', 'never', 'never', 'none'])),
    ];
    if (settings.length === 0 || chance(0.6)) settings.push('feed', pick([...FEEDS, ...FEEDS, 'none']));
    return ['POLICY', 'SET', pick([...'pqrs']), pick(PATTERNS), ...settings, ...maybe('priority', below(3) - 1)];
  };
  const commands = [
    () => ['SET', key(), value(), ...lifetime()],
    () => ['APPEND', key(), value()],
    ...Array(5).fill(() => ['HSET', key(), field(), value()]),
    () => ['HSETEX', key(), ...lifetime(), 'FIELDS', 1, field(), value()],
    () => [pick(['GET', 'GET', 'HGETALL', 'PTTL']), key()],
    () => [pick(['HGET', 'HGET', 'HGET', 'HDEL']), key(), field()],
    () =>
      pick([
        ['PEXPIRE', key(), durationMs(), ...condition()],
        [pick(['PERSIST', 'DEL']), key()],
      ]),
    () => ['HPEXPIRE', key(), durationMs(), ...condition(), 'FIELDS', 1, field()],
    () => ['HPERSIST', key(), 'FIELDS', 1, field()],
    () => ['RENAME', key(), key()],
    () =>
      pick([
        ['MOVE', key(), below(2)],
        ['COPY', key(), key(), 'DB', below(2), 'REPLACE'],
      ]),
  ];
  const command = () => pick(commands)();
  const change = () => (chance(0.8) ? policy() : chance(0.85) ? ['SWAPDB', 0, 1] : [pick(['FLUSHDB', 'FLUSHALL'])]);
  const queued = () => (overlaps && chance(0.3) ? change() : command());
  return () => {
    if (chance(0.12)) return { [pick(['advanceMs', 'jumpMs'])]: below(pick([15, 40, 120])) };
    if (chance(0.02)) return { saves: true };
    if (chance(0.15)) return { index: below(2), commands: Array.from({ length: 2 + below(8) }, queued) };
    return { index: below(2), commands: [chance(0.15) ? change() : command()] };
  };
}
