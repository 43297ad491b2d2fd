// `undo` writes 1,000,000 keys with TTLs, and sends `FLUSHALL`. It then runs `ebbdb undo` on the same machine, and
// measures the time from that command's launch to its exit. The peers have no such feature.

import { SET_LONG_LIVED } from '../dataset.js';
import { load } from '../loader.js';
import { atMost, milliseconds, row, whole } from '../report.js';
import { EBBDB } from '../servers.js';

const KEY_COUNT = 1_000_000;

export async function undo({ servers: [server], scratch, scaled }) {
  const count = scaled(KEY_COUNT);
  await load(server, count, SET_LONG_LIVED);
  await server.client.flushall();
  await server.settle();
  const startedMs = performance.now();
  const words = ['undo', '--to', 'flush-1', '--url', `redis://127.0.0.1:${server.port}`];
  const { code, output } = await scratch.launch(process.execPath, [EBBDB, ...words]).ended;
  const timeMs = performance.now() - startedMs;
  server.expect(`the exit code of undo, after "${output.trim()}",`, code, 0);
  await server.expectKeys(count, count);
  return [row(`undoing a flush of ${whole(count)} keys`, [timeMs], milliseconds, atMost(15_000))];
}
