import type { Host } from '../host/host.ts';
import type { Slice } from '../memory/slice.ts';
import { type CommandError, err } from '../requests/errors.ts';
import { Collector, Environment } from './environment.ts';
import type { Registrations } from './libraries/register-function.ts';
import type { LuaBinary } from './lua/binary.ts';
import { Machine } from './lua/machine.ts';
import { Stack, Type } from './lua/stack.ts';
import { errorOfTable, recordResult } from './lua-to-reply.ts';
import type { ScriptRun } from './script-run.ts';

/** The stack index at which the error handler stays permanently. */
const HANDLER = 1;

/** The offsets of fields in C's `lua_Debug` struct, and the struct's size. */
const Frame = { what: 12, source: 16, line: 20, sizeBytes: 100 };

/** Source names are cut to this length, since the name of a chunk from `loadstring` can be its whole code. */
const MAX_SOURCE_NAME_BYTES = 256;

/**
 * WebAssembly's memory never shrinks, so only a new sandbox gives memory back. Up to this size, that is not worth the
 * cost.
 */
const KEPT_BYTES = 64 * 1024 * 1024;

/**
 * Lua collects its garbage whenever its memory has doubled, and each collection walks all of the libraries and compiled
 * code. A block that is never used makes collections rarer in a small state, and changes little in a large state.
 */
const BALLAST_BYTES = 384 * 1024;

/** The keys and the other arguments of a call. */
export type Arguments = readonly [keys: readonly Slice[], values: readonly Slice[]];

/** One Lua state, with the code that has been compiled in it. */
export class Sandbox {
  private readonly lua: Stack;
  private readonly environment: Environment;
  private readonly frame: number;
  /**
   * Lua registry references to compiled functions, by script or library. A script's function has the name '', and a
   * library's functions have their own names.
   */
  private readonly compiled = new Map<object, Map<string, number>>();
  /** Where the last error was raised. */
  private position = '';
  private keptBytes = KEPT_BYTES;

  constructor(binary: LuaBinary, host: Host, checkTime: () => void) {
    const machine = new Machine(binary, checkTime);
    this.lua = new Stack(machine, machine.state);
    this.environment = new Environment(this.lua, host);
    machine.c.lua_newuserdata(machine.state, BALLAST_BYTES);
    this.lua.keep();
    this.frame = machine.c.malloc(Frame.sizeBytes);
    this.lua.pushFunction(this.lua.register((lua) => this.notePosition(lua)));
  }

  /** What Lua's values take, with garbage that has not been collected yet. */
  get usedBytes(): number {
    return this.lua.c.lua_gc(this.lua.state, Collector.countKilobytes, 0) * 1024 - BALLAST_BYTES;
  }

  has(owner: object): boolean {
    return this.compiled.has(owner);
  }

  forget(owner: object): void {
    for (const reference of this.compiled.get(owner)?.values() ?? []) this.lua.release(reference);
    this.compiled.delete(owner);
  }

  compileScript(owner: object, code: Slice): void {
    this.compile('@user_script', code, 'Error compiling script (new function)');
    this.compiled.set(owner, new Map([['', this.lua.keep()]]));
  }

  /** Compiles a library and runs it. */
  compileLibrary(owner: object, code: Slice, beforeRunning?: () => void): Registrations {
    const { lua } = this;
    const registrations: Registrations = new Map();
    let failure: CommandError | undefined;
    this.compile('@user_function', code, 'Error compiling function');
    beforeRunning?.();
    this.environment.collect(registrations, () => {
      if (lua.c.lua_pcall(lua.state, 0, 0, 0) !== 0) failure = this.errorOnTop('');
    });
    this.compiled.set(owner, new Map(Array.from(registrations, ([name, { reference }]) => [name, reference])));
    if (failure === undefined) return registrations;
    this.forget(owner);
    throw err(`Error registering functions: ${failure.message}`);
  }

  /** Runs a script, or the library's function of that name. The result is left on the run's tape. */
  call(owner: object, name: string, run: ScriptRun, [keys, values]: Arguments): void {
    const { lua, environment } = this;
    const { tape } = run;
    const reference = this.compiled.get(owner)?.get(name);
    if (reference === undefined) throw err('Function not found');
    environment.run = run;
    this.position = '';
    lua.machine.nursery.open();
    lua.pushKept(reference);
    this.pushList(keys);
    this.pushList(values);
    if (name === '') environment.setArguments();
    if (lua.c.lua_pcall(lua.state, name === '' ? 0 : 2, 1, HANDLER) !== 0) {
      throw this.errorOnTop(this.position && ` script: ${run.name}, on ${this.position}.`);
    }
    const { protocol } = tape;
    tape.clear();
    // Record the result in RESP3's types. The client's own `Reply` converts them to RESP2 if need be.
    tape.protocol = 3;
    recordResult(lua, tape, protocol);
  }

  /**
   * Cleans up after each use. Returns whether the sandbox is worth keeping, which it is not if most of a large memory
   * is free.
   */
  settle(): boolean {
    const { lua } = this;
    lua.top = HANDLER;
    lua.machine.nursery.close();
    this.environment.restore();
    if (lua.machine.heap.length <= this.keptBytes) return true;
    this.keptBytes = lua.machine.heap.length;
    lua.c.lua_gc(lua.state, Collector.collect, 0);
    return this.usedBytes > this.keptBytes / 8;
  }

  private compile(name: string, code: Slice, errorText: string): void {
    const { lua } = this;
    lua.pushText(name);
    lua.pushBytes(code);
    if (!lua.compile()) throw err(`${errorText}: ${lua.text(-1)}`);
  }

  private pushList(items: readonly Slice[]): void {
    const { lua } = this;
    lua.pushTable(items.length);
    for (let index = 0; index < items.length; index++) {
      lua.pushBytes(items[index]);
      lua.setItem(-2, index + 1);
    }
  }

  private errorOnTop(suffix: string): CommandError {
    const { lua } = this;
    const type = lua.type(-1);
    if (type === Type.table) return errorOfTable(lua, suffix) ?? err(`unknown error${suffix}`);
    if (type === Type.boolean) return err(`${lua.boolean(-1)}${suffix}`);
    return err((lua.isText(-1) ? lua.text(-1) : lua.typeName(-1)) + suffix);
  }

  /**
   * The error handler, which records where the error was raised. An error from a native function is attributed to that
   * function's caller.
   */
  private notePosition({ c, state, machine }: Stack): number {
    const textAt = (offset: number): string => {
      const address = machine.heap.readInt32LE(this.frame + offset);
      return machine.heap.toString('utf8', address, address + MAX_SOURCE_NAME_BYTES).split('\0', 1)[0];
    };
    for (let level = 1; level <= 2 && c.lua_getstack(state, level, this.frame) !== 0; level++) {
      c.lua_getinfo(state, machine.constant('Sl'), this.frame);
      this.position = `${textAt(Frame.source)}:${machine.heap.readInt32LE(this.frame + Frame.line)}`;
      if (textAt(Frame.what) !== 'C') break;
    }
    return 1;
  }
}
