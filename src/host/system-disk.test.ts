import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openSystemDisk } from './system-disk.ts';

test('a read without an open file gives what is there, and fails for a missing file', async () => {
  const directory = fs.mkdtempSync(path.join(os.tmpdir(), 'ebbdb-disk-'));
  const disk = await openSystemDisk(directory);
  onTestFinished(() => disk.close().then(() => fs.rmSync(directory, { recursive: true })));
  fs.writeFileSync(disk.pathOf('file'), '0123456789');
  const spare = Buffer.alloc(8);
  expect(String(disk.readNow('file', 7, 5, spare))).toBe('789');
  expect(spare.toString('latin1', 0, 3)).toBe('789');
  expect(String(await disk.readOnce?.('file', 2, 3))).toBe('234');
  expect(String(await disk.readOnce?.('file', 7, 5))).toBe('789');
  await expect(disk.readOnce?.('missing', 0, 1)).rejects.toMatchObject({ code: 'ENOENT' });
});
