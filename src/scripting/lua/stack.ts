import type { ByteWriter } from '../../memory/byte-writer.ts';
import { Slice } from '../../memory/slice.ts';
import { MAX_LUA_BYTES } from '../limits.ts';
import { BLACK_MASK, Call, NODE_COUNT_SHIFT, Table, Text, Thread, Value } from './layout.ts';
import { type CApi, type Machine, outOfMemory, SCRATCH_BYTES } from './machine.ts';

export const Type = { none: -1, nil: 0, boolean: 1, pointer: 2, number: 3, string: 4, table: 5, function: 6 } as const;
const TYPE_NAMES = ['nil', 'boolean', 'userdata', 'number', 'string', 'table', 'function', 'userdata', 'thread'];

const REGISTRY = -10000;
export const GLOBALS = -10002;
export const FIRST_UPVALUE = -10003;

/** The first byte of precompiled Lua code. Lua runs bytecode without verifying it, so `compile` refuses it. */
const BYTECODE_MARK = 27;

/** The cost of handling one value, in the bytes of work that `Machine.spend` counts. */
export const VALUE_COST_BYTES = 64;

/** A function that Lua can call. It finds its arguments on the stack, and returns how many results it pushed. */
export type Native = (lua: Stack) => number;

/** The fields of a Lua table, as `Stack.define` takes them. */
export type Members = Readonly<Record<string, Native | number | string>>;

/**
 * The stack of one Lua thread, with the operations of Lua's C interface. Negative indexes count from the top.
 *
 * Whatever allocates nothing and raises no error is done here, on Lua's memory. The rest calls into Lua. The indexes
 * `GLOBALS` and `FIRST_UPVALUE` name no slot, and suit only `pushCopy`, `replace`, `address` and the field operations.
 */
export class Stack {
  readonly c: CApi;
  /** Where the thread keeps the two ends of its stack. These are in words, as are all slots and objects. */
  private readonly baseField: number;
  private readonly topField: number;

  constructor(
    readonly machine: Machine,
    readonly state: number,
  ) {
    this.c = machine.c;
    this.baseField = (state >> 2) + Thread.base;
    this.topField = (state >> 2) + Thread.top;
  }

  get top(): number {
    return (this.free - this.base) >> 2;
  }

  set top(index: number) {
    const free = this.base + index * Value.words;
    while (this.free < free) this.pushNil();
    this.free = free;
  }

  pop(count = 1): void {
    this.free -= count * Value.words;
  }

  /** Whether the Lua code that called the running `Native` ignores its results, as a call that is a statement does. */
  get ignoresResults(): boolean {
    const { words } = this.machine;
    return words[(words[(this.state >> 2) + Thread.call] >> 2) + Call.wantedCount] === 0;
  }

  /** Makes room for `count` more values. Returns false if the stack cannot grow. */
  reserve(count: number): boolean {
    return this.c.lua_checkstack(this.state, count) !== 0;
  }

  /** Moves the top value to `index`, replacing the value there. */
  replace(index: number): void {
    this.c.lua_replace(this.state, index);
  }

  /** Moves the top value to `index`, shifting the values above it up. */
  insert(index: number): void {
    this.c.lua_insert(this.state, index);
  }

  type(index: number): number {
    const slot = this.slotOf(index);
    return slot < this.free ? this.machine.words[slot + Value.type] : Type.none;
  }

  typeName(index: number): string {
    return TYPE_NAMES[this.type(index)] ?? 'no value';
  }

  isAbsent(index: number): boolean {
    return this.type(index) <= Type.nil;
  }

  /** A string or a number. */
  isText(index: number): boolean {
    const type = this.type(index);
    return type === Type.string || type === Type.number;
  }

  /** A number, or a string that reads as one. */
  isNumeric(index: number): boolean {
    return this.c.lua_isnumber(this.state, index) !== 0;
  }

  boolean(index: number): boolean {
    const type = this.type(index);
    return type === Type.boolean ? this.machine.words[this.slotOf(index)] !== 0 : type > Type.nil;
  }

  /** The value as a number, or 0 if it is not numeric. */
  number(index: number): number {
    const type = this.type(index);
    if (type === Type.number) return this.machine.doubles[this.slotOf(index) >> 1];
    return type === Type.string ? this.c.lua_tonumber(this.state, index) : 0;
  }

  /** The address of a table or of a userdata's bytes. */
  address(index: number): number {
    return this.c.lua_topointer(this.state, index);
  }

