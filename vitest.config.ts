import fs from 'node:fs';
import path from 'node:path';
import { defineConfig } from 'vitest/config';

// A test file's name gives its tier:
//
//   *.peer.test.ts   needs a program other than Node, such as Redis, NATS, Python or Chromium
//   *.slow.test.ts   needs only Node, but takes too long for the quick tier
//   *.test.ts        is quick
//
// `npm test` passes `--mode quick`, which runs only the quick files and fewer seeds. Any other run has every file.

const PEER = '**/*.peer.test.ts';
const SLOW = '**/*.slow.test.ts';

const root = import.meta.dirname;
const folders = ['src', 'test'];
const inFolders = (pattern: string): string[] => folders.map((folder) => `${folder}/${pattern}`);

/** `vi.mock` replaces a module only if the module is not loaded yet, so these files cannot share a process. */
const mocking = folders
  .flatMap((folder) => {
    const names = fs.readdirSync(path.join(root, folder), { recursive: true, encoding: 'utf8' });
    return names.filter((name) => name.endsWith('.test.ts')).map((name) => path.posix.join(folder, name));
  })
  .filter((file) => /\bvi\.(mock|doMock)\(/.test(fs.readFileSync(path.join(root, file), 'utf8')));

export default defineConfig(({ mode }) => {
  const isQuick = mode === 'quick';
  const common = {
    // Only a hang should reach these: no test asserts on speed.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    provide: { isQuick },
  };
  const nodeOnly = 'test/support/node-only.ts';
  const peer = { name: 'peer', include: inFolders(PEER) };
  const isolated = {
    name: 'isolated',
    include: [...inFolders(SLOW), ...mocking],
    exclude: isQuick ? [PEER, SLOW] : [PEER],
    setupFiles: [nodeOnly],
  };
  // Loading ebbdb anew for each of these files would take longer than most of their tests do.
  const shared = {
    name: 'shared',
    include: inFolders('**/*.test.ts'),
    exclude: [PEER, SLOW, ...mocking],
    isolate: false,
    setupFiles: [nodeOnly, 'test/support/undo-spies.ts'],
  };
  const projects = isQuick ? [isolated, shared] : [peer, isolated, shared];
  // Many slow tests wait for leases, timeouts or other programs, so a third worker keeps two cores busy.
  const maxWorkers = isQuick ? 2 : 3;
  return { test: { maxWorkers, projects: projects.map((project) => ({ test: { ...common, ...project } })) } };
});
