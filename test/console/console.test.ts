import { describe } from 'vitest';
import { hasChromium, useChromium } from './browser.ts';
import { demoTests } from './demo-tour.ts';
import { keyTests } from './keys.ts';
import { lifetimeTests } from './lifetimes.ts';
import { shellTests } from './shell.ts';
import { workTests } from './work.ts';

// One file, so that there is one browser.
describe.runIf(hasChromium)('the console', () => {
  const visit = useChromium();
  for (const tests of [shellTests, lifetimeTests, keyTests, workTests, demoTests]) tests(visit);
});
