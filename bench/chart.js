// Draws docs/performance.svg from the rows of docs/performance.md that have both a ratio and a target.
import fs from 'node:fs';
import { readResults } from './page.js';

const [WIDTH, AXIS_X, PER_DOUBLING, ROW_HEIGHT, TOP] = [980, 660, 62, 19, 44];

const escaped = (text) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

/** Each with how many times better ebbdb is: for a rate more is better, and for anything else less. */
function comparisons(rows) {
  return rows
    .filter(([, , , , , , ratio, , result]) => /^[\d.]+×$/.test(ratio) && /^(met|missed)$/.test(result))
    .map(([, what, ours, , , , ratio]) => ({
      what: what.replaceAll('`', ''),
      factor: Number.parseFloat(ratio) ** (ours.endsWith('/s') ? 1 : -1),
    }))
    .sort((a, b) => b.factor - a.factor);
}

function chart(rows) {
  const height = TOP + rows.length * ROW_HEIGHT + 12;
  const xOf = (factor) => Math.round(AXIS_X + Math.log2(factor) * PER_DOUBLING);
  const grid = [0.5, 1, 2, 4, 8, 16].flatMap((factor) => [
    `<path d="M${xOf(factor)} ${TOP - 4}V${height - 8}" stroke="${factor === 1 ? '#57606a' : '#d8dee4'}"/>`,
    `<text x="${xOf(factor)}" y="${TOP - 10}" text-anchor="middle">${factor}×</text>`,
  ]);
  const bars = rows.flatMap(({ what, factor }, index) => {
    const y = TOP + index * ROW_HEIGHT;
    const [left, right] = [Math.min(xOf(factor), AXIS_X), Math.max(xOf(factor), AXIS_X)];
    return [
      `<text x="${AXIS_X - 100}" y="${y + 12}" text-anchor="end">${escaped(what)}</text>`,
      `<rect x="${left}" y="${y + 2}" width="${right - left}" height="13" fill="${factor < 1 ? '#bc4c00' : '#0969da'}"/>`,
      `<text x="${right + 5}" y="${y + 12}">${factor.toFixed(2)}</text>`,
    ];
  });
  const title = 'How many times better than its peer ebbdb is. Left of 1× it loses.';
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="11" fill="#1f2328">`,
    `<title>${title}</title>`,
    `<rect width="${WIDTH}" height="${height}" fill="#fff"/>`,
    `<text x="12" y="20" font-size="13" font-weight="bold">${title}</text>`,
    ...grid,
    ...bars,
    '</svg>\n',
  ].join('\n');
}

fs.writeFileSync(new URL('../docs/performance.svg', import.meta.url), chart(comparisons(readResults())));
