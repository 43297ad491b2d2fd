import path from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Logger } from 'pino';
import type { Definition } from '../values/machine/definition.ts';
import { loadDefinitions } from '../values/machine/load-definitions.ts';
import { ServedUserCode } from './serve-user-code.ts';

/** The definitions in the module that the setting `machines` names, if it names one. */
export async function importMachines(file: string, log: Logger): Promise<Definition[]> {
  if (file === '') return [];
  const userCode = new ServedUserCode(log);
  const load = () => import(pathToFileURL(path.resolve(file)).href);
  const { default: machines } = await userCode.run("the machines' module", load).catch((error) => {
    throw new Error(`the machines in ${file} cannot be loaded: ${error?.message ?? error}`, { cause: error });
  });
  if (machines === undefined) throw new Error(`${file} has no default export, as in: export default { order }`);
  return (await loadDefinitions(machines)).map((definition) => ({ ...definition, userCode }));
}
