// Reads and rewrites the results in docs/performance.md.
import fs from 'node:fs';
import { tableLine } from './report.js';

const PAGE = new URL('../docs/performance.md', import.meta.url);

const TABLE = /^\| benchmark .*\n(?:\|.*\n)+/gm;
const DESCRIPTION = /^- Hardware: .*\n(?:- .*\n)*/m;

/** The cells of each line but the rule under the heads. */
function parsed(table) {
  const lines = table.trimEnd().split('\n').toSpliced(1, 1);
  return lines.map((line) =>
    line
      .slice(1, -1)
      .split('|')
      .map((cell) => cell.trim()),
  );
}

function aligned([heads, ...rows]) {
  const widths = heads.map((head, column) => Math.max(head.length, ...rows.map((cells) => cells[column].length)));
  const lines = [heads, widths.map((width) => '-'.repeat(width)), ...rows];
  return lines.map((cells) => `${tableLine(cells.map((cell, column) => cell.padEnd(widths[column])))}\n`).join('');
}

/** The cells of every row of the page's results. */
export function readResults() {
  return [...fs.readFileSync(PAGE, 'utf8').matchAll(TABLE)].flatMap(([table]) => parsed(table).slice(1));
}

/** Puts `rows` in place of the family's rows, which run from the row with its name up to the next name. */
export function writeResults(rows, description) {
  const [[name]] = rows;
  if (!readResults().some(([each]) => each === name)) throw new Error(`docs/performance.md has no row for ${name}`);
  const page = fs.readFileSync(PAGE, 'utf8').replace(TABLE, (table) => {
    const lines = parsed(table);
    const start = lines.findIndex(([each]) => each === name);
    if (start < 0) return table;
    let end = start + 1;
    while (lines[end]?.[0] === '') end++;
    return aligned(lines.toSpliced(start, end - start, ...rows));
  });
  fs.writeFileSync(
    PAGE,
    page.replace(DESCRIPTION, () => `${description}\n`),
  );
}
