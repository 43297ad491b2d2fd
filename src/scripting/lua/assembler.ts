import { ByteWriter } from '../../memory/byte-writer.ts';
import { Slice } from '../../memory/slice.ts';

// Just enough of WebAssembly's binary format to write a few small functions on 32-bit integers, so that ebbdb needs no
// compiler and ships no binary of its own.

/** Instructions. Those of an expression leave one integer on the stack, and those of a statement leave nothing. */
export type Code = readonly number[];

const [I32, NO_RESULT, END] = [0x7f, 0x40, 0x0b];

/** A constant that is not negative. Constants are signed, so the last byte must leave its highest bit of seven clear. */
export const int = (value: number): Code => [0x41, ...signed(value)];
const signed = (value: number): Code => (value < 64 ? [value] : [(value & 127) | 128, ...signed(value >> 7)]);

/** The parameters are the first variables. */
export const variable = (index: number): Code => [0x20, index];
export const assign = ([, index]: Code, value: Code): Code => [...value, 0x21, index];

/** `shiftRight` and the comparisons take their operands as unsigned. */
const operator = (opcode: number) => (left: Code, right: Code) => [...left, ...right, opcode];
export const [add, subtract, and, shiftRight, below, atMost] = [0x6a, 0x6b, 0x71, 0x76, 0x49, 0x4d].map(operator);
export const not = (value: Code): Code => [...value, 0x45];

/** The word at `address` plus `offsetBytes`, which must be below 128. */
export const load = (address: Code, offsetBytes = 0): Code => [...address, 0x28, 2, offsetBytes];
export const store = (address: Code, offsetBytes: number, value: Code): Code => [
  ...address,
  ...value,
  0x36,
  2,
  offsetBytes,
];

export const copy = (to: Code, from: Code, sizeBytes: Code): Code => [...to, ...from, ...sizeBytes, 0xfc, 0x0a, 0, 0];

export const when = (condition: Code, ...body: Code[]): Code => [...condition, 0x04, NO_RESULT, ...body.flat(), END];
export const give = (result: Code): Code => [...result, 0x0f];

/** Calls one of the module's imports, by its place among them. */
export const call = (index: number, ...values: Code[]): Code => [...values.flat(), 0x10, index];

export interface Signature {
  readonly parameterCount: number;
  readonly hasResult: boolean;
}

export interface Definition extends Signature {
  readonly variableCount: number;
  readonly body: readonly Code[];
}

const Section = { types: 1, imports: 2, functions: 3, exports: 7, code: 10 } as const;

const sized = (bytes: Code): Code => [...new ByteWriter().slice(Slice.of(Buffer.from(bytes))).view()];
const list = (items: readonly Code[]): Code => [items.length, ...items.flat()];
const name = (text: string): Code => sized([...Buffer.from(text)]);
const integers = (count: number): Code => list(Array(count).fill([I32]));

/** A module that imports `lua.memory` and these functions of `lua`, and exports the defined function as `run`. */
export function assemble(imports: Readonly<Record<string, Signature>>, definition: Definition): Buffer {
  const signatures = [...Object.values(imports), definition];
  const own = signatures.length - 1;
  const body = [...list([[definition.variableCount, I32]]), ...definition.body.flat(), END];
  const sections = {
    [Section.types]: signatures.map((each) => [0x60, ...integers(each.parameterCount), ...integers(+each.hasResult)]),
    [Section.imports]: [
      ...Object.keys(imports).map((each, index) => [...name('lua'), ...name(each), 0, index]),
      [...name('lua'), ...name('memory'), 2, 0, 0],
    ],
    [Section.functions]: [[own]],
    [Section.exports]: [[...name('run'), 0, own]],
    [Section.code]: [sized(body)],
  };
  const content = Object.entries(sections).flatMap(([id, items]) => [Number(id), ...sized(list(items))]);
  return Buffer.from([...Buffer.from('\0asm\x01\0\0\0'), ...content]);
}
