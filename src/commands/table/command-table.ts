import type { Command, CommandGroup, Context, KeySpec } from '../../engine/command.ts';
import { invariant } from '../../memory/invariant.ts';
import { Slice } from '../../memory/slice.ts';
import { Args, toLowerCase } from '../../requests/args.ts';
import { type CommandError, err, errors } from '../../requests/errors.ts';
import type { Renaming } from '../../settings/settings.ts';
import { applyRenamings } from './renaming.ts';

/** The hash table is kept this sparse so that a lookup nearly always hits the first slot. */
const SLOTS_PER_NAME = 4;

/** A command as one database dispatches it, with its counters. `C` is the context, which only the dispatcher needs to name. */
export class CommandEntry<C extends Context = never> {
  /** A subcommand's name has the form `client|list`. */
  readonly name: string;
  readonly arity: number;
  readonly keys: readonly KeySpec[];
  readonly run: ((context: C, parts: undefined) => void) | undefined;
  readonly subcommands: CommandIndex<C> | undefined;
  readonly isWrite: boolean;
  readonly isReadOnly: boolean;
  /** A read-only script does not count. It reads only what its commands read, whichever keys it declares. */
  readonly readsItsKeys: boolean;
  readonly isBlocking: boolean;
  readonly isFast: boolean;
  readonly needsRoom: boolean;
  /** The command creates no key, so it can treat an expired key as missing even while the expiry is postponed. */
  readonly onlyLooks: boolean;
  readonly needsAuth: boolean;
  readonly suitsScripts: boolean;
  /** These two are copied here because declarations have many shapes, which makes V8 slow to read them. */
  readonly touches: boolean;
  readonly kind: CommandGroup<C>['kind'];
  readonly isAdmin: boolean;
  /**
   * The command can change keys that it does not name, now or later, as a policy does, or can read their past. So it
   * needs the right to every key.
   */
  readonly governsKeys: boolean;
  /** `rename-command` has disabled the command, or has given it a name that only Redis's protocol can send. */
  isRenamed = false;
  calls = 0;
  failedCalls = 0;
  rejectedCalls = 0;
  elapsedMs = 0;
  private knownCategories: readonly string[] | undefined = undefined;

  constructor(
    readonly spec: Command<C>,
    readonly group: CommandGroup<C>,
    parent?: string,
  ) {
    this.name = parent === undefined ? spec.name : `${parent}|${spec.name}`;
    this.arity = spec.arity;
    this.keys = spec.keys ?? [];
    this.run = spec.run;
    this.isWrite = spec.flags.includes('write');
    this.isReadOnly = spec.flags.includes('readonly');
    this.readsItsKeys = this.isReadOnly && group.category !== 'scripting';
    this.isBlocking = spec.flags.includes('blocking');
    this.isFast = spec.isFast ?? spec.flags.includes('fast');
    this.needsRoom = spec.flags.includes('denyoom');
    this.onlyLooks = this.isReadOnly || spec.onlyDeletes === true;
    this.needsAuth = !spec.flags.includes('no_auth');
    this.suitsScripts = !spec.flags.includes('noscript');
    this.touches = spec.touches === true;
    this.kind = group.kind;
    this.isAdmin = spec.flags.includes('admin');
    this.governsKeys = (this.isAdmin && this.isWrite) || spec.needsEveryKey === true;
    this.subcommands =
      spec.subcommands &&
      indexOf([...spec.subcommands, helpFor(spec)].map((sub) => new CommandEntry(sub, group, spec.name)));
  }

  /**
   * The command's ACL categories, without the `@`. They are computed on demand, since most databases never need them.
   */
  get categories(): readonly string[] {
    this.knownCategories ??= categoriesOf(this.spec, this.group);
    return this.knownCategories;
  }

  accepts(count: number): boolean {
    return this.arity < 0 ? count >= -this.arity : count === this.arity;
  }
}

function categoriesOf<C extends Context>({ flags, categories = [] }: Command<C>, group: CommandGroup<C>): string[] {
  const implied = [
    group.category,
    flags.includes('readonly') && group.category !== 'scripting' && 'read',
    flags.includes('write') && 'write',
    ...(flags.includes('admin') ? ['admin', 'dangerous'] : []),
    flags.includes('pubsub') && 'pubsub',
    flags.includes('blocking') && 'blocking',
    flags.includes('fast') ? 'fast' : 'slow',
  ];
  return [...new Set([...implied.filter((name) => typeof name === 'string'), ...categories])];
}

/** Finds commands by name in any letter case, without making a string. */
class CommandIndex<C extends Context> {
  private readonly slots: (CommandEntry<C> | undefined)[];
  private readonly names: string[];
  private readonly mask: number;
  /** The slot of the last lookup is tried first, since a pipeline mostly repeats one command. */
  private lastSlot = 0;
  private readonly longestName: number;
  readonly entries: readonly CommandEntry<C>[];

  /** Each name is in lower case, and has one character for each byte. */
  constructor(byName: ReadonlyMap<string, CommandEntry<C>>) {
    this.entries = [...byName.values()];
    this.longestName = Math.max(0, ...[...byName.keys()].map(({ length }) => length));
    this.mask = -1 >>> Math.clz32(Math.max(byName.size, 1) * SLOTS_PER_NAME);
    this.slots = new Array(this.mask + 1).fill(undefined);
    this.names = new Array(this.mask + 1).fill('');
    for (const [name, entry] of byName) {
      let slot = hashOf(Slice.of(Buffer.from(name, 'latin1'))) & this.mask;
      while (this.slots[slot] !== undefined) slot = (slot + 1) & this.mask;
      this.slots[slot] = entry;
      this.names[slot] = name;
    }
  }

