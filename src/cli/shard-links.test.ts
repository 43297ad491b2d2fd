import { expect, test } from 'vitest';
import { World } from '../../test/support/world.ts';
import { withShards } from './shard-links.ts';

async function served(settings) {
  const world = await World.start({ settings });
  const { port } = await world.db.listen({ port: 0 });
  const write = (url) => withShards(url.replace('HOST', `127.0.0.1:${port}`), ({ first }) => first.set('k', 'v'));
  return { world, write };
}

test.each([
  ['redis://HOST/db3', 'number of a database'],
  ['redis://HOST/3x', 'number of a database'],
  ['redis://HOST?ssl=true', 'must be rediss'],
  ['redis://HOST?db=3', 'only be cacert, cert and key'],
  ['rediss://HOST?cacrt=ca.crt', 'only be cacert, cert and key'],
  ['redis://:hunter%2@HOST', '%25'],
  // With a user's name before them, digits pass for a port.
  ['redis://HOST#hunter2@HOST', '%23'],
  ['redis://HOST/hunter2@HOST', '%2F'],
  ['redis://HOST?hunter2@HOST', '%3F'],
])('%s is refused, and nothing of it is shown', async (url, reason) => {
  const { world, write } = await served();
  const { message } = await write(url).catch((error) => error);
  expect(message).toContain(reason);
  expect(message).not.toMatch(/hunter|127/);
  expect(await world.call('INFO keyspace')).not.toContain('keys=');
});

test('an escaped password and a database are taken', async () => {
  const { world, write } = await served({ requirepass: 'a/?#%' });
  await write('redis://:a%2F%3F%23%25@HOST/3');
  expect(await world.call('INFO keyspace')).toContain('db3:keys=1');
});
