import { expect, test, vi } from 'vitest';
import { startApi } from './api.ts';

vi.mock('../../src/host/console-files.ts', () => ({
  readConsoleFiles: async () =>
    new Map([
      ['/index.html', Buffer.from('<p>page')],
      ['/assets/app-1.js', Buffer.from('void 0')],
    ]),
}));

test('the console needs no credentials, and may run only its own files', async () => {
  const { send, refusal } = await startApi({ settings: { requirepass: 'p' } });
  const [page, script] = [await send('GET', '/?from=link'), await send('GET', '/assets/app-1.js')];
  expect([page.bytes.toString(), page.headers['content-type']]).toEqual(['<p>page', 'text/html; charset=utf-8']);
  expect(page.headers['content-security-policy']).toMatch(
    /^default-src 'none'; script-src 'self';.*frame-ancestors 'none'$/,
  );
  expect(page.headers['content-security-policy']).not.toMatch(/unsafe|\*/);
  expect([page.headers['cache-control'], script.headers['cache-control']]).toEqual([
    'no-cache',
    expect.stringContaining('immutable'),
  ]);
  expect(script.headers['content-type']).toMatch(/^text\/javascript/);
  expect(await refusal('GET', '/assets/other.js')).toBe('404 NOTFOUND path');
});
