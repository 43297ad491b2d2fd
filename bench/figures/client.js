// `client` runs the loops of `library` through `connect` and through ioredis with automatic pipelining. Both talk to
// the same ebbdb server, so only the clients differ. The times to import and to the first reply are medians of nine new
// processes.

import { execFileSync } from 'node:child_process';
import { connect } from '../../dist/client/index.js';
import { HOST } from '../client.js';
import { KEY, numbered } from '../dataset.js';
import { mediansOfRounds } from '../rates.js';
import { atLeastTimesPeer, atMostTimesPeer, milliseconds, row, speedRow, whole } from '../report.js';
import { median } from '../statistics.js';
import { calls, connectPipelined, IN_FLIGHT, KEY_COUNT, START_COUNT, speedOfCalls } from './library.js';

const CALL_COUNT = 300_000;

/** The median time of each piece of code, in processes that are started in turn. */
function startTimes(...pieces) {
  const timeOf = (code) => {
    const script = `const startMs = performance.now(); ${code}; console.log(performance.now() - startMs); process.exit()`;
    return Number(
      execFileSync(process.execPath, ['--input-type=module', '--eval', script], { cwd: import.meta.dirname }),
    );
  };
  const runs = Array.from({ length: START_COUNT }, () => pieces.map(timeOf));
  return pieces.map((_, index) => median(runs.map((run) => run[index])));
}

/** `connect` beside ioredis. Both talk to the same ebbdb, so that only the clients differ. */
export async function client({ servers: [server], scratch, scaled, rounds }) {
  const url = `redis://${HOST}:${server.port}`;
  const db = await connect(url);
  scratch.defer(() => db.close());
  const pipelined = await connectPipelined(server, scratch);
  const keys = Array.from({ length: scaled(KEY_COUNT) }, (_, index) => numbered(KEY, index));
  const rows = [];
  for (const [name, call] of Object.entries(calls)) {
    const measure = async (each, share) => {
      const speed = await speedOfCalls(server, scaled(CALL_COUNT * share), (index) =>
        call(each, keys[index % keys.length]),
      );
      await server.settle();
      return speed;
    };
    const medians = await mediansOfRounds(rounds, async (share) => [
      await measure(db, share),
      { ...(await measure(pipelined, share)), name: 'ioredis' },
    ]);
    const what = `\`${name}\` through \`connect\`, ${whole(IN_FLIGHT)} in flight, beside pipelined ioredis on the same ebbdb`;
    rows.push(speedRow(what, medians, atLeastTimesPeer(0.9)));
  }
  const imports = startTimes("await import('ebbdb/client')", "await import('ioredis')");
  // `ebbdb/client` puts off loading ioredis until `connect`, so the import alone would flatter it.
  const firstReplies = startTimes(
    `await (await (await import('ebbdb/client')).connect('${url}')).get('k')`,
    `await new (await import('ioredis')).Redis('${url}').get('k')`,
  );
  return [
    ...rows,
    row('importing `ebbdb/client`, beside importing ioredis', imports, milliseconds, atMostTimesPeer(1.2)),
    row('importing it, connecting and a first `get`, beside ioredis', firstReplies, milliseconds, atMostTimesPeer(1.2)),
  ];
}
