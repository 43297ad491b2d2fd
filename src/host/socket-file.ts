import { chmod, lstat, rm } from 'node:fs/promises';
import net from 'node:net';

/** Removes a Unix socket that a killed server left behind. A live one, or any other file, stays. */
export async function removeStaleSocket(path: string): Promise<void> {
  const stats = await lstat(path).catch(() => undefined);
  if (!stats?.isSocket()) return;
  const isStale = await new Promise<boolean>((resolve) => {
    const probe = net.connect(path, () => {
      probe.destroy();
      resolve(false);
    });
    probe.on('error', (error: NodeJS.ErrnoException) => resolve(error.code === 'ECONNREFUSED'));
  });
  if (isStale) await rm(path);
}

export function setSocketMode(path: string, mode: number): Promise<void> {
  return chmod(path, mode);
}
