import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { runEbbdb, scratchDir, startEbbdb } from '../support/programs.ts';

test("serve refuses a directory of Redis's, changes nothing, and prints the import command", async () => {
  const dir = scratchDir();
  fs.writeFileSync(path.join(dir, 'dump.rdb'), 'REDIS');
  const server = runEbbdb(['serve', '--dir', dir, '--port', 'auto']);
  await expect(server.printed(/ebbdb ready/)).rejects.toThrow(`ebbdb import rdb ${path.join(dir, 'dump.rdb')}`);
  expect([(await server.exited).code, fs.readdirSync(dir)]).toEqual([1, ['dump.rdb']]);
});

test('serve starts on its own directory, even with an export in it', async () => {
  const { dir, kill } = await startEbbdb();
  await kill();
  fs.writeFileSync(path.join(dir, 'dump.rdb'), 'REDIS');
  expect((await startEbbdb({ dir })).port).toBeGreaterThan(0);
});
