import { assign, cancel, enqueueActions, fromPromise, raise, sendParent, sendTo, setup } from 'xstate';

export const EVENTS = ['A', 'B', 'C', 'D'];

const DELAYS_MS = [10, 20, 30, 50];

const sometimesDelayed = (delay) => (delay === DELAYS_MS[0] ? { delay } : undefined);

/**
 * A random statechart. `world` hears of its side effects, and settles its services. Every action leaves a trace in the
 * context, so a wrong order shows. Raised and sent events spend `fuel`, which only a client's event or a timer refills,
 * so each step ends.
 */
export function randomMachine(random, world, depth = 0) {
  const pick = (items) => items[random.below(items.length)];
  const chance = (percent) => random.below(100) < percent;
  const hasChild = depth < 2 && chance(depth === 0 ? 70 : 30);
  const child = hasChild ? randomMachine(random, world, depth + 1) : undefined;
  const nodes = [];
  let markCount = 0;

  const mark = () => {
    const number = ++markCount;
    return assign({ trace: ({ context }) => (context.trace * 31 + number) % 1_000_003 });
  };
  const fuelled = (act) =>
    enqueueActions(({ context, enqueue }) => {
      if (context.fuel <= 0) return;
      enqueue.assign({ fuel: context.fuel - 1 });
      act(enqueue);
    });
  const action = () => {
    const [type, id, delay] = [pick(EVENTS), `t${random.below(3)}`, pick(DELAYS_MS)];
    const name = `${depth}.${++markCount}`;
    return pick([
      mark(),
      mark(),
      ({ context, event }) => world.acted(`${name} ${context.trace} ${event.type}`),
      { type: 'named', params: ({ context }) => `${name} ${context.trace}` },
      fuelled((enqueue) => enqueue(raise({ type, isRaised: true }))),
      fuelled((enqueue) => [cancel(id), raise({ type, isLate: true }, { delay, id })].forEach(enqueue)),
      fuelled((enqueue) => enqueue(raise({ type, isLate: true }, { delay, id }))),
      cancel(id),
      depth === 0
        ? mark()
        : fuelled((enqueue) => enqueue(sendParent({ type, isChilds: true }, sometimesDelayed(delay)))),
    ]);
  };
  const actions = () => Array.from({ length: random.below(3) }, action);

  const node = (level, parent, type) => {
    const made = { id: `s${nodes.length}`, type, entry: actions(), exit: actions() };
    nodes.push({ made, parent });
    if (type !== 'compound' && type !== 'parallel') return made;
    const childType = () => (level >= 2 || chance(55) ? 'atomic' : pick(['compound', 'parallel']));
    const types = Array.from({ length: 2 + random.below(2) }, type === 'parallel' ? () => 'compound' : childType);
    if (type === 'compound' && chance(level === 0 && depth === 0 ? 10 : 40)) types.push('final');
    made.states = Object.fromEntries(types.map((each, index) => [`k${index}`, node(level + 1, made, each)]));
    if (type === 'compound') made.initial = 'k0';
    if (level > 0 && chance(50)) {
      made.states.past = { id: `s${nodes.length}`, type: 'history', history: pick(['shallow', 'deep']) };
      nodes.push({ made: made.states.past, parent: made });
    }
    return made;
  };
  const root = node(0, undefined, chance(30) ? 'parallel' : 'compound');

  const transition = (source, parent) => {
    const far = nodes.slice(1);
    const near = far.filter((each) => each.parent === parent && parent?.type === 'compound');
    const target = pick(chance(60) && near.length > 0 ? near : far).made;
    const modulus = 2 + random.below(3);
    return {
      target: chance(85) ? `#${target.id}` : undefined,
      reenter: source !== root && chance(40),
      guard: chance(25) ? ({ context }) => context.trace % modulus !== 0 : undefined,
      actions: actions(),
    };
  };
  const spending = (each, isFree = () => false) => ({
    ...each,
    guard: (args) => (isFree(args.event) || args.context.fuel > 0) && (each.guard?.(args) ?? true),
    actions: [assign({ fuel: ({ context, event }) => context.fuel - (isFree(event) ? 0 : 1) }), ...each.actions],
  });
  const refuelling = (each) => ({ ...each, actions: [assign({ fuel: 3 }), ...each.actions] });

  for (const { made, parent } of nodes.filter((each) => !['final', 'history'].includes(each.made.type))) {
    const next = () => transition(made, parent);
    made.on = Object.fromEntries(
      EVENTS.filter(() => chance(35)).map((type) => [type, spending(next(), ({ isChilds }) => !isChilds)]),
    );
    if (chance(45)) made.after = { [chance(20) ? 'varying' : pick(DELAYS_MS)]: refuelling(next()) };
    if (chance(12)) made.always = spending(next());
    if (made !== root && made.states && chance(50)) made.onDone = spending(next());
    if (chance(25)) {
      const input = ({ context }) => `${depth}.${made.id} ${context.trace}`;
      const took = assign({ got: ({ event }) => event.output ?? event.error.message });
      const ending = (each) => ({ ...each, guard: undefined, actions: [took, ...each.actions] });
      made.invoke = { src: 'service', input, onDone: ending(next()), onError: ending(next()) };
    } else if (hasChild && chance(30)) {
      const id = `child of ${made.id}`;
      made.invoke = { src: 'child', id, onDone: spending(next()) };
      if (chance(30)) made.entry.push(sendTo(id, { type: pick(EVENTS) }));
      // By its name it could be missing, when another region's transition has just left the state.
      const to = ({ self }) => self.getSnapshot().children[id];
      made.on[pick(EVENTS)] = spending({
        guard: ({ event }) => !event.isRaised,
        actions: [sendTo(to, { type: pick(EVENTS) }, sometimesDelayed(pick(DELAYS_MS)))],
      });
    }
  }
  root.on.FUEL = refuelling({ actions: [] });

  return setup({
    actors: { service: fromPromise(world.called), ...(hasChild && { child }) },
    actions: { named: (_, text) => world.acted(text) },
    delays: { varying: ({ context }) => 10 + 10 * (context.trace % 4) },
  }).createMachine({ ...root, context: () => ({ trace: 0, fuel: 3 }), output: ({ context }) => context.trace });
}
