import { Slice } from '../../memory/slice.ts';

const [TAB, CR, SPACE, QUOTE, APOSTROPHE] = Buffer.from('\t\r "\'');

const WORD = /([^\s"']*)(?:"((?:\\.|[^\\"])*)"|'((?:\\'|\\(?!')|[^\\'])*)')?/sy;
const ESCAPES: Readonly<Record<string, string>> = { n: '\n', r: '\r', t: '\t', b: '\b', a: '\x07' };

/** In Latin-1 this byte is a space, and in UTF-8 it is part of a letter. It is set aside as another character. */
const NO_BREAK_SPACE = '\xa0';
const STAND_IN = '\u01a0';

/**
 * Splits a line as Redis does an inline command or a line of redis.conf: at spaces, but for `"…"` with
 * backslash escapes and `'…'` without. `undefined` if a quote is not closed, or is not followed by a space.
 */
export function splitWords(line: Slice): Slice[] | undefined {
  const { bytes, end } = line;
  const words: Slice[] = [];
  for (let at = line.start, start = at; at <= end; at++) {
    const byte = at === end ? SPACE : bytes[at];
    if (byte === QUOTE || byte === APOSTROPHE) return splitQuoted(line);
    if (byte !== SPACE && (byte < TAB || byte > CR)) continue;
    if (at > start) words.push(new Slice(bytes, start, at));
    start = at + 1;
  }
  return words;
}

function splitQuoted(line: Slice): Slice[] | undefined {
  const text = line.toString('latin1').replaceAll(NO_BREAK_SPACE, STAND_IN);
  const pattern = new RegExp(WORD);
  const words: Slice[] = [];
  for (let at = 0; at < text.length; at++) {
    if (/\s/.test(text[at])) continue;
    pattern.lastIndex = at;
    const [, bare, double = '', single = ''] = pattern.exec(text) as RegExpExecArray;
    at = pattern.lastIndex;
    if (at < text.length && !/\s/.test(text[at])) return undefined;
    const unescaped = double.replace(/\\(?:x([\da-fA-F]{2})|(.))/gs, (_, hex?: string, letter = '') =>
      hex === undefined ? (ESCAPES[letter] ?? letter) : String.fromCharCode(Number.parseInt(hex, 16)),
    );
    // Encoding as Latin-1 keeps the low byte of each character, which turns the stand-in back.
    words.push(Slice.of(Buffer.from(bare + unescaped + single.replaceAll("\\'", "'"), 'latin1')));
  }
  return words;
}
