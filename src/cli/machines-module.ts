import path from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Definition } from '../values/machine/definition.ts';
import { loadDefinitions } from '../values/machine/load-definitions.ts';

/** The definitions in the module that the setting `machines` names, if it names one. */
export async function importMachines(file: string): Promise<Definition[]> {
  if (file === '') return [];
  const { default: machines } = await import(pathToFileURL(path.resolve(file)).href).catch((error) => {
    throw new Error(`the machines in ${file} cannot be loaded: ${error?.message ?? error}`, { cause: error });
  });
  if (machines === undefined) throw new Error(`${file} has no default export, as in: export default { order }`);
  return loadDefinitions(machines);
}
