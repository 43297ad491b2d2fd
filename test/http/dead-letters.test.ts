import { expect, test } from 'vitest';
import { until } from '../support/world.ts';
import { startApi } from './api.ts';

/** Each name is the queue of one message, which is rejected into `dead`. */
async function withDeadLetters(names) {
  const api = await startApi();
  await api.call('POLICY SET all svc:* dead-letter dead');
  for (const name of names) {
    await api.world.db.queue(name).push('letter');
    await (await api.world.db.queue(name).pop())[0].reject();
  }
  const readyIn = (...keys) => Promise.all(keys.map(async (key) => (await api.world.db.queue(key).info()).ready));
  return { ...api, readyIn, sendBack: (body) => api.ok('POST', '/api/queues/dead/send-back', body) };
}

test('sending back can be kept to one origin, and to the letters that a dry run counted', async () => {
  const { call, readyIn, sendBack, world } = await withDeadLetters(['svc:mail', 'svc:billing', 'svc:mail']);
  const counts = await sendBack({ from: 'svc:mail', dryRun: true });
  expect([counts, await readyIn('dead')]).toEqual([{ moved: 2, left: 0, full: 0, others: 1, through: 3 }, [3]]);
  await call('QPUSH svc:mail late');
  await (await world.db.queue('svc:mail').pop())[0].reject();
  expect(await sendBack({ from: 'svc:mail', through: counts.through })).toEqual(counts);
  expect(await readyIn('svc:mail', 'svc:billing', 'dead')).toEqual([2, 0, 2]);
});

test.each(['max-length 3', 'max-bytes 20'])(
  'under %s, what does not fit stays, and displaces nothing',
  async (limit) => {
    const { call, sendBack, world } = await withDeadLetters(Array(5).fill('svc:mail'));
    await call(`POLICY SET limit svc:mail ${limit}`);
    await call('QPUSH svc:mail health');
    expect(await sendBack({})).toMatchObject({ moved: 2, left: 3, full: 3 });
    const bodies = (await world.db.queue('svc:mail').peek({ count: 9 })).map(({ body }) => body);
    expect(bodies).toEqual(['health', 'letter', 'letter']);
  },
);

/** Holds back a request's write until `meanwhile`, which was sent first, has run. */
async function overtake({ call, world }, meanwhile, request) {
  const { linked } = world.instance.services.clients;
  await call('CLIENT PAUSE 100000000 WRITE');
  const overtaking = world.connect().call(meanwhile);
  const answer = request();
  await until(() => [...linked.values()].some(({ parked, libraryName }) => parked && libraryName === 'http'));
  await call('CLIENT UNPAUSE');
  await overtaking;
  return answer;
}

test('a queue that fills up while the letters are on their way loses nothing', async () => {
  const api = await withDeadLetters(['svc:mail']);
  await api.call('POLICY SET limit svc:mail max-length 1');
  expect(await overtake(api, 'QPUSH svc:mail health', () => api.sendBack({}))).toMatchObject({ moved: 0, full: 1 });
});

test('a purge takes nothing after `through`, also when older messages leave while it waits', async () => {
  const api = await withDeadLetters(Array(6).fill('svc:mail'));
  const purge = (query) => api.ok('DELETE', `/api/queues/dead/messages?${query}`);
  expect([await purge('count=0'), await purge('count=1&through=4')]).toEqual([{ count: 0 }, { count: 1 }]);
  expect(await overtake(api, 'QPOP dead', () => purge('through=4'))).toEqual({ count: 2 });
  const { total, messages } = await api.get('/api/queues/dead/waiting?offset=1');
  expect([total, messages.map(({ id }) => id)]).toEqual([2, [6]]);
});
