import { expect, test } from 'vitest';
import { evenRanges } from '../../requests/slots.ts';
import { ShardLinks } from '../shard-links.ts';
import { undoOnShards } from '../undo/undo.ts';

test('an undo that is too early for any shard gives the limit of all shards, before it begins on the first', async () => {
  const asked = [];
  const servers = [1000, 3000, 2000].map((from) => ({
    call: async (name) => asked.push(name) && ['from', from, 'bytes', 0, 'events', []],
  }));
  await expect(undoOnShards(new ShardLinks(servers, evenRanges(3)), { to: 1500, match: '*' })).rejects.toThrow(
    'too early: the past of all shards reaches back to 1970-01-01T00:00:03.000Z',
  );
  expect(asked).toEqual(['HISTORY', 'HISTORY', 'HISTORY']);
});