  /**
   * The bytes of a string argument. A number is converted to a string in place. The slice points into Lua's memory, so
   * it is valid only until Lua next allocates.
   */
  bytes(index: number): Slice {
    const { machine } = this;
    if (this.type(index) !== Type.string) this.c.luaL_checklstring(this.state, index, 0);
    const text = this.objectAt(index);
    const start = (text + Text.bytes) << 2;
    const length = machine.words[text + Text.length];
    machine.spend(length);
    return new Slice(machine.heap, start, start + length);
  }

  /** A string as C would read it: up to the first zero byte. */
  text(index: number, encoding: 'utf8' | 'latin1' = 'utf8'): string {
    return this.bytes(index).toString(encoding).split('\0', 1)[0];
  }

  checkNumber(index: number): number {
    return this.type(index) === Type.number ? this.number(index) : this.c.luaL_checknumber(this.state, index);
  }

  checkInteger(index: number, ifAbsent?: number): number {
    return ifAbsent !== undefined && this.isAbsent(index) ? ifAbsent : Math.trunc(this.checkNumber(index)) || 0;
  }

  checkType(index: number, type: number): void {
    if (this.type(index) !== type) this.c.luaL_checktype(this.state, index, type);
  }

  pushNil(): void {
    this.push(Type.nil);
  }

  pushBoolean(value: boolean): void {
    this.machine.words[this.push(Type.boolean)] = value ? 1 : 0;
  }

  pushNumber(value: number): void {
    this.machine.doubles[this.push(Type.number) >> 1] = value;
  }

  pushCopy(index: number): void {
    if (index <= REGISTRY || this.type(index) === Type.none) this.c.lua_pushvalue(this.state, index);
    else this.copy(this.slotOf(index), this.push(Type.nil));
  }

  /** Pushes a string whose bytes are already in the machine's memory. */
  pushRange(address: number, length: number): void {
    this.c.lua_pushlstring(this.state, address, length);
  }

  /** Pushes a string whose bytes are outside the machine's memory. */
  pushBytes(bytes: Slice): void {
    const { machine, c } = this;
    const isShort = bytes.length <= SCRATCH_BYTES;
    const address = isShort ? machine.scratch : c.malloc(bytes.length);
    if (address === 0) throw outOfMemory();
    bytes.copyTo(machine.heap, address);
    this.pushRange(address, bytes.length);
    if (!isShort) c.free(address);
  }

  pushText(text: string, encoding: 'utf8' | 'latin1' = 'utf8'): void {
    this.pushBytes(Slice.of(Buffer.from(text, encoding)));
  }

  pushTable(arrayLength = 0): void {
    this.c.lua_createtable(this.state, arrayLength, 0);
  }

  /** Returns a function pointer for `native`. Pointers are never freed, so call this only during setup. */
  register(native: Native): number {
    const { machine } = this;
    return machine.addFunction((state) => native(state === this.state ? this : new Stack(machine, state)));
  }

  /** Pushes a function, popping its upvalues from the top of the stack. */
  pushFunction(pointer: number, upvalueCount = 0): void {
    this.c.lua_pushcclosure(this.state, pointer, upvalueCount);
  }

  /** Adds `members` to the table on top. It calls `register`, so call it only during setup. */
  define(members: Members): void {
    for (const [name, member] of Object.entries(members)) {
      if (typeof member === 'function') this.pushFunction(this.register(member));
      else if (typeof member === 'number') this.pushNumber(member);
      else this.pushText(member);
      this.setField(-2, name);
    }
  }

  /**
   * Pushes a field and returns its type. `name` must be a constant. Like `pushItem` and `next`, it runs no metamethod.
   */
  pushField(table: number, name: string): number {
    this.c.lua_pushstring(this.state, this.machine.constant(name));
    this.c.lua_rawget(this.state, table < 0 && table > REGISTRY ? table - 1 : table);
    return this.type(-1);
  }

  pushItem(table: number, position: number): void {
    const item = this.itemOf(this.objectAt(table), position);
    if (item === 0) this.c.lua_rawgeti(this.state, table, position);
    else this.copy(item, this.push(Type.nil));
  }

  /** True only if the table has no field. A table whose fields have been removed may give either answer. */
  hasOnlyItems(table: number): boolean {
    const { words } = this.machine;
    const object = this.objectAt(table);
    const hasOneNode = words[object + Table.header] >> NODE_COUNT_SHIFT === 0;
    return hasOneNode && words[(words[object + Table.nodes] >> 2) + Value.type] === Type.nil;
  }

