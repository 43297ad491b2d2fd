// What an export writes so that an import can give the same entries.

/** The first columns, by which an export is known. They go by position, so a field may have the same name. */
export const OWN_COLUMNS = ['time', 'ebbdb-id'];

const NEGATIVE_NUMBER = /^-(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;

/**
 * Where a formula or an apostrophe begins. A spreadsheet that expects another delimiter ignores the quotes, and so
 * also begins a cell after a semicolon, a tab or a line break.
 */
const RISKY_PLACES = /^(?=[\s\p{C}])|(?<=^|[;\t\r\n])(?='|[ "]*[=+\-@＝＋－＠])/gu;
const GUARDS = /(?<=^|[;\t\r\n])'/g;

/** Adds the apostrophes that make a spreadsheet take it as text. */
export function guard(text: string): string {
  return NEGATIVE_NUMBER.test(text) ? text : text.replace(RISKY_PLACES, "'");
}

export function unguard(cell: string): string {
  return cell.replace(GUARDS, '');
}
