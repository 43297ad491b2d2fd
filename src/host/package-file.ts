import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';

/** A file of a dependency, found as an import would find it. */
export function readPackageFile(specifier: string): Promise<Buffer> {
  return readFile(createRequire(import.meta.url).resolve(specifier));
}
