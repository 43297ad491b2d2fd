import { setFlagsFromString } from 'node:v8';

/**
 * Raises V8's inlining budgets. A command passes through dozens of small functions, far more than V8 inlines by
 * default. Still larger budgets gain a little more, but each new compilation then delays replies. The flags affect the
 * whole process, so the server sets them and the library does not.
 */
export function inlineMore(): void {
  setFlagsFromString('--max-inlined-bytecode-size=1000');
  setFlagsFromString('--max-inlined-bytecode-size-cumulative=2500');
  setFlagsFromString('--max-inlined-bytecode-size-absolute=6000');
  // A function of this size is inlined even when the budget is spent, as it soon is on the long path of a script's command.
  setFlagsFromString('--max-inlined-bytecode-size-small=90');
  // Peeling copies the body of each inlined loop, and the processor's cache then holds less of a command's code.
  setFlagsFromString('--no-turbo-loop-peeling');
}
