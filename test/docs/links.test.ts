import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { pages, ROOT, read } from './pages.ts';

const anchorOf = (heading) =>
  heading
    .toLowerCase()
    .replace(/[^\w -]/g, '')
    .replaceAll(' ', '-');

test.each(pages)('each link in %s leads somewhere', (page) => {
  const prose = read(page).replace(/```.*?```|`[^`\n]*`/gs, '');
  const broken = [...prose.matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].filter(([, file, anchor]) => {
    const target = file === '' ? page : path.join(path.dirname(page), file);
    if (!fs.existsSync(path.join(ROOT, target))) return true;
    return (
      anchor !== undefined && ![...read(target).matchAll(/^#+ (.*)$/gm)].some(([, text]) => anchorOf(text) === anchor)
    );
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});
