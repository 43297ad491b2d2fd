/** Asks for a split without waiting, unless there are enough shards. */
export function splitUpTo(world, count) {
  const { ranges, split } = world.map ?? { ranges: [] };
  if (ranges.length < count || split?.fault) void world.send('SHARDS SPLIT CONFIRM');
}

/** Each does its harm to a running node or to the store, and returns how to mend it. */
export const harms = {
  kill(node, { random }) {
    node.kill(random.pick(['killProcess', 'losePower']));
    return () => node.start();
  },
  stop(node, world) {
    // A process that has no supervisor yet exits at once.
    if (node.supervisor === undefined) return harms.kill(node, world);
    void node.supervisor.stop();
    return () => world.time.until(() => node.exit !== undefined).then(() => node.start());
  },
  pause: (node) => node.process.freeze('paused'),
  cut({ run }) {
    run.isCut = true;
    return () => (run.isCut = false);
  },
  outage(_, { store }) {
    store.isDown = true;
    return () => (store.isDown = false);
  },
  join(_, world) {
    if (world.servers.length < 4) world.add();
    return () => {};
  },
};
