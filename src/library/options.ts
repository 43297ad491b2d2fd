/** What each option may be, as `typeof` says it or as a class. */
type Shape<Options> = { readonly [Name in keyof Options]-?: readonly (string | (new () => unknown))[] };

/** Throws a `TypeError` unless `options` has this shape: one that was passed over could cost data its lifetime. */
export function checkOptions<Options>(method: string, options: Options, shape: Shape<Options>): void {
  const names = Object.keys(shape).join(', ');
  if (!isRecord(options)) throw new TypeError(`${method}() takes its options as an object, with ${names}`);
  for (const [name, value] of Object.entries(options)) {
    if (!Object.hasOwn(shape, name)) throw new TypeError(`${method}() has no option '${name}', only ${names}`);
    const types = shape[name as keyof Options];
    if (value === undefined) continue;
    if (types.some((type) => (typeof type === 'string' ? typeof value === type : value instanceof type))) continue;
    const wanted = types.map((type) => (typeof type === 'string' ? type : type.name)).join(' or ');
    throw new TypeError(`${method}()'s option ${name} must be of type ${wanted}`);
  }
}

/** An object that is not an array, a date, a map, a buffer or the like. */
export function isRecord(value: unknown): value is object {
  return Object.prototype.toString.call(value) === '[object Object]';
}
