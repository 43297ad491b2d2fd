import { readdir, readFile } from 'node:fs/promises';

// The files that the operator names on the command line. No client's request leads here.

/** UTF-8, with or without a byte-order mark. */
export async function readTextFile(path: string): Promise<string> {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(await readFile(path));
  } catch (cause) {
    const reason = cause instanceof TypeError ? 'it is not UTF-8 text; save it as UTF-8' : (cause as Error).message;
    throw new Error(`cannot read ${path}: ${reason}`, { cause });
  }
}

export async function listDirectory(path: string): Promise<string[]> {
  return (await readdir(path)).sort();
}