  /** Pops a key, and pushes the table's next key and its value. Returns false, and pushes nothing, at the end. */
  next(table: number): boolean {
    return this.c.lua_next(this.state, table) !== 0;
  }

  /** Pops a value into the table, as do `setItem` and `setEntry`. `setEntry` also pops the key below the value. */
  setField(table: number, name: string): void {
    this.c.lua_setfield(this.state, table, this.machine.constant(name));
  }

  setItem(table: number, position: number): void {
    const object = this.objectAt(table);
    const item = this.itemOf(object, position);
    // The collector has finished with a black table, and only Lua's own function tells it about the new value.
    if (item === 0 || (this.machine.words[object + Table.header] & BLACK_MASK) !== 0) {
      this.c.lua_rawseti(this.state, table, position);
      return;
    }
    this.pop();
    this.copy(this.free, item);
  }

  setEntry(table: number): void {
    this.c.lua_rawset(this.state, table);
  }

  /** Replaces the top value with the table `{ [name] = value }`. */
  wrap(name: string): void {
    this.pushTable();
    this.insert(-2);
    this.setField(-2, name);
  }

  /** Pops a value into Lua's registry, which keeps it from being collected. Returns a reference for `pushKept`. */
  keep(): number {
    return this.c.luaL_ref(this.state, REGISTRY);
  }

  pushKept(reference: number): void {
    this.c.lua_rawgeti(this.state, REGISTRY, reference);
  }

  release(reference: number): void {
    this.c.luaL_unref(this.state, REGISTRY, reference);
  }

  /**
   * Compiles the source on top, whose chunk name lies below it. Pushes the function, or the error message and returns
   * false.
   */
  compile(): boolean {
    const { c, state } = this;
    const { bytes, start } = this.bytes(-1);
    if (bytes[start] === BYTECODE_MARK) {
      // With a space in front, Lua treats the bytecode as source text, and the parser rejects it.
      this.pushText(' ');
      this.insert(-2);
      c.lua_concat(state, 2);
    }
    const name = this.bytes(-2);
    const source = this.bytes(-1);
    return c.luaL_loadbuffer(state, source.start, source.length, name.start) === 0;
  }

  /**
   * Enforces the time and memory limits while encoding. Call it for each value written, because a few tables that refer
   * to each other many times can expand to billions of values.
   */
  checkOutput(out: ByteWriter): void {
    this.machine.spend(VALUE_COST_BYTES);
    if (out.length > MAX_LUA_BYTES) throw outOfMemory();
  }

  /** Raises the top value as a Lua error. Like `fail` and `failArgument`, it may be called only inside a `Native`. */
  raise(): never {
    return this.c.lua_error(this.state) as never;
  }

  /** Raises `message`, prefixed with the position of the calling Lua code. */
  fail(message: string): never {
    this.reserve(2);
    this.c.luaL_where(this.state, 1);
    this.pushText(message);
    this.c.lua_concat(this.state, 2);
    return this.raise();
  }

  failArgument(index: number, message: string): never {
    this.pushText(message);
    return this.c.luaL_argerror(this.state, index, this.bytes(-1).start) as never;
  }

  /** The running function's first slot. */
  get base(): number {
    return this.machine.words[this.baseField] >> 2;
  }

  /** The first slot above the top value. */
  private get free(): number {
    return this.machine.words[this.topField] >> 2;
  }

  private set free(slot: number) {
    this.machine.words[this.topField] = slot << 2;
  }

  private slotOf(index: number): number {
    return index > 0 ? this.base + (index - 1) * Value.words : this.free + index * Value.words;
  }

  /** The string or table that a slot points to. */
  private objectAt(index: number): number {
    return this.machine.words[this.slotOf(index)] >> 2;
  }

  /** The slot of a position in a table's array part, or 0 if the array part does not reach that position. */
  private itemOf(table: number, position: number): number {
    const { words } = this.machine;
    if (position < 1 || position > words[table + Table.arrayLength]) return 0;
    return (words[table + Table.array] >> 2) + (position - 1) * Value.words;
  }

  /** Adds a slot of this type, and returns the slot for the caller to fill. */
  private push(type: number): number {
    const slot = this.free;
    this.machine.words[slot + Value.type] = type;
    this.free = slot + Value.words;
    return slot;
  }

  private copy(from: number, to: number): void {
    const { words } = this.machine;
    words[to] = words[from];
    words[to + 1] = words[from + 1];
    words[to + Value.type] = words[from + Value.type];
  }
}
