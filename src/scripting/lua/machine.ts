import { CommandError } from '../../requests/errors.ts';
import { MAX_LUA_BYTES } from '../limits.ts';
import { Nursery } from './allocator.ts';
import { type CFunction, type FunctionTable, type LuaBinary, type Memory, REFUEL } from './binary.ts';

// biome-ignore format: one line for each area of the interface
const C_FUNCTIONS = [
  'malloc', 'free', 'stackSave', 'stackRestore', 'setThrew', 'emscripten_stack_init', '__wasm_call_ctors',
  'lua_newstate', 'luaopen_base', 'luaopen_table', 'luaopen_string', 'luaopen_math', 'lua_gc',
  'lua_checkstack', 'lua_insert', 'lua_replace', 'lua_pushvalue', 'lua_concat',
  'lua_isnumber', 'lua_tonumber', 'lua_objlen', 'lua_topointer', 'lua_tocfunction', 'lua_newuserdata',
  'lua_pushlstring', 'lua_pushstring', 'lua_pushcclosure',
  'lua_pushlightuserdata', 'lua_createtable', 'lua_rawget', 'lua_rawgeti', 'lua_rawset', 'lua_rawseti',
  'lua_setfield', 'lua_next', 'lua_getmetatable', 'lua_setmetatable', 'luaL_ref', 'luaL_unref',
  'luaL_loadbuffer', 'lua_call', 'lua_pcall', 'lua_error', 'lua_getstack', 'lua_getinfo', 'luaL_where',
  'luaL_argerror', 'luaL_checktype', 'luaL_checknumber', 'luaL_checklstring',
] as const;

export type CApi = Record<(typeof C_FUNCTIONS)[number], CFunction>;

const PAGE_BYTES = 64 * 1024;
export const SCRATCH_BYTES = 64 * 1024;

/** How much work may pass between two calls of `checkLimits`. Each amount takes about a millisecond. */
const ITERATIONS_BETWEEN_CHECKS = 200_000;
const BYTES_BETWEEN_CHECKS = 1024 * 1024;

/** Thrown to emulate C's `longjmp`, which is how a Lua error reaches its `pcall`. */
const LONG_JUMP = Symbol('longjmp');

/**
 * Ends a script from anywhere, and no `pcall` can catch it. It leaves Lua's state broken, so the machine is discarded.
 */
export class Abort extends CommandError {}

export function outOfMemory(): Abort {
  return new Abort(`ERR the script needs more than ${MAX_LUA_BYTES / 2 ** 20} MiB of memory`);
}

function viewsOf({ buffer }: Memory): [Buffer, Int32Array, Float64Array] {
  return [Buffer.from(buffer), new Int32Array(buffer), new Float64Array(buffer)];
}

/** One instance of the Lua binary. It can reach its own memory and the functions added to it, and nothing else. */
export class Machine {
  readonly c: CApi;
  /** The machine's whole memory. Any call that allocates may replace this buffer, but addresses stay valid. */
  heap: Buffer;
  /** The same memory as `heap`, for the fields of Lua's structures. */
  words: Int32Array;
  doubles: Float64Array;
  /** The address of Lua's main thread. */
  readonly state: number;
  readonly nursery: Nursery;
  /** The address of `SCRATCH_BYTES` of temporary space, for passing bytes into or out of a single call. */
  readonly scratch: number;
  private readonly memory: Memory;
  private readonly table: FunctionTable;
  private readonly functions: CFunction[] = [];
  private readonly constants = new Map<string, number>();
  private spentBytes = 0;

  constructor(
    private readonly binary: LuaBinary,
    /** Called regularly while Lua runs. It throws to end the script. */
    private readonly checkLimits: () => void,
  ) {
    const exports = binary.instantiate({
      [REFUEL]: () => {
        checkLimits();
        return ITERATIONS_BETWEEN_CHECKS;
      },
      invoke_vii: (pointer: number, first: number, second: number) => this.catchJump(pointer, first, second),
      _emscripten_throw_longjmp: () => {
        throw LONG_JUMP;
      },
      emscripten_memcpy_js: (to: number, from: number, sizeBytes: number) => {
        this.heap.copyWithin(to, from, from + sizeBytes);
        this.spend(sizeBytes);
      },
      emscripten_resize_heap: (sizeBytes: number) => this.grow(sizeBytes >>> 0),
      // The environment is empty, and fresh memory already says so.
      environ_sizes_get: () => 0,
      environ_get: () => 0,
    });
    // V8 keeps an object of this many properties as a hash table, unless the object is a prototype.
    this.c = Object.create(Object.fromEntries(C_FUNCTIONS.map((name) => [name, exports[name]])));
    this.memory = exports.memory as Memory;
    this.table = exports.__indirect_function_table as FunctionTable;
    [this.heap, this.words, this.doubles] = viewsOf(this.memory);
    this.c.emscripten_stack_init();
    this.c.__wasm_call_ctors();
    this.scratch = this.c.malloc(SCRATCH_BYTES);
    this.nursery = new Nursery(this, this.c.malloc);
    this.state = this.c.lua_newstate(this.pointerTo(binary.allocatorFor(exports)), this.nursery.address);
  }

  /** Accounts for work done in JavaScript, which the loop meter cannot see, so that the time limit covers it too. */
  spend(sizeBytes: number): void {
    this.spentBytes += sizeBytes;
    if (this.spentBytes < BYTES_BETWEEN_CHECKS) return;
    this.spentBytes = 0;
    this.checkLimits();
  }

  /** Returns a function pointer, which lasts as long as the machine. */
  addFunction(run: (state: number) => number): number {
    return this.pointerTo(this.binary.adapt(run, this.memory));
  }

  functionAt(pointer: number): CFunction {
    this.functions[pointer] ??= this.table.get(pointer);
    return this.functions[pointer];
  }

  /** Returns the address of `text` as a C string. It is never freed, so pass only constants from ebbdb's own source. */
  constant(text: string): number {
    let address = this.constants.get(text);
    if (address === undefined) {
      address = this.c.malloc(text.length + 1);
      this.heap.write(`${text}\0`, address, 'latin1');
      this.constants.set(text, address);
    }
    return address;
  }

  private pointerTo(target: CFunction): number {
    const pointer = this.table.grow(1);
    this.table.set(pointer, target);
    return pointer;
  }

  /** Calls a function and catches its `longjmp`. Emscripten compiles C's `setjmp` into calls of this import. */
  private catchJump(pointer: number, first: number, second: number): void {
    const stackPointer = this.c.stackSave();
    try {
      this.functionAt(pointer)(first, second);
    } catch (thrown) {
      if (thrown !== LONG_JUMP) throw thrown;
      this.c.stackRestore(stackPointer);
      this.c.setThrew(1, 0);
    }
  }

  private grow(neededBytes: number): number {
    if (neededBytes > MAX_LUA_BYTES) throw outOfMemory();
    const sizeBytes = Math.min(Math.max(neededBytes, this.heap.length * 1.5), MAX_LUA_BYTES);
    try {
      this.memory.grow(Math.ceil((sizeBytes - this.heap.length) / PAGE_BYTES));
    } catch {
      throw new Abort('ERR the system has no more memory for the script');
    }
    [this.heap, this.words, this.doubles] = viewsOf(this.memory);
    return 1;
  }
}
