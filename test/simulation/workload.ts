const CONDITIONS = [[], [], ['NX'], ['XX'], ['GT'], ['LT']];

/** Few names, so that commands meet each other's keys, and sizes on both sides of `tinyTuning`'s. */
function commandMakers({ below, pick, chance }) {
  const anyKey = () => `${pick(['s', 'h'])}${below(6)}`;
  const keyFor = (prefix) => (chance(0.05) ? anyKey() : `${prefix}${below(6)}`);
  const text = () => String(below(1000)).repeat(pick([1, 1, 2, 10, 30]));
  const ttl = () => 1 + below(pick([20, 300]));
  const database = () => below(3);
  const some = (make) => Array.from({ length: 1 + below(pick([2, 8])) }, make);
  const field = () => `f${below(12)}`;
  const fields = (items) => ['FIELDS', items.length, ...items.flat()];
  return [
    [8, () => ['SET', keyFor('s'), text(), ...pick([[], ['PX', ttl()], ['PX', ttl()], ['KEEPTTL']])]],
    [2, () => ['GET', keyFor('s')]],
    [2, () => ['GETEX', keyFor('s'), ...pick([['PERSIST'], ['PX', ttl()]])]],
    [3, () => ['APPEND', keyFor('s'), text()]],
    [3, () => ['SETRANGE', keyFor('s'), below(120), text()]],
    [2, () => ['DEL', anyKey(), anyKey()]],
    [5, () => ['PEXPIRE', anyKey(), chance(0.1) ? 0 : ttl(), ...pick(CONDITIONS)]],
    [1, () => ['PERSIST', anyKey()]],
    [2, () => ['PTTL', anyKey()]],
    [3, () => ['RENAME', anyKey(), anyKey()]],
    [3, () => ['COPY', anyKey(), anyKey(), 'DB', database(), ...pick([[], ['REPLACE']])]],
    [2, () => ['MOVE', anyKey(), database()]],
    [1, () => ['SELECT', database()]],
    [1, () => ['SWAPDB', database(), database()]],
    [1, () => [pick(['DBSIZE', 'DBSIZE', 'DBSIZE', 'FLUSHDB', 'FLUSHALL'])]],
    [8, () => ['HSET', keyFor('h'), ...some(() => [field(), text()]).flat()]],
    [5, () => ['HSETEX', keyFor('h'), 'PX', ttl(), ...fields(some(() => [field(), text()]))]],
    [2, () => ['HGET', keyFor('h'), field()]],
    [2, () => ['HLEN', keyFor('h')]],
    [3, () => ['HDEL', keyFor('h'), ...some(field)]],
    [6, () => ['HPEXPIRE', keyFor('h'), chance(0.1) ? 0 : ttl(), ...pick(CONDITIONS), ...fields(some(field))]],
    [2, () => ['HPERSIST', keyFor('h'), ...fields(some(field))]],
  ];
}

/**
 * Random steps: `{ command }`, `{ transaction }`, `{ advanceMs }`, `{ jumpMs }` after which commands meet what is
 * due before the sweep does, and `{ background }`, a command that starts work and changes no data.
 */
export function randomSteps(random, count) {
  const makers = commandMakers(random).flatMap(([weight, make]) => Array(weight).fill(make));
  const command = () => random.pick(makers)();
  return Array.from({ length: count }, () => {
    const roll = random.below(100);
    if (roll < 5) return { advanceMs: random.below(40) };
    if (roll < 10) return { jumpMs: random.below(40) };
    if (roll < 13) return { background: ['BGSAVE', 'SCHEDULE'] };
    if (roll < 18) return { transaction: [command(), command(), command()] };
    return { command: command() };
  });
}
