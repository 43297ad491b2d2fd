import { setFlagsFromString } from 'node:v8';

/**
 * A command passes through dozens of small functions, far more than V8 inlines into one by default. Larger budgets than
 * these gain a little more, but each new compilation then holds up replies. They hold for the whole process, so this is
 * for the server and not for the library.
 */
export function inlineMore(): void {
  setFlagsFromString('--max-inlined-bytecode-size=1000');
  setFlagsFromString('--max-inlined-bytecode-size-cumulative=2500');
  setFlagsFromString('--max-inlined-bytecode-size-absolute=6000');
}
