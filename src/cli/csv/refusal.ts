import { Slice } from '../../memory/slice.ts';
import { showName } from '../transfer/wording.ts';

/** The only way for a file's text into a message. */
export function show(text: string): string {
  return showName(Slice.of(text));
}

/** Rows are numbered as in a spreadsheet: from 1, with titles and blank rows. */
export function refusal(rowNumber: number, reason: string): Error {
  return new Error(`row ${rowNumber}: ${reason}`);
}
