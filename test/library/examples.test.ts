import path from 'node:path';
import { expect, test } from 'vitest';
import { launch } from '../support/programs.ts';

const EXAMPLES = path.resolve(import.meta.dirname, '../../examples');

const outputs = {
  'sessions.js': `ada signed in
grace signed in
session:grace ended
session:ada ended
`,
  'abandoned-carts.js': `To grace: you left gloves (2) and hat (1) in your cart
To linus: you left coat (1) and scarf (1) in your cart
`,
  'ci-exporter/main.js': `at the start
  projects: blog shop | refs: blog@main shop@fix shop@main | metrics: status:blog@main status:shop@fix status:shop@main
an hour after the branch fix was deleted
  projects: blog shop | refs: blog@main shop@main | metrics: status:blog@main status:shop@main
blog ended, and 1 of its refs went with it
a week and an hour after blog was last watched
  projects: shop | refs: shop@main | metrics: status:shop@main
`,
};

test.each(Object.entries(outputs))('%s runs, and exits by itself', async (file, stdout) => {
  const { exited } = launch(process.execPath, [path.join(EXAMPLES, file)]);
  expect(await exited).toMatchObject({ code: 0, stdout, stderr: '' });
});
