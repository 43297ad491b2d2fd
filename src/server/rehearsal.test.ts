import { expect, test } from 'vitest';
import { defaultTuning } from '../engine/tuning.ts';
import { rehearse } from './rehearsal.ts';

test('a rehearsal lets keys expire, and ends', async () => {
  expect(await rehearse({ tuning: defaultTuning })).toBeGreaterThanOrEqual(12);
});
