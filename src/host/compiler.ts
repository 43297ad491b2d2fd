import { setFlagsFromString } from 'node:v8';

/**
 * A command passes through dozens of small functions, far more than V8 inlines into one by default. This holds for
 * the whole process, so it is for the server and not for the library.
 */
export function inlineMore(): void {
  setFlagsFromString('--max-inlined-bytecode-size=1000');
  setFlagsFromString('--max-inlined-bytecode-size-cumulative=6000');
  setFlagsFromString('--max-inlined-bytecode-size-absolute=20000');
}
