import { Slice } from '../../src/memory/slice.ts';
import { fromMessage } from '../../src/protocols/mqtt/broker/publication.ts';
import { copyMessage } from '../../src/values/queue/bodies.ts';

/** More subscribers than a publish serves in its own commit. */
export const CROWD = 520;

/** Makes disconnected persistent sessions without the cost of sockets. They are named `crowd0` and so on. */
export function addCrowd({ broker, engine }, filter, qos = 1, count = CROWD) {
  engine.runner.run('client', () => {
    for (let index = 0; index < count; index++) {
      const opening = { clientId: `crowd${index}`, isClean: true, expirySeconds: 3600, willDelaySeconds: 0 };
      const { session } = broker.sessions.open({ user: { name: 'default' } }, opening, { receiveMaximum: 1 });
      broker.subscribe(session, filter, { qos, skipsOwn: false, keepsRetain: false, ids: [] }, false);
      broker.sessions.leave(session);
    }
  });
}

/** The distinct contents of the crowd's queues, each as its payloads with spaces between. */
export function crowdQueues({ broker }) {
  const payloadsOf = ({ queue }) =>
    (queue?.roster.ready(Infinity) ?? []).map((row) => fromMessage(copyMessage(queue, row), 0).payload).join(' ');
  const crowd = [...broker.sessions.byClientId].filter(([clientId]) => clientId.startsWith('crowd'));
  return [...new Set(crowd.map(([, session]) => payloadsOf(session)))];
}

/** Keeps the next pending messages from being handed out in the background, until the returned function is called. */
export function holdFanOut({ broker: { fanOut } }) {
  let resume;
  const resumed = new Promise((resolve) => (resume = resolve));
  const work = fanOut.work.bind(fanOut);
  fanOut.work = function* () {
    yield resumed;
    yield* work();
  };
  return resume;
}

export function will(payload) {
  const [topic, properties] = [Slice.of('all'), Slice.EMPTY];
  const rest = { qos: 1, isRetained: false, lifetimeMs: Infinity, subscriptionIds: [], share: '' };
  return { topic, payload: Slice.of(payload), properties, ...rest };
}
