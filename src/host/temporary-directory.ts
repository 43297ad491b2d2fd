import fs from 'node:fs/promises';
import os from 'node:os';
import path from 'node:path';

/** A new directory for its owner only, which is removed with all in it when it is disposed of. */
export async function temporaryDirectory(prefix: string): Promise<{ readonly path: string } & AsyncDisposable> {
  const made = await fs.mkdtemp(path.join(os.tmpdir(), prefix));
  return { path: made, [Symbol.asyncDispose]: () => fs.rm(made, { recursive: true, force: true }) };
}
