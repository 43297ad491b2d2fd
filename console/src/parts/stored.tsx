import type { VNode } from 'preact';
import type { Bytes, Pairs } from '../api/types.ts';
import { toHex, toLatin1 } from '../text/bytes.ts';
import { formatCount } from '../text/quantities.ts';

/** A table of long values must not make the page slow. */
const MOST_IN_LINE = 400;
const MOST_IN_BLOCK = 20_000;
const MOST_PAIRS = 24;

/** What would be invisible, or would reorder the text around it. */
const HIDDEN = /([\p{Cc}\p{Bidi_Control}\u200b\u2060\ufeff]+)/u;
const HIDDEN_IN_BLOCK = /((?:[^\P{Cc}\n\t]|[\p{Bidi_Control}\u200b\u2060\ufeff])+)/u;
const NOT_ASCII = /([^ -~]+)/;

const toEscape = (character: string): string =>
  `\\${character > '\xff' ? 'u' : 'x'}${toHex(character).padStart(character > '\xff' ? 4 : 2, '0')}`;

/** Users' bytes, always as text. */
export function Stored({ bytes, isBlock }: { readonly bytes: Bytes; readonly isBlock?: boolean }): VNode {
  const whole = typeof bytes === 'string' ? bytes : toLatin1(bytes);
  const text = whole.slice(0, isBlock ? MOST_IN_BLOCK : MOST_IN_LINE);
  const hidden = typeof bytes !== 'string' ? NOT_ASCII : isBlock ? HIDDEN_IN_BLOCK : HIDDEN;
  const parts = text
    .split(hidden)
    .map((part, index) => (index % 2 === 0 ? part : <span class="escape">{Array.from(part, toEscape).join('')}</span>));
  const Element = isBlock ? 'pre' : 'span';
  return (
    <Element class={isBlock ? 'stored block' : 'stored'}>
      {whole === '' ? <span class="escape">empty</span> : parts}
      {text.length < whole.length && <span class="escape">… {formatCount(whole.length - text.length)} more</span>}
    </Element>
  );
}

export function StoredPairs({ pairs }: { readonly pairs: Pairs }): VNode {
  return (
    <div class="pairs">
      {pairs.slice(0, MOST_PAIRS).map(([name, value], index) => (
        <span key={index}>
          <span class="faint">
            <Stored bytes={name} />
          </span>{' '}
          <Stored bytes={value} />
        </span>
      ))}
      {pairs.length > MOST_PAIRS && <span class="faint">and {formatCount(pairs.length - MOST_PAIRS)} more</span>}
    </div>
  );
}

export const fieldOf = (pairs: Pairs, name: string): Bytes | undefined => pairs.find(([each]) => each === name)?.[1];
