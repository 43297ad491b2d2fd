import fc from 'fast-check';
import Papa from 'papaparse';
import { expect, test } from 'vitest';
import { csvWorld } from './csv-world.ts';

test('it has a column for each field, and a formula is text while a number is not', async () => {
  const { call, save, load, entries } = await csvWorld();
  await call('XADD', 's', '1706693400000-0', 'value', '-5', 'time', '=1+1');
  await call('XADD', 's', '1706693400000-7', 'id', '', 'time', "'a");
  await call('XADD', 's', '18446744073709551615-18446744073709551615', 'value', '-5+1', '@x', '"a"\n+b');
  const text = await save();
  expect(text).toBe(
    "time,ebbdb-id,value,id,time,'@x\n" +
      "2024-01-31T09:30:00.000Z,1706693400000-0,-5,,'=1+1,\n" +
      `2024-01-31T09:30:00.000Z,1706693400000-7,,"",''a,\n` +
      `,18446744073709551615-18446744073709551615,'-5+1,,,"""a""\n'+b"\n`,
  );
  await load(text, { stream: 'copy' });
  expect(await entries('copy')).toEqual(await entries());
  expect(await load(text)).toContain('imported 0 entries');
});

test('any text comes back as it was, and no delimiter makes a formula of it', async () => {
  const { call, save, load, entries } = await csvWorld();
  const unit = fc.constantFrom(...'=+-@\'",;|\t\r\n 5a\0\ufeff\ufffd\u00a0é😀＝', '1,5', 'time', 'id', 'ebbdb-id');
  const text = fc.string({ unit, maxLength: 3 });
  const entry = fc.array(fc.tuple(text, text), { minLength: 1, maxLength: 4 });
  const property = fc.asyncProperty(fc.array(entry, { minLength: 1, maxLength: 8 }), async (all) => {
    await call('DEL s copy');
    for (const [at, fields] of all.entries()) await call('XADD', 's', `${at >> 1}-${2 * at + 1}`, ...fields.flat());
    const saved = await save();
    expect(await load(saved, { stream: 'copy' })).toMatch(/^imported/);
    expect(await entries('copy')).toEqual(await entries());
    const cells = [...Papa.parse(saved, { delimiter: ',', newline: '\n' }).data.flat(), ...saved.split(/[;\t\r\n]/)];
    expect(cells.filter((cell) => /^[ "]*[=+\-@]/.test(cell) && !/^-5+$/.test(cell))).toEqual([]);
  });
  await fc.assert(property, { seed: 1, numRuns: 120 });
});

test('a stream of many pages, with rows longer than a block, comes back', async () => {
  const { call, save, load, entries } = await csvWorld();
  for (let at = 1; at <= 600; at++) await call('XADD', 's', `${at}-0`, 'v', at % 300 ? at : 'long\n'.repeat(30_000));
  await load(await save(), { stream: 'copy' });
  expect(await entries('copy')).toEqual(await entries());
});

test('what it cannot carry is refused by entry, before any output', async () => {
  const { call, save } = await csvWorld();
  expect(await save()).toBe('refused: there is no stream "s"');
  await call('XADD', 's', '1-0', 'v', '\x1b[2J');
  expect(await save('s', true)).toMatch(/^refused: entry 1-0: the field "v" would drive the terminal/);
  await call('XADD', 's', '2-0', 'v', Buffer.of(0xff));
  expect(await save()).toMatch(/^refused: entry 2-0: the field "v" is not UTF-8/);
  await call('XADD', 'wide', '3-0', ...Array(2 * 16_383).fill('f'));
  expect(await save('wide')).toMatch(/^refused: entry 3-0: .* 16384 columns/);
});

test.each([
  ['XTRIM s MAXLEN 100', false],
  ['XDEL s 400-0', false],
  ['DEL s', false],
  ['XTRIM s MINID 200', true],
  ['XADD s MAXLEN 590 * other 1', true],
])('%s after the first page gives every entry or an error, never a gap', async (command, isWhole) => {
  const { call, save } = await csvWorld();
  await Promise.all(Array.from({ length: 600 }, (_, at) => call('XADD', 's', `${at + 1}-0`, 'v', at)));
  const whole = await save();
  const text = await save('s', false, async (part) => part.includes(',1-0,') && (await call(command)));
  if (isWhole) expect(text).toBe(whole);
  else expect(text).toMatch(/refused: entries of "s" were removed before the export reached them/);
});
