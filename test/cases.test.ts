import fs from 'node:fs';
import path from 'node:path';
import { describe, expect, test } from 'vitest';
import { parseDuration } from '../src/host/duration.ts';
import { START_MS, tinyTuning, World } from './support/world.ts';

// Runs the transcripts in cases/, whose notation cases/README.md explains.

const FOLDER = path.join(import.meta.dirname, 'cases');

function matches(wanted, got) {
  if (typeof wanted === 'string' && wanted.startsWith('!'))
    return got instanceof Error && got.message.startsWith(wanted.slice(1));
  if (got instanceof Error) return false;
  if (wanted === '?') return true;
  const [, min, max] = (typeof wanted === 'string' && /^~(\d+)\.\.(\d+)$/.exec(wanted)) || [];
  if (min !== undefined) return typeof got === 'number' && got >= Number(min) && got <= Number(max);
  if (typeof wanted !== 'object' || wanted === null || !Array.isArray(got)) return wanted === got;
  if (Array.isArray(wanted)) return wanted.length === got.length && wanted.every((item, at) => matches(item, got[at]));
  const entry = (name) => got[got.findIndex((item, at) => at % 2 === 0 && item === name) + 1 || got.length];
  return Object.entries(wanted).every(([name, item]) => entry(name) !== undefined && matches(item, entry(name)));
}

async function runCase(lines, tuning) {
  const world = await World.start({ tuning });
  let heard;
  let receipt;
  const directives = {
    advance: (duration) => world.call('CLOCK', 'ADVANCE', duration),
    restart: (downtime = '0s') => world.restart(parseDuration(downtime)).then(() => world.clock.advance(0)),
    listen: async () => (heard = await world.listen()),
    heard: () => heard(),
  };
  for (const line of lines) {
    const timed = line.replace(
      /\{T(?:([+-])(\w+))?\}/g,
      (_, sign, offset = '0s') => START_MS + (sign === '-' ? -1 : 1) * parseDuration(offset),
    );
    const [request, wanted = '"?"'] = timed.replaceAll('{receipt}', receipt).split(' => ');
    const [name, ...args] = [...request.matchAll(/`([^`]*)`|\S+/g)].map(([word, quoted]) => quoted ?? word);
    const got = await (Object.hasOwn(directives, name) ? directives[name](...args) : world.call(name, ...args));
    expect(got, line).toSatisfy((value) => matches(JSON.parse(wanted), value));
    if (name === 'QPOP' && Array.isArray(got) && got.length > 0)
      receipt = got.at(-1)[got.at(-1).indexOf('receipt') + 1];
    world.check();
  }
}

for (const file of fs.readdirSync(FOLDER).filter((name) => name.endsWith('.txt'))) {
  describe(file, () => {
    for (const text of fs.readFileSync(path.join(FOLDER, file), 'utf8').split(/^== /m).slice(1)) {
      const [name, ...rest] = text.split('\n');
      const lines = rest.filter((line) => line !== '' && !line.startsWith('#'));
      test(name, () => runCase(lines, {}));
      test(`${name}, with every value large`, () =>
        runCase(lines, { ...tinyTuning, packedCount: 0, inlineStringBytes: 1 }));
    }
  });
}
