/**
 * An export's columns: a list of names in which every entry finds its own in their order. So a name stands twice if
 * an entry repeats it, or if entries disagree about the order.
 */
export class FieldColumns {
  readonly names: string[] = [];

  /** Adding columns never spoils them for an entry that was admitted before. */
  admit(fieldNames: readonly string[]): void {
    let next = 0;
    let missing: string[] = [];
    for (const name of fieldNames) {
      const found = this.names.indexOf(name, next);
      if (found === -1) {
        missing.push(name);
        continue;
      }
      this.names.splice(found, 0, ...missing);
      [next, missing] = [found + missing.length + 1, []];
    }
    this.names.push(...missing);
  }

  /** A cell for each column, `undefined` where the entry has no field. None at all if it does not fit. */
  spread(fields: readonly (readonly [name: string, value: string])[]): (string | undefined)[] | undefined {
    let next = 0;
    const cells = this.names.map((name) => (fields[next]?.[0] === name ? fields[next++][1] : undefined));
    return next === fields.length ? cells : undefined;
  }
}
