// `churn` moves a manual clock through an hour in steps of 10 s. At each step it appends 5,000 entries of 1,000 random
// bytes across 100 streams, which keep ten minutes of entries. The server has `undo-window none`. With the default undo
// window it keeps the whole hour's files, which were 3,111 MB, unless the disk is short. After each step it adds up the
// sizes of the directory's files.

import fs from 'node:fs';
import path from 'node:path';
import { KEY } from '../dataset.js';
import { load } from '../loader.js';
import { atMost, megabytes, row } from '../report.js';
import { startEbbdb } from '../servers.js';

const STREAM_COUNT = 100;
const ENTRY_BYTES = 1000;
const STEP_SECONDS = 10;
const KEPT_STEPS = 60;
const STEPS = 360;

function diskBytes(dir) {
  const sizes = fs
    .readdirSync(dir)
    .map((name) => fs.statSync(path.join(dir, name), { throwIfNoEntry: false })?.size ?? 0);
  return sizes.reduce((sum, size) => sum + size, 0);
}

/** An hour of appends to streams that keep ten minutes. The default undo window would keep the whole hour. */
export async function churn({ scratch, scaled }) {
  const server = await startEbbdb(scratch, '--clock', 'manual', '--undo-window', 'none');
  const countPerStep = scaled(5000);
  const shape = {
    words: ['XADD', KEY, '*', 'data', '~'.repeat(ENTRY_BYTES - 4)],
    numberOf: (index) => index % STREAM_COUNT,
  };
  await server.client.call('POLICY', 'SET', 'keep', '*', 'max-age', `${KEPT_STEPS * STEP_SECONDS}s`);
  const sizes = [];
  for (let step = 0; step < STEPS; step++) {
    await server.client.call('CLOCK', 'ADVANCE', `${STEP_SECONDS}s`);
    await load(server, countPerStep, shape);
    sizes.push(diskBytes(server.dir));
  }
  const lengths = await Promise.all((await server.client.keys('*')).map((key) => server.client.xlen(key)));
  const liveCount = lengths.reduce((sum, length) => sum + length, 0);
  server.expect('the count of entries kept', liveCount, KEPT_STEPS * countPerStep);
  const liveBytes = liveCount * ENTRY_BYTES;
  const what = `an hour's churn of ${megabytes(STEPS * countPerStep * ENTRY_BYTES)}, with ${megabytes(liveBytes)} live`;
  const target = atMost(2 * liveBytes + 256 * 2 ** 20);
  return [
    row(`${what}: most disk in the first half hour`, [Math.max(...sizes.slice(0, STEPS / 2))], megabytes, target),
    row(`${what}: most disk in the second`, [Math.max(...sizes.slice(STEPS / 2))], megabytes, target),
  ];
}