  find(args: Args, index: number): CommandEntry<C> | undefined {
    if (args.is(index, this.names[this.lastSlot])) return this.slots[this.lastSlot];
    const name = args.at(index);
    if (name.length > this.longestName) return undefined;
    let slot = hashOf(name) & this.mask;
    while (this.slots[slot] !== undefined && !args.is(index, this.names[slot])) slot = (slot + 1) & this.mask;
    this.lastSlot = slot;
    return this.slots[slot];
  }
}

function byDeclaredName<C extends Context>(entries: readonly CommandEntry<C>[]): Map<string, CommandEntry<C>> {
  const byName = new Map<string, CommandEntry<C>>();
  for (const entry of entries) {
    invariant(!byName.has(entry.spec.name), `${entry.name} is declared once`);
    byName.set(entry.spec.name, entry);
  }
  return byName;
}

function indexOf<C extends Context>(entries: readonly CommandEntry<C>[]): CommandIndex<C> {
  return new CommandIndex(byDeclaredName(entries));
}

function findIn<C extends Context>(index: CommandIndex<C>, args: Args): CommandEntry<C> | undefined {
  const entry = index.find(args, 0);
  return entry?.subcommands !== undefined && args.count > 1 ? entry.subcommands.find(args, 1) : entry;
}

function hashOf({ bytes, start, end }: Slice): number {
  let hash = 0;
  for (let at = start; at < end; at++) hash = (hash * 31 + toLowerCase(bytes[at])) & 0xffff;
  return hash;
}

function helpFor<C extends Context>({ name, categories, subcommands = [] }: Command<C>): Command<C> {
  const help: Command<C> = {
    name: 'help',
    arity: 2,
    flags: [],
    categories,
    summary: 'Lists the subcommands.',
    run({ reply }) {
      const lines = [...subcommands, help].flatMap((sub) => [sub.name.toUpperCase(), `    ${sub.summary}`]);
      reply.array(lines.length + 1);
      reply.status(`${name.toUpperCase()} <subcommand> [<arg> ...]. Subcommands are:`);
      for (const line of lines) reply.status(line);
    },
  };
  return help;
}

export function withSubcommands<C extends Context>(entry: CommandEntry<C>): CommandEntry<C>[] {
  return [entry, ...(entry.subcommands?.entries ?? [])];
}

/** The one list of commands: dispatch, COMMAND, ACL and the reference page all come from it. */
export class CommandTable<C extends Context = never> {
  /** Every command and subcommand, even if it is disabled. */
  all: readonly CommandEntry<C>[] = [];
  private declared = indexOf<C>([]);
  /** By the names that clients send. */
  private index = this.declared;

  /** The table is made empty and filled afterwards, since some of the commands need the table themselves. */
  add(groups: readonly CommandGroup<C>[]): void {
    const added = groups.flatMap((group) => group.commands.map((spec) => new CommandEntry(spec, group)));
    this.declared = indexOf([...this.declared.entries, ...added]);
    this.index = this.declared;
    this.all = this.commands.flatMap(withSubcommands);
  }

  /** Applies the `rename-command` directives in their order, once every command has been added. */
  rename(renamings: readonly Renaming[]): void {
    if (renamings.length === 0) return;
    const byName = byDeclaredName(this.commands);
    for (const entry of applyRenamings(byName, renamings).flatMap(withSubcommands)) entry.isRenamed = true;
    this.index = new CommandIndex(byName);
  }

  get hasRenamed(): boolean {
    return this.index !== this.declared;
  }

  /** The commands that a client can send, without their subcommands. */
  get commands(): readonly CommandEntry<C>[] {
    return this.index.entries;
  }

  /** Finds a command by its declared name, as in an ACL rule. */
  named(name: string): CommandEntry<C> | undefined {
    return this.all.find((entry) => entry.name === name.toLowerCase());
  }

  /** The command or subcommand that a request names, whatever its number of arguments. */
  find(args: Args): CommandEntry<C> | undefined {
    return findIn(this.index, args);
  }

  /**
   * Like `find`, for a request that ebbdb has written as the equivalent of some other operation. The caller must refuse
   * that operation if the command `isRenamed`.
   */
  equivalent(args: Args): CommandEntry<C> {
    return findIn(this.declared, args) as CommandEntry<C>;
  }

  /** The request with the declared name of the command at `index`, for logs. A new name is a secret. */
  withDeclaredName(args: Args, index = 0): Args {
    const entry = index < args.count ? this.index.find(args, index) : undefined;
    return entry?.isRenamed ? new Args(args.items.with(index, Slice.of(entry.name))) : args;
  }

  /** Why a request has no command that accepts it. */
  complaint(args: Args): CommandError {
    const entry = this.find(args);
    if (entry !== undefined) return errors.arity(entry.name);
    if (this.index.find(args, 0) !== undefined) {
      return err(`unknown subcommand '${args.quote(1)}'. Try ${args.quote(0).toUpperCase()} HELP.`);
    }
    let quoted = '';
    for (let index = 1; index < args.count && quoted.length < 128; index++) {
      quoted += `'${args.quote(index).slice(0, 128 - quoted.length)}' `;
    }
    return err(`unknown command '${args.quote(0)}', with args beginning with: ${quoted}`);
  }
}
