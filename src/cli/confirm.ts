import { createInterface } from 'node:readline';

/** Any answer but yes declines, and so does the end of the input. */
async function confirm(question: string): Promise<boolean> {
  process.stdout.write(`${question} [y/N] `);
  const lines = createInterface({ input: process.stdin });
  const { value = '' } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  return /^y(es)?$/i.test(value.trim());
}

/** The way to ask the operator a question, or `undefined` without a terminal. */
export const confirmOnTerminal = (): typeof confirm | undefined =>
  process.stdin.isTTY && process.stdout.isTTY ? confirm : undefined;
