import { once } from 'node:events';
import mqtt from 'mqtt';
import { describe, expect, onTestFinished, test } from 'vitest';
import { canRun, launch, startEbbdb } from '../support/programs.ts';

async function start({ flags = [], ...options } = {}) {
  const server = await startEbbdb({ flags: ['--mqtt-port', 'auto', ...flags], ...options });
  return { ...server, port: Number(server.output.stdout.match(/ mqtt=\S+:(\d+)/)[1]) };
}

/** `messages` has those that come with the CONNACK too. */
async function connect({ port }, options) {
  const client = mqtt.connect({ host: '127.0.0.1', port, reconnectPeriod: 0, ...options });
  const messages = [];
  client.on('message', (_topic, _payload, packet) => messages.push(packet));
  onTestFinished(() => client.endAsync(true));
  await once(client, 'connect');
  const take = async (count) => {
    while (messages.length < count) await once(client, 'message');
    return messages.splice(0);
  };
  return Object.assign(client, { take });
}

test.each([4, 5])('mqtt.js of version %i gets each message once after kill -9', async (protocolVersion) => {
  const session = { protocolVersion, clientId: 'reader', clean: false, properties: { sessionExpiryInterval: 600 } };
  const first = await start();
  const reader = await connect(first, session);
  await reader.subscribeAsync('sensors/#', { qos: 2 });
  await reader.endAsync();
  const sender = await connect(first, { protocolVersion, will: { topic: 'sensors/state', payload: 'lost', qos: 1 } });
  sender.on('error', () => {});
  const sent = Array.from({ length: 200 }, (_, index) => String(index));
  await Promise.all(sent.map((payload) => sender.publishAsync('sensors/1', payload, { qos: 2 })));
  await first.kill();
  const back = await connect(await start({ dir: first.dir }), session);
  const payloads = (await back.take(sent.length + 1)).map(({ payload }) => String(payload));
  expect([payloads.filter((each) => each !== 'lost'), payloads.includes('lost')]).toEqual([sent, true]);
});

test('mqtt.js logs in, and asks and answers through aliases and a shared subscription', async () => {
  const server = await start({ flags: ['--requirepass', 'secret'] });
  await expect(connect(server, { protocolVersion: 5 })).rejects.toMatchObject({ code: 0x86 });
  const login = { protocolVersion: 5, username: 'default', password: 'secret' };
  const [asker, worker] = [
    await connect(server, { ...login, autoAssignTopicAlias: true }),
    await connect(server, login),
  ];
  await worker.subscribeAsync('$share/workers/ask', { qos: 1 });
  worker.on('message', (_topic, payload, { properties: { responseTopic, correlationData } }) =>
    worker.publish(responseTopic, `${payload}!`, { qos: 1, properties: { correlationData } }),
  );
  await asker.subscribeAsync('answers', { qos: 1, properties: { subscriptionIdentifier: 7 } });
  for (const word of ['a', 'b'])
    asker.publish('ask', word, {
      qos: 1,
      properties: { responseTopic: 'answers', correlationData: Buffer.from(word) },
    });
  expect(await asker.take(2)).toMatchObject(
    ['a', 'b'].map((word) => ({
      payload: Buffer.from(`${word}!`),
      properties: { correlationData: Buffer.from(word), subscriptionIdentifier: 7 },
    })),
  );
});

describe.skipIf(!canRun('sh', '-c', 'command -v mosquitto_sub'))('mosquitto-clients', () => {
  test.each(['mqttv311', 'mqttv5'])('of %s use a lasting session, retained messages and a will', async (version) => {
    const { port } = await start();
    const begin = (program, line) =>
      launch(program, ['-h', '127.0.0.1', '-p', port, '-V', version, ...line.split(' ')]);
    const run = async (program, line) => {
      const { code, stdout, stderr } = await begin(program, line).exited;
      expect([code, stderr]).toEqual([0, '']);
      return stdout;
    };
    await run('mosquitto_sub', '-c -i reader -q 2 -t home/+ -E');
    for (const qos of [1, 2]) await run('mosquitto_pub', `-q ${qos} -t home/door -m open${qos} -r`);
    expect(await run('mosquitto_sub', '-c -i reader -q 2 -t none -C 2 -F %q,%r,%p')).toBe('1,0,open1\n2,0,open2\n');
    const doomed = begin('mosquitto_sub', '-t home/# -v --will-topic wills --will-payload lost --will-retain');
    await doomed.printed(/^home\/door open2\n$/);
    await doomed.kill();
    expect(await run('mosquitto_sub', '-t wills -C 1')).toBe('lost\n');
  });
});
