// What clients saw of a cluster, and the promises that it is checked against.
//
// An operation is `{ kind, startMs, endMs, outcome, … }`. Its outcome is `ok`, `refused` if it certainly did nothing,
// or `unknown` if its answer was lost. Times are from one monotonic clock, and every `ok` came from an owner.

const of = (history, kind, outcome = 'ok') => history.filter((each) => each.kind === kind && each.outcome === outcome);

/** The distinct values that each key was seen with. */
function valuesByKey(pairs) {
  const values = new Map();
  for (const [key, value] of pairs) values.set(key, (values.get(key) ?? new Set()).add(value));
  return values;
}

function countsOf(items) {
  const counts = new Map();
  for (const item of items) counts.set(item, (counts.get(item) ?? 0) + 1);
  return (item) => counts.get(item) ?? 0;
}

/** What was acknowledged took effect once, what was refused never, and the rest at most once. */
export function* checkOnce(history, kind, items, never, twice) {
  const countOf = countsOf(items);
  for (const { id, outcome } of history.filter((each) => each.kind === kind)) {
    if (countOf(id) > 1) yield [twice, `${kind} ${id}`];
    else if (countOf(id) === 0 && outcome === 'ok') yield [never, `${kind} ${id}`];
    else if (countOf(id) === 1 && outcome === 'refused') yield ['refused write stored', `${kind} ${id}`];
  }
}

/** Whatever begins after a value was answered must see that value, or a later one. */
export function* checkCounter(history, final) {
  const increments = of(history, 'increment');
  const answered = [...increments, ...of(history, 'read')];
  const byEnd = answered.toSorted((a, b) => a.endMs - b.endMs);
  let [ended, highest] = [0, 0];
  for (const { kind, startMs, value } of answered.toSorted((a, b) => a.startMs - b.startMs)) {
    for (; byEnd[ended].endMs < startMs; ended++) highest = Math.max(highest, byEnd[ended].value);
    if (kind === 'read' && value < highest) yield ['stale read', `${value} after ${highest}`];
    if (kind === 'increment' && value <= highest) yield ['lost write', `an increment gave ${value} after ${highest}`];
  }
  const countOf = countsOf(increments.map(({ value }) => value));
  for (const { value } of answered) {
    if (countOf(value) > 1) yield ['lost write', `two increments gave ${value}`];
    if (value > final.counter) yield ['lost write', `the counter was ${value}, and ends at ${final.counter}`];
  }
  if (final.counter > increments.length + of(history, 'increment', 'unknown').length)
    yield ['written twice', `the counter ends at ${final.counter}`];
}

/** Two owners that each end a key give it two entries in the feed, though only one may be left. */
function* checkExpiries(history, final) {
  const seen = valuesByKey([...of(history, 'feed').flatMap(({ entries }) => entries), ...final.feed]);
  for (const [key, ids] of seen) if (ids.size > 1) yield ['expiry twice', `${key} as ${[...ids]}`];
  const ended = final.feed.map(([key]) => key);
  yield* checkOnce(history, 'expiring', ended, 'expiry never', 'expiry twice');
}

function* checkTimers(history, final) {
  const rings = final.machines.flatMap(([id, ringCount]) => Array(ringCount).fill(id));
  yield* checkOnce(history, 'machine', rings, 'timer never', 'timer twice');
}

/** A firing is a number, a time and a message. Its timer is the `nextMs` that the firing before it left. */
function* checkFirings(history, final) {
  const sightings = [...of(history, 'job'), final.job];
  const times = valuesByKey(sightings.map(({ runCount, lastMs }) => [runCount, lastMs]));
  for (const [runCount, each] of times) if (each.size > 1) yield ['firing twice', `run ${runCount} at ${[...each]}`];
  for (const { runCount, messageCount, nextMs, nowMs } of sightings) {
    const [followingMs] = times.get(runCount + 1) ?? [Infinity];
    if (followingMs < nextMs) yield ['firing twice', `run ${runCount + 1} came before its time`];
    if (messageCount > runCount) yield ['firing twice', `${messageCount} messages after ${runCount} runs`];
    if (messageCount < runCount) yield ['firing never', `${messageCount} messages after ${runCount} runs`];
    if (nextMs <= nowMs || (nextMs <= final.job.nowMs && runCount >= final.job.runCount))
      yield ['firing never', `the one at ${nextMs}`];
  }
}

function* checkQueue(history, final) {
  const acks = of(history, 'ack').filter(({ count }) => count === 1);
  const gone = [...acks.map(({ id }) => id), ...final.queue];
  const countOf = countsOf(gone);
  const mayBeGone = new Set(of(history, 'ack', 'unknown').map(({ id }) => id));
  gone.push(...[...mayBeGone].filter((id) => countOf(id) === 0));
  yield* checkOnce(history, 'push', gone, 'lost write', 'consumed twice');
  const ackedAtMs = new Map(acks.map(({ id, endMs }) => [id, endMs]));
  for (const { id, startMs } of of(history, 'pop'))
    if (startMs > ackedAtMs.get(id)) yield ['lost write', `${id} came again after its acknowledgement`];
}

/** Each kind of broken promise that the history and the state at its end show, with one example. */
export function check(history, final) {
  const checks = [checkCounter, checkExpiries, checkTimers, checkFirings, checkQueue];
  return Object.fromEntries([
    ...history
      .filter(({ outcome }) => outcome === 'wrong')
      .map(({ kind, error }) => ['wrong answer', `${kind}: ${error}`]),
    ...checkOnce(history, 'append', final.list, 'lost write', 'written twice'),
    ...checks.flatMap((each) => [...each(history, final)]),
  ]);
}
