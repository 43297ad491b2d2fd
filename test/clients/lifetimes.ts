import { expect } from 'vitest';
import { startEbbdb } from '../support/programs.ts';

export const EXPIRED = '__keyevent@0__:expired';

export const startServer = (dir) => startEbbdb({ dir, flags: ['--notify-keyspace-events', 'Ex'] });

export async function killAndRestart(server) {
  await server.kill('SIGKILL');
  return startServer(server.dir);
}

/** For a lifetime that was given as an hour. */
export function expectAboutAnHour(seconds) {
  expect(Number(seconds)).toBeGreaterThan(3000);
  expect(Number(seconds)).toBeLessThanOrEqual(3600);
}
