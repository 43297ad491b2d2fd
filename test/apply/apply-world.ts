import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { apply } from '../../src/cli/apply/apply.ts';
import { exportConfig } from '../../src/cli/apply/export-config.ts';
import { withShards } from '../../src/cli/shard-links.ts';
import { scratchDir } from '../support/programs.ts';
import { World } from '../support/world.ts';

/** A server in this process, with `ebbdb apply` and `ebbdb export config` over a socket. */
export async function applyWorld(options = { inMemory: true }) {
  const world = await World.start(options);
  const file = path.join(scratchDir(), 'ebbdb.yaml');
  const address = `127.0.0.1:${(await world.db.listen({ port: 0 })).port}`;
  const write = (text) => {
    fs.writeFileSync(file, text);
    return file;
  };
  return {
    world,
    write,
    /** Sends commands, none of which may fail. */
    async given(...lines) {
      for (const line of lines) expect(await world.call(line), line).not.toBeInstanceOf(Error);
    },
    /** Resolves to the exit code and the output, in which the file is called FILE. */
    async apply(text, { confirm, login = '', ...choices } = {}) {
      const lines = [];
      const print = (line) => lines.push(line.replaceAll(file, 'FILE'));
      const code = await withShards(`redis://${login}${address}`, ({ first: server }) =>
        apply(server, write(text), choices, { print, complain: print, confirm }),
      );
      return { code, output: lines.join('\n') };
    },
    exported: async (format = 'yaml') =>
      (await withShards(`redis://${address}`, ({ first }) => exportConfig(first, format))).text,
  };
}
