const modules = import.meta.glob(['./*.ts', '!./index.ts'], { eager: true });

/**
 * Every family that a file of this folder exports. One has a `name`, the Redis that it needs (`since`), `commands` and perhaps a `script` of fixed requests.
 * A command has `args`, which draws its arguments, and perhaps a `blur` for its reply and a `since` of its own.
 * A kind of value also has `contents`, the requests that show all of a key of its `type`.
 */
export const families = Object.values(modules)
  .flatMap(Object.values)
  .filter((exported) => exported.commands !== undefined);
