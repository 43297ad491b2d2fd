import { readPackageFile } from '../../host/package-file.ts';
import { allocatorModule } from './allocator.ts';
import { assemble, call, variable } from './assembler.ts';
import { meterLoops } from './meter.ts';

/** A function of the WebAssembly module. All of its arguments and results, including pointers, are numbers. */
export type CFunction = (...values: number[]) => number;

export interface FunctionTable {
  get(pointer: number): CFunction;
  set(pointer: number, target: CFunction): void;
  grow(count: number): number;
}

export interface Memory {
  readonly buffer: ArrayBuffer;
  grow(pages: number): number;
}

type Imports = Record<string, Record<string, unknown>>;

// TypeScript declares `WebAssembly` only together with the browser's globals, so the parts in use are declared here.
declare const WebAssembly: {
  compile(binary: Buffer): Promise<object>;
  Module: { imports(module: object): { module: string; name: string }[] };
  Instance: new (module: object, imports: Imports) => { exports: Record<string, unknown> };
  RuntimeError: new () => Error;
};

/**
 * The import that metered loops call for more fuel. An existing import is reused: this one has the right signature, and
 * only Lua's `os` library calls it, which is never opened.
 */
export const REFUEL = '_emscripten_get_now_is_monotonic';

/** A function table accepts only WebAssembly functions, so a JavaScript function is wrapped by this tiny module. */
function adapterModule(): Buffer {
  const signature = { parameterCount: 1, hasResult: true };
  return assemble({ native: signature }, { ...signature, variableCount: 0, body: [call(0, variable(0))] });
}

/**
 * Lua 5.1 as a compiled WebAssembly module. The package's own loader would give Lua files and a shell, so it is not
 * used.
 */
export class LuaBinary {
  private constructor(
    private readonly lua: object,
    private readonly adapter: object,
    private readonly allocator: object,
  ) {}

  static async load(): Promise<LuaBinary> {
    const binary = await readPackageFile('wasmoon-lua5.1/dist/liblua5.1.wasm');
    const modules = [meterLoops(binary, REFUEL), adapterModule(), allocatorModule()];
    const [lua, adapter, allocator] = await Promise.all(modules.map((each) => WebAssembly.compile(each)));
    return new LuaBinary(lua, adapter, allocator);
  }

  /** Creates an instance and returns its exports. Any import that is missing from `given` throws when it is called. */
  instantiate(given: Record<string, unknown>): Record<string, unknown> {
    const imports: Imports = {};
    for (const { module, name } of WebAssembly.Module.imports(this.lua)) {
      const refuse = (): never => {
        throw new Error(`Lua called ${name}`);
      };
      imports[module] = { ...imports[module], [name]: given[name] ?? refuse };
    }
    return new WebAssembly.Instance(this.lua, imports).exports;
  }

  /** Wraps a JavaScript function so that it can be stored in the module's function table. */
  adapt(native: (state: number) => number, memory: Memory): CFunction {
    return new WebAssembly.Instance(this.adapter, { lua: { native, memory } }).exports.run as CFunction;
  }

  /** Makes the allocator for the instance that has these exports. */
  allocatorFor(exports: Record<string, unknown>): CFunction {
    return new WebAssembly.Instance(this.allocator, { lua: exports }).exports.run as CFunction;
  }
}

/** Whether the error is a stack overflow or a WebAssembly trap inside the interpreter. A script can cause either. */
export function isTrap(thrown: unknown): thrown is Error {
  return (
    thrown instanceof WebAssembly.RuntimeError || (thrown instanceof RangeError && /call stack/.test(thrown.message))
  );
}
