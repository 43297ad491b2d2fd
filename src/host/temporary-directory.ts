import fs from 'node:fs/promises';
import os from 'node:os';
import path from 'node:path';

/** Runs `use` on a new directory for its owner only, and then removes that with all in it. */
export async function inTemporaryDirectory(prefix: string, use: (dir: string) => Promise<void>): Promise<void> {
  const dir = await fs.mkdtemp(path.join(os.tmpdir(), prefix));
  try {
    await use(dir);
  } finally {
    await fs.rm(dir, { recursive: true, force: true });
  }
}
