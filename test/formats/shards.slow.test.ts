// version-2-shards/ was written by a server that was split once and then stopped, and is never made again:
//
//   MSET foo 1 bar 2; POLICY SET watched watched:* feed ended; QPUSH charges body; SHARDS SPLIT CONFIRM
//   SET watched:a a PX 1, and the same for b, c and d; SET {foo}late 3 PXAT 7258118400000

import { cpSync } from 'node:fs';
import { expect, test } from 'vitest';
import { connected, take } from '../library/opened.ts';
import { freePorts, splitTo } from '../shards/real-nodes.ts';
import { runEbbdb, scratchDir } from '../support/programs.ts';

test('a directory with shards has its keys, its policy and its feed, and can be split again', async () => {
  const [dir, port] = [scratchDir(), await freePorts()];
  cpSync(new URL('version-2-shards', import.meta.url), dir, { recursive: true });
  await runEbbdb(['serve', '--dir', dir, '--port', port]).printed(/^ebbdb ready/m);
  const db = await connected(`redis://127.0.0.1:${port}`);
  await splitTo(4, [{ port }]);
  expect([await db.get('foo'), await db.get('bar')]).toEqual(['1', '2']);
  expect(await db.call('PEXPIRETIME', '{foo}late')).toBe(7_258_118_400_000);
  expect(await db.queue('charges').pop({ count: 2 })).toMatchObject([{ body: 'body' }]);
  await db.call('SET', 'watched:e', 'e', 'PX', 1);
  const entries = await take(db.stream('ended').follow({ after: 0 }), 5);
  expect(entries.map(({ fields }) => fields.value)).toEqual([...'abcde']);
});
