import fs from 'node:fs';
import os from 'node:os';
import { expect, test } from 'vitest';
import { startEbbdb } from '../support/programs.ts';

const mayLower = process.platform === 'linux' && os.getPriority() < os.constants.priority.PRIORITY_LOW;

/** The positions, in the order of their start, of a new server's threads that have a lower priority. */
async function loweredThreads(env) {
  const { pid } = (await startEbbdb({ env })).child;
  const lowered = [];
  for await (const { name } of fs.opendirSync(`/proc/${pid}/task`))
    lowered.push(os.getPriority(Number(name)) > os.getPriority());
  return lowered.flatMap((isLowered, position) => (isLowered ? [position] : []));
}

test.runIf(mayLower)("only V8's threads get a lower priority", async () => {
  const [usual, resized] = await Promise.all([{}, { NODE_OPTIONS: '--v8-pool-size=1' }].map(loweredThreads));
  expect(usual).toEqual([2, 3, 4, 5]);
  // Here the later positions are those of the threads that wait for the disk.
  expect(resized.filter((position) => position !== 2)).toEqual([]);
});
