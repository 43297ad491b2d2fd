import { expect, test } from 'vitest';
import { hasNats, startOneNats } from '../cluster/nats.ts';
import { ownerOf, STEADY, startNodes } from '../cluster/nodes.ts';
import { lasting, RawClient } from './raw-client.ts';

function connect({ output }, clientId, options) {
  return new RawClient(Number(output.stdout.match(/ mqtt=\S+:(\d+)/)[1])).connect(clientId, options);
}

test.skipIf(!hasNats)('a follower refuses clients, and has their sessions and wills once it takes over', async () => {
  const [owner, follower] = await startNodes(await startOneNats(), 2, { flags: [...STEADY, '--mqtt-port', 'auto'] });
  expect((await connect(follower, 'c')).connack.reasonCode).toBe(0x9c);
  const client = await connect(owner, 'c', { ...lasting(), will: { topic: 'a', payload: 'will', qos: 1 } });
  await client.subscribe('a', { qos: 2 });
  await client.publish('a', 'sent', { qos: 2, retain: true });
  const { messageId } = await client.next();
  await owner.kill('SIGTERM');
  const back = await connect(await ownerOf([follower]), 'c', lasting());
  expect(await back.take(2)).toMatchObject([{ messageId, dup: true }, { payload: Buffer.from('will') }]);
  await back.subscribe('#');
  expect(await back.payloads()).toEqual(['sent']);
});
